"""Notices a package that was installed or upgraded after the command hashed its version."""

import sys
from collections.abc import Iterator
from io import FileIO

from barca_core.model.results import UNSTABLE, AccessKind
from barca_core.plugin.unmocked import os, time
from barca_core.tracking.children import ChildTracker
from barca_core.tracking.recorder import Recorder

# File times can lag the clock by a tick.
_TICK_SECONDS = 0.01


class UpgradeTracker:
    """Keeps the results of a process from being served, once it may have imported other packages than were hashed."""

    def __init__(self, recorder: Recorder, children: ChildTracker) -> None:
        self._recorder, self._children = recorder, children
        # How many modules there were when the packages were last found to be the ones that were hashed.
        self._checked_modules = 0

    def step_ended(self) -> None:
        if len(sys.modules) != self._checked_modules or self._children.has_started:
            self._recorder.observe(self._check_packages)

    def _check_packages(self) -> None:
        """What a child has imported isn't known, so for a step with one, any package may be the one."""
        recorder, self._checked_modules = self._recorder, len(sys.modules)
        if (hashed_at := recorder.settings.hashed_at) is not None:
            folders = [folder for folder in sys.path if isinstance(folder, str) and folder != recorder.root]
            for name in _upgraded_since(hashed_at, folders, imported_only=not self._children.has_started):
                recorder.lasting[AccessKind.UNRECORDED, f"{name} was installed or upgraded during the run"] = UNSTABLE


def _upgraded_since(started: float, folders: list[str], *, imported_only: bool) -> Iterator[str]:
    """The distributions that have arrived since then, or only those with a module that this process has imported."""
    for folder in folders:
        if _has_changed(folder, started) and os.path.isdir(folder):
            for name in os.listdir(folder):
                is_new = name.endswith(".dist-info") and _has_changed(f"{folder}/{name}", started)
                if is_new and not (imported_only and _modules_in(f"{folder}/{name}").isdisjoint(sys.modules)):
                    yield name.partition("-")[0]


def _has_changed(path: str, since: float) -> bool:
    """A time in the future comes from a file server's clock."""
    try:
        return since - _TICK_SECONDS < os.stat(path).st_ctime <= time.time() + _TICK_SECONDS
    except OSError:
        return False


def _modules_in(info: str) -> set[str]:
    """An installer writes the list of files last. Until then, it may be of any module."""
    try:
        with FileIO(f"{info}/RECORD") as file:
            lines = os.fsdecode(file.readall()).splitlines()
    except OSError:
        return set(sys.modules)
    return {line.partition(",")[0].partition("/")[0].partition(".")[0] for line in lines}
