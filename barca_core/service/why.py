"""`why`: the chain from a node back to what changed, and all that its hash covers."""

from collections.abc import Collection, Iterable
from difflib import unified_diff
from typing import Any

from barca_core.cache.changes import Change
from barca_core.cache.latest_results import keeps_latest
from barca_core.cache.plan import Plan
from barca_core.cache.reasons import code_changes
from barca_core.cache.services import services_in
from barca_core.metadata.servings import ServingIndex
from barca_core.model.nodes import Node, Part
from barca_core.model.params import params_in
from barca_core.model.results import AccessKind
from barca_core.scheduler.forecast import Outlook
from barca_core.service.notices import notices, unchecked
from barca_core.service.session import Session
from barca_core.service.status import (
    all_changes,
    behind_rows,
    cache_state,
    check_warnings,
    last_results,
    mistake_warnings,
    survey,
)

_MOST_READS = 1000


def why(session: Session, name: str) -> dict[str, Any]:
    """`chain` starts at the node. Each later link is upstream of an earlier one, which its `needed_by` names."""
    node = session.graph.find_one(name)
    run_context, outlooks = survey(session, [node.id], checks=True)
    plan = run_context.plan
    of_checks = list(check_warnings(plan, outlooks))
    outlooks = {each.id: outlooks[each.id] for each in session.graph.cone([node.id])}
    chain = []
    waiting: list[tuple[str, str | None]] = [(node.id, None)]
    seen = {node.id}
    while waiting:
        node_id, below = waiting.pop()
        chain.append(_link(plan, outlooks[node_id]) | {"needed_by": below})
        for above in reversed(outlooks[node_id].node.upstream):
            if above not in seen and _is_cause(outlooks[above]):
                seen.add(above)
                waiting.append((above, node_id))
    # An edit to a pinned asset reruns nothing below it, which is as likely a question as why something does run.
    pins = [each for each in outlooks.values() if each.node.id not in seen and keeps_latest(each.node)]
    chain += [link | {"needed_by": node.id} for pin in pins if (link := _link(plan, pin)).get("behind")]
    return {
        **{key: chain[0][key] for key in ("id", "name", "kind", "state", "reason", "detail")},
        "chain": chain,
        "accepted": _accepted(plan, outlooks[node.id]),
        "services": services_in(plan.metadata, last_results(plan, outlooks[node.id]).distinct_traces()),
        "covers": _covers(plan, outlooks[node.id]),
        "warnings": [*notices(session, ()), *mistake_warnings(outlooks), *unchecked(plan), *of_checks],
    }


def _accepted(plan: Plan, outlook: Outlook) -> list[dict[str, str]]:
    """Those of its last results that `accept` filed, and that its code may never have computed."""
    results = last_results(plan, outlook).unpacked()
    found = ServingIndex(plan.metadata.database).accepted(results.values())
    filed = [(label, *found[each.run_hash]) for label, each in results.items() if each.run_hash in found]
    return [{"key": label, "run_id": run_id, "from": earlier} for label, run_id, earlier in filed[:_MOST_READS]]


def _is_cause(outlook: Outlook) -> bool:
    if outlook.node.traits.observes:
        return not (outlook.decision and outlook.decision.served.data_version)
    return outlook.action != "cached"


def _link(plan: Plan, outlook: Outlook) -> dict[str, Any]:
    node, cache = outlook.node, cache_state(plan, outlook, behind_rows(plan, outlook))
    # After going back to earlier code, the result for that code is served, and the latest is of no interest.
    current = cache["state"] == "cached" and not cache.get("behind")
    changes = [] if current else code_changes(outlook.decision, node, plan.metadata, plan.graph)
    reasons = [] if current else all_changes(plan, outlook)[:_MOST_READS]
    causes = {"reasons": reasons, "changes": list(map(change_entry, changes))}
    return {"id": node.id, "name": node.name, "kind": node.kind, **cache, **causes}


def change_entry(change: Change, before: str = "last run", after: str = "now") -> dict[str, Any]:
    part = change.new or change.old
    assert part
    old, new = (each.text.split("\n") if each and each.text else [] for each in change)
    diff = unified_diff(old, new, f"{part.name} ({before})", f"{part.name} ({after})", lineterm="")
    return {"kind": part.kind, "name": part.name, "summary": str(change), "diff": "\n".join(diff)}


def _covers(plan: Plan, outlook: Outlook) -> dict[str, Any]:
    node = outlook.node
    inputs = [{"id": edge.node, "param": edge.param or None, "mode": edge.mode} for edge in node.inputs]
    return covers(plan, node, plan.graph.parts(node), last_results(plan, outlook).distinct_traces(), inputs, node.env)


def covers(
    plan: Plan,
    node: Node,
    parts: Collection[Part],
    traces: Collection[str],
    inputs: list[dict[str, Any]],
    declared: Iterable[str],
) -> dict[str, Any]:
    """Variables, `declared` or read, are only ever named: barca keeps a digest of each, and no value."""
    plan.metadata.reads.prefetch(traces)
    accesses = sorted({access for trace in traces for access in plan.metadata.reads.trace(trace)})
    named = AccessKind.VARIABLES | AccessKind.PARAMS
    files = list({access[:2]: access for access in accesses if access.kind not in named}.values())
    packages = sorted({(part.name, part.own) for part in parts if part.kind == "package"})
    return {
        "code": sorted({part.name for part in parts if part.kind == "code"}),
        "packages": [{"name": name, "version": version} for name, version in packages],
        "inputs": inputs,
        "dimensions": [dimension.name for dimension in node.dimensions],
        "variables": sorted({*declared, *(access.name for access in accesses if access.kind in AccessKind.VARIABLES)}),
        "params": params_in(accesses),
        "files": [
            {"kind": access.kind, "path": access.name, "detail": plan.dependencies.kinds.describe(access)}
            for access in files[:_MOST_READS]
        ],
        "files_total": len(files),
    }
