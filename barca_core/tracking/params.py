"""Answers `barca.param` in a worker, and records the read."""

from typing import Any

from barca_core.model.params import look_up
from barca_core.model.results import Access
from barca_core.tracking.recorder import ReadNote, Recorder


def read_param(recorder: Recorder, name: str, default: Any) -> Any:
    value, accesses = look_up(recorder.settings.params, name, default)
    recorder.observe(_note, recorder, accesses)
    return value


def _note(recorder: Recorder, accesses: list[Access]) -> None:
    """A step asks for a parameter by name, so it counts under `track_reads=False` too."""
    readers = recorder.readers()
    for access in accesses:
        recorder.note(ReadNote(readers, *access))
