"""Notices a package that was installed or upgraded after the command hashed its version."""

import sys
from collections.abc import Iterator
from io import FileIO

from barca_core.plugin.unmocked import os, time

# File times can lag the clock by a tick.
_TICK_SECONDS = 0.01


def upgraded_since(started: float, *, imported_only: bool) -> Iterator[str]:
    """The distributions that have arrived since then, or only those with a module that this process has imported."""
    for folder in sys.path:
        if isinstance(folder, str) and _has_changed(folder, started) and os.path.isdir(folder):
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
