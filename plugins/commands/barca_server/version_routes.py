"""The routes about an asset's versions: listing, fetching, comparing, tagging and accepting them."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Query, Request
from starlette.responses import Response, StreamingResponse

from barca_core.service.accepting import accept
from barca_core.service.comparing import diff_in_child
from barca_core.service.running import shown_as
from barca_core.service.session import Session
from barca_core.service.tagging import tag
from barca_core.service.versions import artifacts_at, get_at, versions, why_at
from barca_core.service.why import why
from barca_server.bodies import AcceptBody, Body, LookupBody, TagBody, read_body, takes
from barca_server.output_routes import framed_response
from barca_server.project_routes import Count, Names
from barca_server.responses import JsonResponse
from barca_server.server import Server

B = TypeVar("B", bound=Body)


def router(server: Server) -> APIRouter:
    routes = APIRouter(default_response_class=JsonResponse)
    workspace = server.workspace
    one_diff_at_a_time = CapacityLimiter(1)

    async def answer(request: Request, kind: type[B], reply: Callable[[Session, B], Any]) -> Response:
        def in_session(body: B) -> Response:
            with workspace.session_for(body.files) as session:
                found = reply(session, body)
            return found if isinstance(found, Response) else JsonResponse(found)

        return await to_thread.run_sync(in_session, await read_body(request, kind))

    @routes.get("/versions/{name:path}")
    def node_versions(name: str, file: Names = None, partition: Names = None, limit: Count = None) -> JsonResponse:
        """The JSON of `barca versions`."""
        with workspace.session_for(file) as session:
            return JsonResponse(versions(session, name, partition or (), limit))

    @routes.get("/why/{name:path}")
    def reasons(
        name: str, file: Names = None, at: str | None = None, as_of: str | None = None, set: Names = None
    ) -> JsonResponse:
        """The JSON of `barca why`."""
        with workspace.session_for(file) as session:
            session.overrides = set or ()
            session.set_clock(as_of)
            return JsonResponse(why(session, name) if at is None else why_at(session, name, at))

    @routes.get("/diff/{name:path}")
    async def differences(
        name: str,
        ref: Annotated[list[str] | None, Query(max_length=2)] = None,
        file: Names = None,
        partition: Names = None,
    ) -> JsonResponse:
        """The JSON of `barca diff`."""

        def compare() -> Any:
            with workspace.session_for(file) as session:
                return diff_in_child(session, name, ref or [], partition or [])

        return JsonResponse(await to_thread.run_sync(compare, limiter=one_diff_at_a_time))

    @routes.post("/lookup", openapi_extra=takes(LookupBody))
    async def look_up(request: Request) -> Response:
        """The JSON of `barca get --at`."""

        def report(session: Session, body: LookupBody) -> Any:
            return get_at(session, body.request(), body.at, shown_as(body.request(), "get"))

        return await answer(request, LookupBody, report)

    @routes.post("/lookup/outputs", response_class=StreamingResponse, openapi_extra=takes(LookupBody))
    async def looked_up_outputs(request: Request) -> Response:
        """The artifacts that `/lookup` points to, as `/runs/{run_id}/outputs` sends a run's."""

        def outputs(session: Session, body: LookupBody) -> Response:
            return framed_response(workspace, artifacts_at(session, body.request(), body.at))

        return await answer(request, LookupBody, outputs)

    @routes.post("/tag", openapi_extra=takes(TagBody))
    async def set_tag(request: Request) -> Response:
        """Make, move or delete a tag, as `barca tag` does."""

        def report(session: Session, body: TagBody) -> Any:
            server.refuse_if_read_only()
            return tag(session, body.target, body.name, body.at, body.selection, delete=body.delete)

        return await answer(request, TagBody, report)

    @routes.post("/accept", openapi_extra=takes(AcceptBody))
    async def accept_stale(request: Request) -> Response:
        """Keep stale results, as `barca accept` does."""

        def report(session: Session, body: AcceptBody) -> Any:
            if not body.dry_run:
                server.refuse_if_read_only()
            session.set_clock(body.as_of)
            return accept(session, body.targets, body.selection, dry_run=body.dry_run, triggered_by=body.triggered_by)

        return await answer(request, AcceptBody, report)

    return routes
