"""One run as it unfolds: when each node ran, what failed, and what was printed. Replies are bounded."""

import time
from collections.abc import Sequence
from typing import Any

from barca_core.cache.keys import step_id
from barca_core.metadata.history import Execution, History, NodeExecution
from barca_core.model.tuples import NamedTuple
from barca_core.service.history import RunStatus, find_run, run_entry
from barca_core.service.session import Session
from barca_core.service.status import failures_of, survey

_MOST_FAILURES = 20
# The gaps in a node's row that are shorter than this share of the run are not shown.
_FINEST = 1 / 300
_PAGE_ENTRIES = 2000


class _Span(NamedTuple):
    """A stretch of a node's row, in seconds into the run. The web UI receives it as a list."""

    start: float
    end: float
    failed: bool


def timeline(session: Session, run_id: str) -> dict[str, Any]:
    """A row for each node that has started, in that order. Times are seconds into the run.

    A node that has not finished has `since` and `planned`. It is running if the run is, and otherwise was stopped.
    """
    run, history = find_run(session, run_id), session.metadata().history
    active, steps = history.unfinished(run.run_id), history.steps(run.run_id)
    end = time.time() if run.status == RunStatus.RUNNING else run.finished or run.started
    moments = [*(step.started + step.seconds for _, step in steps), *(node.since for node in active.values())]
    length = max([end, *moments]) - run.started
    by_node: dict[str, list[Execution]] = {node: [] for node in active}
    for node, step in steps:
        by_node.setdefault(node, []).append(step)
    rows = [
        {
            "id": node,
            "steps": len(own),
            "failed": sum(step.error is not None for step in own),
            "attempts": max((step.attempts for step in own), default=1),
            "seconds": sum(step.seconds for step in own),
            "spans": _spans(own, run.started, length * _FINEST),
            "since": active[node].since - run.started if node in active else None,
            "planned": active[node].steps if node in active else None,
        }
        for node, own in by_node.items()
    ]
    failed = [step for step in steps if step.execution.error is not None]
    # Each node's first failure leads, so that one node's keys don't crowd out the others.
    firsts = dict(reversed(failed))
    failed.sort(key=lambda failure: failure.execution is not firsts[failure.node])
    return {
        "run": run_entry(session, run),
        "length": length,
        "rows": sorted(rows, key=_start),
        "failures": _failures(history, run.run_id, failed[:_MOST_FAILURES]),
        "failures_total": len(failed),
    }


def last_failure(session: Session, name: str, label: str | None = None) -> dict[str, Any] | None:
    """The latest failure that stands of the node, or of one of its keys, with its run."""
    node = session.graph.find(name)
    run_context, outlooks = survey(session, [node.id])
    for own, failure in reversed(failures_of(run_context.plan, outlooks[node.id]).items()):
        if label in (None, own):
            step = NodeExecution(node.id, Execution(own, 1, failure.at, 0, failure.error))
            [found] = _failures(session.metadata().history, failure.run_id, [step])
            return {"run_id": failure.run_id, "code_changed": failure.definition != node.definition, **found}
    return None


def output_after(session: Session, run_id: str, after: int) -> dict[str, Any]:
    """What was printed since the entry with this id. With `more`, there is another page already."""
    run_id, metadata = find_run(session, run_id).run_id, session.metadata()
    with metadata.database.snapshot():
        entries = metadata.history.output(run_id, after, _PAGE_ENTRIES)
        unfinished = metadata.history.unfinished_lines(run_id)
    return {
        "pieces": [entry._asdict() for entry in entries],
        "unfinished": [line._asdict() for line in unfinished],
        "more": len(entries) == _PAGE_ENTRIES,
    }


def _failures(history: History, run_id: str, failed: Sequence[NodeExecution]) -> list[dict[str, Any]]:
    steps = {step_id(node, step.label): (node, step) for node, step in failed}
    tracebacks = history.last_errors(run_id, steps) if steps else {}
    return [
        {"id": node, "label": step.label, "error": step.error, "traceback": tracebacks.get(name)}
        for name, (node, step) in steps.items()
    ]


def _spans(steps: Sequence[Execution], origin: float, gap: float) -> list[_Span]:
    """Failures come last, to be drawn on top."""
    spans: list[_Span] = []
    for failed, start, seconds in sorted((s.error is not None, s.started - origin, s.seconds) for s in steps):
        if spans and spans[-1].failed == failed and start - spans[-1].end < gap:
            spans[-1] = spans[-1]._replace(end=max(spans[-1].end, start + seconds))
        else:
            spans.append(_Span(start, start + seconds, failed))
    return spans


def _start(row: dict[str, Any]) -> float:
    return float(min((span.start for span in row["spans"]), default=row["since"]))
