"""`status`: where each node stands."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from barca_core.cache.failures import standing
from barca_core.cache.goal import Goal
from barca_core.cache.latest_results import is_pinnable
from barca_core.cache.plan import Plan
from barca_core.cache.reasons import differences, listed
from barca_core.cache.services import services_in
from barca_core.graph.graph import DroppedNode, Graph
from barca_core.metadata.checks import SeenCheck
from barca_core.metadata.failures import Failure
from barca_core.metadata.latest_results import ResultTable
from barca_core.model.errors import BarcaError
from barca_core.model.results import Result
from barca_core.scheduler.forecast import Outlook, forecast, with_losses
from barca_core.scheduler.run_context import LostResults, RunContext
from barca_core.service.listing import page, sound_ids
from barca_core.service.notices import notices, unchecked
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
    run_context, outlooks = survey(session, targets, checks=True)
    plan, folder = run_context.plan, state_folder(session.project)
    nodes = [status_entry(plan, outlook, folder) for outlook in outlooks.values()]
    broken = [check for check in plan.gates.broken if check.checked in outlooks]
    blocked = with_broken_checks(session.graph, () if targets else session.graph.blocked(), broken)
    nodes += [blocked_entry(session.graph, node) for node in blocked]
    summary = dict.fromkeys(STATES, 0)
    for node in nodes:
        summary[node["cache"]["state"]] += 1
    if states:
        nodes = [node for node in nodes if node["cache"]["state"] in states]
    if problems:
        nodes = [node for node in nodes if _is_problem(node)]
    for node in nodes[:limit] if sample else ():
        if node["id"] in outlooks:
            _add_sample(run_context, outlooks[node["id"]], node, sample or 0)
    warnings = [*notices(session, ()), *mistake_warnings(outlooks), *unchecked(plan)]
    return {**page("nodes", nodes[:limit], len(nodes)), "summary": summary, "warnings": warnings}


def survey(
    session: Session, targets: Sequence[str] = (), *, checks: bool = False
) -> tuple[RunContext, dict[str, Outlook]]:
    """The outlook of these nodes and all above them, or of every node that no mistake in a file blocks."""
    graph = session.graph
    ids = [node.id for node in map(graph.find, graph.expand(targets))]
    if not ids and graph.problems:
        chosen = set(graph.chosen)
        ids = [node.id for node in graph.sound() if node.id in chosen]
    ids = ids or sound_ids(session)
    run_context = session.run_context(Goal(ids, surveys=True, checks=graph.checks_for(ids) if checks else ()))
    plan = run_context.plan
    outlooks = forecast(plan, run_context.cone, past_mistakes=True)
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


def failures_of(plan: Plan, outlook: Outlook) -> dict[str, Failure]:
    """By label, oldest first."""
    if outlook.node.id not in plan.metadata.failures.nodes():
        return {}
    return standing(plan.metadata.failures, outlook.node, outlook.decision, [*outlook.running, *outlook.unknown])


def behind_rows(plan: Plan, outlook: Outlook) -> list[int]:
    """Those whose pinned results came from other code, inputs or reads than a refresh would use."""
    if not (decision := outlook.decision) or not (is_pinnable(outlook.node) or decision.policy.pinned):
        return []
    table, stale = decision.served.table, stale_reads(plan, outlook)
    return [
        row
        for row in (range(outlook.rows) if is_pinnable(outlook.node) else sorted(decision.policy.pinned))
        if table.results[row]
        and (Result.of(table.results[row]).cache_key != table.cache_keys[row] or table.traces[row] in stale)
    ]


def stale_reads(plan: Plan, outlook: Outlook) -> dict[str, str]:
    """By trace, what has changed of all that the node's last results read."""
    scope = outlook.decision.hash_inputs.scope if outlook.decision else ""
    traces = sorted(last_results(plan, outlook).distinct_traces())
    plan.metadata.reads.prefetch(traces)
    known = filter(plan.metadata.reads.known, traces)
    return {trace: why for trace in known if (why := plan.dependencies.why_stale(outlook.node.id, scope, trace))}


def all_changes(plan: Plan, outlook: Outlook) -> list[str]:
    """Everything that differs from when its last results were computed."""
    node, decision, latest = outlook.node, outlook.decision, plan.metadata.latest_results.all().get(outlook.node.id)
    if not decision or not latest:
        return []
    stale = [name for name in node.upstream if not (plan.served.get(name) and plan.served[name].data_version)]
    found = [
        *differences(decision, latest, plan.metadata, plan.graph),
        *(f"{plan.graph.nodes[name].name} is stale" for name in stale),
        *stale_reads(plan, outlook).values(),
    ]
    return list(dict.fromkeys(found))


def mistakes(outlooks: dict[str, Outlook]) -> dict[BarcaError, str]:
    """Each that was met while deciding, with the first node that it stopped."""
    found: dict[BarcaError, str] = {}
    for node_id, outlook in outlooks.items():
        if outlook.error and outlook.error.message not in {error.message for error in found}:
            found[outlook.error] = node_id
    return found


def mistake_warnings(outlooks: dict[str, Outlook]) -> list[dict[str, Any]]:
    return [{"kind": "broken_node", "node": node, "message": str(error)} for error, node in mistakes(outlooks).items()]


def check_warnings(plan: Plan, outlooks: Mapping[str, Outlook]) -> Iterator[dict[str, Any]]:
    """For a forecast, which takes checks to pass: one for each blocking check that has failed or can't run."""
    broken = set(plan.gates.broken)
    for check in plan.gates.known:
        if not check.blocking or check.checked not in outlooks:
            continue
        if check in broken:
            found = f"can't run: {plan.graph.mistake_in(check.file).error().message}"
        elif check.node in outlooks and (failures := failures_of(plan, outlooks[check.node])):
            label, failure = next(iter(failures.items()))
            found = f"failed{f' for {listed(list(failures))}' if label else ''} when it last ran: {failure.error}"
        else:
            continue
        message = (
            f"the check {check.node} {found}. Until it passes, it stops the consumers and sinks of {check.checked}"
        )
        yield {"kind": "check_failed", "node": check.node, "message": message}


def with_broken_checks(graph: Graph, blocked: Iterable[DroppedNode], checks: Iterable[SeenCheck]) -> list[DroppedNode]:
    """A mistake may hide a check altogether, and it still counts as failed."""
    found = {node.id: node for node in blocked}
    for node, file, checked, _ in checks:
        function, problem = node.removeprefix(f"{file}:"), graph.problems.index(graph.mistake_in(file))
        found.setdefault(node, DroppedNode(node, file, function, problem, "check", 1, [checked], None))
    return list(found.values())


def blocked_entry(graph: Graph, node: DroppedNode) -> dict[str, Any]:
    cache = {"state": "unknown", "reason": "blocked", "detail": graph.problems[node.problem].error().message}
    about = {"id": node.id, "name": node.name, "kind": node.kind, "inputs": list(node.inputs), "partitioned": False}
    return {**about, "cache": cache, "last_materialization": None, "shape": None, "services": []}


def status_entry(plan: Plan, outlook: Outlook, folder: str) -> dict[str, Any]:
    node, result, failures = outlook.node, last_result(plan, outlook), failures_of(plan, outlook)
    latest, behind = plan.metadata.latest_results.all().get(node.id), behind_rows(plan, outlook)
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
    if failures:
        failure = next(reversed(failures.values()))
        last = (last or dict.fromkeys(("run_hash", "artifact", "format", "size_bytes"))) | {
            "status": "failed",
            "created_at": timestamp(failure.at),
            "error": failure.error,
            "run_id": failure.run_id or None,
            "code_changed": failure.definition != node.definition,
        }
    entry: dict[str, Any] = {
        "id": node.id,
        "name": node.name,
        "kind": node.kind,
        "inputs": node.upstream,
        "partitioned": bool(node.dimensions),
        "cache": cache_state(plan, outlook, behind),
        "last_materialization": last,
        "shape": result and result.shape,
        "services": services_in(plan.metadata, last_results(plan, outlook).distinct_traces()),
    }
    if node.dimensions and outlook.decision:
        missing = sorted({*outlook.running, *outlook.unknown})
        labels = outlook.decision.served.keys.labels if missing or failures or behind else []
        failed = [row for row, label in enumerate(labels) if label in failures] if failures else []
        entry["partitions"] = {
            "total": outlook.rows,
            "cached": outlook.rows - len(missing),
            "missing": len(missing),
            "missing_keys": [labels[row] for row in missing[:MOST_KEYS_NAMED]],
            "failed": len(failed),
            "failed_keys": [labels[row] for row in failed[:MOST_KEYS_NAMED]],
            "behind": len(behind),
            "behind_keys": [labels[row] for row in behind[:MOST_KEYS_NAMED]],
        }
        if node.time_dimension:
            for name, rows in (("missing", missing), ("failed", failed), ("behind", behind)):
                entry["partitions"][f"{name}_ranges"] = outlook.decision.served.keys.ranges(rows)[:MOST_KEYS_NAMED]
    return entry


def cache_state(plan: Plan, outlook: Outlook, behind: Sequence[int]) -> dict[str, Any]:
    """`behind` is what `behind_rows` gave."""
    node, action = outlook.node, outlook.action
    code, detail = outlook.reason or ("materialized", "up to date")
    failure = next(reversed(failures_of(plan, outlook).values()), None)
    has_run = node.id in plan.metadata.latest_results.all()
    if not node.traits.cached and not outlook.error:
        state = "always_runs"
    elif action == "cached" and (is_pinnable(node) or behind):
        detail = f"pinned, and behind: {_why_behind(plan, outlook, behind)}" if behind else "pinned"
        return {"state": "cached", "reason": "pinned", "detail": detail, "behind": bool(behind)}
    elif action in ("run", "partial"):
        state = "partial" if action == "partial" else "stale" if has_run else "never_run"
        if is_pinnable(node) and plan.lost.get(node.id):
            code, detail = "artifact_missing", f"its pinned result is lost. Only `--refresh {node.name}` replaces it"
        elif failure and failure.definition == node.definition and code != "upstream_stale":
            since = f"{detail}, and " if code == "changed" else ""
            code, detail = "failed", f"{since}its last run failed: {failure.error}"
        elif failure and code == "failed":
            code, detail = "changed" if has_run else "not_materialized", "its code has changed since it failed"
        elif state == "stale" and code == "not_materialized":
            code = "changed"
        elif state == "never_run" and code != "not_materialized":
            state = "stale"
    else:
        state = action
    return {"state": state, "reason": code, "detail": detail}


def _why_behind(plan: Plan, outlook: Outlook, rows: Sequence[int]) -> str:
    # The latest results describe only the last refresh, which may have been of other keys.
    why = listed(all_changes(plan, outlook)) or "computed from earlier code or inputs"
    some = f" ({len(rows):,} of {outlook.rows:,} keys)" if len(rows) < outlook.rows else ""
    ranged = "" if is_pinnable(outlook.node) else " --partition RANGE"
    return f"{why}{some}. `--refresh {outlook.node.name}{ranged}` replaces it"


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
