"""What the server can say about a run, whether it is its own or known only from history."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from starlette.concurrency import run_in_threadpool

from barca_core.model.errors import BarcaError, Cancelled, CheckFailed, InfraError, NotFound, StepFailed
from barca_core.service import history
from barca_core.service.history import UNFINISHED, RunStatus
from barca_server.database import StoredRun
from barca_server.event_stream import frame, last_frame
from barca_server.run_queue import ActiveRun
from barca_server.server import Server

_POLL_SECONDS = 0.25


def active_entry(run: ActiveRun) -> dict[str, Any]:
    return {**_entry(StoredRun(run.run_id, run.status, run.submission)), "steps_executed": run.steps_executed}


def run_entry(server: Server, run_id: str) -> dict[str, Any]:
    if active := server.runs.active.get(run_id):
        return active_entry(active)
    stored = server.database.run(run_id)
    if stored and stored.outcome:
        return _entry(stored)
    try:
        with server.workspace.session() as session:
            run = history.run_entry(session, history.find_run(session, run_id))
            of_a_check = bool(run["failed_node"]) and history.is_of_a_check(session, run["failed_node"])
    except NotFound:
        if stored:
            return _entry(stored)
        raise
    if run["run_id"] != run_id:
        return run_entry(server, run["run_id"])
    return {
        **run,
        "outcome": None if run["status"] in UNFINISHED else _outcome(run, CheckFailed if of_a_check else StepFailed),
    }


async def events(server: Server, run_id: str) -> AsyncIterator[bytes]:
    if active := server.runs.active.get(run_id):
        async for frames in active.events.read():
            yield frames
    elif (stored := await run_in_threadpool(server.database.events, run_id)) is not None:
        yield stored + last_frame(run_id, (await run_in_threadpool(run_entry, server, run_id))["outcome"])
    else:
        async for frames in _from_history(server, run_id):
            yield frames


async def _from_history(server: Server, run_id: str) -> AsyncIterator[bytes]:
    run = await run_in_threadpool(run_entry, server, run_id)
    yield frame({"type": "run_started", "run_id": run_id, "command": run["command"], "target": run["target"]})
    page, reported = history.LogPage([], [], 0), set()

    def new_frames() -> bytes:
        nonlocal page
        try:
            with server.workspace.session() as session:
                steps = history.run_detail(session, run_id)["steps"]
                before, page = page, history.log_page(session, run_id, page.mark)
        except NotFound:
            return b""
        found = [{"type": "log", "run_id": run_id, **line} for line in page.lines]
        if page.unfinished != before.unfinished:
            found.append({"type": "unfinished_log", "run_id": run_id, "lines": page.unfinished})
        for step in steps:
            if step["node_id"] not in reported:
                reported.add(step["node_id"])
                found.append({"type": "step_finished", "run_id": run_id, "ok": step["error"] is None, **step})
        return b"".join(map(frame, found))

    while True:
        yield await run_in_threadpool(new_frames) or b":\n\n"
        if run["outcome"]:
            yield last_frame(run_id, run["outcome"])
        if run["outcome"] or server.runs.drained:
            return
        await asyncio.sleep(_POLL_SECONDS)
        run = await run_in_threadpool(run_entry, server, run_id)


def _entry(stored: StoredRun) -> dict[str, Any]:
    outcome = stored.outcome.report if stored.outcome else {}
    progress = {"steps_executed": outcome.get("steps_executed", 0), "error": outcome.get("error")}
    summary = stored.submission.summary._asdict()
    return {"run_id": stored.run_id, "status": stored.status, **summary, **progress, "outcome": outcome or None}


def _outcome(run: dict[str, Any], failure: type[BarcaError]) -> dict[str, Any]:
    """As much of the command's JSON as history keeps."""
    outcome = {key: run[key] for key in ("run_id", "status", "elapsed_seconds", "steps_executed")}
    if run["status"] == RunStatus.SUCCESS:
        return outcome
    kinds: dict[str, type[BarcaError]] = {RunStatus.FAILED: failure, RunStatus.CANCELLED: Cancelled}
    error = kinds.get(run["status"], InfraError)(run["error"] or "The run was interrupted.", node=run["failed_node"])
    return {**outcome, "failed_node": run["failed_node"], "error": error.message, "envelope": error.envelope()}
