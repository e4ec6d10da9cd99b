"""A node's results, as its consumers see them."""

from collections.abc import Callable

from barca_core.cache.keys import Keys
from barca_core.ledger.heads import Table
from barca_core.model.digests import digest_of


class Served:
    def __init__(self, keys: Keys, rows: int, token: str, table: Table | Callable[[], Table]) -> None:
        self.keys = keys
        self.rows = rows
        # Covers every key's result. "" unless all of them have one.
        self.token = token
        self._table = table

    @staticmethod
    def of(keys: Keys, table: Table) -> "Served":
        if not keys.names:
            return Served(keys, 1, table.tokens[0], table)
        return Served(keys, len(table.tokens), digest_of(*table.tokens) if all(table.tokens) else "", table)

    @property
    def table(self) -> Table:
        if callable(self._table):
            self._table = self._table()
        return self._table
