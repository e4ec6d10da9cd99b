"""Uploads a run's results to the remote. Whatever goes wrong with that is a warning."""

from collections.abc import Callable
from functools import partial

from barca_core.model.errors import BarcaError, Cancelled
from barca_core.scheduler.recorder import Recorder
from barca_core.scheduler.run_context import RunContext


def share_during(run_context: RunContext, recorder: Recorder) -> None:
    if remote := run_context.context.remote:
        remote.warn = lambda kind, message: recorder.warn(kind, None, message)
        remote.meanwhile = run_context.check_cancel
        recorder.flushed = partial(_attempt, remote.advance, recorder)


def share_after(run_context: RunContext, recorder: Recorder) -> None:
    if remote := run_context.context.remote:
        worked = run_context.plan.fresh.keys() - {node.id for node in run_context.cone if node.traits.observes}
        _attempt(partial(remote.push, history=bool(worked)), recorder)


def _attempt(upload: Callable[[], object], recorder: Recorder) -> None:
    try:
        upload()
    except BarcaError as error:
        why = "the upload was cancelled." if isinstance(error, Cancelled) else " ".join(str(error).splitlines())
        recorder.warn("remote_unavailable", None, f"{why} A later command uploads what is pending")
