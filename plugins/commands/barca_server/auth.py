"""Who may use the server."""

import hmac
import ipaddress
from typing import NamedTuple
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from barca_core.model.errors import BarcaError, UsageError
from barca_server.responses import Forbidden, Unauthorized, error_response


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class AuthMiddleware:
    """Refuses a request with a wrong token or environment, or that comes from another web page."""

    def __init__(self, app: ASGIApp, token: str | None, env: str) -> None:
        self._app = app
        self._token = token
        self._env = env

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        try:
            self._check(scope["path"], Headers(scope=scope))
        except BarcaError as error:
            answer = error_response(error)
        await answer(scope, receive, send)

    def _check(self, path: str, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        # A page can point its own name at 127.0.0.1, but it can't know the token.
        if not self._token and not is_loopback(_split(host).host):
            raise Forbidden(
                f"The host name '{host}' is not this server's.",
                "Use 127.0.0.1 or localhost. For any other name, start the server with BARCA_SERVER_TOKEN set.",
            )
        public = path in ("/", "/ui") or (path.startswith("/ui/") and not path.startswith("/ui/api/"))
        origin = headers.get("origin")
        embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not origin
        if (origin is not None and not _is_own(origin.lower(), host)) or (embedded and not public):
            raise Forbidden("Requests from other web pages are refused.", "Open the server's own page, /ui/.")
        if self._token and not public:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), self._token.encode()):
                raise Unauthorized(
                    f"The server's token is {'wrong' if given else 'missing'}.",
                    "Set BARCA_SERVER_TOKEN, or send the header `Authorization: Bearer TOKEN`.",
                )
        if (env := unquote(headers.get("barca-env", self._env))) != self._env:
            raise UsageError(
                f"The server serves the environment '{self._env}', not '{env}'.", "Pass --local, or another --server."
            )


class _Authority(NamedTuple):
    """The part of a URL that names a server."""

    # Without the brackets of an IPv6 address.
    host: str
    port: str


def _split(authority: str) -> _Authority:
    host, colon, port = authority.rpartition(":")
    if not colon or not port.isdecimal():
        host, port = authority, ""
    return _Authority(host.removeprefix("[").removesuffix("]"), port)


def _is_own(origin: str, host: str) -> bool:
    scheme, _, authority = origin.partition("://")
    theirs, ours = _split(authority), _split(host)
    aliases = {theirs.host, ours.host} <= {"localhost", "127.0.0.1"}
    return scheme in ("http", "https") and theirs.port == ours.port and (theirs.host == ours.host or aliases)
