"""An HTTP server on loopback that keeps what is posted to it."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest


class Inbox(ThreadingHTTPServer):
    """It answers with `status`, and keeps only what it accepts. While `awake` is clear, it doesn't answer."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.bodies, self.status, self.refused, self.awake = [], 200, 0, Event()
        self.address = f"127.0.0.1:{self.server_port}"
        self.awake.set()
        Thread(target=self.serve_forever, args=[0.02], daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
        self.server.awake.wait()
        if status == 200:
            self.server.bodies.append(body)
        else:
            self.server.refused += 1
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def new_inbox(project):
    project.env["no_proxy"] = "127.0.0.1"
    made = []
    yield lambda: made.append(Inbox()) or made[-1]
    for each in made:
        each.awake.set()
        each.shutdown()
        each.server_close()


@pytest.fixture
def inbox(new_inbox):
    return new_inbox()
