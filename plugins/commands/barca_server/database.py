"""server.db: the runs that servers have accepted, and where each schedule stands. Servers of one project share it."""

import ast
import json
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, NamedTuple

from barca_core.model.errors import InfraError
from barca_core.model.results import Artifact
from barca_core.service.file_system import view_if_read_only
from barca_core.service.history import RunStatus
from barca_core.service.requests import Request
from barca_core.service.serving import RunOutcome, RunSummary, ServerLease
from barca_core.service.workspace import Workspace
from barca_server.files import inode_of

VERSION = 1
# Of ended runs. History still has the older ones, without their outcomes.
_MOST_RUNS = 10_000
_MOST_BYTES = 100_000_000

_SCHEMA = f"""
BEGIN IMMEDIATE;
-- `owner` is the server that has to end the run, and NULL once it has.
-- `order` is a Submission, `ending` a RunOutcome and `standing` a ScheduleState, all as JSON.
CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY, run_id TEXT UNIQUE, owner TEXT, status TEXT, bytes INTEGER DEFAULT 0, "order" TEXT,
    ending BLOB, events BLOB
);
CREATE INDEX IF NOT EXISTS runs_unfinished ON runs (owner) WHERE owner IS NOT NULL;
CREATE TABLE IF NOT EXISTS schedules (node TEXT PRIMARY KEY, standing TEXT) WITHOUT ROWID;
PRAGMA user_version = {VERSION};
COMMIT;
"""


class Submission(NamedTuple):
    """What a server was asked to run."""

    summary: RunSummary
    request: Request
    files: Sequence[str]
    timeout: float | None

    def to_json(self) -> str:
        records = {"facts": self.summary._asdict(), "request": self.request._asdict()}
        return json.dumps({**records, "files": self.files, "timeout": self.timeout})

    @classmethod
    def from_json(cls, text: str) -> "Submission":
        plain = json.loads(text)
        return cls(RunSummary(**plain["facts"]), Request(**plain["request"]), plain["files"], plain["timeout"])


class StoredRun(NamedTuple):
    """A run that a server has accepted."""

    run_id: str
    status: str
    submission: Submission
    # None until it ends, and for good if its server was killed.
    outcome: RunOutcome | None = None


class ScheduleState(NamedTuple):
    """Where one node's schedule stands."""

    cron: str
    # Every firing up to this moment has been dealt with.
    through: float
    last_fire: float | None = None
    last_run_id: str | None = None
    last_status: str | None = None
    # Ticks that failed in a row.
    failures: int = 0
    # Of the last tick: the code that it ran, and when it began on the real clock, which history keeps.
    code: str = ""
    began: float = 0
    # As the source last had them, for when a mistake keeps it from being read.
    kind: str | None = None
    file: str = ""
    max_failures: int | None = None
    # Its `Schedule` is no longer in the source. The rest is kept, since it may come back with a change of branch.
    removed: bool = False
    # Firings that got no tick at their time: as no server could fire them, and as the last tick was still going.
    missed: int = 0
    skipped: int = 0
    # When the last tick that succeeded was fired.
    last_success: float | None = None

    @property
    def paused(self) -> bool:
        return self.max_failures is not None and self.failures >= self.max_failures


# Version 0.1 reads this format too and refuses fields that it doesn't know, so the later ones have a row of their own.
_FIRST_FIELDS = ScheduleState._fields.index("kind")
_LATER_ROW = "+"


class ServerDatabase:
    """One server's connection to server.db. It may be used from any thread."""

    def __init__(self, workspace: Workspace, *, read_only: bool = False) -> None:
        self._read_only = read_only
        self._path = os.path.join(workspace.state_folder, "server.db")
        self._lease = ServerLease(workspace)
        self._lock = threading.RLock()
        self._connect()

    def close(self) -> None:
        with self._lock:
            self._connection.close()
            self._lease.close()

    def reopen_if_replaced(self) -> None:
        """Start afresh if the file has been deleted, as with all of `.barca/`, or replaced."""
        with self._lock:
            if inode_of(self._path) != self._inode or (self._view and self._view.is_outdated):
                self.close()
                self._connect()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """No other server writes meanwhile."""
        with self._lock:
            self._execute("BEGIN IMMEDIATE")
            try:
                yield
                self._execute("COMMIT")
            finally:
                self._connection.rollback()

    def add_run(self, run_id: str, submission: Submission) -> None:
        sql = 'INSERT INTO runs (run_id, owner, status, "order") VALUES (?, ?, ?, ?)'
        self._execute(sql, run_id, self._lease.name, RunStatus.PENDING, submission.to_json())

    def start_run(self, run_id: str) -> None:
        self._execute("UPDATE runs SET status = ? WHERE run_id = ?", RunStatus.RUNNING, run_id)

    def end_run(self, run_id: str, status: str, outcome: RunOutcome | None = None, events: bytes | None = None) -> None:
        ending = outcome and json.dumps({"outcome": outcome.report, "artifacts": outcome.artifacts}).encode()
        packed = [data and zlib.compress(data, 1) for data in (ending, events)]
        sql = 'UPDATE runs SET owner = NULL, status = ?, bytes = ? + length("order"), ending = ?, events = ?'
        self._execute(f"{sql} WHERE run_id = ?", status, sum(len(data or b"") for data in packed), *packed, run_id)

    def run(self, run_id: str) -> StoredRun | None:
        for status, order, ending in self._execute('SELECT status, "order", ending FROM runs WHERE run_id = ?', run_id):
            return StoredRun(run_id, status, Submission.from_json(order), ending and _outcome_of(ending))
        return None

    def status(self, run_id: str) -> str | None:
        return next((row[0] for row in self._execute("SELECT status FROM runs WHERE run_id = ?", run_id)), None)

    def events(self, run_id: str) -> bytes | None:
        rows = self._execute("SELECT events FROM runs WHERE run_id = ? AND events IS NOT NULL", run_id)
        return zlib.decompress(rows[0][0]) if rows else None

    def adopt(self) -> list[StoredRun]:
        """Take over the unfinished runs of servers that have gone, oldest first."""
        owners = self._execute("SELECT DISTINCT owner FROM runs WHERE owner IS NOT NULL")
        rows = []
        for (owner,) in owners:
            if not self._lease.is_alive(owner):
                with self.transaction():
                    rows += self._execute('SELECT id, run_id, status, "order" FROM runs WHERE owner = ?', owner)
                    self._execute("UPDATE runs SET owner = ? WHERE owner = ?", self._lease.name, owner)
        return [StoredRun(run_id, status, Submission.from_json(order)) for _, run_id, status, order in sorted(rows)]

    def trim(self) -> None:
        self._execute(
            "DELETE FROM runs WHERE id IN (SELECT id FROM (SELECT id, row_number() OVER newer AS number,"
            " sum(bytes) OVER newer AS sum FROM runs WHERE owner IS NULL WINDOW newer AS (ORDER BY id DESC))"
            " WHERE number > ? OR (sum > ? AND number > 1))",
            _MOST_RUNS,
            _MOST_BYTES,
        )

    def scheduled(self) -> list[str]:
        """The id of each node that has ever had a schedule."""
        keys = self._execute("SELECT node FROM schedules")
        return [ast.literal_eval(key) for (key,) in keys if not key.startswith(_LATER_ROW)]

    def schedule(self, node_id: str) -> ScheduleState | None:
        key = ascii(node_id)
        rows = self._execute("SELECT standing FROM schedules WHERE node IN (?, ?)", key, _LATER_ROW + key)
        fields = {name: value for (text,) in rows for name, value in json.loads(text).items()}
        return ScheduleState(**fields) if rows else None

    def set_schedule(self, node_id: str, state: ScheduleState) -> None:
        key, fields = ascii(node_id), list(state._asdict().items())
        first, later = json.dumps(dict(fields[:_FIRST_FIELDS])), json.dumps(dict(fields[_FIRST_FIELDS:]))
        self._execute("INSERT OR REPLACE INTO schedules VALUES (?, ?), (?, ?)", key, first, _LATER_ROW + key, later)

    def _connect(self) -> None:
        absent = self._read_only and not os.path.exists(self._path)
        if not self._read_only:
            self._lease.take()
            # SQLite would make it unwritable for the group, whatever the umask.
            with suppress(OSError):
                open(self._path, "x").close()
        with self._explaining():
            self._view = view_if_read_only(self._path, 60) if self._read_only and not absent else None
            if self._view:
                self._connection = self._view.connection
            else:
                self._connection = sqlite3.connect(
                    ":memory:" if absent else self._path, timeout=60, isolation_level=None, check_same_thread=False
                )
            if (version := self._execute("PRAGMA user_version")[0][0]) > VERSION:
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
        with nullcontext() if in_memory else self._lease.exclusively(f"create {self._path}"):
            self._connection.executescript(f"PRAGMA journal_mode = WAL; {_SCHEMA}")

    def _execute(self, sql: str, *parameters: object) -> list[Any]:
        with self._lock, self._explaining():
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


def _outcome_of(ending: bytes) -> RunOutcome:
    plain = json.loads(zlib.decompress(ending))
    artifacts = {
        node: {label: Artifact(*fields) for label, fields in keys.items()} for node, keys in plain["artifacts"].items()
    }
    return RunOutcome(plain["outcome"], artifacts)
