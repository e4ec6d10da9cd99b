"""Keeps each node's head in step with what was served."""

import os
import time
from typing import Any

from barca_core.cache.decision import Decision, is_current
from barca_core.graph.graph import Graph
from barca_core.ledger.heads import Head, Table
from barca_core.ledger.ledger import Ledger
from barca_core.model.nodes import Node


def is_pinnable(node: Node) -> bool:
    return node.kind == "asset" and node.freshness == "manual"


def keeps_head(node: Node) -> bool:
    """Whether no lookup would lead back to its results: a pin, or a sensor's last observation."""
    return node.kind == "sensor" or is_pinnable(node)


def record_head(ledger: Ledger, graph: Graph, decision: Decision) -> None:
    node, served = decision.node, decision.served
    before = ledger.heads.all().get(node.id)
    kept = keeps_head(node)
    if decision.recorded or (decision.held and not decision.todo and before and before.pinned == kept):
        return
    if not served.token and not any(served.table.results):
        return
    if not (kept and node.dimensions):
        return _save_head(ledger, graph, decision, kept)
    # Another command may be adding other keys to the same head, and neither's may be lost.
    with ledger.database.transaction():
        ledger.heads.reread(node.id)
        _save_head(ledger, graph, decision, kept)
        ledger.database.flush()


def _save_head(ledger: Ledger, graph: Graph, decision: Decision, kept: bool) -> None:
    node, basis, served, table = decision.node, decision.basis, decision.served, decision.served.table
    before = ledger.heads.all().get(node.id)
    if decision.held:
        table = table._replace(lookups=[""] * served.rows)
    exact = bool(served.token) and not decision.held
    if before and node.dimensions and (kept or served.keys.narrowed or not exact):
        merged = _merged(ledger, decision, table, keep_others=kept or served.keys.narrowed)
        exact, table = exact and len(merged.labels) == served.rows, merged
    if decision.held and before:
        # Reasons are given against what the held results were computed from.
        head = before._replace(pinned=kept, signature="", rows=len(table.labels), at=time.time(), page=b"")
    else:
        if not before or before.definition != node.definition:
            ledger.parts.add(node.definition, graph.part)
        head = Head(
            node=node.id,
            file=node.file,
            function=node.function,
            pinned=kept,
            definition=node.definition,
            generation=decision.generation,
            signature=basis.signature if exact else "",
            token=served.token,
            keys=served.keys.digest,
            variables=basis.variables,
            inputs=basis.inputs,
            traces=tuple(table.distinct_traces()),
            rows=len(table.labels),
            at=time.time(),
        )
    ledger.heads.save(head, table)


def _merged(ledger: Ledger, decision: Decision, table: Table, *, keep_others: bool) -> Table:
    """The table, with the head's results for keys that have none now and, if asked, for keys that it lacks."""
    if not (latest := ledger.heads.latest(decision.node.id)):
        return table
    trusted = is_current(latest[0], decision.node, decision.generation)
    rows: dict[str, tuple[Any, ...]] = {row[0]: row for row in zip(*table, strict=True)}
    for label, lookup, *rest in zip(*latest[1], strict=True):
        if not rows[label][-1] if label in rows else keep_others:
            rows[label] = (label, lookup if trusted else "", *rest)
    return Table(*map(list, zip(*rows.values(), strict=True))) if rows else table


def adopt_moved(ledger: Ledger, graph: Graph, root: str, *, store: bool) -> None:
    """A node without a head takes over that of a function of its name that is no longer where it was."""
    heads = ledger.heads.all()
    if heads.keys() <= graph.nodes.keys() or graph.nodes.keys() <= heads.keys():
        return
    read = {node.file for node in graph.nodes.values()} - {problem.file for problem in graph.problems}
    orphans: dict[str, list[Head]] = {}
    for head in heads.values():
        if head.node not in graph.nodes and (head.file in read or not os.path.exists(os.path.join(root, head.file))):
            orphans.setdefault(head.function, []).append(head)
    homeless = [node for node in graph.nodes.values() if node.id not in heads and node.function in orphans]
    # Where functions share a name, the same code or else the same file name tells which is which.
    for alike in (_same_code, _same_file_name, lambda head, node: True):
        for node in homeless:
            found = [head for head in orphans[node.function] if alike(head, node)]
            if found and node.id not in ledger.heads.all():
                head = max(found, key=lambda head: head.at)
                orphans[node.function].remove(head)
                ledger.heads.rename(head.node, node.id, node.file, store=store)


def _same_code(head: Head, node: Node) -> bool:
    return head.definition == node.definition


def _same_file_name(head: Head, node: Node) -> bool:
    return os.path.basename(head.file) == os.path.basename(node.file)
