"""`checkpoint_dir()`: a folder that outlasts a step's attempt, with a journal of what its attempts have read."""

import os
from contextlib import suppress
from shutil import rmtree
from threading import Event, Thread

from barca_core.model.packing import pack, unpack
from barca_core.model.results import Access, Trace
from barca_core.project.project import CHECKPOINTS
from barca_core.tracking.tracker import Tracker

# `kill -9` gives no time to write, so the journal is never older than this.
_JOURNAL_SECONDS = 0.25


class Checkpoint:
    """A step's `checkpoint_dir()`. It starts empty unless all that the earlier attempts read is as they found it."""

    def __init__(self, state: str, cache_key: str, tracker: Tracker) -> None:
        self._home = os.path.join(state, CHECKPOINTS, cache_key)
        self.folder = os.path.join(self._home, "files")
        self._journal = os.path.join(self._home, "reads")
        self._tracker = tracker
        self._written: Trace | None = None
        earlier = self._read_journal()
        # What the step resumes from depends on those reads, even if it doesn't repeat them.
        if earlier is None or not tracker.reporter.repeat_reads(earlier):
            rmtree(self._home, ignore_errors=True)
        os.makedirs(self.folder, exist_ok=True)
        self._write_journal()
        self._closing = Event()
        self._thread = Thread(target=self._keep_journal, name="barca-checkpoint", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """The attempt has ended, and its reads are still being tracked."""
        self._closing.set()
        self._thread.join()
        with suppress(OSError):
            self._write_journal()

    def remove(self) -> None:
        rmtree(self._home, ignore_errors=True)

    def _keep_journal(self) -> None:
        while not self._closing.wait(_JOURNAL_SECONDS):
            with suppress(OSError):
                self._write_journal()

    def _read_journal(self) -> Trace | None:
        try:
            with open(self._journal, "rb") as file:
                return tuple(map(Access._make, unpack(file.read())))
        except (OSError, ValueError, TypeError):
            return None

    def _write_journal(self) -> None:
        if (reads := self._tracker.reporter.reads_so_far()) != self._written:
            with open(f"{self._journal}.new", "wb") as file:
                file.write(pack(reads))
            os.replace(f"{self._journal}.new", self._journal)
            self._written = reads
