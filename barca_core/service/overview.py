"""The whole project at a glance, and a cheap way to tell that it has changed."""

import os
from collections.abc import Iterable
from typing import Any

from barca_core.model.digests import digest_of
from barca_core.model.errors import StepFailed, UsageError
from barca_core.model.nodes import Node
from barca_core.project.stats import signature
from barca_core.service.session import Session
from barca_core.service.status import status


def overview(session: Session) -> dict[str, Any]:
    """Every node with its state. A mistake in the project is reported beside the nodes, never in their place."""
    graph = session.graph
    problems = [problem.error().envelope() for problem in graph.problems]
    sound = [node.id for node in graph.sound()]
    try:
        entries = {entry["id"]: entry for entry in status(session, sound)["nodes"]} if sound else {}
    except (UsageError, StepFailed) as error:
        entries = {}
        problems.append(error.envelope())
    return {
        "name": os.path.basename(session.project.root),
        "nodes": [_entry(node, entries.get(node.id, _UNKNOWN_STATE)) for node in graph.nodes.values()],
        "groups": [group._asdict() for group in graph.groups],
        "problems": problems,
    }


def source_paths(session: Session) -> list[str]:
    """The files that the graph was read from, and their folders, which change when a file is added."""
    files = [*session.graph.sources, os.path.join(session.project.root, "barca.toml")]
    return sorted({*files, *map(os.path.dirname, files)})


def pulse(session: Session, paths: Iterable[str]) -> dict[str, Any]:
    """The runs in progress, and a version that changes with any run and any of these paths. It reads no source."""
    history = session.metadata().history
    live = [(run, history.active(run)) for run in history.live()]
    return {
        "version": digest_of(repr((live, history.runs(1))), *map(_signature_of, paths)),
        "runs": [{"run_id": run.run_id, "active": list(active)} for run, active in live],
    }


_UNKNOWN_STATE = {
    "cache": {"state": "unknown", "reason": "mistake", "detail": "a mistake in the project hides its state"}
}


def _entry(node: Node, state: dict[str, Any]) -> dict[str, Any]:
    last, shape, keys = state.get("last_materialization"), state.get("shape"), state.get("partitions")
    return {
        **{name: getattr(node, name) for name in ("id", "name", "kind", "file", "line", "freshness", "tags")},
        "description": node.description,
        "inputs": node.upstream,
        "dimensions": [dimension.name for dimension in node.dimensions],
        "schedule": node.schedule and node.schedule.expression,
        "cache": state["cache"],
        "last": last and {name: value for name, value in last.items() if name != "artifact"},
        "shape": shape and {"type": shape["type"], "rows": shape.get("rows"), "columns": len(shape.get("columns", ()))},
        "keys": keys and {"total": keys["total"], "cached": keys["cached"]},
    }


def _signature_of(path: str) -> str:
    try:
        return signature(os.stat(path))
    except OSError:
        return ""
