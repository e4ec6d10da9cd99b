"""Undoes what a step does to its process, so that the next step starts as the first did."""

import os
import signal
import sys
import time
from _signal import getsignal  # type: ignore[import-not-found]
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

# Without their handlers, a later step could not be interrupted or learn how its children ended.
_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGCHLD


class Surroundings:
    def __init__(self, root: str, environ: Mapping[str, str]) -> None:
        self._root = root
        # The mapping under os.environ: comparing it takes a microsecond, and is not seen as reading a variable.
        self._live: dict[bytes, bytes] = vars(os.environ)["_data"]
        self._variables = {os.fsencode(name): os.fsencode(value) for name, value in environ.items()}
        self._path = list(sys.path)
        self._mask = _mask()
        self._handlers = _handlers()
        self.restore()
        self._variables = dict(self._live)

    def restore(self) -> None:
        os.chdir(self._root)
        if self._live != self._variables:
            for name in self._live.keys() - self._variables.keys():
                del os.environb[name]
            os.environb.update(self._variables)
            time.tzset()
        os.umask(self._mask)
        if _handlers() != self._handlers:
            for number, handler in zip(_SIGNALS, self._handlers, strict=True):
                signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if sys.path != self._path:
            sys.path[:] = self._path

    @contextmanager
    def keeping_changes(self) -> Iterator[None]:
        """A module is imported once, so what its import sets up has to last."""
        variables, path, mask, handlers = dict(self._live), list(sys.path), _mask(), _handlers()
        yield
        if _mask() != mask:
            self._mask = _mask()
        if _handlers() != handlers:
            self._handlers = _handlers()
        if self._live != variables:
            for name in variables.keys() - self._live.keys():
                self._variables.pop(name, None)
            self._variables.update(self._live.items() - variables.items())
        if sys.path != path:
            self._path = list(sys.path)


def _mask() -> int:
    mask = os.umask(0o022)
    os.umask(mask)
    return mask


def _handlers() -> list[Any]:
    # `signal.getsignal` takes twenty times as long, to wrap its answer in an enum.
    return list(map(getsignal, _SIGNALS))
