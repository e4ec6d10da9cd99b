"""JSON replies, and errors with their HTTP statuses."""

import json
from typing import Any

from starlette.responses import Response

from barca_core.model.errors import BarcaError, InfraError, NotFound, StepFailed, UsageError


class Unauthorized(UsageError):
    """The token is missing or wrong."""

    status = 401


class Forbidden(UsageError):
    """The server does not do this, or not for this caller."""

    status = 403


class Conflict(UsageError):
    """The run is not in a state that allows this."""

    status = 409


class TooLarge(UsageError):
    """The request's body is over the limit."""

    status = 413


class Busy(InfraError):
    """The queue is full."""

    status = 429


class Stopping(InfraError):
    """The server is shutting down."""

    status = 503


class JsonResponse(Response):
    """A reply in the command line's JSON. Starlette's own refuses NaN and lone surrogates, which results may hold."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


def error_response(error: BarcaError) -> Response:
    usual = 404 if isinstance(error, NotFound) else {UsageError.kind: 400, StepFailed.kind: 409}.get(error.kind, 500)
    headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthorized) else None
    return JsonResponse(error.envelope(), getattr(error, "status", usual), headers)
