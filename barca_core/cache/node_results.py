"""A node's results, as its consumers see them."""

from collections.abc import Callable
from functools import cached_property

from barca_core.cache.keys import Keys
from barca_core.metadata.latest_results import ResultTable
from barca_core.model.digests import digest_of


class NodeResults:
    """The results of all of one node's keys in one command, with a row for each key.

    The table may be given as a function, which is called only if a row is needed.
    """

    def __init__(
        self, keys: Keys, rows: int, data_version: str, table: ResultTable | Callable[[], ResultTable]
    ) -> None:
        self.keys = keys
        self.rows = rows
        # Covers every key's result. "" until it is closed, and then too if a key has none.
        self.data_version = data_version
        # Whether a key with no result is one that would run, and not one that has failed.
        self.is_forecast = False
        if callable(table):
            self._load = table
        else:
            self.table = table

    @cached_property
    def table(self) -> ResultTable:
        return self._load()

    def close(self) -> None:
        """No more results will be put in the table."""
        versions = self.table.data_versions
        if all(versions):
            self.data_version = digest_of(*versions) if self.keys.names else versions[0]

    def withhold(self) -> "NodeResults":
        """From now on consumers see no result here. Returns what they saw until now."""
        shown = NodeResults(self.keys, self.rows, self.data_version, self.table)
        self.data_version, self.table = "", ResultTable.blank(self.keys.labels)
        return shown
