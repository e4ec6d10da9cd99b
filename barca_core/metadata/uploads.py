"""What has been sent to a remote, and what is still to be."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from barca_core.metadata.database import Database
from barca_core.metadata.history import Run
from barca_core.metadata.latest_results import LatestResults, ResultTable
from barca_core.metadata.results import slot_of
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.model.tuples import NamedTuple

# In `results.shared`, for a result that came from a remote. It sorts after the id of every remote.
ADOPTED = "~"
_PENDING = f"shared < ?1 OR (shared > ?1 AND shared < '{ADOPTED}')"
# A subject in the table `sent` that is no node's id.
_IDENTITY = " identity"
_ENDED = "FROM runs WHERE status != 'running' AND coalesce(finished, started) > ?"


class PendingResult(NamedTuple):
    """A result that has not been sent to this remote."""

    id: int
    definition: str
    scope: str
    created: float
    packed: bytes


class UnsentLatest(NamedTuple):
    """A pin or a sensor's observation that has not been sent to this remote."""

    node: Node
    latest: LatestResults
    table: ResultTable
    # What `UploadState.set_mark` is given once it has been.
    mark: str


class UploadState:
    """What one remote has been sent, and what is pending: results, latest results and runs."""

    def __init__(self, database: Database, address: str, identity: str, *, writable: bool) -> None:
        """`address` is a digest of the remote's URI alone, and `identity` of all that tells it from another.

        Version 0.1 knew remotes by address. So the first remote at an address keeps that as its name in metadata.db.
        """
        self._database = database
        first = "SELECT mark FROM sent WHERE remote = ? AND subject = ?", address, _IDENTITY
        if writable and not database.read(*first):
            # Made on first use, so that a project without a remote never pays for it.
            database.read("CREATE INDEX IF NOT EXISTS results_by_remote ON results (shared)")
            database.read("INSERT OR IGNORE INTO sent VALUES (?, ?, ?)", address, _IDENTITY, identity)
        self._remote = address if database.read(*first) in ([], [(identity,)]) else identity

    def pending_ids(self) -> set[int]:
        return {row[0] for row in self._database.read(f"SELECT id FROM results WHERE {_PENDING}", self._remote)}

    def pending_ids_since(self, moment: float, definitions: Collection[str]) -> set[int]:
        sql = f"SELECT id, definition FROM results WHERE ({_PENDING}) AND created >= ?2"
        return {row for row, definition in self._database.read(sql, self._remote, moment) if definition in definitions}

    def pending_size(self) -> tuple[int, int]:
        """How many results, and their bytes."""
        count, size = self._database.read(f"SELECT count(*), total(size) FROM results WHERE {_PENDING}", self._remote)[
            0
        ]
        return count, int(size)

    def pending(self, ids: Iterable[int]) -> list[PendingResult]:
        sql = "SELECT id, definition, scope, created, packed FROM results WHERE id IN"
        return list(map(PendingResult._make, self._database.read_each(sql, ids)))

    def sent_anywhere(self) -> list[PendingResult]:
        """The results that were sent to this remote or to another."""
        sql = "SELECT id, definition, scope, created, packed FROM results WHERE shared > '' AND shared < ?"
        return list(map(PendingResult._make, self._database.read(sql, ADOPTED)))

    def mark_lost(self, result: PendingResult) -> None:
        """The remote lacks it, so it is pending again."""
        sql = "UPDATE results SET shared = '' WHERE id = ? AND created = ? AND shared = ?"
        self._database.write(sql, result.id, result.created, self._remote)

    def settle(self, result: PendingResult, *, sent: bool) -> None:
        """It is on the remote, or never will be. Its id may by now belong to the result that replaced it."""
        sql = "UPDATE results SET shared = ? WHERE id = ? AND created = ?"
        self._database.write(sql, self._remote if sent else None, result.id, result.created)

    def origins(self, results: Iterable[bytes]) -> dict[bytes, tuple[str, str]]:
        """For those that were sent or adopted, their definition and scope."""
        wanted = set(results)
        rows = self._database.read_each(
            "SELECT packed, shared, definition, scope FROM results WHERE slot IN",
            (slot_of(Result.of(packed).cache_key) for packed in wanted),
        )
        return {
            packed: (definition, scope)
            for packed, shared, definition, scope in rows
            if packed in wanted and shared in (self._remote, ADOPTED)
        }

    def marks(self) -> dict[str, str]:
        """By subject, the state that was last sent."""
        return dict(self._database.read("SELECT subject, mark FROM sent WHERE remote = ?", self._remote))

    def set_mark(self, subject: str, mark: str) -> None:
        self._database.write("INSERT OR REPLACE INTO sent VALUES (?, ?, ?)", self._remote, subject, mark)

    def clear_mark(self, subject: str) -> None:
        self._database.write("DELETE FROM sent WHERE remote = ? AND subject = ?", self._remote, subject)

    def runs_since(self, ended: float) -> list[Run]:
        return [
            Run(*row) for row in self._database.read(f"SELECT * {_ENDED} ORDER BY coalesce(finished, started)", ended)
        ]

    def details(self, run_id: str) -> tuple[list[Any], list[Any]]:
        """The rows of a run's steps and of its logs."""
        read = self._database.read
        return (
            read("SELECT node, packed FROM steps WHERE run_id = ? ORDER BY id", run_id),
            read("SELECT step, stream, at, text FROM logs WHERE run_id = ? ORDER BY id", run_id),
        )

    def restore(self, runs: Iterable[tuple[Run, Sequence[Any], Sequence[Any]]]) -> int:
        """Add the runs that are not here, each with its `details`, and return how many that was."""
        added = 0
        with self._database.transaction() as connection:
            for run, steps, logs in runs:
                if connection.execute(f"INSERT OR IGNORE INTO runs VALUES ({', '.join('?' * len(run))})", run).rowcount:
                    added += 1
                    for table, rows in (("steps", steps), ("logs", logs)):
                        for row in rows:
                            sql = f"INSERT INTO {table} VALUES (NULL, ?{', ?' * len(row)})"
                            connection.execute(sql, (run.run_id, *row))
        return added
