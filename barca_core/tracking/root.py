"""Notices when the project's code may have learned where the project is."""

import sys
from typing import Any

from barca_core.model.results import AccessKind
from barca_core.tracking.recorder import THE_STEP, ReadNote, Recorder
from barca_core.tracking.wrapping import Function, replace

# Besides the current folder, these give the project's code absolute paths into the root.
_ROOT_SOURCES = ("__file__", "__path__", "__spec__", "sys.path", "inspect", "resources", "traceback")


class RootTracker:
    """Notices that a step may know the project's absolute path. A result that holds it is served only there."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._knows_root = False

    def install(self) -> None:
        replace(sys.modules["os"], "getcwd getcwdb", self._telling_root)

    def start(self) -> None:
        """Once the project's modules are known."""
        self._knows_root = any(map(self._recorder.stack.mentions, _ROOT_SOURCES))

    @property
    def may_be_known(self) -> bool:
        """Whether a step may have come by the root's path, other than through a read or an input that shows it."""
        return self._knows_root or self._recorder.starts_programs

    def depend(self) -> None:
        [state] = self._recorder.quietly(lambda: self._recorder.kind(AccessKind.ROOT).states(["."]))
        self._recorder.note(ReadNote(THE_STEP, AccessKind.ROOT, ".", state))

    def _telling_root(self, original: Function) -> Function:
        recorder = self._recorder

        def current_folder() -> Any:
            if not self._knows_root and recorder.observe(recorder.caller):
                self._knows_root = True
            return original()

        return current_folder
