"""Backs up the history, each run once, and restores it."""

import os
import time
from typing import Any

from barca_core.metadata.history import Run
from barca_core.metadata.sharing import Sharing
from barca_core.model.packing import unpack
from barca_core.remote.link import Link
from barca_core.remote.packs import VERSION, Malformed, moment, shaped

_FOLDER = f"history/{VERSION}"
# No node's id is empty.
_SUBJECT = ""
_PACK_BYTES = 8_000_000
_READ_AT_ONCE = 32
_TEXT = (str, type(None))
_RUN = (str, str, str, str, float, str, (float, type(None)), int, int, int, _TEXT, _TEXT, int)


def unsent_runs(sharing: Sharing) -> list[Run]:
    return sharing.runs_since(float(sharing.marks().get(_SUBJECT, 0)))


def back_up(sharing: Sharing, link: Link) -> int:
    """Returns how many runs were sent."""
    runs, sent, size = unsent_runs(sharing), 0, 0
    for end, run in enumerate(runs, 1):
        size += run.bytes + 200
        if size > _PACK_BYTES or end == len(runs):
            content = [(each, *sharing.details(each.run_id)) for each in runs[sent:end]]
            task = link.write(f"{_FOLDER}/{moment(time.time())}-{os.urandom(4).hex()}", content.copy)
            link.wait([task], link.writes)
            if not task.value:
                break
            sharing.set_mark(_SUBJECT, repr(run.finished or run.started))
            sent, size = end, 0
    return sent


def restore(sharing: Sharing, link: Link) -> int:
    """Add every backed-up run that is not here, and return how many that was."""
    listing = link.list(_FOLDER, patient=True)
    link.wait([listing], link.reads)
    names, added = sorted(listing.value or ()), 0
    for start in range(0, len(names), _READ_AT_ONCE):
        tasks = {name: link.read(name) for name in names[start : start + _READ_AT_ONCE]}
        link.wait(tasks.values(), link.reads)
        for name, task in tasks.items():
            try:
                added += sharing.restore([_checked(entry) for entry in link.open(name, task.value)])
            except (Malformed, ValueError, TypeError, OverflowError):
                link.ignore(name, Malformed("holds a malformed run"))
    return added


def _checked(entry: Any) -> tuple[Run, Any, Any]:
    run, steps, logs = shaped(entry, tuple, tuple, tuple)
    for row in steps:
        for step in unpack(shaped(row, str, bytes)[1]):
            shaped(step, str, int, float, (float, int), _TEXT)
    return Run(*shaped(run, *_RUN)), steps, [shaped(row, str, str, float, str) for row in logs]
