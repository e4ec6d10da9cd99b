"""HTTP to a barca server. It uses no proxy and follows no redirect, so the token goes only where it was meant to."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from barca_core.model.errors import BarcaError, Cancelled, CheckFailed, InfraError, StepFailed, UsageError
from barca_core.project.project import Project

_CONNECT_SECONDS = 10
# A stream of events says something every few seconds, but a status may have large files to hash.
_REPLY_SECONDS = 600
_KINDS = {kind.kind: kind for kind in (StepFailed, CheckFailed, UsageError, Cancelled)}


class Connection:
    """Sends requests to one server, and raises its error replies as barca's errors."""

    def __init__(self, url: str, project: Project) -> None:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
        except ValueError:
            valid = False
        if not valid or "@" in url or " " in url or parts.query or parts.fragment:
            shown = "The server's URL" if "@" in url else f"'{url}'"
            raise UsageError(
                f"{shown} is not valid for a server.", "Write http://HOST:PORT. A token goes in BARCA_SERVER_TOKEN."
            )
        self.url = url.rstrip("/")
        self._parts = parts
        self._headers = {"Content-Type": "application/json"}
        if token := token_of(project):
            self._headers["Authorization"] = f"Bearer {token}"
        if project.chosen_env is not None or project.environ.get("BARCA_ENV") or project.settings.require_env:
            self._headers["Barca-Env"] = quote(project.env)

    def ask(self, method: str, *path: str, query: Mapping[str, Any] = {}, body: object = None) -> Any:
        with self.open(method, *path, query=query, body=body) as reply:
            return self._decoded(reply)

    @contextmanager
    def open(
        self, method: str, *path: str, query: Mapping[str, Any] = {}, body: object = None
    ) -> Iterator[HTTPResponse]:
        """A reply that is no error. A parameter that is None or False is left out."""
        parts = self._parts
        given = {name: value for name, value in query.items() if value is not None and value is not False}
        segments = [parts.path.rstrip("/"), *[quote(part, safe="", errors="replace") for part in path]]
        target = f"{'/'.join(segments)}?{urlencode(given, doseq=True, errors='replace')}".removesuffix("?")
        link = (HTTPSConnection if parts.scheme == "https" else HTTPConnection)(parts.netloc, timeout=_CONNECT_SECONDS)
        try:
            link.connect()
            link.sock.settimeout(_REPLY_SECONDS)
            link.request(method, target, None if body is None else json.dumps(body, default=key_text), self._headers)
            with link.getresponse() as reply:
                if reply.status >= 300:
                    raise error_from(self._decoded(reply), self._foreign(reply))
                yield reply
        except (OSError, HTTPException, UnicodeError) as error:
            raise InfraError(
                f"Can't reach the server at {self.url}: {getattr(error, 'strerror', None) or error}.",
                "Start it with `barca serve`, or pass --local to work without it.",
            ) from None
        finally:
            link.close()

    def _decoded(self, reply: HTTPResponse) -> Any:
        try:
            return json.loads(reply.read())
        except ValueError:
            raise self._foreign(reply) from None

    def _foreign(self, reply: HTTPResponse) -> InfraError:
        return InfraError(
            f"{self.url} answered {reply.status} {reply.reason}, and not as a barca server does.", "Check the URL."
        )


def token_of(project: Project) -> str:
    token = project.environ.get("BARCA_SERVER_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise UsageError("BARCA_SERVER_TOKEN can't be sent in a header.", "Use ASCII letters, digits and punctuation.")
    return token


def error_from(envelope: Any, otherwise: BarcaError) -> BarcaError:
    if not (isinstance(envelope, dict) and envelope.keys() >= {"kind", "error", "remediation"}):
        return otherwise
    return _KINDS.get(envelope["kind"], InfraError)(
        envelope["error"], envelope["remediation"], node=envelope.get("node"), traceback=envelope.get("traceback")
    )


def key_text(key: object) -> object:
    """Partition keys are matched by their text."""
    return list(key) if isinstance(key, set | range) else str(key)
