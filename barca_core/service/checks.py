"""What a run says of its checks."""

from collections.abc import Collection, Iterator
from itertools import compress
from typing import Any

from barca_core.cache.keys import step_id
from barca_core.cache.plan import Plan
from barca_core.cache.reasons import listed
from barca_core.metadata.checks import SeenCheck
from barca_core.model.errors import CheckFailed
from barca_core.scheduler.recorder import NodeStats, RunRecorder
from barca_core.service.reports import MOST_KEYS_NAMED


def check_entries(plan: Plan, recorder: RunRecorder, named: Collection[str]) -> list[dict[str, Any]]:
    """Those that failed, ran or were asked for by name. Of each check, the failures and the first passes."""
    entries = []
    for node_id in dict.fromkeys([*recorder.node_stats, *named]):
        if (node := plan.graph.nodes[node_id]).checked:
            stats = recorder.node_stats.get(node_id) or NodeStats()
            check = SeenCheck(node.id, node.file, node.checked, node.blocking)
            entries += [_entry(check, label, fault.message) for label, fault in sorted(stats.faults.items())]
            passes = [label for label in stats.executed if label not in stats.faults]
            if node_id in named and (served := plan.served.get(node_id)):
                passes = list(compress(served.table.labels, served.table.results))
            entries += [_entry(check, label, None) for label in passes[:MOST_KEYS_NAMED]]
    for check in plan.gates.broken:
        if check.checked in plan.decisions:
            entries.append(_entry(check, "", f"it can't run: {plan.graph.mistake_in(check.file).error().message}"))
    return entries


def warnings(entries: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """One for each check that failed and doesn't block."""
    failed: dict[str, list[dict[str, Any]]] = {}
    for entry in entries:
        if not (entry["passed"] or entry["blocking"]):
            failed.setdefault(entry["id"], []).append(entry)
    for node_id, (first, *others) in failed.items():
        keys = f" for {listed([each['key'] for each in (first, *others)])}" if first["key"] else ""
        message = f"the check {node_id} of {first['node']} failed{keys}: {first['message']}"
        yield {"kind": "check_failed", "node": node_id, "message": message}


def broken_check_error(entries: list[dict[str, Any]]) -> CheckFailed | None:
    """For a run in which no step failed. A blocking check that failed all the same could not run."""
    for entry in entries:
        if entry["blocking"] and not entry["passed"]:
            step = step_id(entry["id"], entry["key"])
            remedy = (
                f"Correct that file. Until then, what uses {entry['node']} doesn't run, and its sinks stay as they are."
            )
            return CheckFailed(f"check {step} failed: {entry['message']}", remedy, node=step)
    return None


def _entry(check: SeenCheck, label: str, message: str | None) -> dict[str, Any]:
    about = {"id": check.node, "node": check.checked, "key": label or None}
    return {**about, "passed": message is None, "blocking": check.blocking, "message": message}
