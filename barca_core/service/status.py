"""`status`: where each node stands."""

from collections.abc import Sequence
from typing import Any

from barca_core.cache.latest_results import is_pinnable
from barca_core.cache.plan import Goal, Plan
from barca_core.cache.reasons import differences, listed
from barca_core.metadata.latest_results import ResultTable
from barca_core.model.results import Result
from barca_core.scheduler.forecast import Outlook, forecast, with_losses
from barca_core.scheduler.run_context import LostResults, RunContext
from barca_core.service.listing import page, sound_ids
from barca_core.service.notices import notices
from barca_core.service.outputs import state_folder
from barca_core.service.reports import MOST_KEYS_NAMED
from barca_core.service.session import Session
from barca_core.service.units import timestamp

STATES = ("cached", "stale", "never_run", "partial", "unknown", "always_runs")


def status(
    session: Session,
    targets: Sequence[str] = (),
    states: Sequence[str] = (),
    problems: bool = False,
    sample: int | None = None,
    limit: int | None = None,
) -> dict[str, Any]:
    run_context, outlooks = survey(session, targets)
    plan, folder = run_context.plan, state_folder(session.project)
    nodes = [_entry(plan, outlook, outlooks, folder) for outlook in outlooks.values()]
    summary = dict.fromkeys(STATES, 0)
    for node in nodes:
        summary[node["cache"]["state"]] += 1
    if states:
        nodes = [node for node in nodes if node["cache"]["state"] in states]
    if problems:
        nodes = [node for node in nodes if _is_problem(node)]
    for node in nodes[:limit] if sample else ():
        _add_sample(run_context, outlooks[node["id"]], node, sample or 0)
    return {**page("nodes", nodes[:limit], len(nodes)), "summary": summary, "warnings": list(notices(session, ()))}


def survey(session: Session, targets: Sequence[str] = ()) -> tuple[RunContext, dict[str, Outlook]]:
    """The outlook of these nodes and all above them, or of every node."""
    graph = session.graph
    run_context = session.run_context(Goal([node.id for node in map(graph.find, targets)] or sound_ids(session)))
    plan = run_context.plan
    outlooks = forecast(plan, run_context.cone)
    for node_id, outlook in outlooks.items():
        if outlook.decision and outlook.node.traits.cached:
            plan.lose(node_id, plan.artifacts.missing(list(filter(None, outlook.decision.served.table.results))))
    return run_context, {node_id: with_losses(plan, outlook) for node_id, outlook in outlooks.items()}


def last_results(plan: Plan, outlook: Outlook) -> ResultTable:
    """For each current key, the result that is served, or else the one that last was."""
    table = outlook.decision.served.table if outlook.decision else None
    if (table and all(table.results)) or not (loaded := plan.metadata.latest_results.load(outlook.node.id)):
        return table or ResultTable.blank([])
    if not table:
        return loaded[1]
    earlier = {row[0]: row for row in zip(*loaded[1], strict=True)}
    rows = [row if row[-1] else earlier.get(row[0], row) for row in zip(*table, strict=True)]
    return ResultTable(*map(list, zip(*rows, strict=True)))


def last_result(plan: Plan, outlook: Outlook) -> Result | None:
    """Of a partitioned node, that of its last key."""
    return next((Result.of(result) for result in reversed(last_results(plan, outlook).results) if result), None)


def _entry(plan: Plan, outlook: Outlook, outlooks: dict[str, Outlook], folder: str) -> dict[str, Any]:
    node = outlook.node
    latest, failure = (
        plan.metadata.latest_results.all().get(node.id),
        plan.metadata.latest_results.failures().get(node.id),
    )
    result = last_result(plan, outlook)
    last: dict[str, Any] | None = None
    if result:
        last = {
            "status": "success",
            "created_at": timestamp(latest.at) if latest else None,
            "run_hash": result.run_hash,
            "artifact": f"{folder}/{result.path}",
            "format": result.format,
            "size_bytes": result.size,
        }
    if failure and outlook.action != "cached":
        blank = dict.fromkeys(("run_hash", "artifact", "format", "size_bytes"))
        last = {**(last or blank), "status": "failed", "created_at": timestamp(failure.at), "error": failure.error}
    entry = {
        "id": node.id,
        "name": node.name,
        "kind": node.kind,
        "inputs": node.upstream,
        "partitioned": bool(node.dimensions),
        "cache": cache_state(plan, outlook, outlooks),
        "last_materialization": last,
        "shape": result and result.shape,
    }
    if node.dimensions and outlook.decision:
        missing = sorted({*outlook.running, *outlook.unknown})
        entry["partitions"] = {
            "total": outlook.rows,
            "cached": outlook.rows - len(missing),
            "missing": len(missing),
            "missing_keys": [outlook.decision.served.keys.labels[row] for row in missing[:MOST_KEYS_NAMED]],
        }
    return entry


def cache_state(plan: Plan, outlook: Outlook, outlooks: dict[str, Outlook]) -> dict[str, Any]:
    node, action = outlook.node, outlook.action
    code, detail = outlook.reason or ("materialized", "up to date")
    failure = plan.metadata.latest_results.failures().get(node.id)
    if not node.traits.cached:
        state = "always_runs"
    elif action == "cached" and is_pinnable(node):
        if behind := why_behind(plan, outlook, outlooks):
            detail = f"pinned, and behind: {behind}. `--refresh {node.name}` replaces it"
        return {"state": "cached", "reason": "pinned", "detail": detail if behind else "pinned", "behind": bool(behind)}
    elif (
        action in ("run", "partial") and failure and failure.definition == node.definition and code != "upstream_stale"
    ):
        since = f"{detail}, and " if code == "changed" else ""
        has_run = node.id in plan.metadata.latest_results.all()
        state, code = "partial" if action == "partial" else "stale" if has_run else "never_run", "failed"
        detail = f"{since}its last run failed: {failure.error}"
    elif action != "run":
        state = action
    elif node.id in plan.metadata.latest_results.all() or code != "not_materialized":
        state, code = "stale", "changed" if code == "not_materialized" else code
    else:
        state = "never_run"
    return {"state": state, "reason": code, "detail": detail}


def why_behind(plan: Plan, outlook: Outlook, outlooks: dict[str, Outlook]) -> str:
    """How a pinned result differs from what a refresh would give, or ""."""
    node, decision, latest = outlook.node, outlook.decision, plan.metadata.latest_results.all().get(outlook.node.id)
    if not decision or not latest:
        return ""
    table = decision.served.table
    found = []
    if any(
        Result.of(result).cache_key != cache_key
        for result, cache_key in zip(table.results, table.cache_keys, strict=True)
    ):
        found = differences(decision, latest, plan.metadata, plan.graph)
        stale = [
            outlooks[name].node.name
            for name in node.upstream
            if not plan.served.get(name, decision.served).data_version
        ]
        found += [f"{name} is stale" for name in stale]
    found += filter(
        None, (plan.dependencies.why_stale(node.id, decision.hash_inputs.scope, trace) for trace in set(table.traces))
    )
    return listed(found)


def _is_problem(node: dict[str, Any]) -> bool:
    failed = (node["last_materialization"] or {}).get("status") == "failed"
    return failed or node["cache"].get("behind") or node["cache"]["state"] not in ("cached", "always_runs")


def _add_sample(run_context: RunContext, outlook: Outlook, entry: dict[str, Any], rows: int) -> None:
    import json

    if result := last_result(run_context.plan, outlook):
        run_context.plan.artifacts.fetch([result.packed()])
        try:
            sample = json.loads(run_context.ask("sample", result.packed(), rows, doing="Reading a sample"))
        except LostResults:
            return
        if sample is not None:
            entry["shape"] = {**result.shape, "sample": sample}
