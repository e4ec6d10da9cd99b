"""The whole project at a glance, and a cheap way to tell that it has changed."""

import os
from collections.abc import Iterable
from typing import Any

from barca_core.cache.gates import present_checks
from barca_core.graph.graph import DroppedNode, Graph
from barca_core.model.digests import digest_of
from barca_core.model.nodes import Node
from barca_core.project.stats import signature
from barca_core.service.session import Session
from barca_core.service.status import blocked_entry, mistakes, status_entry, survey, with_broken_checks


def overview(session: Session) -> dict[str, Any]:
    """Every node with its state. A mistake in the project is reported beside the nodes, never in their place."""
    graph = session.graph
    problems = [problem.error().envelope() for problem in graph.problems]
    nodes = []
    if not {node.id for node in graph.sound()}.isdisjoint(graph.chosen):
        run_context, outlooks = survey(session, checks=True)
        problems += [error.envelope() for error in mistakes(outlooks)]
        nodes = [_entry(each.node, status_entry(run_context.plan, each, "")) for each in outlooks.values()]
    broken = present_checks(graph, session.metadata())[1] if graph.problems else []
    blocked = {node.id: _blocked(graph, node) for node in with_broken_checks(graph, graph.blocked(), broken)}
    for check in broken:
        blocked[check.node] |= {"checked": check.checked, "blocking": check.blocking}
    return {
        "name": os.path.basename(session.project.root),
        "nodes": [*nodes, *blocked.values()],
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
    live = [(run, history.unfinished(run.run_id)) for run in history.live()]
    return {
        "version": digest_of(repr((live, history.runs(1))), *map(_signature_of, paths)),
        "runs": [{"run_id": run.run_id, "active": list(active)} for run, active in live],
    }


def _blocked(graph: Graph, node: DroppedNode) -> dict[str, Any]:
    entry = {name: getattr(node, name) for name in ("id", "name", "kind", "file", "line", "inputs", "schedule")}
    return {**entry, "tags": [], "dimensions": [], "cache": blocked_entry(graph, node)["cache"], "unread": True}


def _entry(node: Node, state: dict[str, Any]) -> dict[str, Any]:
    last, shape, keys = state["last_materialization"], state["shape"], state.get("partitions")
    return {
        **{name: getattr(node, name) for name in ("id", "name", "kind", "file", "line", "freshness", "tags", "tag_of")},
        "description": node.description,
        "checked": node.checked,
        "blocking": node.blocking,
        "max_age": node.max_age,
        "inputs": node.upstream,
        "dimensions": [dimension.name for dimension in node.dimensions],
        "schedule": node.schedule and node.schedule.expression,
        "cache": state["cache"],
        "services": state["services"],
        "last": last and {name: value for name, value in last.items() if name != "artifact"},
        "shape": shape and {"type": shape["type"], "rows": shape.get("rows"), "columns": len(shape.get("columns", ()))},
        "keys": keys and {name: keys[name] for name in ("total", "cached", "failed", "behind")},
    }


def _signature_of(path: str) -> str:
    try:
        return signature(os.stat(path))
    except OSError:
        return ""
