"""Keeps each node's latest results in step with what was served."""

import os
import time
from typing import Any

from barca_core.cache.decision import Decision, is_current
from barca_core.graph.graph import Graph
from barca_core.metadata.latest_results import LatestResults, ResultTable
from barca_core.metadata.metadata import Metadata
from barca_core.metadata.servings import ServingIndex
from barca_core.model.nodes import Node
from barca_core.model.tuples import NamedTuple

# After a node's id, it names the pin that the node had while it was Manual. No id has a newline.
_SET_ASIDE = "\npin"


class _NodeLocation(NamedTuple):
    """Where a node was when something was last stored for it."""

    node: str
    file: str
    function: str
    definition: str = ""
    at: float = 0


def is_pinnable(node: Node) -> bool:
    return node.freshness == "manual" and node.traits.cached


def keeps_latest(node: Node) -> bool:
    """Whether no cache key would lead back to its results: pins, what a sensor saw, or what a task has done."""
    return node.traits.observes or is_pinnable(node) or node.pin_after is not None or node.resumes


def record_latest(metadata: Metadata, graph: Graph, decision: Decision) -> None:
    node, served = decision.node, decision.served
    before = metadata.latest_results.all().get(node.id)
    kept = keeps_latest(node)
    if decision.recorded or (decision.held and not decision.todo and before and before.pinned == kept):
        return
    if not served.data_version and not any(served.table.results):
        return
    if not (kept and node.dimensions):
        return _save_latest(metadata, graph, decision, kept)
    # Another command may be adding other keys to the same latest results, and neither's may be lost.
    with metadata.database.transaction():
        metadata.latest_results.reread(node.id)
        _save_latest(metadata, graph, decision, kept)
        metadata.database.flush()


def _save_latest(metadata: Metadata, graph: Graph, decision: Decision, kept: bool) -> None:
    node, hash_inputs, served, table = decision.node, decision.hash_inputs, decision.served, decision.served.table
    before = metadata.latest_results.all().get(node.id)
    if decision.held:
        table = table._replace(cache_keys=[""] * served.rows)
    exact = bool(served.data_version) and not (decision.held or decision.policy.pinned)
    if before and node.dimensions and (kept or served.keys.narrowed or not exact):
        merged = _merged(metadata, decision, table, keep_others=kept or served.keys.narrowed)
        exact, table = exact and len(merged.labels) == served.rows, merged
    if decision.held and before:
        # Reasons are given against what the held results were computed from.
        latest = before._replace(pinned=kept, signature="", rows=len(table.labels), at=time.time(), page=b"")
    else:
        if not before or before.definition != node.definition:
            metadata.parts.add(node.definition, graph.part)
        latest = LatestResults(
            node=node.id,
            file=node.file,
            function=node.function,
            pinned=kept,
            definition=node.definition,
            generation=decision.generation,
            signature=hash_inputs.signature if exact else "",
            data_version=served.data_version,
            keys=served.keys.digest,
            variables=hash_inputs.variables,
            inputs=hash_inputs.inputs,
            traces=tuple(table.distinct_traces()),
            rows=len(table.labels),
            at=time.time(),
        )
    metadata.latest_results.save(latest, table)


def _merged(metadata: Metadata, decision: Decision, table: ResultTable, *, keep_others: bool) -> ResultTable:
    """The table, with the latest results for keys that have none now and, if asked, for keys that it lacks."""
    if not (loaded := metadata.latest_results.load(decision.node.id)):
        return table
    trusted = is_current(loaded[0], decision.node, decision.generation)
    rows: dict[str, tuple[Any, ...]] = {row[0]: row for row in zip(*table, strict=True)}
    for label, cache_key, *rest in zip(*loaded[1], strict=True):
        if not rows[label][-1] if label in rows else keep_others:
            rows[label] = (label, cache_key if trusted else "", *rest)
    return ResultTable(*map(list, zip(*rows.values(), strict=True))) if rows else table


def adopt_moved(metadata: Metadata, graph: Graph, root: str, *, store: bool) -> None:
    """A node without latest results takes over the records of a function of its name that is no longer where it was."""
    latest_results, servings = metadata.latest_results.all(), ServingIndex(metadata.database)
    if graph.nodes.keys() <= latest_results.keys():
        return
    # A node that has run only under `--set` has no latest results, and may have versions and tags.
    places = {node: _NodeLocation(node, *node.rpartition(":")[::2]) for node in servings.nodes() - graph.nodes.keys()}
    for node_id in latest_results.keys() - graph.nodes.keys():
        latest = latest_results[node_id]
        places[node_id] = _NodeLocation(node_id, latest.file, latest.function, latest.definition, latest.at)
    if not places:
        return
    read = {node.file for node in graph.nodes.values()} - {problem.file for problem in graph.problems}
    orphans: dict[str, list[_NodeLocation]] = {}
    for place in places.values():
        is_orphan = place.node not in graph.nodes and not place.node.endswith(_SET_ASIDE)
        if is_orphan and (place.file in read or not os.path.exists(os.path.join(root, place.file))):
            orphans.setdefault(place.function, []).append(place)
    homeless = {
        name: node for name, node in graph.nodes.items() if node.function in orphans and name not in latest_results
    }
    # Where functions share a name, the same code or else the same file name tells which is which.
    for alike in (_same_code, _same_file_name, lambda place, node: True):
        for node in list(homeless.values()):
            if found := [place for place in orphans[node.function] if alike(place, node)]:
                old = max(found, key=lambda place: place.at)
                orphans[node.function].remove(old)
                del homeless[node.id]
                metadata.latest_results.rename(old.node, node.id, node.file, store=store)
                metadata.latest_results.rename(old.node + _SET_ASIDE, node.id + _SET_ASIDE, node.file, store=store)
                metadata.failures.rename(old.node, node.id, store=store)
                if store:
                    servings.rename(old.node, node.id)
                else:
                    metadata.former_ids[node.id] = old.node


def follow_freshness(metadata: Metadata, graph: Graph, *, store: bool) -> None:
    """Set aside the pin of a node that no longer pins its results, and give it back once the node does again."""
    index = metadata.latest_results
    for name in [name for name, latest in index.all().items() if latest.pinned]:
        node = graph.nodes.get(name.removesuffix(_SET_ASIDE))
        if not node or (keeps_latest(node) if name == node.id else not (keeps_latest(node) and node.traits.cached)):
            continue
        if not store:
            if name != node.id:
                index.rename(name, node.id, node.file, store=False)
            continue
        with metadata.database.transaction():
            # Another command may have got here first.
            metadata.catch_up()
            if name != node.id:
                index.rename(name, node.id, node.file, store=True)
            elif (loaded := index.load(name)) and loaded[0].pinned:
                index.save(loaded[0]._replace(node=name + _SET_ASIDE), loaded[1])
                index.save(loaded[0]._replace(pinned=False, signature=""), loaded[1])
            metadata.database.flush()


def _same_code(place: _NodeLocation, node: Node) -> bool:
    return place.definition == node.definition


def _same_file_name(place: _NodeLocation, node: Node) -> bool:
    return os.path.basename(place.file) == os.path.basename(node.file)
