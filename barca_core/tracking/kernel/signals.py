"""Keeps signals from breaking Python's file functions. One can interrupt a call that is waiting for the listener."""

import sys
from _signal import getsignal, pthread_sigmask  # type: ignore[import-not-found]  # Those of `signal` are slow.
from contextlib import suppress
from signal import SIG_BLOCK, SIG_SETMASK, Signals
from typing import Any

from barca_core.plugin.unmocked import os
from barca_core.tracking.wrapping import Function, replace

# Python doesn't expect a signal to interrupt these, and so doesn't try them again.
_NOT_RETRIED = "stat lstat readlink listdir scandir mkdir rmdir remove unlink rename replace link symlink chdir"
# Those that programs handle in order to carry on.
_USUAL = [int(Signals[f"SIG{name}"]) for name in ("ALRM", "VTALRM", "PROF", "CHLD", "USR1", "USR2", "TERM", "HUP")]


def guard_against_signals() -> None:
    replace(sys.modules["os"], _NOT_RETRIED, _retrying)
    # These can't be tried again: one hides its error, and the other closes its folder.
    replace(sys.modules["os"], "access", _deferring_signals)
    with suppress(OSError, TypeError), os.scandir("/proc") as entries:
        replace(type(entries), "__next__", _deferring_signals)


def _retrying(original: Function) -> Function:
    def call(*args: Any, **options: Any) -> Any:
        while True:
            try:
                return original(*args, **options)
            except InterruptedError as error:
                # A handler's own exception has no number.
                if error.errno is None:
                    raise

    return call


def _deferring_signals(original: Function) -> Function:
    def call(*args: Any, **options: Any) -> Any:
        if not any(map(callable, map(getsignal, _USUAL))):
            return original(*args, **options)
        before = pthread_sigmask(SIG_BLOCK, ())
        try:
            pthread_sigmask(SIG_BLOCK, _USUAL)
            return original(*args, **options)
        finally:
            pthread_sigmask(SIG_SETMASK, before)

    return call
