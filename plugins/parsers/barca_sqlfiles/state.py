"""Lets one process run many queries, since starting DuckDB takes longer than most of them."""

from typing import Any

from barca_core.plugin.state import UNKNOWN, LibraryState


class QueryState(LibraryState):
    """Vouches for a query that only reads. Its runner drops the views that it has made."""

    vouched = True

    def content(self, value: Any) -> object:
        return None if getattr(value, "only_reads", False) else UNKNOWN


STATE = QueryState()
