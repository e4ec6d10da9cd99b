"""Each node's head: the results that it last served, for all of its keys.

A head is a Manual asset's pin, a sensor's last observation, and the state that reasons are given against. It also
spares an unchanged node its per-key lookups.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from barca_core.ledger.database import Database
from barca_core.model.packing import pack, unpack

_PAGE = 1024


class Table(NamedTuple):
    """A node's results in columns, with a row for each key. An unpartitioned node has one row, labelled ""."""

    labels: list[str]
    # "" where the result may not stand in for a lookup.
    lookups: list[str]
    # The next three are empty where the key has no result.
    tokens: list[str]
    traces: list[str]
    results: list[bytes]

    @staticmethod
    def blank(labels: list[str], lookups: list[str]) -> "Table":
        return Table(labels, lookups, [""] * len(labels), [""] * len(labels), [b""] * len(labels))

    def put(self, row: int, token: str, trace: str, result: bytes) -> None:
        self.tokens[row], self.traces[row], self.results[row] = token, trace, result

    def distinct_traces(self) -> set[str]:
        return set(self.traces) - {""}


class Head(NamedTuple):
    node: str
    file: str
    function: str
    # Whether its results are kept whatever the size limit.
    pinned: bool
    definition: str
    generation: int
    # Covers all that decides every key's lookup. "" if the table is not exactly the outcome of that decision.
    signature: str
    token: str
    # The digests of its keys and of its declared variables, and the tokens of its inputs.
    keys: str
    variables: dict[str, str]
    inputs: dict[str, str]
    traces: tuple[str, ...]
    rows: int
    at: float
    # A table of one page is kept here, in the same row.
    page: bytes = b""


class Failure(NamedTuple):
    at: float
    definition: str
    error: str


class Heads:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._heads: dict[str, Head] | None = None
        self._tables: dict[str, Table] = {}
        self._failures: dict[str, Failure] | None = None

    def all(self) -> dict[str, Head]:
        if self._heads is None:
            self._heads = {node: _head(packed) for node, packed in self._database.read("SELECT * FROM heads")}
        return self._heads

    def forget(self) -> None:
        """Read them again, since another command has run steps."""
        self._heads = None
        self._tables.clear()

    def reread(self, node: str) -> None:
        """Take in what another command may have made of this one head."""
        self._database.flush()
        for (packed,) in self._database.read(_ONE, node):
            if (head := _head(packed)) != self.all().get(node):
                self.all()[node] = head
                self._tables.pop(node, None)

    def table(self, head: Head) -> Table | None:
        """None if another command has replaced the head since it was read. Callers must not change the table."""
        if head.page:
            return Table(*map(list, unpack(head.page)))
        if head.node not in self._tables:
            table = Table([], [], [], [], [])
            with self._database.snapshot():
                if [_head(row[0]) for row in self._database.read(_ONE, head.node)] != [head]:
                    self.forget()
                    return None
                for number in range(-(-head.rows // _PAGE)):
                    rows = self._database.read(_ONE_PAGE, head.node, number)
                    for column, values in zip(table, unpack(rows[0][0]), strict=True):
                        column += values
            self._tables[head.node] = table
        return self._tables[head.node] if self.all().get(head.node) == head else None

    def latest(self, node: str) -> tuple[Head, Table] | None:
        while head := self.all().get(node):
            if table := self.table(head):
                return head, table
        return None

    def save(self, head: Head, table: Table) -> None:
        before, old = self.all().get(head.node), self._tables.pop(head.node, None)
        if head.rows <= _PAGE:
            head = head._replace(page=pack(table))
            self._database.write("INSERT OR REPLACE INTO heads VALUES (?, ?)", head.node, pack(head))
            if before and not before.page:
                self._database.write("DELETE FROM pages WHERE node = ?", head.node)
        else:
            # Only pages that differ are written, which is sound only while the stored head is the one that was read.
            self._database.flush()
            with self._database.transaction() as connection:
                stored = [_head(row[0]) for row in connection.execute(_ONE, (head.node,))]
                changed = _changed_pages(table, old if stored == [before] else None)
                connection.executemany(
                    "INSERT OR REPLACE INTO pages VALUES (?, ?, ?)", ((head.node, *page) for page in changed)
                )
                connection.execute(
                    "DELETE FROM pages WHERE node = ? AND number * ? >= ?", (head.node, _PAGE, head.rows)
                )
                connection.execute("INSERT OR REPLACE INTO heads VALUES (?, ?)", (head.node, pack(head)))
            self._tables[head.node] = table
        self.all()[head.node] = head

    def rename(self, old: str, node: str, file: str, *, store: bool) -> None:
        """Hand a head to the node that it belongs to now that its file has moved."""
        if latest := self.latest(old):
            head = latest[0]._replace(node=node, file=file)
            del self.all()[old]
            if store:
                self.remove(old)
                self.save(head, latest[1])
            else:
                self.borrow(head, latest[1])

    def borrow(self, head: Head, table: Table) -> None:
        """Use a head for this command only."""
        self.all()[head.node] = head
        self._tables[head.node] = table

    def remove(self, node: str) -> None:
        for table in ("heads", "pages", "failures"):
            self._database.write(f"DELETE FROM {table} WHERE node = ?", node)

    def failures(self) -> dict[str, Failure]:
        """The nodes whose latest run failed."""
        if self._failures is None:
            self._failures = {node: Failure(*rest) for node, *rest in self._database.read("SELECT * FROM failures")}
        return self._failures

    def set_failure(self, node: str, failure: Failure | None) -> None:
        if failure:
            self._database.write("INSERT OR REPLACE INTO failures VALUES (?, ?, ?, ?)", node, *failure)
        elif node in self.failures():
            self._database.write("DELETE FROM failures WHERE node = ?", node)


_ONE = "SELECT packed FROM heads WHERE node = ?"
_ONE_PAGE = "SELECT packed FROM pages WHERE node = ? AND number = ?"


def _head(packed: bytes) -> Head:
    return tuple.__new__(Head, unpack(packed))


def _changed_pages(table: Table, old: Table | None) -> Iterator[tuple[int, bytes]]:
    def page(of: Table, start: int) -> list[Any]:
        return [column[start : start + _PAGE] for column in of]

    for number, start in enumerate(range(0, len(table.labels), _PAGE)):
        if old is None or page(old, start) != page(table, start):
            yield number, pack(page(table, start))
