"""Puts a decision to run into the user's terms."""

from barca_core.cache.changes import Change, changes
from barca_core.cache.decision import LOST, REFRESHED, Decision
from barca_core.cache.hashes import named_edges
from barca_core.cache.mappings import InputMapping
from barca_core.graph.graph import Graph
from barca_core.metadata.latest_results import LatestResults
from barca_core.metadata.metadata import Metadata
from barca_core.model.nodes import Input, Node
from barca_core.model.results import Result
from barca_core.model.tuples import NamedTuple

_MOST_NAMED = 3
_MOST_COMPARED = 200


class Reason(NamedTuple):
    """Why a node runs, or why it doesn't."""

    # For scripts.
    code: str
    # For people.
    detail: str


NEVER_RAN = Reason("not_materialized", "no earlier result")
ARTIFACT_LOST = Reason("artifact_missing", LOST)
FAILED = Reason("failed", "its last run failed")
FAN_IN = Reason("fan_in", "it needs keys that --partition leaves out")
UPSTREAM_FAILED = Reason("upstream_failed", "a step that it depends on did not finish")


def why_run(decision: Decision, metadata: Metadata, graph: Graph) -> Reason:
    node, labels = decision.node, decision.served.keys.labels
    if node.resumes and not decision.policy.refresh:
        return Reason(node.kind, "it has not yet run for these keys and their present inputs")
    if not node.traits.cached:
        return Reason(node.kind, f"{node.kind}s always run")
    if decision.policy.refresh:
        return Reason("refresh", REFRESHED)
    seen = list({rejected.why: None for rejected in decision.rejected.values()})
    if seen == [LOST]:
        return ARTIFACT_LOST
    latest = metadata.latest_results.all().get(node.id)
    if latest and len(decision.rejected) < len(decision.todo):
        seen[:0] = differences(decision, latest, metadata, graph) or _unfinished_inputs(decision, metadata, graph)
    if seen:
        return Reason("changed", listed(seen))
    if (failed := metadata.failures.of(node.id)) and any(labels[row] in failed for row in decision.todo):
        return FAILED
    if not latest:
        return NEVER_RAN
    if node.dimensions:
        keys, todo = decision.served.keys, sorted(decision.todo)
        missing = keys.ranges(todo) if keys.timeline else [labels[row] for row in todo]
        return Reason("not_materialized", f"no result for {listed(missing)}")
    return Reason("artifact_missing", "its result was evicted from the cache")


def differences(decision: Decision, latest: LatestResults, metadata: Metadata, graph: Graph) -> list[str]:
    """How the code, variables and inputs of its stale keys differ from those of their last results."""
    node, variables, inputs = decision.node, decision.hash_inputs.variables, decision.hash_inputs.inputs
    superseded = _superseded(decision, metadata)
    found: list[str] = []
    if (definitions := _definitions(superseded, latest, metadata)) != [node.definition]:
        found += dict.fromkeys(map(str, _changes(definitions, node, metadata, graph)))
        found = found or [f"the code that {node.name} reaches changed"]
    found += [
        _variable_changed(name) for name, value in variables.items() if latest.variables.get(name, value) != value
    ]
    if not found and inputs.keys() != latest.inputs.keys():
        return ["its inputs= changed"]
    if not found and node.dimensions and decision.todo and not superseded:
        return []
    changed = [
        edge for name, edge in named_edges(node) if inputs[name] not in ("", latest.inputs.get(name, inputs[name]))
    ]
    if superseded:
        # A command that ran only some keys has left versions in `latest` that say nothing of the others.
        newer = [mapping.edge for mapping in decision.mappings if _is_newer(mapping, superseded, changed, graph)]
        changed = newer or ([] if found else changed)
    return found + [_input_changed(edge, graph) for edge in changed]


def code_changes(decision: Decision | None, node: Node, metadata: Metadata, graph: Graph) -> list[Change]:
    if not (latest := metadata.latest_results.all().get(node.id)):
        return []
    definitions = _definitions(_superseded(decision, metadata) if decision else {}, latest, metadata)
    return _changes(definitions, node, metadata, graph)


def _changes(definitions: list[str], node: Node, metadata: Metadata, graph: Graph) -> list[Change]:
    found = (each for old in definitions for each in changes(old, node.definition, metadata.parts.get, graph.part))
    return list(dict.fromkeys(found))


def _superseded(decision: Decision, metadata: Metadata) -> dict[int, Result]:
    """By row, for some of a partitioned node's stale keys, the last result: one of another cache key."""
    if not decision.node.dimensions or not (loaded := metadata.latest_results.load(decision.node.id)):
        return {}
    table, last = decision.served.table, loaded[1].by_label()
    found: dict[int, Result] = {}
    for row in decision.todo or range(decision.served.rows):
        if (packed := last.get(table.labels[row])) and (result := Result.of(packed)).cache_key != table.cache_keys[row]:
            found[row] = result
            if len(found) == _MOST_COMPARED:
                break
    return found


def _definitions(superseded: dict[int, Result], latest: LatestResults, metadata: Metadata) -> list[str]:
    return (sorted(metadata.results.definitions_of(superseded.values())) if superseded else []) or [latest.definition]


def _is_newer(mapping: InputMapping, superseded: dict[int, Result], changed: list[Input], graph: Graph) -> bool:
    """Whether one of these rows now receives a result that was computed after its own."""
    source, results = graph.nodes[mapping.edge.node], mapping.source.table.results
    if source.traits.observes or source.cutoff:
        return mapping.edge in changed
    rows = superseded.items() if mapping.selects_rows else [min(superseded.items(), key=lambda item: item[1].at)]
    return any(
        results[above] and Result.of(results[above]).at > own.at
        for row, own in rows
        for above in mapping.source_rows((row,))
    )


def listed(items: list[str]) -> str:
    more = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return ", ".join(items[:_MOST_NAMED]) + more


def _unfinished_inputs(decision: Decision, metadata: Metadata, graph: Graph) -> list[str]:
    """An input has no data version while some of its keys run. A changed cache key shows that it differs."""
    now, inputs = decision.served.table.cache_keys, decision.hash_inputs.inputs
    edges = [edge for name, edge in named_edges(decision.node) if not inputs[name]]
    if edges and any(earlier not in ("", now[row]) for row, earlier in _earlier_cache_keys(decision, metadata).items()):
        return [_input_changed(edge, graph) for edge in edges]
    return []


def _variable_changed(name: str) -> str:
    from barca_core.plugin.credentials import IF_A_CREDENTIAL, is_credential

    return f"{name} changed{IF_A_CREDENTIAL * is_credential(name)}"


def _input_changed(edge: Input, graph: Graph) -> str:
    return f"input {edge.param or graph.nodes[edge.node].name} changed"


def _earlier_cache_keys(decision: Decision, metadata: Metadata) -> dict[int, str]:
    """For the rows to run whose keys are among the latest results."""
    loaded, labels = metadata.latest_results.load(decision.node.id), decision.served.keys.labels
    earlier = dict(zip(loaded[1].labels, loaded[1].cache_keys, strict=True)) if loaded else {}
    return {row: earlier[labels[row]] for row in decision.todo if labels[row] in earlier}
