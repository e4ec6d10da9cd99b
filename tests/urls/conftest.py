"""An S3 bucket, as moto serves it, and a web site, both on loopback."""

import os
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace
from uuid import uuid4

import pytest

SECRET = "dummy-5ecret-value"


@pytest.fixture
def s3(monkeypatch):
    """`env` reaches it, and this process has those variables too. Each request that `refuses` picks gets a 403."""
    moto = pytest.importorskip("moto.moto_server.werkzeug_app")
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.s3.models import s3_backends
    from werkzeug.serving import make_server

    application, backend = moto.create_backend_app("s3"), s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
    s3 = SimpleNamespace(name=f"b{uuid4().hex}", requests=[], refuses=lambda request: False, secret=SECRET)

    def serve(environ, respond):
        method, key = environ["REQUEST_METHOD"], environ["PATH_INFO"][1:].partition("/")[2]
        s3.requests.append("LIST" if method == "GET" and not key else method)
        if s3.refuses(s3.requests[-1]):
            respond("403 Forbidden", [("Content-Length", "0")])
            return []
        return application(environ, respond)

    server = make_server("127.0.0.1", 0, serve, threaded=True)
    Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    backend.create_bucket(s3.name, "us-east-1")
    s3.put = lambda key, data=b"": backend.put_object(s3.name, key, data)
    s3.remove = lambda key: backend.delete_object(s3.name, key)
    s3.stop = lambda: (server.shutdown(), server.server_close())
    s3.endpoint = f"http://127.0.0.1:{server.port}"
    s3.env = {
        "AWS_ENDPOINT_URL": s3.endpoint,
        "AWS_ALLOW_HTTP": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "dummy-id",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    yield s3
    s3.stop()


@pytest.fixture
def web():
    """Every path has `body`. One with "dated" has a Last-Modified, one with "api" no validator, and others an ETag."""
    site = SimpleNamespace(body=b"x\n1\n", status=200, requests=[], on_request=lambda: None)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests.append((self.command, self.path))
            site.on_request()
            moved, digest = self.path.startswith("/moved"), md5(site.body).hexdigest()
            self.send_response(302 if moved else site.status)
            if moved:
                self.send_header("Location", "/d.csv")
            elif "dated" in self.path:
                self.send_header("Last-Modified", self.date_time_string(int(digest[:7], 16)))
            elif "api" not in self.path:
                self.send_header("ETag", f'"{digest}"')
            self.send_header("Content-Length", str(len(site.body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(site.body)

        do_HEAD = do_GET

        def log_message(self, *args):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        site.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield site
        server.shutdown()
