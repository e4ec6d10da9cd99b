"""`history`, `stats` and `logs`: what past and current runs have done."""

import time
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Any

from barca_core.cache.keys import step_id, without_file
from barca_core.metadata.checks import CheckIndex
from barca_core.metadata.history import Execution, Run
from barca_core.model.errors import NotFound, UsageError, did_you_mean
from barca_core.model.params import for_reply
from barca_core.model.tuples import NamedTuple
from barca_core.service.listing import page
from barca_core.service.session import Session
from barca_core.service.units import moment_of, precise_timestamp, timestamp


class RunStatus(StrEnum):
    """Where a run stands."""

    # In a server's queue. History has a run only once it has left that.
    PENDING = "pending"
    RUNNING = "running"
    SUCCESS = "success"
    FAILED = "failed"
    CANCELLED = "cancelled"
    # Its process was killed.
    INTERRUPTED = "interrupted"
    # It ended by a fault that was not a step's.
    ERROR = "error"


UNFINISHED = (RunStatus.PENDING, RunStatus.RUNNING)
STATUSES = tuple(status.value for status in RunStatus if status != RunStatus.PENDING)
TRIGGERS = ("manual", "api", "schedule", "client")
_RECENT = 10
_POLL_SECONDS = 0.1
_SEE_HISTORY = "`barca history` lists the runs. For a node's own, use `barca stats NAME` or `barca logs --step NAME`."


class LogPage(NamedTuple):
    """A stretch of a run's log. Each line is as in the JSON of `barca logs`."""

    lines: list[dict[str, Any]]
    # Progress bars and the like, as they stand. They replace those of the page before.
    unfinished: list[dict[str, Any]]
    # Where the next page starts.
    mark: int


class _StepFilter(NamedTuple):
    """What `--step` picks."""

    # A node's id or its function's name.
    name: str
    # A label in its brackets, or "" for every key.
    key: str

    def matches(self, step: str) -> bool:
        # A key's text may hold anything, so the name is looked for from the left.
        for spelling in (step, without_file(step)):
            rest = spelling.removeprefix(self.name)
            if spelling.startswith(self.name) and rest[:1] in ("", "["):
                return self.key in ("", rest)
        return False


def history(
    session: Session,
    limit: int | None,
    offset: int = 0,
    statuses: Sequence[str] = (),
    target: str | None = None,
    since: str | float | None = None,
    triggers: Sequence[str] = (),
    search: str | None = None,
) -> dict[str, Any]:
    """`since` is in epoch seconds, or a text as for `--since`. `search` is any part of a target or a failed node."""
    start = moment_of(since) if isinstance(since, str) else since or 0
    targets = [spelling for name in (target, search) if name for spelling in _spellings(session, name)]
    runs, total = session.metadata().history.runs(limit, offset, statuses, targets, start, triggers, search or "")
    return page("runs", run_entries(session, runs), total, offset)


def run_detail(session: Session, run_id: str, limit: int | None = None) -> dict[str, Any]:
    """Its steps are those that it executed, in the order they started. A limit keeps the failed ones first."""
    run = find_run(session, run_id)
    steps = session.metadata().history.steps(run.run_id)
    kept = sorted(steps, key=lambda step: (step.execution.error is None, step.execution.started))[:limit]
    entries = [
        {"node_id": step_id(node, step.label), "started_at": step.started, **_outcome(step)}
        for node, step in sorted(kept, key=lambda step: step.execution.started)
    ]
    unfinished = [
        {"node_id": node, "steps": each.steps, "steps_executed": sum(step.node == node for step in steps)}
        for node, each in session.metadata().history.unfinished(run.run_id).items()
    ]
    return {"run": run_entry(session, run), **page("steps", entries, len(steps)), "unfinished": unfinished}


def stats(session: Session, target: str) -> dict[str, Any]:
    """Times are of the executions that succeeded. Each key of a partitioned node is one execution."""
    node = session.graph.find_one(target)
    executions = session.metadata().history.executions(node.id)
    times = sorted(step.seconds for _, step in executions if step.error is None)
    figures: dict[str, float | None] = dict.fromkeys(("avg", "median", "p95", "max"))
    if count := len(times):
        figures = {
            "avg": sum(times) / count,
            "median": (times[(count - 1) // 2] + times[count // 2]) / 2,
            "p95": times[-(-count * 95 // 100) - 1],
            "max": times[-1],
        }
    recent = [
        {"run_id": run_id, "created_at": timestamp(step.started + step.seconds), **_outcome(step)}
        | ({"partition": step.label} if step.label else {})
        for run_id, step in executions[: -_RECENT - 1 : -1]
    ]
    return {
        "id": node.id,
        "total_runs": len(executions),
        "failed_runs": len(executions) - count,
        **{f"{name}_elapsed_seconds": value and round(value, 6) for name, value in figures.items()},
        "recent_runs": recent,
    }


def follow_logs(session: Session, run_id: str, step: str | None, stream: str | None) -> Iterator[LogPage]:
    """The lines so far, then those that follow, until the run ends."""
    metadata = session.metadata()
    run = find_run(session, run_id)
    mark = 0
    while True:
        # Asked first, so that nothing written before the run's end is missed.
        live = metadata.is_live(run.run_id)
        found = log_page(session, run.run_id, mark, step, stream)
        yield found
        if not live:
            return
        mark = found.mark
        time.sleep(_POLL_SECONDS)


def log_page(session: Session, run_id: str, mark: int, step: str | None = None, stream: str | None = None) -> LogPage:
    """The lines past a mark, which starts at 0."""
    metadata = session.metadata()
    wanted = _step_filter(session, run_id, step) if step else None
    with metadata.database.snapshot():
        entries, unfinished = metadata.history.output(run_id, mark), metadata.history.unfinished_lines(run_id)

    def lines(node_id: str, written_to: str, at: float, text: str) -> list[dict[str, Any]]:
        if stream not in (None, written_to) or (wanted and not wanted.matches(node_id)):
            return []
        source = {"node_id": node_id, "stream": written_to, "ts": precise_timestamp(at)}
        return [{**source, "line": line} for line in text.split("\n")]

    return LogPage(
        [line for entry in entries for line in lines(entry.step, entry.stream, entry.at, entry.text)],
        [line for each in unfinished for line in lines(*each)],
        entries[-1].id if entries else mark,
    )


def find_run(session: Session, run_id: str) -> Run:
    """By its id, or by a start of it that no other run has."""
    history = session.metadata().history
    ids = history.ids_starting(run_id) if run_id else []
    if len(ids) > 1 and run_id not in ids:
        raise UsageError(f"More than one run has an id that starts with '{run_id}'.", "Give more of the id.")
    if ids and (run := history.run(min(ids))):
        return run
    raise NotFound(f"There is no run '{run_id}' in the environment '{session.project.env}'.", _SEE_HISTORY)


def is_of_a_check(session: Session, step: str) -> bool:
    checks = CheckIndex(session.metadata().database).all()
    return any(step == each.node or step.startswith(f"{each.node}[") for each in checks)


def run_entry(session: Session, run: Run) -> dict[str, Any]:
    return run_entries(session, [run])[0]


def run_entries(session: Session, runs: Sequence[Run]) -> list[dict[str, Any]]:
    overrides = session.metadata().history.overrides([run.run_id for run in runs])
    return [_entry(run, overrides.get(run.run_id, {})) for run in runs]


def _entry(run: Run, overrides: dict[str, str]) -> dict[str, Any]:
    end = run.finished or (time.time() if run.status == RunStatus.RUNNING else None)
    return {
        "run_id": run.run_id,
        "command": run.command,
        "target": run.target or None,
        "params": {name: for_reply(state) for name, state in overrides.items()},
        "status": run.status,
        "started_at": timestamp(run.started),
        "finished_at": run.finished and timestamp(run.finished),
        "elapsed_seconds": end and round(end - run.started, 6),
        "steps_total": run.steps_total,
        "steps_executed": run.steps_executed,
        "steps_cached": run.steps_cached,
        "triggered_by": run.triggered_by,
        "failed_node": run.failed_node,
        "error": run.error,
    }


def _outcome(step: Execution) -> dict[str, Any]:
    status = "success" if step.error is None else "failed"
    return {"status": status, "attempts": step.attempts, "elapsed_seconds": round(step.seconds, 6), "error": step.error}


def _spellings(session: Session, name: str) -> list[str]:
    """A run keeps its target as it was typed. History outlives nodes, so the name need not be one today."""
    try:
        node = session.graph.find(name)
    except UsageError:
        return [name]
    return list({name, node.id, node.name})


def _step_filter(session: Session, run_id: str, step: str) -> _StepFilter:
    """A name that is neither in the run nor in the project is refused."""
    name, bracket, label = step.partition("[") if step.endswith("]") else (step, "", "")
    ran = session.metadata().history.nodes(run_id)
    if not any(_StepFilter(name, "").matches(node) for node in ran):
        try:
            name = session.graph.find(name).id
        except NotFound as error:
            known = [node.rpartition(":")[2] for node in ran]
            raise NotFound(f"--step: {error.message}", did_you_mean(name, known, error.remediation)) from None
    return _StepFilter(name, bracket + label)
