"""Spares a step the loading of a large value that its own process has just stored."""

import gc
import threading
from sys import getrefcount
from typing import Any


class HeldValue:
    """A value that was just written, and that its serializer says is the same as a loaded copy."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self._collected = _collected()
        self._had_threads = threading.active_count() > 1

    def is_alone(self) -> bool:
        """Whether nothing else refers to it, and no thread or finalizer can have changed it since it was written."""
        if self._had_threads or self._collected != _collected():
            return False
        return self._references() == HeldValue([])._references()

    def _references(self) -> int:
        return getrefcount(self.value)


def _collected() -> int:
    return sum(generation["collected"] for generation in gc.get_stats())
