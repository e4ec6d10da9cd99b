"""server.db: the runs that servers have accepted, and where each schedule stands. Servers of one project share it."""

import json
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from barca_core.model.errors import InfraError
from barca_core.service.serving import Locks, Project
from barca_server.files import inode_of

VERSION = 1
# Of ended runs. History still has the older ones, without their outcomes.
_MOST_RUNS = 10_000
_MOST_BYTES = 100_000_000

_SCHEMA = f"""
BEGIN IMMEDIATE;
-- `owner` is the server that has to end the run, and NULL once it has. `order` and `ending` are JSON.
CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY, run_id TEXT UNIQUE, owner TEXT, status TEXT, bytes INTEGER DEFAULT 0, "order" TEXT,
    ending BLOB, events BLOB
);
CREATE INDEX IF NOT EXISTS runs_unfinished ON runs (owner) WHERE owner IS NOT NULL;
CREATE TABLE IF NOT EXISTS schedules (node TEXT PRIMARY KEY, standing TEXT) WITHOUT ROWID;
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Stored(NamedTuple):
    run_id: str
    status: str
    order: dict[str, Any]
    ending: dict[str, Any] | None


class State:
    """May be used from any thread."""

    def __init__(self, project: Project, *, read_only: bool = False) -> None:
        self._project = project
        self._read_only = read_only
        self._path = os.path.join(project.state, "server.db")
        self._name = os.urandom(6).hex()
        self._guard = threading.RLock()
        self._connect()

    def close(self) -> None:
        with self._guard:
            self._connection.close()
            self._locks.close()

    def revive(self) -> None:
        """Start afresh if the file has been deleted, as with all of `.barca/`, or replaced."""
        with self._guard:
            if inode_of(self._path) != self._inode:
                self.close()
                self._connect()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """No other server writes meanwhile."""
        with self._guard:
            self._ask("BEGIN IMMEDIATE")
            try:
                yield
                self._ask("COMMIT")
            finally:
                self._connection.rollback()

    def accept(self, run_id: str, order: dict[str, Any]) -> None:
        sql = """INSERT INTO runs (run_id, owner, status, "order") VALUES (?, ?, 'pending', ?)"""
        self._ask(sql, run_id, self._name, json.dumps(order))

    def start(self, run_id: str) -> None:
        self._ask("UPDATE runs SET status = 'running' WHERE run_id = ?", run_id)

    def end(self, run_id: str, status: str, ending: dict[str, Any] | None, events: bytes | None) -> None:
        packed = [data and zlib.compress(data, 1) for data in (ending and json.dumps(ending).encode(), events)]
        sql = 'UPDATE runs SET owner = NULL, status = ?, bytes = ? + length("order"), ending = ?, events = ?'
        self._ask(f"{sql} WHERE run_id = ?", status, sum(len(data or b"") for data in packed), *packed, run_id)

    def run(self, run_id: str) -> Stored | None:
        for status, order, ending in self._ask('SELECT status, "order", ending FROM runs WHERE run_id = ?', run_id):
            return Stored(run_id, status, json.loads(order), ending and json.loads(zlib.decompress(ending)))
        return None

    def status(self, run_id: str) -> str | None:
        return next((row[0] for row in self._ask("SELECT status FROM runs WHERE run_id = ?", run_id)), None)

    def events(self, run_id: str) -> bytes | None:
        rows = self._ask("SELECT events FROM runs WHERE run_id = ? AND events IS NOT NULL", run_id)
        return zlib.decompress(rows[0][0]) if rows else None

    def adopt(self) -> list[Stored]:
        """Take over the unfinished runs of servers that have gone, oldest first."""
        owners = self._ask("SELECT DISTINCT owner FROM runs WHERE owner IS NOT NULL")
        rows = []
        for (owner,) in owners:
            if not self._locks.is_held(f"server {owner}"):
                with self.transaction():
                    rows += self._ask('SELECT id, run_id, status, "order" FROM runs WHERE owner = ?', owner)
                    self._ask("UPDATE runs SET owner = ? WHERE owner = ?", self._name, owner)
        return [Stored(run_id, status, json.loads(order), None) for _, run_id, status, order in sorted(rows)]

    def trim(self) -> None:
        self._ask(
            "DELETE FROM runs WHERE id IN (SELECT id FROM (SELECT id, row_number() OVER newer AS number,"
            " sum(bytes) OVER newer AS sum FROM runs WHERE owner IS NULL WINDOW newer AS (ORDER BY id DESC))"
            " WHERE number > ? OR (sum > ? AND number > 1))",
            _MOST_RUNS,
            _MOST_BYTES,
        )

    def standing(self, node_id: str) -> dict[str, Any] | None:
        rows = self._ask("SELECT standing FROM schedules WHERE node = ?", ascii(node_id))
        return json.loads(rows[0][0]) if rows else None

    def set_standing(self, node_id: str, standing: dict[str, Any]) -> None:
        self._ask("INSERT OR REPLACE INTO schedules VALUES (?, ?)", ascii(node_id), json.dumps(standing))

    def _connect(self) -> None:
        self._locks = Locks(self._project)
        absent = self._read_only and not os.path.exists(self._path)
        if not self._read_only:
            self._project.make_folder(self._project.state)
            self._locks.take(f"server {self._name}")
        with self._explaining():
            self._connection = sqlite3.connect(
                ":memory:" if absent else self._path, timeout=60, isolation_level=None, check_same_thread=False
            )
            if (version := self._ask("PRAGMA user_version")[0][0]) > VERSION:
                raise InfraError(
                    f"{self._path} has format {version}, newer than this barca's {VERSION}. It has not been changed.",
                    "Upgrade barca, or use another environment with --env.",
                )
            if not version:
                self._create(in_memory=absent)
            self._connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -256")
        self._inode = inode_of(self._path)

    def _create(self, *, in_memory: bool) -> None:
        # Two first switches to WAL may fail at once, whatever the timeout.
        while not in_memory and not self._locks.take(f"create {self._path}"):
            if self._ask("PRAGMA user_version")[0][0]:
                return
        self._connection.executescript(f"PRAGMA journal_mode = WAL; {_SCHEMA}")

    def _ask(self, sql: str, *parameters: object) -> list[Any]:
        with self._guard, self._explaining():
            return self._connection.execute(sql, parameters).fetchall()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise InfraError(
                f"Can't use {self._path}: {error}.",
                "Check the free space and the permissions. If the file is damaged, move it away: results and history "
                "are not in it.",
            ) from None
