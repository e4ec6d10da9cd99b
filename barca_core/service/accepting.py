"""`accept`: filing stale results under their current hashes, on the user's word that what changed doesn't matter."""

import os
import time
from collections.abc import Sequence
from typing import Any

from barca_core.cache import hashes
from barca_core.cache.decision import Decision, in_waves
from barca_core.cache.goal import Goal
from barca_core.cache.latest_results import keeps_latest, record_latest
from barca_core.cache.plan import Plan
from barca_core.cache.reasons import listed
from barca_core.cache.servings import ServingRecorder
from barca_core.cache.tags import copy_artifact
from barca_core.graph.param_uses import ParamUses
from barca_core.metadata.history import Run
from barca_core.metadata.servings import ServingIndex
from barca_core.model.errors import UsageError
from barca_core.model.nodes import Node
from barca_core.model.results import UNSTABLE, Access, AccessKind, Result, Trace
from barca_core.model.tuples import NamedTuple
from barca_core.service.reports import MOST_KEYS_NAMED
from barca_core.service.requests import selection_of
from barca_core.service.running import new_run_id
from barca_core.service.session import Session
from barca_core.service.version_history import Partition


class AcceptedKey(NamedTuple):
    """What `barca accept` does for one key: its last result, and the same value under the key's current hash."""

    label: str
    old: Result
    new: Result


def accept(
    session: Session,
    names: Sequence[str],
    partition: Partition = (),
    *,
    dry_run: bool = False,
    triggered_by: str = "manual",
) -> dict[str, Any]:
    """All of the nodes are accepted, or none."""
    started, graph = time.time(), session.graph
    chosen = graph.expand(names, _is_acceptable, "asset that can be accepted")
    nodes = {node.id: node for node in map(graph.find, chosen)}
    for node in nodes.values():
        if node.traits.judges:
            message = f"'{node.name}' can't be accepted, since a check passes only by running."
            raise UsageError(message, f"Run: barca get {node.name}")
        if not _is_acceptable(node):
            why = "its results are pinned" if node.traits.cached else f"a {node.kind} is never cached"
            raise UsageError(f"'{node.name}' can't be accepted, since {why}.", "Name an asset that is stale.")
    if not dry_run:
        session.metadata_to_change()
    plan = session.run_context(Goal(list(nodes), selection=selection_of(partition, graph.cone(nodes)))).plan
    # What a selector takes in may never have run, and then has nothing to keep.
    unnamed = {graph.find(name).id for name in chosen if name not in names}
    for node_id in unnamed - plan.metadata.latest_results.all().keys():
        del nodes[node_id]
    refilings: dict[Decision, list[AcceptedKey]] = {}
    entries = []
    for node in plan.needed(nodes):
        if node.id not in nodes:
            plan.decide_all(node, hold=node.traits.observes)
            continue
        decision, found, left = _decide(plan, node)
        reason = plan.reason(decision).detail if found else None
        refilings[decision] = found
        keys = [each.label for each in found if each.label][:MOST_KEYS_NAMED]
        entries.append({"id": node.id, "accepted": len(found), "keys": keys, "detail": reason, "left_stale": left})
    accepted = sum(map(len, refilings.values()))
    run = Run(new_run_id(), "accept", ",".join(names), triggered_by, started, "success", time.time())
    run = run._replace(steps_total=accepted, steps_cached=accepted)
    if accepted and not dry_run:
        _store(plan, run, refilings)
    message = "accepted results keep their old reads: barca can't know what else the new code would read"
    warnings = [{"kind": "reads_unknown", "node": None, "message": message}] * bool(accepted)
    return {
        "run_id": run.run_id if accepted and not dry_run else None,
        "dry_run": dry_run,
        "accepted": accepted,
        "nodes": entries,
        "warnings": [*warnings, *session.warnings],
    }


def _is_acceptable(node: Node) -> bool:
    return node.traits.cached and not (node.traits.judges or node.tag_of or keeps_latest(node))


def _decide(plan: Plan, node: Node) -> tuple[Decision, list[AcceptedKey], int]:
    """Also says how many keys stay stale, as they have no result that could serve."""
    if not (decision := plan.begin(node, gated=False)):
        raise _stale_input(plan, node)
    if decision.unchanged:
        return decision, [], 0
    loaded, table = plan.metadata.latest_results.load(node.id), decision.served.table
    last = loaded[1].by_label() if loaded else {}
    asked = set(decision.served.keys.rows_within(plan.demand.asked(node))) if node.dimensions else {0}
    named, found = _named_parameters(plan, node), []
    decision.served.is_forecast = True
    for rows in in_waves(decision):
        todo = plan.decide(decision, rows)
        plan.serve(decision, rows, todo)
        stale = [row for row in rows if row in asked and not table.results[row] and last.get(table.labels[row])]
        if not all(table.cache_keys[row] for row in stale):
            raise _stale_input(plan, node)
        plan.artifacts.fetch(last[table.labels[row]] for row in stale)
        for row in stale:
            old = Result.of(last[table.labels[row]])
            if new := _refiled(plan, decision, row, old, named):
                plan.store(decision, row, new, new.packed())
                found.append(AcceptedKey(table.labels[row], old, new))
    plan.close(decision)
    left = sum(not table.results[row] for row in asked)
    if left and not found:
        raise UsageError(
            f"'{node.name}' has no result that could be accepted: it never ran, or its last is lost or has expired.",
            f"Run: barca get {node.name}",
        )
    return decision, found, left


def _refiled(plan: Plan, decision: Decision, row: int, old: Result, named: Trace) -> Result | None:
    reads, kinds = plan.metadata.reads, plan.dependencies.kinds
    if decision.node.external or hashes.is_external(reads.trace(old.trace)):
        raise UsageError(
            f"'{decision.node.name}' can't be accepted, since it changes data outside barca's cache.",
            f"Only a run can tell what state that is in: barca get {decision.node.name}",
        )
    expired = decision.expiry and decision.expiry.why(row, old)
    if expired or not reads.known(old.trace) or not plan.artifacts.is_intact_here(old):
        return None
    # A file that the step left behind is part of its result, so no later state is taken in its place.
    now = (
        each if each.kind == AccessKind.WROTE else each._replace(state=str(kinds.state(each.kind, each.name)))
        for each in reads.trace(old.trace)
    )
    trace = tuple(sorted({*now, *named}))
    cache_key = decision.served.table.cache_keys[row]
    trace_id, run_hash, _ = hashes.of_trace(cache_key, trace)
    reads.add(trace_id, trace)
    if plan.dependencies.why_stale(decision.node.id, decision.hash_inputs.scope, trace_id):
        return None
    path = os.path.join(os.path.dirname(old.path), os.path.basename(old.path).replace(old.run_hash, run_hash))
    return old._replace(path=path, cache_key=cache_key, run_hash=run_hash, trace=trace_id, at=old.at or time.time())


def _named_parameters(plan: Plan, node: Node) -> Trace:
    names = {use.name for use in ParamUses(plan.graph).of(node) if use.name and not use.in_keys}
    found = (Access(AccessKind.PARAM, name, plan.dependencies.kinds.state(AccessKind.PARAM, name)) for name in names)
    return tuple(each for each in found if each.state != UNSTABLE)


def _stale_input(plan: Plan, node: Node) -> UsageError:
    above = [plan.graph.nodes[each] for each in node.upstream]
    names = [each.name for each in above if not (each.id in plan.served and plan.served[each.id].data_version)]
    return UsageError(
        f"'{node.name}' can't be accepted while its input {listed(names) or 'for an earlier key'} is stale.",
        f"Get that first, or accept it too: barca accept {','.join([*names, node.name])}",
    )


def _store(plan: Plan, run: Run, refilings: dict[Decision, list[AcceptedKey]]) -> None:
    metadata = plan.metadata
    index, servings = ServingIndex(metadata.database), ServingRecorder(plan, run)
    with metadata.database.transaction():
        for decision, found in refilings.items():
            node, scope = decision.node, decision.hash_inputs.scope
            for _, old, new in found:
                copy_artifact(plan.project.state, old, new)
                metadata.results.add(node.definition, new, new.packed(), may_replace=True, scope=scope, shared=None)
                index.add_accepted(new, run.run_id, old.run_hash)
            if any(each.new.run_hash in decision.earlier for each in found):
                metadata.results.outdate(node.definition)
            # No step ran, so no commit is theirs.
            decision.todo = []
            servings.note(decision)
            record_latest(metadata, plan.graph, decision)
            metadata.failures.remove(node.id, [each.label for each in found])
        servings.finish()
        metadata.history.save(run)
        metadata.database.flush()
