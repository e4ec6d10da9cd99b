"""`get`, `run` and ticks."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from barca_core.cache.decision import Superseded
from barca_core.cache.reasons import listed
from barca_core.metadata.history import Run
from barca_core.model.errors import BarcaError, Cancelled, StepFailed
from barca_core.model.events import Listener
from barca_core.model.nodes import Node
from barca_core.model.tuples import NamedTuple
from barca_core.scheduler.loop import FailedFast, Scheduler
from barca_core.scheduler.recorder import RunRecorder
from barca_core.scheduler.run_context import LostResults, RunContext
from barca_core.service.events import RunEvents
from barca_core.service.notices import notices, unchecked
from barca_core.service.outputs import Show, final_output, show_pointers, show_values
from barca_core.service.reports import failure_error, step_entries, target_entry
from barca_core.service.requests import Request, command_of, resolve, target_names
from barca_core.service.session import Session
from barca_core.service.upkeep import keep_within_limits


class Finished(NamedTuple):
    """How a run ended."""

    # The command's JSON.
    report: dict[str, Any]
    # Set if a step failed.
    error: BarcaError | None


def new_run_id() -> str:
    return os.urandom(6).hex()


def execute(
    session: Session,
    request: Request,
    listener: Listener | None = None,
    *,
    detailed: bool = False,
    show: Show | None = None,
) -> Finished:
    """Run a request. A step's failure is in the result; any other error is raised.

    With `detailed`, the listener gets events for each step and not only for each node.
    """
    events = RunEvents(session, request, request.run_id or new_run_id(), listener)
    try:
        return _execute(session, request, events, detailed, show)
    except BaseException as error:
        events.end_with(status_of(error), error)
        raise


def _execute(session: Session, request: Request, events: RunEvents, detailed: bool, show: Show | None) -> Finished:
    started = time.time()
    session.will_run = True
    graph, host = session.graph, session.host
    goal = resolve(request, session)
    host.registry.entry("executor", session.project.settings.executor)
    targets = [graph.nodes[node_id] for node_id in goal.targets]
    if request.command == "tick":
        from barca_core.cache.services import runs_on_every_tick

        targets = targets[:1]
        if runs_on_every_tick(targets[0], graph, session.metadata(create=True)):
            goal = goal._replace(refresh={targets[0].id})
    command = events.command = command_of(request, graph)
    names = target_names(request, graph)
    events.targets = [graph.find(name).id for name in names]
    show = show or shown_as(request, command)
    named = ",".join(request.targets)
    run = Run(events.run_id, command, named, request.triggered_by, started)
    recorder = RunRecorder(run, session.metadata(create=True), events, detailed=detailed or host.hears_steps)
    run_context = session.run_context(goal, recorder)
    if request.params:
        from barca_core.service.params import override_states

        session.metadata().history.set_overrides(run.run_id, override_states(session.project, graph, request.params))
    scheduler = Scheduler(run_context, recorder, fail_fast=request.fail_fast)
    shown = targets if request.targets else _last_asset(run_context, targets)

    def deliver() -> dict[str, Any]:
        if goal.inputs_only:
            from barca_core.service.step_inputs import step_inputs

            failed = recorder.failure or any(each.blocking for each in run_context.plan.gates.broken)
            return {} if failed else {node.id: step_inputs(run_context, node) for node in targets}
        served = run_context.plan.served
        ready = [
            node for node in shown if (own := served.get(node.id)) and (own.data_version or any(own.table.results))
        ]
        return {node.id: final_output(run_context, node, show, every_key=request.every_key) for node in ready}

    with session.cancel.on_signals():
        recorder.start()
        outputs = _drive(notices(session, run_context.cone, request.batch), run_context, scheduler, recorder, deliver)
        for notice in unchecked(run_context.plan):
            recorder.warn(**notice)
        checks, unable = _checks(run_context, recorder, events.targets)
        error = failure_error(session, run_context.plan, recorder) if recorder.failure else unable
        report: dict[str, Any] = {"run_id": run.run_id, "status": "failed" if error else "success", "checks": checks}
        if error:
            report |= {
                "failed_node": error.node,
                "error": recorder.failure[1].message if recorder.failure else error.message,
            }
        scheduler.finish(report["status"], report.get("failed_node"), report.get("error"))
        if recorder.executed:
            # Meanwhile the workers leave.
            with suppress(BarcaError):
                run_context.plan.metadata.database.checkpoint()
        run_context.close()
        run_context.upload_pending(finish=True)
    keep_within_limits(session, recorder, run_context.plan.served)

    report |= {
        "elapsed_seconds": round(time.time() - started, 6),
        "steps_executed": recorder.executed,
        "warnings": recorder.warnings,
        "steps": step_entries(run_context.plan, scheduler.nodes, recorder.node_stats),
    }
    if len(request.targets) > 1 or list(names) != list(request.targets):
        report["targets"] = {
            name: target_entry(run_context.plan, graph.find(name), outputs, recorder) for name in names
        }
    elif outputs or not error:
        report["final_output"] = next(iter(outputs.values()), None)
    if not request.targets:
        report["skipped_tasks"] = [node_id for node_id in graph.chosen if graph.nodes[node_id].traits.acts]
    recorder.emit("run_finished", ok=not error, outcome={**report, "envelope": error.envelope()} if error else report)
    return Finished(report, error)


def _checks(
    run_context: RunContext, recorder: RunRecorder, named: Sequence[str]
) -> tuple[list[dict[str, Any]], StepFailed | None]:
    """Their entries in the report, and the error for a blocking one that could not run. It warns of the others."""
    if not run_context.plan.gates.known:
        return [], None
    from barca_core.service import checks

    entries = checks.check_entries(run_context.plan, recorder, named)
    for warning in checks.warnings(entries):
        recorder.warn(**warning)
    return entries, checks.broken_check_error(entries)


def _drive(
    warnings: Iterable[dict[str, Any]],
    run_context: RunContext,
    scheduler: Scheduler,
    recorder: RunRecorder,
    deliver: Callable[[], dict[str, Any]],
) -> dict[str, Any]:
    try:
        for notice in warnings:
            recorder.warn(**notice)
        scheduler.start()
        while True:
            scheduler.run()
            try:
                outputs = deliver()
                if run_context.plan.goal.tick:
                    from barca_core.service.ticks import unpinned_warnings

                    for notice in list(unpinned_warnings(run_context.plan)):
                        recorder.warn(**notice)
            except LostResults as lost:
                scheduler.recover(lost)
            except Superseded as superseded:
                scheduler.reopen(superseded.node_id)
            else:
                run_context.dismiss()
                return outputs
    except FailedFast:
        scheduler.stop()
        return {}
    except BaseException as error:
        status, steps = status_of(error), scheduler.running_steps
        if steps and isinstance(error, StepFailed) and error is run_context.resources.cancel.error:
            # The run has timed out, and whoever stopped it knew nothing of its steps.
            error.message, error.node = f"{error.message} It was running {listed(steps)}.", steps[0]
        message = error.message if isinstance(error, BarcaError) else repr(error)
        if steps:
            recorder.stopping(message, steps)
        # The first error is the one to report, even if it also stops metadata.db from taking note of it.
        with suppress(BarcaError):
            scheduler.stop()
            scheduler.finish(status, error.node if isinstance(error, StepFailed) else None, message)
        raise


def shown_as(request: Request, command: str) -> Show:
    return show_values if request.output == "value" or (command == "run" and not request.output) else show_pointers


def status_of(error: BaseException) -> str:
    """That of a run which this error ends."""
    if isinstance(error, Cancelled | KeyboardInterrupt):
        return "cancelled"
    return "failed" if isinstance(error, StepFailed) else "error"


def _last_asset(run_context: RunContext, targets: list[Node]) -> list[Node]:
    """What a `get` with no target shows. `--partition` may rule out the very last."""
    skipped = run_context.plan.demand.left_out(run_context.cone)
    possible = [node for node in targets if node.id not in skipped]
    return ([node for node in possible if node.traits.cached] or possible)[-1:]
