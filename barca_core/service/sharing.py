"""Uploads a run's results to the remote. Whatever goes wrong with that is a warning."""

from collections.abc import Callable
from functools import partial

from barca_core.engine.office import Office
from barca_core.engine.recorder import Recorder
from barca_core.model.errors import BarcaError, Cancelled


def share_during(office: Office, recorder: Recorder) -> None:
    if remote := office.context.remote:
        remote.warn = lambda kind, message: recorder.warn(kind, None, message)
        remote.meanwhile = office.check_cancel
        recorder.flushed = partial(_attempt, remote.advance, recorder)


def share_after(office: Office, recorder: Recorder) -> None:
    if remote := office.context.remote:
        worked = office.plan.fresh.keys() - {node.id for node in office.cone if node.kind == "sensor"}
        _attempt(partial(remote.push, history=bool(worked)), recorder)


def _attempt(upload: Callable[[], object], recorder: Recorder) -> None:
    try:
        upload()
    except BarcaError as error:
        why = "the upload was cancelled." if isinstance(error, Cancelled) else " ".join(str(error).splitlines())
        recorder.warn("remote_unavailable", None, f"{why} A later command uploads what is pending")
