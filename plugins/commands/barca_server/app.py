"""The HTTP application."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from barca_core import __version__
from barca_core.model.errors import BarcaError, InfraError, UsageError
from barca_server import output_routes, project_routes, run_routes, ui_routes, version_routes
from barca_server.auth import AuthMiddleware
from barca_server.responses import JsonResponse, error_response
from barca_server.server import Server

_SUMMARY = "Runs, schedules and history of one barca project. `barca docs http-api` describes the replies."


def application(server: Server) -> AuthMiddleware:
    # FastAPI's own pages load their scripts from the network.
    app = FastAPI(title="barca", summary=_SUMMARY, version=__version__, docs_url=None, redoc_url=None)
    app.include_router(run_routes.router(server))
    app.include_router(project_routes.router(server))
    app.include_router(output_routes.router(server))
    app.include_router(version_routes.router(server))
    app.include_router(ui_routes.router(server.background_keys))
    for kind in (BarcaError, OSError, ClientDisconnect, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _as_envelope)
    return AuthMiddleware(app, server.options.token, server.workspace.env)


async def _as_envelope(request: Request, error: Any) -> Response:
    remedy = "/openapi.json lists the routes and their parameters."
    if isinstance(error, HTTPException):
        message = f"{request.method} {request.scope['path']}: {error.detail}."
        return JsonResponse(UsageError(message, remedy).envelope(), error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return error_response(UsageError(f"The parameter '{first['loc'][1]}' is not valid: {first['msg']}.", remedy))
    return error_response(error if isinstance(error, BarcaError) else InfraError(f"The server failed: {error!r}"))
