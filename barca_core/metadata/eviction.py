"""What running commands need of the cache, and the removal of records that nothing needs."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from sqlite3 import Connection
from typing import TYPE_CHECKING

from barca_core.metadata.database import Database
from barca_core.metadata.results import slot_of
from barca_core.metadata.servings import prune
from barca_core.model.nodes import Part
from barca_core.model.packing import pack, unpack
from barca_core.model.results import Result
from barca_core.model.tuples import NamedTuple

if TYPE_CHECKING:
    from barca_core.metadata.tags import Tag

# Tiny results never reach the size limit, but each takes a block and an inode.
MAX_SUPERSEDED = 500_000


class Lease(NamedTuple):
    """A run's hold on the results that it may need, which eviction spares.

    It is taken before the run's first step and released at its end, so one that is not live was cut short.
    """

    run_id: str
    started: float
    # Every result of these is kept while the run is live.
    definitions: Collection[str]
    live: bool


class ResultRow(NamedTuple):
    """A result's row in metadata.db, as far as eviction looks at it."""

    id: int
    definition: str
    path: str
    # The remote that has it, "" while none does, or None if it is never sent by itself.
    shared: str | None


class EvictionIndex:
    """What eviction asks of metadata.db: the leases of runs, and every result's row."""

    def __init__(self, database: Database, is_live: Callable[[str], bool]) -> None:
        self._database = database
        self._is_live = is_live

    def take_lease(self, run_id: str, started: float, definitions: Iterable[str]) -> None:
        self._database.write("INSERT OR REPLACE INTO needs VALUES (?, ?, ?)", run_id, started, pack(list(definitions)))

    def release_lease(self, run_id: str) -> None:
        self._database.write("DELETE FROM needs WHERE run_id = ?", run_id)

    def leases(self) -> list[Lease]:
        rows = self._database.read("SELECT * FROM needs")
        return [Lease(run_id, started, unpack(packed), self._is_live(run_id)) for run_id, started, packed in rows]

    def expected(self, results: Collection[bytes]) -> list[bytes]:
        """Those whose artifacts should be there, as they were neither evicted nor replaced."""
        slots = (slot_of(Result.of(packed).cache_key) for packed in results)
        rows = self._database.read_each("SELECT packed FROM results WHERE size AND slot IN", slots)
        return [packed for (packed,) in rows if packed in results]

    def count(self) -> int:
        return int(self._database.read("SELECT count(*) FROM results")[0][0])

    def rows(self) -> list[ResultRow]:
        """Oldest first. Several can share a path."""
        return list(
            map(ResultRow._make, self._database.read("SELECT id, definition, path, shared FROM results ORDER BY id"))
        )

    @contextmanager
    def transaction(self) -> Iterator["EvictionTransaction"]:
        """While this lasts, no other command records anything or starts its first step."""
        with self._database.transaction() as connection:
            yield EvictionTransaction(connection)


class EvictionTransaction:
    """The deletions of one eviction, which are committed together."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def delete_results(self, ids: Iterable[int]) -> None:
        self._delete("results", "id", ids)

    def clear_sizes(self, ids: Collection[int]) -> None:
        """These results stay known, with their refresh ids, but no longer take any room."""
        sql = "UPDATE totals SET artifact_bytes = artifact_bytes - (SELECT size FROM results WHERE id = ?)"
        self._connection.executemany(sql, zip(ids))
        self._connection.executemany("UPDATE results SET size = 0 WHERE id = ?", zip(ids))

    def delete_leases(self, run_ids: Collection[str]) -> None:
        self._delete("needs", "run_id", run_ids)

    def delete_nodes(self, node_ids: Collection[str]) -> None:
        for table in ("heads", "pages", "failures"):
            self._delete(table, "node", node_ids)

    def delete_unreferenced(self, traces: set[str], definitions: set[str], tags: Collection["Tag"]) -> None:
        """Drop what nothing refers to, given the traces and definitions of the latest results."""
        read = self._connection.execute
        stored = [Result.of(packed) for (packed,) in read("SELECT packed FROM results")]
        stored += [Result.of(packed) for tag in tags for packed in tag.results.values()]
        traces = traces | {result.trace for result in stored}
        definitions = definitions | prune(self._connection, stored) | {tag.origin.definition for tag in tags}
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
