from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from textwrap import dedent
from threading import Thread
from zlib import crc32

import pytest

PIPELINE = """
@asset()
def rows():
    return [1, 2]

@asset(inputs={"rows": rows})
def total(rows):
    return sum(rows)
"""


@pytest.fixture
def install(project, tmp_path):
    """Puts a distribution with one plugin on the path of the project's commands."""
    site = tmp_path / "site"
    project.env["PYTHONPATH"] = str(site)
    project.pipeline(PIPELINE)

    def install(name, source, module=None):
        (info := site / f"acme_{name}-2.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: acme-{name}\nVersion: 2.0\n")
        (info / "entry_points.txt").write_text(f"[barca]\n{name} = {module or f'acme_{name}'}\n\n[other]\na = b\n")
        (site / f"acme_{name}.py").write_text("from barca_core.plugin import *\n" + dedent(source))
        return site

    return install


class FileHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = self.server.files.get(self.path)
        self.send_response(200 if content else 404)
        self.send_header("Content-Length", str(len(content or b"")))
        if content:
            self.send_header("ETag", f'"{crc32(content)}"')
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.files.get(self.path) or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def web(monkeypatch):
    """A server on loopback at `url`, whose `files` are bytes by path."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), FileHandler) as server:
        server.files, server.url = {}, f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
