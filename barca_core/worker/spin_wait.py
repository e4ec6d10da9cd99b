"""Stays awake for a message that is about to come. In a chain of tiny steps, sleeping and waking cost a third."""

from collections.abc import Callable
from time import perf_counter

_SECONDS = 0.0005
_LONGEST_REST = 255


class SpinWait:
    """Polls briefly for a message before its process sleeps, and does so less often while that is in vain."""

    def __init__(self) -> None:
        self._rest = self._last_rest = 0

    def keep(self, arrived: Callable[[], object]) -> None:
        """Return when the message is there, or after a moment. Each wait in vain doubles the waits that are skipped."""
        if self._rest:
            self._rest -= 1
            return
        until = perf_counter() + _SECONDS
        while not arrived():
            if perf_counter() > until:
                self._rest = self._last_rest
                self._last_rest = min(self._last_rest * 2 + 1, _LONGEST_REST)
                return
        self._last_rest //= 2
