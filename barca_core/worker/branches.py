"""Both ends of `parallel`: the step that hands its branches to the scheduler, and the worker that runs one."""

from collections.abc import Callable, Sequence
from typing import Any

from barca_core.model.markers import BranchResultError, ParallelError
from barca_core.model.messages import BRANCHES, Answer, Fault, FaultKind
from barca_core.model.nodes import Node
from barca_core.worker.context import WorkerContext
from barca_core.worker.faults import fault_of
from barca_core.worker.steps import awaited, reuse_after


def run_parallel(context: WorkerContext, callables: Sequence[Callable[[], Any]]) -> list[Any]:
    import pickle

    if context.node is None or not callables:
        return [awaited(branch()) for branch in callables]
    try:
        pickled = [pickle.dumps(branch) for branch in callables]
    except Exception as error:
        raise TypeError(
            f"parallel can't send a branch to another process: {error}. "
            "Use functools.partial of a top-level function, with arguments that can be pickled."
        ) from None
    if not all(map(callable, callables)):
        raise TypeError("parallel takes callables. Write partial(fn, x) in place of fn(x).")
    context.streams.flush()
    answers = list(map(Answer._make, context.ask((BRANCHES, pickled))))
    for answer in answers:
        if answer.report:
            context.tracker.reporter.adopt(answer.report)
    return [_value(place, answer) for place, answer in enumerate(answers)]


def run_branch(context: WorkerContext, node: Node, pickled: bytes) -> Answer:
    answer = _run(context, node, pickled)
    return answer._replace(reuse=reuse_after(context, node, answer.report))


def _run(context: WorkerContext, node: Node, pickled: bytes) -> Answer:
    import pickle

    context.node = node
    context.tracker.begin(context.node)
    try:
        # The step's own imports may set things up that the branch relies on.
        context.function_of(node)
        branch = pickle.loads(pickled)
        # Its arguments are its own copies.
        context.monitor.begin(node, getattr(branch, "func", branch))
        context.monitor.note_input(branch, holds_objects=True)
        value = context.artifact_io.libraries.portable(awaited(branch()))
    except BaseException as error:
        report = context.tracker.end(None, failed=not context.setup.on_outpost)
        return Answer(None, fault_of(error, context), report)
    report = context.tracker.end(value)
    try:
        return Answer(pickle.dumps(value), None, report)
    except Exception as error:
        return Answer(
            None, Fault(FaultKind.UNPICKLABLE, f"a {type(value).__name__}, which can't be pickled: {error}"), report
        )


def _value(place: int, answer: Answer) -> Any:
    import pickle

    if answer.fault:
        fault = Fault(*answer.fault)
        if fault.kind == FaultKind.UNPICKLABLE:
            raise BranchResultError(f"branch {place} returned {fault.message}")
        return ParallelError(fault.message)
    try:
        return pickle.loads(answer.value)
    except Exception as error:
        raise BranchResultError(f"the value of branch {place} can't be unpickled: {error}") from None
