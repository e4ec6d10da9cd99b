"""Reads an SQLite database that this process may not write to, and leaves no file beside it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from urllib.parse import quote


class ReadOnlyView:
    """A connection to a database in WAL mode that needs no right to write.

    Readers and writers keep apart through the `-shm` file, which is there only while the database is open. A view that
    finds none reads without locks. So it is *frozen*: right only until the files change.
    """

    def __init__(self, path: str, timeout: float) -> None:
        self._path = path
        self._seen = self._files()
        _, log, shared = self._seen
        self._frozen = not (log and shared)
        self._is_copy = False
        how = "immutable=1" if not log else "vfs=unix-none" if not shared else ""
        uri = f"file:{quote(os.fsencode(path))}?mode=ro&{how}"
        self.connection = sqlite3.connect(uri, timeout=timeout, uri=True, isolation_level=None, check_same_thread=False)
        if log and not shared:
            # A log that was copied, or restored, without its index. In this mode SQLite builds one in memory.
            self.connection.execute("PRAGMA locking_mode = EXCLUSIVE")

    @property
    def is_outdated(self) -> bool:
        return self._frozen and self._files() != self._seen

    @property
    def may_be_torn(self) -> bool:
        """Whether reads may have mixed two states of the database."""
        return self._frozen and not self._is_copy and self._files()[0] != self._seen[0]

    @contextmanager
    def changing_a_copy(self) -> Iterator[sqlite3.Connection]:
        """For what a command that only looks would store in passing. `connection` is from then on a copy in memory."""
        if not self._is_copy:
            copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
            with closing(self.connection):
                self.connection.backup(copy)
            self.connection, self._frozen, self._is_copy = copy, True, True
        self.connection.execute("PRAGMA query_only = OFF")
        try:
            yield self.connection
        finally:
            self.connection.execute("PRAGMA query_only = ON")

    def _files(self) -> list[tuple[int, int, int] | None]:
        return [_version(self._path + suffix) for suffix in ("", "-wal", "-shm")]


def _version(path: str) -> tuple[int, int, int] | None:
    try:
        stat = os.stat(path)
    except FileNotFoundError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns
