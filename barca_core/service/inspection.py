"""A close look at one node: its source, its keys, its result and its past durations."""

import json
from threading import Timer
from typing import Any

from barca_core.cache.keys import Keys
from barca_core.model.errors import Cancelled, InfraError, NotFound
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.model.serializing import FormatTrait
from barca_core.scheduler.run_context import LostResults, RunContext
from barca_core.service.history import RunStatus
from barca_core.service.reports import partition_text
from barca_core.service.session import Session
from barca_core.service.status import behind_rows, failures_of, last_results, survey
from barca_core.values.formats import has_trait

_MOST_RUNS = 60
# For a format that must be loaded whole to see its start.
_MOST_PREVIEW_BYTES = 50_000_000
_PREVIEW_SECONDS = 30


def source(session: Session, name: str) -> dict[str, Any]:
    """The node's own lines, and the other definitions that its hash covers."""
    graph = session.graph
    node = graph.find(name)
    parts = graph.parts(node)
    own = f"{node.file}:{node.function}"
    helpers = sorted({(part.name, part.text) for part in parts if part.kind == "code" and part.name != own})
    return {
        "file": node.file,
        "line": node.line,
        "text": graph.source(node),
        "helpers": [{"name": name, "text": text} for name, text in helpers],
    }


def key_states(session: Session, name: str) -> dict[str, Any]:
    """`states` has a letter for each label: cached, behind, stale, never run, failed, unknown, or always runs."""
    node = session.graph.find(name)
    run_context, outlooks = survey(session, [node.id])
    outlook, plan = outlooks[node.id], run_context.plan
    if not outlook.decision or not node.dimensions:
        return {"labels": [], "states": ""}
    table, failures = last_results(plan, outlook), failures_of(plan, outlook)
    states = ["c"] * len(table.labels)
    for row in behind_rows(plan, outlook):
        states[row] = "b"
    for row in outlook.unknown:
        states[row] = "u"
    for row in outlook.running:
        if node.traits.cached or node.resumes:
            states[row] = "s" if table.results[row] else "n"
        else:
            states[row] = "a"
    letters = ("f" if label in failures else state for label, state in zip(table.labels, states, strict=True))
    return {"labels": table.labels, "states": "".join(letters), "time": _periods(node, outlook.decision.served.keys)}


def preview(session: Session, name: str, label: str | None = None) -> dict[str, Any]:
    """The start of the result that is served, or else of the one that last was. By default, of the first key."""
    node = session.graph.find(name)
    run_context, outlooks = survey(session, [node.id])
    outlook = outlooks[node.id]
    table = last_results(run_context.plan, outlook)
    if label is not None and label not in table.labels:
        raise NotFound(f"'{node.name}' has no key '{label}'.", "The keys may have changed since the link was made.")
    found = (row for row, packed in enumerate(table.results) if packed)
    row = next(found, None) if label is None else table.labels.index(label)
    if row is None:
        return {"label": "", "partition": "", "result": None}
    label = table.labels[row]
    reply: dict[str, Any] = {"label": label, "partition": label and partition_text(node, label), "result": None}
    if table.results[row]:
        result = Result.of(table.results[row])
        whole = not has_trait(session.host.registry, result.format, FormatTrait.READS_START)
        reply["current"] = not node.traits.cached or (row not in outlook.running and row not in outlook.unknown)
        reply["result"] = {"format": result.format, "size_bytes": result.size, "shape": result.shape}
        reply["value"] = (
            None if whole and result.size > _MOST_PREVIEW_BYTES else _value(run_context, table.results[row])
        )
    return reply


def durations(session: Session, name: str) -> dict[str, Any]:
    """The latest runs that worked on the node, oldest first. A run's time is the sum over its keys.

    `status` is "success" or "failed" if the node got to its end, and otherwise "running" or "stopped".
    """
    node, history = session.graph.find(name).id, session.metadata().history
    runs: dict[str, dict[str, Any]] = {}

    def entry(run_id: str, started: float) -> dict[str, Any]:
        blank = {"status": "success", "seconds": 0.0, "steps": 0, "failed": 0}
        return runs.get(run_id) or runs.setdefault(run_id, {"run_id": run_id, "started": started, **blank})

    for run_id, step in history.executions(node):
        own = entry(run_id, step.started)
        own["seconds"] += step.seconds
        own["steps"] += 1
        if step.error is not None:
            own.update(status="failed", failed=own["failed"] + 1)
            own.setdefault("first_failure", {"label": step.label, "error": step.error})
    for run, unfinished in history.leaving_unfinished(node):
        own = entry(run.run_id, unfinished.since)
        own.update(status="running" if run.status == RunStatus.RUNNING else "stopped", planned=unfinished.steps)
        if run.finished:
            own["seconds"] = max(own["seconds"], run.finished - unfinished.since)
    return {"runs": sorted(runs.values(), key=lambda run: run["started"])[-_MOST_RUNS:], "total": len(runs)}


def _periods(node: Node, keys: Keys) -> dict[str, Any] | None:
    """The texts of a time dimension's periods, oldest first, and for each key the place of its own among them."""
    if not (dimension := node.time_dimension):
        return None
    texts = [text for (text,) in keys.texts_in([dimension.name])]
    places = {text: place for place, (_, text) in enumerate(sorted(set(zip(keys.periods, texts, strict=True))))}
    about = {"dimension": dimension.name, "unit": dimension.unit}
    return {**about, "periods": list(places), "places": list(map(places.get, texts))}


def _value(run_context: RunContext, packed: bytes) -> Any:
    run_context.plan.artifacts.fetch([packed])
    # Unpickling imports the project's modules, which may take for ever.
    limit = Timer(_PREVIEW_SECONDS, run_context.resources.cancel.request)
    limit.start()
    try:
        return json.loads(run_context.ask("preview", packed, doing="Reading the result"))
    except LostResults as lost:
        raise NotFound(f"The result can't be shown: {lost.message}.", lost.remediation) from None
    except Cancelled:
        raise InfraError(
            f"The result took more than {_PREVIEW_SECONDS} seconds to load.", "`barca get NAME -o value` prints it."
        ) from None
    finally:
        limit.cancel()
