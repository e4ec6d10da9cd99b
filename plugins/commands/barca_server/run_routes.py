"""The routes that start, follow and cancel runs."""

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response, StreamingResponse

from barca_core.service import history
from barca_core.service.dry_run import dry_run
from barca_core.service.serving import nodes_of
from barca_server import records
from barca_server.orders import Order, read_order
from barca_server.project_routes import Count, Names, Stream, chosen
from barca_server.refusals import Conflict, Forbidden, Json, TooLarge
from barca_server.server import Server

MOST_BODY_BYTES = 256_000
_TAKES_ORDER = {
    "requestBody": {"required": True, "content": {"application/json": {"schema": Order.model_json_schema()}}}
}


def router(server: Server) -> APIRouter:
    routes = APIRouter(default_response_class=Json)
    workspace, runs = server.workspace, server.runs

    def refuse_if_read_only() -> None:
        if server.setup.read_only:
            raise Forbidden("This server is read-only.", "Pass --local, or start it without --read-only.")

    def accept(order: Order) -> Json:
        files, request = workspace.known_files(order.files), order.request()
        with workspace.session(files) as session:
            nodes_of(session, request)
        server.state.revive()
        job = runs.accept(request, order.command, files)
        reply = {"run_id": job.run_id, "status": runs.enqueue(job)}
        return Json(reply, 202, {"Location": f"/runs/{job.run_id}"})

    def forecast(order: Order) -> Json:
        with workspace.session(workspace.known_files(order.files)) as session:
            return Json(dry_run(session, order.request()))

    @routes.get("/runs/{run_id}")
    async def run(run_id: str) -> Json:
        """Where a run stands and, once it has ended, its outcome."""
        job = runs.jobs.get(run_id)
        return Json(records.job_entry(job) if job else await run_in_threadpool(records.run_entry, server, run_id))

    @routes.post("/runs", status_code=202, openapi_extra=_TAKES_ORDER)
    async def start_run(request: Request) -> Json:
        """Start a `get` or a `run`, and reply at once."""
        refuse_if_read_only()
        return await run_in_threadpool(accept, await _order(request))

    @routes.post("/dry-run", openapi_extra=_TAKES_ORDER)
    async def forecast_run(request: Request) -> Json:
        """The JSON of `--dry-run`."""
        return await run_in_threadpool(forecast, await _order(request))

    @routes.get("/runs")
    def list_runs(
        limit: Count = 50,
        offset: Count = 0,
        status: Names = None,
        target: str | None = None,
        since: str | None = None,
        triggered_by: Names = None,
        all: bool = False,
    ) -> Json:
        """The JSON of `barca history`, newest first, and under `pending` the first runs that wait for their turn."""
        statuses = chosen("status", status, history.STATUSES)
        triggers = chosen("triggered_by", triggered_by, history.TRIGGERS)
        most = None if all else limit
        pending = [job for job in list(runs.jobs.values()) if job.status == "pending"][:most]
        with workspace.session() as session:
            found = history.history(session, most, offset or 0, statuses, target, since, triggers)
        return Json({**found, "pending": list(map(records.job_entry, pending))})

    @routes.delete("/runs/{run_id}")
    def cancel_run(run_id: str) -> Json:
        """Interrupt the run's steps. Asked again, kill them."""
        refuse_if_read_only()
        entry = records.run_entry(server, run_id)
        if job := runs.jobs.get(entry["run_id"]):
            runs.cancel(job)
            return Json({"run_id": job.run_id, "status": "cancelling"})
        if records.run_entry(server, run_id)["status"] in records.UNFINISHED:
            raise Conflict(f"Run {run_id} belongs to another command.", "Cancel it where it was started.")
        raise Conflict(f"Run {run_id} has ended already.")

    @routes.get("/runs/{run_id}/logs")
    def logs(run_id: str, step: str | None = None, stream: Stream = None, after: Count = 0) -> Json:
        """What the run's steps have printed. Pass a reply's `mark` as `after` for only the lines that follow it."""
        entry = records.run_entry(server, run_id)
        with workspace.session() as session:
            page = history.log_page(session, entry["run_id"], after or 0, step, stream)
        lines = {"logs": page.lines, "unfinished": page.unfinished, "mark": page.mark}
        return Json({"run_id": entry["run_id"], "status": entry["status"], **lines})

    @routes.get("/runs/{run_id}/events", response_class=StreamingResponse)
    def events(run_id: str) -> Response:
        """Server-sent events, from the start of the run to `run_finished`."""
        stream = records.events(server, records.run_entry(server, run_id)["run_id"])
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        return StreamingResponse(stream, media_type="text/event-stream", headers=headers)

    return routes


async def _order(request: Request) -> Order:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BODY_BYTES:
            raise TooLarge(f"The request is larger than {MOST_BODY_BYTES:,} bytes.", "Split it into several runs.")
    return read_order(bytes(body))
