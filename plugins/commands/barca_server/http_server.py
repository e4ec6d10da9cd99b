"""Puts the application on a socket, until it has been told to stop and has drained."""

import gc
import socket
import sys

import uvicorn

from barca_core.model.errors import InfraError, UsageError
from barca_server.app import application
from barca_server.console import print_status
from barca_server.server import Server


class _Uvicorn(uvicorn.Server):
    """Uvicorn, made to wait for the runs before it exits."""

    def __init__(self, server: Server) -> None:
        config = uvicorn.Config(
            application(server),
            lifespan="off",
            ws="none",
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)
        self._server = server
        self._signals = 0

    def handle_exit(self, *_: object) -> None:
        """Requests are still answered while it drains, so that clients see their runs end."""
        self._signals += 1

    async def on_tick(self, counter: int) -> bool:
        while self._signals:
            self._signals -= 1
            if not self._server.runs.draining and not self._server.runs.idle:
                print_status(
                    f"waiting up to {self._server.options.drain_timeout:g} s for runs to end. Ctrl-C cancels them"
                )
            self._server.drain()
        drained = self._server.runs.drained
        self._server.continue_draining()
        return await super().on_tick(counter) or drained


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (socket.gaierror, TypeError):
        raise UsageError(f"--host: '{host}' is not an address.", "Give one of this machine's addresses.") from None
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise InfraError(f"Can't listen on {host}:{port}: {reason}.", "Choose another with --port or --host.") from None
    # Connections inherit it. asyncio sets it only on sockets of its own making.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve_until_stopped(server: Server, listener: socket.socket) -> None:
    http = _Uvicorn(server)
    gc.collect()
    gc.freeze()
    gc.enable()
    # Runs share the interpreter with requests, which otherwise wait 5 ms at each call into the system.
    sys.setswitchinterval(0.001)
    host, port = listener.getsockname()[:2]
    with http.capture_signals():
        server.start()
        print_status(f"serving {server.workspace.root} at http://{f'[{host}]' if ':' in host else host}:{port}")
        try:
            http.run([listener])
        finally:
            server.close()
