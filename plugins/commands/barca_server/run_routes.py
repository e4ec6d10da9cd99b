"""The routes that start, follow and cancel runs."""

import os
from typing import Any

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import FileResponse, Response, StreamingResponse

from barca_core.model.errors import NotFound, UsageError
from barca_core.model.results import Artifact
from barca_core.service import history
from barca_core.service.dry_run import dry_run
from barca_core.service.serving import is_intact, nodes_of
from barca_server import records
from barca_server.orders import Order, read_order
from barca_server.project_routes import Count, Names, Stream, chosen
from barca_server.refusals import Conflict, Forbidden, Json, TooLarge
from barca_server.server import Server

MOST_BODY_BYTES = 256_000
_TAKES_ORDER = {
    "requestBody": {"required": True, "content": {"application/json": {"schema": Order.model_json_schema()}}}
}
_MEDIA_TYPES = {"json": "application/json", "csv": "text/csv", "parquet": "application/vnd.apache.parquet"}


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
    def logs(
        run_id: str, step: str | None = None, stream: Stream = None, offset: Count = 0, limit: Count = None
    ) -> Json:
        """What the run's steps have printed."""
        entry = records.run_entry(server, run_id)
        with workspace.session() as session:
            known = entry["status"] not in records.UNFINISHED or session.ledger().history.run(entry["run_id"])
            lines = history.logs(session, entry["run_id"], step or None, stream) if known else []
        shown = lines[offset:][:limit]
        return Json({"run_id": entry["run_id"], "status": entry["status"], "logs": shown, "total": len(lines)})

    @routes.get("/runs/{run_id}/events", response_class=StreamingResponse)
    def events(run_id: str) -> Response:
        """Server-sent events, from the start of the run to `run_finished`."""
        stream = records.events(server, records.run_entry(server, run_id)["run_id"])
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        return StreamingResponse(stream, media_type="text/event-stream", headers=headers)

    @routes.get("/runs/{run_id}/output", response_class=FileResponse)
    def output(run_id: str, node: str | None = None, key: str | None = None) -> Response:
        """The bytes of the final artifact. `node` picks among several targets, and `key` among labels."""
        entry = records.run_entry(server, run_id)
        if entry["status"] in records.UNFINISHED:
            raise Conflict(f"Run {run_id} has not ended.", f"Follow /runs/{run_id}/events until it does.")
        stored = server.state.run(entry["run_id"])
        if not (stored and stored.ending and stored.ending["artifacts"]):
            raise NotFound(f"This server holds no output of run {run_id}, which ended as '{entry['status']}'.")
        artifact = Artifact(*_pick("key", key, _pick("node", node, stored.ending["artifacts"])))
        if not is_intact(workspace.project, artifact):
            raise NotFound(f"The output of run {run_id} has been evicted or replaced.", "Start the run again.")
        headers = {
            "X-Content-Type-Options": "nosniff",
            "Barca-Format": artifact.format,
            "Barca-Digest": artifact.digest,
        }
        return FileResponse(
            os.path.join(workspace.project.state, artifact.path),
            headers=headers,
            media_type=_MEDIA_TYPES.get(artifact.format, "application/octet-stream"),
            filename=os.path.basename(artifact.path),
        )

    return routes


async def _order(request: Request) -> Order:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BODY_BYTES:
            raise TooLarge(f"The request is larger than {MOST_BODY_BYTES:,} bytes.", "Split it into several runs.")
    return read_order(bytes(body))


def _pick(parameter: str, name: str | None, among: dict[str, Any]) -> Any:
    if name in among or (name is None and len(among) == 1):
        return among[next(iter(among)) if name is None else name]
    remedy = f"Add ?{parameter}= with one of: {', '.join(list(among)[:20])}."
    if name is None:
        raise UsageError(f"The run has an output for each {parameter}.", remedy)
    raise NotFound(f"The run has no output for the {parameter} '{name}'.", remedy)
