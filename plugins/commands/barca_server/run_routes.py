"""The routes that start, follow and cancel runs."""

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response, StreamingResponse

from barca_core.service import history
from barca_core.service.dry_run import dry_run
from barca_core.service.serving import nodes_of
from barca_server import run_views
from barca_server.bodies import RunBody, read_body, takes
from barca_server.project_routes import Count, Names, Stream, chosen
from barca_server.responses import Conflict, JsonResponse
from barca_server.server import Server


def router(server: Server) -> APIRouter:
    routes = APIRouter(default_response_class=JsonResponse)
    workspace, runs = server.workspace, server.runs

    def accept(body: RunBody) -> JsonResponse:
        files, request = workspace.known_files(body.files), body.request()
        with workspace.session(files) as session:
            nodes_of(session, request)
        server.database.reopen_if_replaced()
        active = runs.accept(request, body.command, files)
        runs.enqueue(active)
        reply = {"run_id": active.run_id, "status": active.status}
        return JsonResponse(reply, 202, {"Location": f"/runs/{active.run_id}"})

    def forecast(body: RunBody) -> JsonResponse:
        with workspace.session_for(body.files) as session:
            return JsonResponse(dry_run(session, body.request()))

    @routes.get("/runs/{run_id}")
    async def run(run_id: str) -> JsonResponse:
        """Where a run stands and, once it has ended, its outcome."""
        active = runs.active.get(run_id)
        return JsonResponse(
            run_views.active_entry(active) if active else await run_in_threadpool(run_views.run_entry, server, run_id)
        )

    @routes.post("/runs", status_code=202, openapi_extra=takes(RunBody))
    async def start_run(request: Request) -> JsonResponse:
        """Start a `get` or a `run`, and reply at once."""
        server.refuse_if_read_only()
        return await run_in_threadpool(accept, await read_body(request, RunBody))

    @routes.post("/dry-run", openapi_extra=takes(RunBody))
    async def forecast_run(request: Request) -> JsonResponse:
        """The JSON of `--dry-run`."""
        return await run_in_threadpool(forecast, await read_body(request, RunBody))

    @routes.get("/runs")
    def list_runs(
        limit: Count = 50,
        offset: Count = 0,
        status: Names = None,
        target: str | None = None,
        since: str | None = None,
        triggered_by: Names = None,
        search: str | None = None,
        all: bool = False,
    ) -> JsonResponse:
        """The JSON of `barca history`, newest first, and under `pending` the first runs that wait for their turn."""
        statuses = chosen("status", status, history.STATUSES)
        triggers = chosen("triggered_by", triggered_by, history.TRIGGERS)
        most = None if all else limit
        pending = [active for active in list(runs.active.values()) if active.status == history.RunStatus.PENDING][:most]
        with workspace.session() as session:
            found = history.history(session, most, offset or 0, statuses, target, since, triggers, search)
        return JsonResponse({**found, "pending": list(map(run_views.active_entry, pending))})

    @routes.delete("/runs/{run_id}")
    def cancel_run(run_id: str) -> JsonResponse:
        """Interrupt the run's steps. Asked again, kill them."""
        server.refuse_if_read_only()
        entry = run_views.run_entry(server, run_id)
        if active := runs.active.get(entry["run_id"]):
            runs.cancel(active)
            return JsonResponse({"run_id": active.run_id, "status": "cancelling"})
        if run_views.run_entry(server, run_id)["status"] in history.UNFINISHED:
            raise Conflict(f"Run {run_id} belongs to another command.", "Cancel it where it was started.")
        raise Conflict(f"Run {run_id} has ended already.")

    @routes.get("/runs/{run_id}/logs")
    def logs(run_id: str, step: str | None = None, stream: Stream = None, after: Count = 0) -> JsonResponse:
        """What the run's steps have printed. Pass a reply's `mark` as `after` for only the lines that follow it."""
        entry = run_views.run_entry(server, run_id)
        with workspace.session() as session:
            page = history.log_page(session, entry["run_id"], after or 0, step, stream)
        lines = {"logs": page.lines, "unfinished": page.unfinished, "mark": page.mark}
        return JsonResponse({"run_id": entry["run_id"], "status": entry["status"], **lines})

    @routes.get("/runs/{run_id}/events", response_class=StreamingResponse)
    def events(run_id: str) -> Response:
        """Server-sent events, from the start of the run to `run_finished`."""
        stream = run_views.events(server, run_views.run_entry(server, run_id)["run_id"])
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        return StreamingResponse(stream, media_type="text/event-stream", headers=headers)

    return routes
