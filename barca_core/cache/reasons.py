"""Puts a decision to run into the user's terms."""

from typing import NamedTuple

from barca_core.cache.changes import Change, changes
from barca_core.cache.decision import LOST, REFRESHED, Decision
from barca_core.cache.hashes import named_edges
from barca_core.graph.graph import Graph
from barca_core.metadata.latest_results import LatestResults
from barca_core.metadata.metadata import Metadata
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


def why_run(decision: Decision, metadata: Metadata, graph: Graph, *, refresh: bool) -> Reason:
    node = decision.node
    if not node.traits.cached:
        return Reason(node.kind, f"{node.kind}s always run")
    if refresh:
        return Reason("refresh", REFRESHED)
    seen = list(dict.fromkeys(why for _, why in decision.passed_over.values()))
    if seen == [LOST]:
        return Reason("artifact_missing", LOST)
    latest = metadata.latest_results.all().get(node.id)
    found = (
        differences(decision, latest, metadata, graph)
        if latest and len(decision.passed_over) < len(decision.todo)
        else []
    )
    if found or seen:
        return Reason("changed", listed(found + seen))
    if node.id in metadata.latest_results.failures():
        return FAILED
    if not latest:
        return NEVER_RAN
    if node.dimensions:
        labels = decision.served.keys.labels
        return Reason("not_materialized", f"no result for {listed([labels[row] for row in decision.todo])}")
    return Reason("artifact_missing", "its result was evicted from the cache")


def differences(decision: Decision, latest: LatestResults, metadata: Metadata, graph: Graph) -> list[str]:
    """How the node's code, variables and inputs differ from those of its last results."""
    node, hash_inputs = decision.node, decision.hash_inputs
    found = list(dict.fromkeys(map(str, code_changes(node, latest, metadata, graph))))
    if not found and latest.definition != node.definition:
        found.append(f"the code that {node.name} reaches changed")
    found += [
        f"{name} changed" for name, value in hash_inputs.variables.items() if latest.variables.get(name, value) != value
    ]
    if not found and hash_inputs.inputs.keys() != latest.inputs.keys():
        return ["its inputs= changed"]
    only_new_keys = bool(node.dimensions) and not found and _only_new_keys(decision, metadata)
    for name, edge in named_edges(node):
        if (
            (data_version := hash_inputs.inputs[name])
            and latest.inputs.get(name, data_version) != data_version
            and not only_new_keys
        ):
            found.append(f"input {edge.param or graph.nodes[edge.node].name} changed")
    return found


def code_changes(node: Node, latest: LatestResults, metadata: Metadata, graph: Graph) -> list[Change]:
    return changes(latest.definition, node.definition, metadata.parts.get, graph.part)


def listed(items: list[str]) -> str:
    more = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return ", ".join(items[:_MOST_NAMED]) + more


def _only_new_keys(decision: Decision, metadata: Metadata) -> bool:
    loaded = metadata.latest_results.load(decision.node.id)
    labels = decision.served.keys.labels
    return bool(loaded and decision.todo) and {labels[row] for row in decision.todo}.isdisjoint(
        loaded[1].labels if loaded else ()
    )
