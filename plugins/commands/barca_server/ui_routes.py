"""The web UI: its files, and the read-only routes that only it uses."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Query
from fastapi.responses import RedirectResponse, Response

from barca_core.model.errors import NotFound
from barca_core.service import inspection, overview, timeline
from barca_core.service.background_keys import BackgroundKeys
from barca_core.service.session import Session
from barca_core.service.why import why

_FOLDER = Path(__file__).with_name("ui")
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
# Views that read the whole project or start a worker. More at once would only slow the runs.
_MOST_AT_ONCE = 3


def router(listings: BackgroundKeys) -> APIRouter:
    routes = APIRouter(include_in_schema=False)
    files = {
        path.relative_to(_FOLDER).as_posix(): (path.read_bytes(), _TYPES[path.suffix])
        for path in _FOLDER.rglob("*")
        if path.suffix in _TYPES
    }
    limiter = CapacityLimiter(_MOST_AT_ONCE)
    # A restart may have changed the flags, so it makes open pages ask for everything again.
    server_id = os.urandom(6).hex()
    # As of the last overview, so that a pulse need not read the graph.
    sources: list[str] = []

    def reply(view: Callable[..., Any], *arguments: Any) -> Response:
        with listings.session() as session:
            # In ASCII, since a key or a log line may hold a lone surrogate.
            text = json.dumps(view(session, *arguments), separators=(",", ":"))
        return Response(text, media_type="application/json", headers={**_HEADERS, "Cache-Control": "no-store"})

    async def in_turn(view: Callable[..., Any], *arguments: Any) -> Response:
        return await to_thread.run_sync(reply, view, *arguments, limiter=limiter)

    def watched_overview(session: Session) -> dict[str, Any]:
        nonlocal sources
        sources = overview.source_paths(session)
        return overview.overview(session)

    def watched_pulse(session: Session) -> dict[str, Any]:
        nonlocal sources
        sources = sources or overview.source_paths(session)
        found = overview.pulse(session, sources)
        return {**found, "version": f"{found['version']} {server_id} {listings.changes}", "server": server_id}

    @routes.get("/")
    @routes.get("/ui")
    async def home() -> Response:
        return RedirectResponse("ui/")

    @routes.get("/ui/api/pulse")
    def pulse() -> Response:
        return reply(watched_pulse)

    @routes.get("/ui/api/project")
    async def project() -> Response:
        return await in_turn(watched_overview)

    @routes.get("/ui/api/why")
    async def reasons(node: str) -> Response:
        return await in_turn(why, node)

    @routes.get("/ui/api/source")
    async def source(node: str) -> Response:
        return await in_turn(inspection.source, node)

    @routes.get("/ui/api/keys")
    async def keys(node: str) -> Response:
        return await in_turn(inspection.key_states, node)

    @routes.get("/ui/api/preview")
    async def preview(node: str, key: str | None = None) -> Response:
        return await in_turn(inspection.preview, node, key)

    @routes.get("/ui/api/durations")
    async def durations(node: str) -> Response:
        return await in_turn(inspection.durations, node)

    @routes.get("/ui/api/failure")
    async def failure(node: str, key: str | None = None) -> Response:
        return await in_turn(timeline.last_failure, node, key)

    @routes.get("/ui/api/timeline")
    async def steps(run: str) -> Response:
        return await in_turn(timeline.timeline, run)

    @routes.get("/ui/api/output")
    def output(run: str, after: Annotated[int, Query(ge=0, lt=2**63)] = 0) -> Response:
        return reply(timeline.output_after, run, after)

    @routes.get("/ui/{name:path}")
    async def file(name: str) -> Response:
        if not (found := files.get(name or "index.html")):
            raise NotFound("The web UI has no such file.", "It starts at /ui/.")
        return Response(found[0], media_type=found[1], headers=_HEADERS)

    return routes
