"""Both ends of `parallel`: the step that hands its branches to the scheduler, and the worker that runs one."""

from _thread import allocate_lock
from collections.abc import Callable, Sequence
from typing import Any

from barca_core.model.markers import BranchResultError, ParallelError
from barca_core.model.messages import BRANCHES, STOP, Answer, Fault
from barca_core.model.nodes import Node
from barca_core.worker.faults import fault_of
from barca_core.worker.steps import finished
from barca_core.worker.workbench import Workbench

_UNPASSABLE = "unpassable"
# A step's threads share one channel.
_handing_over = allocate_lock()


def hand_over(bench: Workbench, callables: Sequence[Callable[[], Any]]) -> list[Any]:
    import pickle

    if bench.node is None or not callables:
        return [finished(branch()) for branch in callables]
    try:
        pickled = [pickle.dumps(branch) for branch in callables]
    except Exception as error:
        raise TypeError(
            f"parallel can't send a branch to another process: {error}. "
            "Use functools.partial of a top-level function, with arguments that can be pickled."
        ) from None
    if not all(map(callable, callables)):
        raise TypeError("parallel takes callables. Write partial(fn, x) in place of fn(x).")
    bench.streams.flush()
    with _handing_over:
        bench.channel.send((BRANCHES, pickled))
        while (reply := bench.channel.receive()) == STOP:
            bench.interrupted = True
        answers = list(map(Answer._make, reply))
    for answer in answers:
        if answer.report:
            bench.tracker.adopt(answer.report)
    return [_value(place, answer) for place, answer in enumerate(answers)]


def run_branch(bench: Workbench, plain: Any, pickled: bytes) -> Answer:
    answer = _run(bench, plain, pickled)
    return answer._replace(fit_for=max(bench.leftovers.undo(retrying=False), bench.tracker.fit_for))


def _run(bench: Workbench, plain: Any, pickled: bytes) -> Answer:
    import pickle

    bench.node = Node.of(plain)
    bench.tracker.begin(bench.node)
    try:
        # The step's own imports may set things up that the branch relies on.
        bench.module_of(bench.node)
        branch = pickle.loads(pickled)
        # Its arguments are its own copies.
        bench.leftovers.before(getattr(branch, "func", branch))
        value = bench.artifact_io.libraries.portable(finished(branch()))
    except BaseException as error:
        report = bench.tracker.end(None, failed=not bench.setup.away)
        return Answer(None, fault_of(error, bench), report)
    finally:
        bench.surroundings.restore()
    report = bench.tracker.end(value)
    try:
        return Answer(pickle.dumps(value), None, report)
    except Exception as error:
        return Answer(None, Fault(_UNPASSABLE, f"a {type(value).__name__}, which can't be pickled: {error}"), report)


def _value(place: int, answer: Answer) -> Any:
    import pickle

    if answer.fault:
        fault = Fault(*answer.fault)
        if fault.kind == _UNPASSABLE:
            raise BranchResultError(f"branch {place} returned {fault.message}")
        return ParallelError(fault.message)
    try:
        return pickle.loads(answer.value)
    except Exception as error:
        raise BranchResultError(f"the value of branch {place} can't be unpickled: {error}") from None
