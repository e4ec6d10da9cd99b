"""What running commands need of the cache, and the removal of records that nothing needs."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from sqlite3 import Connection
from typing import NamedTuple

from barca_core.metadata.database import Database
from barca_core.metadata.results import slot_of
from barca_core.model.nodes import Part
from barca_core.model.packing import pack, unpack
from barca_core.model.results import Result


class Need(NamedTuple):
    """Noted before a run's first step and dropped at its end, so one that is not live was cut short."""

    run_id: str
    started: float
    # Every result of these is kept while the run is live.
    definitions: Collection[str]
    live: bool


class Stored(NamedTuple):
    id: int
    definition: str
    path: str
    # The remote that has it, "" while none does, or None if it is never sent by itself.
    shared: str | None


class Eviction:
    def __init__(self, database: Database, is_live: Callable[[str], bool]) -> None:
        self._database = database
        self._is_live = is_live

    def note_need(self, run_id: str, started: float, definitions: Iterable[str]) -> None:
        self._database.write("INSERT OR REPLACE INTO needs VALUES (?, ?, ?)", run_id, started, pack(list(definitions)))

    def drop_need(self, run_id: str) -> None:
        self._database.write("DELETE FROM needs WHERE run_id = ?", run_id)

    def needs(self) -> list[Need]:
        rows = self._database.read("SELECT * FROM needs")
        return [Need(run_id, started, unpack(packed), self._is_live(run_id)) for run_id, started, packed in rows]

    def expected(self, results: Collection[bytes]) -> list[bytes]:
        """Those whose artifacts should be there, as they were neither evicted nor replaced."""
        slots = (slot_of(Result.of(packed).cache_key) for packed in results)
        rows = self._database.read_each("SELECT packed FROM results WHERE size AND slot IN", slots)
        return [packed for (packed,) in rows if packed in results]

    def count(self) -> int:
        return int(self._database.read("SELECT count(*) FROM results")[0][0])

    def stored(self) -> list[Stored]:
        """Oldest first. Several can share a path."""
        return list(
            map(Stored._make, self._database.read("SELECT id, definition, path, shared FROM results ORDER BY id"))
        )

    @contextmanager
    def alone(self) -> Iterator["Removal"]:
        """While this lasts, no other command records anything or starts its first step."""
        with self._database.transaction() as connection:
            yield Removal(connection)


class Removal:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def results(self, ids: Iterable[int]) -> None:
        self._delete("results", "id", ids)

    def files(self, ids: Collection[int]) -> None:
        """These results stay known, with their refresh ids, but no longer take any room."""
        sql = "UPDATE totals SET artifact_bytes = artifact_bytes - (SELECT size FROM results WHERE id = ?)"
        self._connection.executemany(sql, zip(ids))
        self._connection.executemany("UPDATE results SET size = 0 WHERE id = ?", zip(ids))

    def dead_runs(self, run_ids: Collection[str]) -> None:
        for table in ("needs", "active"):
            self._delete(table, "run_id", run_ids)

    def nodes(self, node_ids: Collection[str]) -> None:
        for table in ("heads", "pages", "failures"):
            self._delete(table, "node", node_ids)

    def leftovers(self, traces: set[str], definitions: set[str]) -> None:
        """Drop what neither a result nor a head refers to, given the traces and definitions of the heads."""
        read = self._connection.execute
        traces = traces | {Result.of(packed).trace for (packed,) in read("SELECT packed FROM results")}
        unused = [digest for (digest,) in read("SELECT digest FROM traces") if digest not in traces]
        self._delete("traces", "digest", unused)
        self._delete("baselines", "trace", unused)
        self._delete("sightings", "path", [p for (p,) in read("SELECT path FROM sightings") if not os.path.exists(p)])
        children = {digest: Part(*unpack(packed)).children for digest, packed in read("SELECT * FROM parts")}
        waiting = list(definitions)
        while waiting:
            waiting += children.pop(waiting.pop(), ())
        self._delete("parts", "digest", children)

    def _delete(self, table: str, column: str, values: Iterable[object]) -> None:
        self._connection.executemany(f"DELETE FROM {table} WHERE {column} = ?", zip(values))
