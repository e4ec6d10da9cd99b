"""A node's results, as its consumers see them."""

from collections.abc import Callable

from barca_core.cache.keys import Keys
from barca_core.metadata.latest_results import ResultTable
from barca_core.model.digests import digest_of


class NodeResults:
    def __init__(
        self, keys: Keys, rows: int, data_version: str, table: ResultTable | Callable[[], ResultTable]
    ) -> None:
        self.keys = keys
        self.rows = rows
        # Covers every key's result. "" unless all of them have one.
        self.data_version = data_version
        self._table = table

    @staticmethod
    def of(keys: Keys, table: ResultTable) -> "NodeResults":
        if not keys.names:
            return NodeResults(keys, 1, table.data_versions[0], table)
        return NodeResults(
            keys, len(table.data_versions), digest_of(*table.data_versions) if all(table.data_versions) else "", table
        )

    @property
    def table(self) -> ResultTable:
        if callable(self._table):
            self._table = self._table()
        return self._table
