"""Puts a decision to run into the user's terms."""

from typing import NamedTuple

from barca_core.cache.changes import Change, changes
from barca_core.cache.decision import LOST, REFRESHED, Decision
from barca_core.cache.hashes import named_edges
from barca_core.graph.graph import Graph
from barca_core.ledger.heads import Head
from barca_core.ledger.ledger import Ledger
from barca_core.model.nodes import Node

_MOST_NAMED = 3


class Reason(NamedTuple):
    # For scripts.
    code: str
    # For people.
    detail: str


NEVER_RAN = Reason("not_materialized", "no earlier result")
FAILED = Reason("failed", "its last run failed")
FAN_IN = Reason("fan_in", "it needs keys that --partition leaves out")
UPSTREAM_FAILED = Reason("upstream_failed", "a step that it depends on did not finish")


def why_run(decision: Decision, ledger: Ledger, graph: Graph, *, refresh: bool) -> Reason:
    node = decision.node
    if node.kind != "asset":
        return Reason(node.kind, f"{node.kind}s always run")
    if refresh:
        return Reason("refresh", REFRESHED)
    seen = list(dict.fromkeys(why for _, why in decision.passed_over.values()))
    if seen == [LOST]:
        return Reason("artifact_missing", LOST)
    head = ledger.heads.all().get(node.id)
    found = (
        differences(decision, head, ledger, graph) if head and len(decision.passed_over) < len(decision.todo) else []
    )
    if found or seen:
        return Reason("changed", listed(found + seen))
    if node.id in ledger.heads.failures():
        return FAILED
    if not head:
        return NEVER_RAN
    if node.dimensions:
        labels = decision.served.keys.labels
        return Reason("not_materialized", f"no result for {listed([labels[row] for row in decision.todo])}")
    return Reason("artifact_missing", "its result was evicted from the cache")


def differences(decision: Decision, head: Head, ledger: Ledger, graph: Graph) -> list[str]:
    """How the node's code, variables and inputs differ from those of its last results."""
    node, basis = decision.node, decision.basis
    found = list(dict.fromkeys(map(str, code_changes(node, head, ledger, graph))))
    if not found and head.definition != node.definition:
        found.append(f"the code that {node.name} reaches changed")
    found += [f"{name} changed" for name, value in basis.variables.items() if head.variables.get(name, value) != value]
    if not found and basis.inputs.keys() != head.inputs.keys():
        return ["its inputs= changed"]
    only_new_keys = bool(node.dimensions) and not found and _only_new_keys(decision, ledger)
    for name, edge in named_edges(node):
        if (token := basis.inputs[name]) and head.inputs.get(name, token) != token and not only_new_keys:
            found.append(f"input {edge.param or graph.nodes[edge.node].name} changed")
    return found


def code_changes(node: Node, head: Head, ledger: Ledger, graph: Graph) -> list[Change]:
    return changes(head.definition, node.definition, ledger.parts.get, graph.part)


def listed(items: list[str]) -> str:
    more = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return ", ".join(items[:_MOST_NAMED]) + more


def _only_new_keys(decision: Decision, ledger: Ledger) -> bool:
    latest = ledger.heads.latest(decision.node.id)
    labels = decision.served.keys.labels
    return bool(latest and decision.todo) and {labels[row] for row in decision.todo}.isdisjoint(
        latest[1].labels if latest else ()
    )
