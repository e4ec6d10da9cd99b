"""Errors as HTTP replies."""

import json
from typing import Any

from starlette.responses import Response

from barca_core.model.errors import BarcaError, InfraError, NotFound, UsageError


class Unauthorized(UsageError):
    status = 401


class Forbidden(UsageError):
    status = 403


class Conflict(UsageError):
    status = 409


class TooLarge(UsageError):
    status = 413


class Busy(InfraError):
    status = 429


class Stopping(InfraError):
    status = 503


class Json(Response):
    """Encoded as the command line does. Starlette's own refuses NaN and lone surrogates, which results may hold."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


def refusal(error: BarcaError) -> Response:
    usual = 404 if isinstance(error, NotFound) else {"usage": 400, "step_failed": 409}.get(error.kind, 500)
    headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthorized) else None
    return Json(error.envelope(), getattr(error, "status", usual), headers)
