"""`list` and `plan`: what the source declares."""

import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from barca_core.cache.goal import Goal
from barca_core.model.nodes import Node
from barca_core.scheduler.forecast import forecast
from barca_core.service.notices import notices
from barca_core.service.requests import selection_of
from barca_core.service.session import Session
from barca_core.service.units import local_timestamp


def list_nodes(session: Session, limit: int | None = None) -> dict[str, Any]:
    nodes = readable_nodes(session)
    entries = list(map(node_entry, nodes[:limit]))
    return {**page("nodes", entries, len(nodes)), "root": session.project.root, "warnings": list(notices(session, ()))}


def list_groups(session: Session) -> dict[str, Any]:
    readable_nodes(session)
    groups = [{**group._asdict(), "members": list(group.members)} for group in session.graph.groups]
    return {"groups": groups, "warnings": list(notices(session, ()))}


def plan(session: Session, partition: Sequence[str] | Mapping[str, Any] = ()) -> dict[str, Any]:
    """Every step, cached or not. A stream's steps run in order, and a phase needs only the phases before it."""
    # A plan changes no environment, so it may look at the default one.
    session.configure(require_env=False)
    ids = sound_ids(session)
    run_context = session.run_context(Goal(ids, selection=selection_of(partition, session.graph.cone(ids))))
    run_context.plan.partitions.expect(run_context.cone)
    # Only keys that come from a result need the cache.
    sources = {dimension.origin for node in run_context.cone for dimension in node.dimensions if dimension.listed}
    forecast(run_context.plan, session.graph.cone(sources))
    labels: dict[str, list[str]] = {}
    unknown = []
    for node in run_context.cone:
        if not run_context.plan.demand.fans_in(node) and all(above in labels for above in node.upstream):
            keys = run_context.plan.demand.keys(node) if node.dimensions else None
            labels[node.id] = keys.labels if keys else [""]
            if node.dimensions and not keys:
                unknown.append(node.id)
    nodes = [node for node in run_context.cone if node.id in labels]
    phases = [
        {"streams": [{"steps": [node.id for node in chain for _ in labels[node.id]]} for chain in chains]}
        for chains in _phases(nodes)
    ]
    return {
        "total_steps": sum(map(len, labels.values())),
        "phases": phases,
        "nodes": list(map(node_entry, run_context.cone)),
        "unknown_keys": unknown,
        "warnings": list(notices(session, run_context.cone)),
    }


def graph(session: Session, targets: Sequence[str] = ()) -> dict[str, Any]:
    """These nodes and all that they need, or every node."""
    names = session.graph.expand(targets)
    nodes = session.graph.cone([session.graph.find(name).id for name in names] or sound_ids(session))
    edges = [
        {"from": edge.node, "to": node.id, "param": edge.param or None, "mode": edge.mode}
        for node in nodes
        for edge in node.inputs
    ]
    return {"nodes": list(map(node_entry, nodes)), "edges": edges, "warnings": list(notices(session, ()))}


def readable_nodes(session: Session) -> list[Node]:
    """The nodes that were read. A mistake in a file is raised only if it leaves none to show."""
    if session.graph.problems and not session.graph.chosen:
        raise session.graph.problems[0].error()
    return list(session.graph.nodes.values())


def sound_ids(session: Session) -> list[str]:
    """The nodes of the named files, and all that they need. A mistake is raised if it is in one of their files."""
    readable_nodes(session)
    return [node.id for node in session.graph.cone(session.graph.chosen)]


def node_entry(node: Node) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "id": node.id,
        "name": node.name,
        "kind": node.kind,
        "freshness": node.freshness,
        "inputs": node.upstream,
        "env": list(node.env),
        "file": node.file,
        "line": node.line,
    }
    if node.schedule:
        entry["schedule"] = node.schedule.expression
        entry["next_fire"] = _next_fire(node.schedule.expression, int(time.time()))
    if node.dimensions:
        entry["dimensions"] = [dimension.name for dimension in node.dimensions]
    if node.checked:
        entry |= {"checks": node.checked, "blocking": node.blocking}
    if node.description:
        entry["description"] = node.description
    if node.tags:
        entry["tags"] = dict(node.tags)
    return entry


@lru_cache
def _next_fire(expression: str, second: int) -> str:
    """Many nodes may share a schedule."""
    from barca_core.service.cron import next_fire

    return local_timestamp(next_fire(expression, second))


def page(key: str, entries: list[Any], total: int, offset: int = 0) -> dict[str, Any]:
    """Part of a list, as `--limit` gives it."""
    return {key: entries, "total": total, "truncated": offset + len(entries) < total}


def _phases(nodes: Sequence[Node]) -> list[list[list[Node]]]:
    """A node goes on the end of its latest input's stream if nothing else has, and else starts one a phase later."""
    phases: list[list[list[Node]]] = []
    places: dict[str, tuple[int, list[Node]]] = {}
    for node in nodes:
        above = [places[node_id] for node_id in node.upstream]
        phase, stream = max(above, key=lambda place: place[0], default=(-1, []))
        alone = all(other is stream for number, other in above if number == phase)
        if not (stream and alone and stream[-1].id in node.upstream):
            phase, stream = phase + 1, []
            if phase == len(phases):
                phases.append([])
            phases[phase].append(stream)
        stream.append(node)
        places[node.id] = phase, stream
    return phases
