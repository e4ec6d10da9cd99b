"""Runs the steps of a job, and reports each as soon as it ends."""

import gc
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import starmap
from time import perf_counter
from types import CoroutineType
from typing import Any

from barca_core.model.markers import Failed
from barca_core.model.messages import (
    ANY_STEP,
    BEGAN,
    NO_STEP,
    OUTCOME,
    SAME_NODE,
    TURN,
    Answer,
    Fault,
    FaultKind,
    Reuse,
    Step,
)
from barca_core.model.nodes import Node
from barca_core.model.packing import pack
from barca_core.model.results import FileDigest, Result
from barca_core.plugin.unmocked import os
from barca_core.tracking.tracker import Report
from barca_core.worker.context import WorkerContext
from barca_core.worker.faults import StepError, disk_fault, fault_of, post_mortem
from barca_core.worker.inputs import Arguments, Shared, dict_key, key_values
from barca_core.worker.saving import SerializedValue, draft, folder_of, result_of, without_paths

# After this long the rest of a job is handed back, so that slow keys spread over the workers.
_JOB_SECONDS = 0.25
_SLOW_SECONDS = 0.001
_CALLS_AHEAD = 48
# Hashing a smaller file again costs less than telling the worker of its digest.
_LARGE_BYTES = 1_000_000
# The coordinator is told the digest of an artifact of this size, and every later worker is sent it.
_HUGE_BYTES = 16_000_000


def run_steps(
    context: WorkerContext, node: Node, shared: Shared, calls: Sequence[Sequence[Any]], alone: bool
) -> Answer:
    context.alone = alone
    folder, inputs, channel = folder_of(node), Arguments(context, node, shared), context.channel
    planned = [list(starmap(Step, call)) for call in calls]
    has_many, last_row = len(calls) > 1, planned[-1][-1].row
    can_wait = (has_many or context.goes_on) and not context.setup.on_outpost
    began = perf_counter()
    seconds, reuse = 0.0, ANY_STEP
    for place, steps in enumerate(planned):
        if has_many:
            if not place % _CALLS_AHEAD and node.batch is None:
                inputs.load_ahead([step for (step,) in planned[place : place + _CALLS_AHEAD]])
            context.streams.begin(steps[0].row, at_once=seconds > _SLOW_SECONDS)
        started = perf_counter()
        drafts, report = _attempt(context, node, inputs, steps, is_first=not place)
        ended = perf_counter()
        seconds, context.waited = ended - started - context.waited, 0.0
        may_wait = can_wait and seconds < _SLOW_SECONDS and not report.changes
        news, succeeded = report if any(report) else None, True
        for step, made in zip(steps, drafts, strict=True):
            result, unwritten, fault = _kept(context, node, folder, step, made, report, may_wait)
            succeeded = succeeded and not fault
            if step is steps[-1]:
                context.running.end(succeeded=succeeded)
            if result and isinstance(made, SerializedValue) and made.staged.size > _HUGE_BYTES:
                news = _with_digest_of(context, Result.of(result), news or Report())
            unchanged = isinstance(made, SerializedValue) and made.signal is False
            send = channel.send_with_next if step.row == last_row else channel.send
            send((OUTCOME, step.row, seconds / len(steps), result, fault, news, unchanged, unwritten))
            news = None
        failed = isinstance(drafts[0], Fault)
        reuse = reuse_after(context, node, report)
        if ended - began > _JOB_SECONDS or context.interrupted or failed or reuse is NO_STEP:
            break
    context.streams.begin(None, at_once=False)
    if node.lock and reuse is not NO_STEP:
        # A connection that only a cycle keeps alive would still hold the file that the lock guards.
        gc.collect()
    # A process is kept for a node only if it has other keys, and not with what a lock may be guarding.
    if reuse is SAME_NODE and (not node.dimensions or (node.lock and context.monitor.holds_files)):
        reuse = NO_STEP
    return Answer(None if node.dimensions or report.changes else result, reuse=reuse)


def _with_digest_of(context: WorkerContext, result: Result, report: Report) -> Report:
    """So that checking the new artifact takes no second hashing."""
    known = context.artifact_io.known_files()
    own = [FileDigest(path, *file) for path, file in known if path.endswith(result.path)]
    return report._replace(file_digests=(*report.file_digests, *own))


def reuse_after(context: WorkerContext, node: Node, report: Report) -> Reuse:
    """Which steps the process can still run, now that this one has ended."""
    if report.file_digests and context.monitor.is_copy:
        context.file_digests += [
            each for each in report.file_digests if int(each.signature.partition(":")[0]) > _LARGE_BYTES
        ]
    return max(context.monitor.end(node), context.tracker.fit_for)


def awaited(value: Any) -> Any:
    """The value itself, or for an `async def` step, what awaiting it gives."""
    if type(value) is not CoroutineType:
        return value
    import asyncio

    return asyncio.run(value)


def _is_interrupted(context: WorkerContext) -> bool:
    return context.interrupted or (context.channel.descriptor >= 0 and context.channel.has_news())


def _attempt(
    context: WorkerContext, node: Node, inputs: Arguments, steps: list[Step], *, is_first: bool
) -> tuple[list[SerializedValue | Fault], Report]:
    drafts: list[SerializedValue | Fault] = []
    context.node, batched = node, node.batch is not None
    context.tracker.begin(node)
    try:
        function = context.function_of(node)
        context.monitor.begin(node, function)
        context.running.begin(node, steps)
        if node.timeout_seconds:
            context.channel.send((BEGAN,))
        given = inputs.of(steps, batched)
        if node.interval:
            asked = perf_counter()
            context.ask((TURN,))
            context.waited = perf_counter() - asked
        # A signal that came while this process was being forked, or that an import swallowed, has not stopped it.
        if is_first and _is_interrupted(context):
            raise KeyboardInterrupt
        if node.interval:
            context.channel.send((BEGAN,))
        if node.runner and isinstance(function, AbstractContextManager):
            with function, context.artifact_io.libraries.during_step(given):
                value = _call(context, node, steps, batched, function, given, drafts)
        elif inputs.has_readers:
            with context.artifact_io.libraries.during_step(given):
                value = _call(context, node, steps, batched, function, given, drafts)
        else:
            value = _call(context, node, steps, batched, function, given, drafts)
        if _is_interrupted(context):
            raise StepError("the step was interrupted, so what it returned may be incomplete")
        report = context.tracker.end(value)
    except BaseException as error:
        report = context.tracker.end(None, failed=not context.setup.on_outpost)
        for made in drafts:
            if isinstance(made, SerializedValue):
                made.staged.discard()
        fault = fault_of(error, context)
        if advice := context.tracker.advice:
            fault = fault._replace(message=f"{fault.message}\n{advice}")
        if context.setup.post_mortem and fault.traceback and not context.interrupted:
            post_mortem(error, context)
        drafts = [fault] * len(steps)
    context.streams.flush()
    if os.getpid() != context.pid:
        # The step forked, and its child ran on past the end of the function.
        os._exit(0)
    context.artifact_io.libraries.end_step()
    return drafts, report


def _call(
    context: WorkerContext,
    node: Node,
    steps: list[Step],
    batched: bool,
    function: Any,
    given: dict[str, Any],
    drafts: list[SerializedValue | Fault],
) -> Any:
    try:
        value = awaited(function(**given))
    finally:
        context.running.returned()
    if node.checked:
        from barca_core.worker.verdicts import objection

        value = Failed(why) if (why := objection(value, context.artifact_io.libraries)) else None
    # Inputs that the value doesn't hold can go before it is serialized.
    given.clear()
    stored = []
    for part in _split(context, node, steps, value) if batched else [value]:
        if isinstance(part, Failed):
            drafts.append(Fault(FaultKind.STEP, part.reason or "the step returned Failed() for this key"))
        else:
            part, folders = without_paths(context, part)
            drafts.append(draft(context, node, part, folders))
            stored.append(part)
    return stored if batched or not stored else stored[0]


def _split(context: WorkerContext, node: Node, steps: list[Step], value: Any) -> list[Any]:
    """What a batched call returned for each of its keys."""
    from barca_core.values.tables import split

    keys = [key_values(node, step) for step in steps]
    if isinstance(value, Mapping):
        wanted = set(map(dict_key, keys))
        if stray := [key for key in value if key not in wanted]:
            raise StepError(f"the batched call returned a result for {stray[0]!r}, which is not one of its keys")
        left_out = Failed("the batched call returned nothing for this key")
        return [value.get(dict_key(key), left_out) for key in keys]
    if context.artifact_io.libraries.type_of(value):
        parts = split(context.artifact_io.libraries, value, [dimension.name for dimension in node.dimensions], keys)
        return [parts[key] for key in keys]
    if value is None and node.traits.acts:
        return [None] * len(steps)
    raise StepError(
        f"a step with batch= must return a dict of key to value, or a table with a column for each dimension, "
        f"and this one returned {type(value).__name__}"
    )


def _kept(
    context: WorkerContext,
    node: Node,
    folder: str,
    step: Step,
    made: SerializedValue | Fault,
    report: Report,
    may_wait: bool,
) -> tuple[bytes, bytes, Fault | None]:
    """The `result`, `unwritten` and `fault` of the step's `Outcome`."""
    if isinstance(made, Fault):
        return b"", b"", made
    try:
        result = result_of(context.setup, node, folder, step, made, report.trace)
        try:
            return pack(result), context.write_behind.store(made.staged, result.path, may_wait=may_wait), None
        except OSError as error:
            raise disk_fault(error, f"{context.setup.state}/{result.path}") from None
    except Exception as error:
        made.staged.discard()
        return b"", b"", fault_of(error, context)
