"""Backs up the history, each run once, and restores it."""

from typing import Any

from barca_core.metadata.history import Run
from barca_core.metadata.uploads import UploadState
from barca_core.model.packing import unpack
from barca_core.remote.connection import RemoteConnection
from barca_core.remote.packs import HISTORY, MalformedPack, new_name, with_types

# No node's id is empty.
_SUBJECT = ""
_PACK_BYTES = 8_000_000
_TEXT = (str, type(None))
_RUN = (str, str, str, str, float, str, (float, type(None)), int, int, int, _TEXT, _TEXT, int)


def unsent_runs(upload_state: UploadState) -> list[Run]:
    return upload_state.runs_since(float(upload_state.marks().get(_SUBJECT, 0)))


def back_up(upload_state: UploadState, connection: RemoteConnection) -> int:
    """Returns how many runs were sent."""
    runs, sent, size = unsent_runs(upload_state), 0, 0
    for end, run in enumerate(runs, 1):
        size += run.bytes + 200
        if size > _PACK_BYTES or end == len(runs):
            content = [(each, *upload_state.details(each.run_id)) for each in runs[sent:end]]
            if not connection.write_and_wait(new_name(HISTORY), content):
                break
            upload_state.set_mark(_SUBJECT, repr(run.finished or run.started))
            sent, size = end, 0
    return sent


def forget_if_lost(upload_state: UploadState, connection: RemoteConnection) -> None:
    """Make every run pending again if the remote has no history at all."""
    if not connection.names(HISTORY):
        upload_state.clear_mark(_SUBJECT)


def restore(upload_state: UploadState, connection: RemoteConnection) -> int:
    """Add every backed-up run that is not here, and return how many that was."""
    added = 0
    for name, data in connection.read_all(sorted(connection.names(HISTORY))):
        try:
            added += upload_state.restore([_checked(entry) for entry in connection.open(name, data)])
        except (MalformedPack, ValueError, TypeError, OverflowError):
            connection.ignore(name, MalformedPack("holds a malformed run"))
    return added


def _checked(entry: Any) -> tuple[Run, Any, Any]:
    run, steps, logs = with_types(entry, tuple, tuple, tuple)
    for row in steps:
        for step in unpack(with_types(row, str, bytes)[1]):
            with_types(step, str, int, float, (float, int), _TEXT)
    return Run(*with_types(run, *_RUN)), steps, [with_types(row, str, str, float, str) for row in logs]
