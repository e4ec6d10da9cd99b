"""Waits for changes in a set of folders."""

import os
from collections.abc import Generator, Set
from typing import Any

import watchfiles

from barca_core.service.watching import WatchedPaths
from barca_server.files import inode_of

# How long the files must have been quiet, since an editor may save in several writes.
_QUIET_MS = 5
_BATCH_MS = 200
_WAIT_MS = 50
_NOISE = ("~", ".swp", ".swx", ".log", "/.barca", "/__pycache__", "/.git", "/.DS_Store", "/nohup.out")


class FileWatcher:
    """Tells when a file that matters to `barca watch` has changed."""

    def __init__(self) -> None:
        self.interests = WatchedPaths(set(), set(), set(), set())
        self._watched: set[tuple[str, int]] = set()
        self._batches: Generator[Set[tuple[Any, str]]] | None = None
        # What changes while one watch replaces another is not seen.
        self._had_gap = False

    def watch(self, interests: WatchedPaths) -> None:
        self.interests = interests
        # A folder that was replaced has the same name, and is no longer watched.
        folders = {(folder, inode) for folder in interests.folders if (inode := inode_of(folder))}
        if folders == self._watched:
            return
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
            self.watch(interests)
        else:
            self._watched, self._had_gap = folders, True

    def has_changed(self, *, any_file: bool) -> bool:
        """Since it was last asked; it waits a moment. With `any_file`, files that no step is known to read count."""
        assert self._batches
        had_gap, self._had_gap = self._had_gap, False
        return had_gap or any(self._matters(path, any_file) for _, path in next(self._batches))

    def close(self) -> None:
        if self._batches:
            self._batches.close()

    def _matters(self, path: str, any_file: bool) -> bool:
        known = self.interests
        if path in known.files or path in known.folders or os.path.dirname(path) in known.listed:
            return True
        return not path.endswith(_NOISE) and (any_file or path.endswith(known.suffixes) or os.path.isdir(path))
