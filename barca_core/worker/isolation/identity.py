"""Notes whether an import has made a value that is meant to differ between processes, such as a scratch file's name."""

import os
import sys
from collections.abc import Container, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType

from barca_core.tracking.wrapping import Function, replace
from barca_core.worker.isolation.generators import unseeded_position


class IdentityWatch:
    """Notices an import that asks for its process's id or for random numbers, which two workers must not share."""

    def __init__(self, project: Container[str]) -> None:
        self.has_asked = False
        self._project = project
        self._is_installed = self._is_on = False
        self._position: int | None = None

    @contextmanager
    def switched(self, on: bool) -> Iterator[None]:
        """On for the project's imports, and off for those of libraries within them."""
        before = self._is_on
        self._switch(on)
        try:
            yield
        finally:
            self._switch(before)

    def _switch(self, on: bool) -> None:
        if on and not self._is_installed:
            self._is_installed = True
            replace(os, "getpid", partial(self._noting, False))
            replace(os, "urandom", partial(self._noting, True))
        if on or self._is_on:
            position = unseeded_position()
            self.has_asked |= self._is_on and None not in (position, self._position) and position != self._position
            self._is_on, self._position = on, position

    def _noting(self, through_python: bool, original: Function) -> Function:
        """`uuid` and `secrets` draw on their caller's behalf. `logging` asks for the id for itself."""

        def call(*arguments: object) -> object:
            frame: FrameType | None = sys._getframe(1) if self._is_on else None
            while frame and through_python and _is_go_between(frame):
                frame = frame.f_back
            self.has_asked |= frame is not None and frame.f_globals.get("__name__", "") in self._project
            return original(*arguments)

        return call


def _is_go_between(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package in sys.stdlib_module_names or package == "barca_core"
