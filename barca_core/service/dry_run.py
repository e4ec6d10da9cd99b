"""`--dry-run`: what a `get` or a `run` would do."""

from collections.abc import Iterator
from typing import Any

from barca_core.model.results import Result
from barca_core.scheduler.forecast import Outlook, forecast_run
from barca_core.scheduler.run_context import RunContext
from barca_core.service.estimates import estimated_seconds
from barca_core.service.notices import notices, unchecked
from barca_core.service.outputs import MOST_LISTED
from barca_core.service.reports import partition_counts
from barca_core.service.requests import Request, resolve
from barca_core.service.session import Session
from barca_core.service.status import check_warnings


def dry_run(session: Session, request: Request) -> dict[str, Any]:
    goal = resolve(request, session)
    run_context = session.run_context(goal)
    run_context.plan.partitions.expect(run_context.cone)
    shown = goal.targets if request.targets else goal.targets[-1:]
    outlooks = forecast_run(
        run_context.plan, shown, None if request.every_key or goal.selection else MOST_LISTED
    ).values()
    counted = [outlook for outlook in outlooks if outlook.action != "skipped"]
    will_run = sum(len(outlook.running) for outlook in counted)
    unknown = sum(len(outlook.unknown) for outlook in counted)
    warnings = list(check_warnings(run_context.plan, {outlook.node.id: outlook for outlook in outlooks}))
    steps, untimed = [_entry(run_context, outlook, warnings) for outlook in outlooks], 0
    for step, outlook in zip(steps, outlooks, strict=True):
        if outlook.running and outlook.decision:
            labels = [outlook.decision.served.keys.labels[row] for row in outlook.running]
            step["estimated_seconds"] = estimated_seconds(run_context.plan.metadata.history, outlook.node.id, labels)
            untimed += len(labels) * (step["estimated_seconds"] is None)
    seconds = round(sum(step.get("estimated_seconds") or 0 for step in steps), 6)
    return {
        "dry_run": True,
        "steps": steps,
        "untimed_steps": untimed,
        "estimated_seconds": None if will_run and untimed == will_run else seconds,
        "summary": {
            "will_run": will_run,
            "cached": sum(outlook.rows for outlook in counted) - will_run - unknown,
            "unknown": unknown,
        },
        "warnings": [*notices(session, run_context.cone, request.batch), *unchecked(run_context.plan), *warnings],
    }


def _entry(run_context: RunContext, outlook: Outlook, warnings: list[dict[str, Any]]) -> dict[str, Any]:
    node, decision = outlook.node, outlook.decision
    entry: dict[str, Any] = {"id": node.id, "kind": node.kind, "action": outlook.action}
    if outlook.reason:
        entry["reason"], entry["detail"] = outlook.reason
    if decision and node.dimensions:
        running = [decision.served.keys.labels[row] for row in sorted(outlook.running)]
        entry["partitions"] = partition_counts(
            outlook.rows, outlook.rows - len(running) - len(outlook.unknown), running
        )
    elif decision and outlook.action == "cached":
        entry["run_hash"] = Result.of(decision.served.table.results[0]).run_hash
    if node.sinks and outlook.action != "skipped":
        entry["sinks"] = list(_sinks(run_context, outlook, warnings))
    return entry


def _sinks(run_context: RunContext, outlook: Outlook, warnings: list[dict[str, Any]]) -> Iterator[dict[str, str]]:
    """Adds to `warnings` those that the run would give."""
    from barca_core.scheduler.sink_exporter import SinkExporter
    from barca_core.scheduler.sink_params import filled
    from barca_core.sinks.paths import without_password

    plan = run_context.plan
    has_broken_check = any(check.blocking and check.checked == outlook.node.id for check in plan.gates.broken)
    is_shut = has_broken_check or (outlook.node.id in plan.gates.guarded and not plan.goal.runs_checks)
    for sink in outlook.node.sinks:
        action = "skip" if run_context.plan.goal.sinks is False else "current"
        if is_shut:
            action = "skip"
        elif outlook.decision:
            exporter = SinkExporter(run_context, outlook.decision, sink, None)
            action = exporter.forecast(bool(outlook.running))
            warnings += exporter.warnings
        path = without_password(filled(outlook.node, sink, run_context.plan.project).path)
        yield {"path": path, "action": "unknown" if action == "current" and outlook.unknown else action}
