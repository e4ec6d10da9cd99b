"""What each node has served over time, and which of that each run served.

Results are only named here, so one that is evicted or replaced leaves a name that leads nowhere.
"""

import time
from collections.abc import Collection, Iterable, Mapping
from sqlite3 import Connection

from barca_core.metadata.database import Database
from barca_core.metadata.latest_results import ResultTable
from barca_core.metadata.results import slot_of
from barca_core.model.digests import digest
from barca_core.model.packing import pack, unpack
from barca_core.model.results import Result
from barca_core.model.servings import Provenance, ResultName, Serving, sheets_of


class ServingIndex:
    """The part of metadata.db that says which results each node and run has served, and which were accepted."""

    def __init__(self, database: Database, former_ids: Mapping[str, str] = {}) -> None:
        self._database = database
        self._former_ids = former_ids

    def add(self, node: str, mark: str, data_version: str, origin: Provenance, table: ResultTable) -> None:
        """If it has been served before, only the time is noted."""
        sheets = dict(sheets_of(table[:4]))
        for sheet in sheets.items():
            self._database.write("INSERT OR IGNORE INTO sheets VALUES (?, ?)", *sheet)
        sql = "INSERT INTO servings VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET last = excluded.last"
        self._database.write(sql, node, mark, time.time(), data_version, pack((origin, list(sheets))))

    def of(self, node: str) -> list[Serving]:
        """In the order that they were first served."""
        sql = "SELECT mark, last, data_version, packed FROM servings WHERE node IN (?, ?) ORDER BY rowid"
        found = self._database.read(sql, node, self._former_ids.get(node))
        rows = [(*row, *unpack(packed)) for *row, packed in found]
        return [
            Serving(mark, last, version, Provenance(*origin), sheets) for mark, last, version, origin, sheets in rows
        ]

    def rows(self, sheet: str) -> dict[str, ResultName]:
        """By label, for the keys that had a result."""
        found = self._database.read("SELECT packed FROM sheets WHERE digest = ?", sheet)
        rows = zip(*unpack(found[0][0]), strict=True) if found else ()
        return {label: ResultName(*name) for label, *name in rows if name[1]}

    def results(self, names: Collection[ResultName]) -> dict[ResultName, bytes]:
        """Those that are still stored."""
        slots = {slot_of(name.cache_key) for name in names}
        rows = self._database.read_each("SELECT packed FROM results WHERE slot IN", slots)
        return {name: packed for (packed,) in rows if (name := ResultName.of(Result.of(packed))) in names}

    def set_marks(self, run_id: str, marks: Mapping[str, str]) -> None:
        """By node, the mark of what the run served. Runs that change nothing share one list."""
        name = digest(packed := pack(marks))
        self._database.write("INSERT OR IGNORE INTO mark_lists VALUES (?, ?)", name, packed)
        self._database.write("INSERT OR REPLACE INTO run_marks VALUES (?, ?)", run_id, name)

    def marks(self, run_id: str) -> dict[str, str]:
        rows = self._database.read(
            "SELECT packed FROM run_marks JOIN mark_lists USING (digest) WHERE run_id = ?", run_id
        )
        return dict(unpack(rows[0][0])) if rows else {}

    def add_accepted(self, result: Result, run_id: str, earlier: str) -> None:
        self._database.write("INSERT OR REPLACE INTO accepted VALUES (?, ?, ?)", accepted_name(result), run_id, earlier)

    def accepted(self, results: Iterable[Result]) -> dict[str, tuple[str, str]]:
        """By run hash, for those that `accept` filed: its run, and the run hash that the value was computed under."""
        sql = "SELECT * FROM accepted WHERE version IN"
        rows = self._database.read_each(sql, map(accepted_name, results))
        return {name.partition(" ")[0]: (run_id, earlier) for name, run_id, earlier in rows}

    def nodes(self) -> set[str]:
        """Those that have versions or tags."""
        rows = self._database.read("SELECT DISTINCT node FROM servings UNION ALL SELECT node FROM tags")
        return {node for (node,) in rows}

    def rename(self, old: str, node: str) -> None:
        """Of two tags with one name, the later stays."""
        later = "SELECT 1 FROM tags AS own WHERE own.node = ? AND own.name = tags.name AND own.at > tags.at"
        self._database.write(f"DELETE FROM tags WHERE node = ? AND EXISTS ({later})", old, node)
        self._database.write("UPDATE OR REPLACE tags SET node = ? WHERE node = ?", node, old)
        self._database.write("UPDATE OR IGNORE servings SET node = ? WHERE node = ?", node, old)
        # A flush puts insertions before updates, which would let the old tag replace one that is made after this.
        self._database.flush()


def accepted_name(result: Result) -> str:
    """A result that a refresh computes under the same run hash has another time."""
    return f"{result.run_hash} {result.at!r}"


def prune(connection: Connection, stored: Collection[Result]) -> set[str]:
    """Drop the servings that name none of these results. Returns the definitions of the others."""
    read, versions = connection.execute, {result.data_version for result in stored}
    alive = {name: not versions.isdisjoint(unpack(packed)[2]) for name, packed in read("SELECT * FROM sheets")}
    definitions, used, gone = set(), set(), []
    for row, packed in read("SELECT rowid, packed FROM servings"):
        origin, sheets = unpack(packed)
        if any(map(alive.get, sheets)):
            definitions.add(Provenance(*origin).definition)
            used.update(sheets)
        else:
            gone.append(row)
    connection.executemany("DELETE FROM servings WHERE rowid = ?", zip(gone))
    connection.executemany("DELETE FROM sheets WHERE digest = ?", zip(alive.keys() - used))
    accepted = {name for (name,) in read("SELECT version FROM accepted")}
    connection.executemany(
        "DELETE FROM accepted WHERE version = ?", zip(accepted.difference(map(accepted_name, stored)))
    )
    return definitions
