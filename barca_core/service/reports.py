"""The parts of a run's JSON that describe its steps and its failure."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from barca_core.cache.keys import step_id
from barca_core.cache.plan import Plan
from barca_core.cache.reasons import FAN_IN, UPSTREAM_FAILED
from barca_core.model.errors import CheckFailed, StepFailed
from barca_core.model.nodes import Node
from barca_core.model.params import leaves, shown
from barca_core.model.results import Result
from barca_core.scheduler.recorder import NodeStats, RunRecorder
from barca_core.service.session import Session

MOST_KEYS_NAMED = 1000


def step_entries(plan: Plan, nodes: Iterable[Node], node_stats: Mapping[str, NodeStats]) -> list[dict[str, Any]]:
    return [_step_entry(plan, node, node_stats.get(node.id)) for node in nodes]


def partition_counts(total: int, cached: int, running: Sequence[str]) -> dict[str, Any]:
    return {"total": total, "cached": cached, "will_run": len(running), "will_run_keys": running[:MOST_KEYS_NAMED]}


def _step_entry(plan: Plan, node: Node, stats: NodeStats | None) -> dict[str, Any]:
    entry: dict[str, Any] = {"id": node.id, "kind": node.kind}
    decision = plan.decisions.get(node.id)
    served = decision and decision.served
    executed = stats.executed if stats else []
    if stats and stats.faults:
        entry |= {"status": "failed", "error": next(iter(stats.faults.values())).message}
    elif served and executed:
        entry["status"] = "ran" if len(set(executed)) >= served.rows else "partial"
    elif served and served.data_version:
        entry["status"] = "cached"
    else:
        narrowed = plan.goal.selection and not decision
        reason = FAN_IN if narrowed else UPSTREAM_FAILED
        entry |= {"status": "skipped", "reason": reason.code, "detail": reason.detail}
    if stats and executed:
        entry["reason"], entry["detail"] = stats.reason
        entry["attempts"], entry["elapsed_seconds"] = stats.attempts, round(stats.seconds, 6)
    if served and node.dimensions:
        have = served.rows if served.data_version else sum(map(bool, served.table.results))
        ran = set(executed)
        in_order = [label for label in served.table.labels if label in ran] if ran else []
        entry["partitions"] = partition_counts(served.rows, have - len(plan.fresh.get(node.id, ())), in_order)
    elif served and served.data_version:
        entry["run_hash"] = Result.of(served.table.results[0]).run_hash
    return entry


def target_entry(plan: Plan, node: Node, outputs: Mapping[str, Any], recorder: RunRecorder) -> dict[str, Any]:
    output = {"final_output": outputs[node.id]} if node.id in outputs else {}
    if output and plan.gates.passed(node.id).data_version:
        return {"status": "success", **output}
    for above in plan.graph.cone([node.id, *plan.graph.checks_for([node.id])]):
        for label, fault in recorder.faults(above).items() if above.blocking else ():
            return {"status": "failed", "failed_node": step_id(above.id, label), "error": fault.message, **output}
    return {"status": "skipped", **output}


def failure_error(session: Session, plan: Plan, recorder: RunRecorder) -> StepFailed:
    assert recorder.failure
    step, fault = recorder.failure
    node, label = next(
        (session.graph.nodes[node_id], label)
        for node_id, stats in recorder.node_stats.items()
        for label in stats.faults
        if step_id(node_id, label) == step
    )
    others = (
        sum(len(stats.faults) for each, stats in recorder.node_stats.items() if plan.graph.nodes[each].blocking) - 1
    )
    more = f" {others:,} more failed too; `barca logs` has their errors." if others else ""
    again = _rerun(session, node, label, refresh=node.id in plan.goal.refresh)
    if node.checked:
        asset = session.graph.nodes[node.checked].name
        stopped = f"What uses '{asset}' did not run, and its sinks are as they were. `barca sql` can show its rows."
        remediation = f"{stopped}{more} To run just this check again:\n  {again}"
        return CheckFailed(f"check {step} failed: {fault.message}", remediation, node=step, traceback=fault.traceback)
    remediation = f"Steps that finished are cached.{more} To run just this one again:\n  {again}"
    return StepFailed(f"step {step} failed: {fault.message}", remediation, node=step, traceback=fault.traceback)


def partition_keys(node: Node, label: str) -> dict[str, str]:
    """By dimension, the text of a label's key."""
    # The last dimension first, since a key's own text may hold commas and equals signs.
    keys, rest = {}, f",{label}"
    for dimension in reversed(node.dimensions):
        rest, _, keys[dimension.name] = rest.partition(f",{dimension.name}=")
    return keys


def partition_text(node: Node, label: str) -> str:
    """What `--partition` takes to choose this one key."""
    import json

    keys = partition_keys(node, label)
    return json.dumps(keys, ensure_ascii=False) if any("," in key for key in keys.values()) else label


def _rerun(session: Session, node: Node, label: str, *, refresh: bool) -> str:
    import shlex

    unique = sum(other.name == node.name for other in session.graph.nodes.values()) == 1
    words = ["barca", node.traits.command, node.name if unique else node.id, *session.files]
    if label:
        words += ["--partition", partition_text(node, label)]
    if refresh:
        # Its earlier result is still cached.
        words += ["--refresh", words[2]]
    given = session.overrides
    if isinstance(given, Mapping):
        given = [f"{name}={shown(value, sys.maxsize)}" for name, value in leaves(given)]
    words += [word for each in given for word in ("--set", each)]
    if session.project.chosen_env:
        words += ["--env", session.project.env]
    return shlex.join(words)
