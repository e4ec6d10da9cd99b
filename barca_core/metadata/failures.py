"""The steps whose latest attempt failed."""

from collections.abc import Iterable
from enum import StrEnum

from barca_core.metadata.database import Database, storable
from barca_core.model.tuples import NamedTuple


class FailureKind(StrEnum):
    """What was being done when a step failed, which says what puts the failure behind it."""

    # Computing a result that was missing. Any result that is served for its key ends it, also an earlier one.
    STEP = "step"
    # Replacing a result that is still served. Only running the step again ends it.
    REFRESH = "refresh"
    # Writing a sink, which ends when a run has written them all. Its label is "", whatever the node's keys.
    SINK = "sink"


class Failure(NamedTuple):
    """The error with which a step last failed."""

    at: float
    definition: str
    error: str
    # A FailureKind.
    kind: str
    # Its log has the traceback. "" if that is not known.
    run_id: str


class FailureIndex:
    """The table `failures`. What it reads is kept, and does not follow what this command writes."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._nodes: set[str] | None = None
        self._by_label: dict[str, dict[str, Failure]] = {}

    def nodes(self) -> set[str]:
        if self._nodes is None:
            self._nodes = {node for (node,) in self._database.read("SELECT DISTINCT node FROM failures")}
        return self._nodes

    def of(self, node: str) -> dict[str, Failure]:
        """By label, oldest first."""
        if node not in self.nodes():
            return {}
        if node not in self._by_label:
            sql = "SELECT label, at, definition, error, kind, run_id FROM failures WHERE node = ? ORDER BY at"
            rows = self._database.read(sql, node)
            self._by_label[node] = {label.decode(errors="surrogatepass"): Failure(*rest) for label, *rest in rows}
        return self._by_label[node]

    def add(self, node: str, label: str, failure: Failure) -> None:
        row = node, label_bytes(label), *failure._replace(error=storable(failure.error))
        self._database.write("INSERT OR REPLACE INTO failures VALUES (?, ?, ?, ?, ?, ?, ?)", *row)

    def remove(self, node: str, labels: Iterable[str]) -> None:
        for label in labels:
            self._database.write("DELETE FROM failures WHERE node = ? AND label = ?", node, label_bytes(label))

    def rename(self, old: str, node: str, *, store: bool) -> None:
        """Hand failures to the node that they belong to now that its file has moved."""
        if found := self.of(old):
            self.nodes().add(node)
            self._by_label[node] = found
            for label, failure in found.items() if store else ():
                self.remove(old, [label])
                self.add(node, label, failure)

    def forget(self) -> None:
        self._nodes = None
        self._by_label.clear()


def label_bytes(label: str) -> bytes:
    """A key may hold a lone surrogate, which SQLite refuses in a text."""
    return label.encode(errors="surrogatepass")
