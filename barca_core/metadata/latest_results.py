"""Each node's latest results: those that it last served, for all of its keys. The SQL table is `heads`.

They are a Manual asset's pin, a sensor's last observation, and the state that reasons are given against. They also
spare an unchanged node the computing of a cache key for each key.
"""

from collections.abc import Iterator
from typing import Any

from barca_core.metadata.database import Database
from barca_core.model.packing import pack, unpack
from barca_core.model.results import Result
from barca_core.model.tuples import NamedTuple

_PAGE = 1024


class ResultTable(NamedTuple):
    """A node's results in columns, with a row for each key. An unpartitioned node has one row, labelled ""."""

    labels: list[str]
    # "" where the result may not stand in for a cache key.
    cache_keys: list[str]
    # The next three are empty where the key has no result.
    data_versions: list[str]
    traces: list[str]
    results: list[bytes]

    @staticmethod
    def blank(labels: list[str]) -> "ResultTable":
        rows = len(labels)
        return ResultTable(labels, [""] * rows, [""] * rows, [""] * rows, [b""] * rows)

    def put(self, row: int, data_version: str, trace: str, result: bytes) -> None:
        self.data_versions[row], self.traces[row], self.results[row] = data_version, trace, result

    def by_label(self) -> dict[str, bytes]:
        return dict(zip(self.labels, self.results, strict=True))

    def unpacked(self) -> dict[str, Result]:
        """By label, for the keys that have a result."""
        return {label: Result.of(packed) for label, packed in zip(self.labels, self.results, strict=True) if packed}

    def distinct_traces(self) -> set[str]:
        return set(self.traces) - {""}


class LatestResults(NamedTuple):
    """The summary of what a node last served. Each key's result is in its `ResultTable`."""

    node: str
    file: str
    function: str
    # Whether its results are kept whatever the size limit.
    pinned: bool
    definition: str
    generation: int
    # Covers all that decides every key's cache key. "" if the table is not exactly the outcome of that decision.
    signature: str
    data_version: str
    # The digests of its keys and of its declared variables, and the data versions of its inputs.
    keys: str
    variables: dict[str, str]
    inputs: dict[str, str]
    traces: tuple[str, ...]
    rows: int
    at: float
    # A table of one page is kept here, in the same row.
    page: bytes = b""

    def may_have(self, cache_key: str) -> bool:
        """False only if no row has it. This unpacks nothing."""
        return not self.page or cache_key.encode() in self.page


class LatestResultsIndex:
    """Every node's latest results, read once and kept in memory."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._latest: dict[str, LatestResults] | None = None
        self._tables: dict[str, ResultTable] = {}

    def all(self) -> dict[str, LatestResults]:
        if self._latest is None:
            self._latest = {node: _unpacked(packed) for node, packed in self._database.read("SELECT * FROM heads")}
        return self._latest

    def forget(self) -> None:
        """Read them again, since another command has run steps."""
        self._latest = None
        self._tables.clear()

    def reread(self, node: str) -> None:
        """Take in what another command may have made of this one node."""
        self._database.flush()
        for (packed,) in self._database.read(_ONE, node):
            if (latest := _unpacked(packed)) != self.all().get(node):
                self.all()[node] = latest
                self._tables.pop(node, None)

    def table(self, latest: LatestResults) -> ResultTable | None:
        """None if another command has replaced them since they were read. Callers must not change the table."""
        if latest.page:
            return ResultTable(*map(list, unpack(latest.page)))
        if latest.node not in self._tables:
            table = ResultTable([], [], [], [], [])
            with self._database.snapshot():
                if [_unpacked(row[0]) for row in self._database.read(_ONE, latest.node)] != [latest]:
                    self.forget()
                    return None
                for number in range(-(-latest.rows // _PAGE)):
                    rows = self._database.read(_ONE_PAGE, latest.node, number)
                    for column, values in zip(table, unpack(rows[0][0]), strict=True):
                        column += values
            self._tables[latest.node] = table
        return self._tables[latest.node] if self.all().get(latest.node) == latest else None

    def load(self, node: str) -> tuple[LatestResults, ResultTable] | None:
        while latest := self.all().get(node):
            if table := self.table(latest):
                return latest, table
        return None

    def save(self, latest: LatestResults, table: ResultTable) -> None:
        before, old = self.all().get(latest.node), self._tables.pop(latest.node, None)
        if latest.rows <= _PAGE:
            latest = latest._replace(page=pack(table))
            self._database.write("INSERT OR REPLACE INTO heads VALUES (?, ?)", latest.node, pack(latest))
            if before and not before.page:
                self._database.write("DELETE FROM pages WHERE node = ?", latest.node)
        else:
            # Only pages that differ are written, which is sound only while the stored row is the one that was read.
            self._database.flush()
            with self._database.transaction() as connection:
                stored = [_unpacked(row[0]) for row in connection.execute(_ONE, (latest.node,))]
                changed = _changed_pages(table, old if stored == [before] else None)
                connection.executemany(
                    "INSERT OR REPLACE INTO pages VALUES (?, ?, ?)", ((latest.node, *page) for page in changed)
                )
                connection.execute(
                    "DELETE FROM pages WHERE node = ? AND number * ? >= ?", (latest.node, _PAGE, latest.rows)
                )
                connection.execute("INSERT OR REPLACE INTO heads VALUES (?, ?)", (latest.node, pack(latest)))
            self._tables[latest.node] = table
        self.all()[latest.node] = latest

    def rename(self, old: str, node: str, file: str, *, store: bool) -> None:
        """Hand latest results to the node that they belong to now that its file has moved."""
        if loaded := self.load(old):
            latest = loaded[0]._replace(node=node, file=file)
            del self.all()[old]
            if store:
                self.remove(old)
                self.save(latest, loaded[1])
            else:
                self.borrow(latest, loaded[1])

    def borrow(self, latest: LatestResults, table: ResultTable) -> None:
        """Use these as the latest results for this command only."""
        self.all()[latest.node] = latest
        self._tables[latest.node] = table

    def remove(self, node: str) -> None:
        for table in ("heads", "pages"):
            self._database.write(f"DELETE FROM {table} WHERE node = ?", node)


_ONE = "SELECT packed FROM heads WHERE node = ?"
_ONE_PAGE = "SELECT packed FROM pages WHERE node = ? AND number = ?"


def _unpacked(packed: bytes) -> LatestResults:
    return tuple.__new__(LatestResults, unpack(packed))


def _changed_pages(table: ResultTable, old: ResultTable | None) -> Iterator[tuple[int, bytes]]:
    def page(of: ResultTable, start: int) -> list[Any]:
        return [column[start : start + _PAGE] for column in of]

    for number, start in enumerate(range(0, len(table.labels), _PAGE)):
        if old is None or page(old, start) != page(table, start):
            yield number, pack(page(table, start))
