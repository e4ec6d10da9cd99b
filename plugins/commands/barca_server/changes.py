"""Waits for changes in a set of folders."""

import os
from collections.abc import Generator, Set
from typing import Any

import watchfiles

from barca_core.service.watching import Interests
from barca_server.files import inode_of

# How long the files must have been quiet, since an editor may save in several writes.
_QUIET_MS = 5
_BATCH_MS = 200
_WAIT_MS = 50
_NOISE = ("~", ".swp", ".swx", ".log", "/.barca", "/__pycache__", "/.git", "/.DS_Store", "/nohup.out")


class Changes:
    def __init__(self) -> None:
        self.interests = Interests(set(), set(), set(), set())
        self._watched: set[tuple[str, int]] = set()
        self._batches: Generator[Set[tuple[Any, str]]] | None = None

    def aim(self, interests: Interests) -> bool:
        """Whether something may have changed since the last wait."""
        self.interests = interests
        # A folder that was replaced has the same name, and is no longer watched.
        folders = {(folder, inode) for folder in interests.folders if (inode := inode_of(folder))}
        if folders == self._watched:
            return self.wait(anything=False)
        self.close()
        # Not recursive: `.barca/` or a virtual environment can hold more folders than the system lets one watch.
        self._batches = watchfiles.watch(
            *[folder for folder, _ in folders],
            watch_filter=None,
            debounce=_BATCH_MS,
            step=_QUIET_MS,
            rust_timeout=_WAIT_MS,
            yield_on_timeout=True,
            recursive=False,
            ignore_permission_denied=True,
        )
        try:
            next(self._batches)
        except FileNotFoundError:
            return self.aim(interests)
        self._watched = folders
        return True

    def wait(self, *, anything: bool) -> bool:
        """For a moment. With `anything`, files that no step is known to read count too."""
        assert self._batches
        return any(self._matters(path, anything) for _, path in next(self._batches))

    def close(self) -> None:
        if self._batches:
            self._batches.close()

    def _matters(self, path: str, anything: bool) -> bool:
        folders, files, listed, _ = self.interests
        if path in files or path in folders or os.path.dirname(path) in listed:
            return True
        return not path.endswith(_NOISE) and (anything or path.endswith(".py") or os.path.isdir(path))
