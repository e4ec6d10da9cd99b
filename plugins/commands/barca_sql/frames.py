"""A query's rows as a DataFrame, for a program that may use DuckDB itself."""

from threading import Lock
from typing import Any

import duckdb

from barca_core.service.session import Session
from barca_core.service.stored import as_table
from barca_sql.query import SHOW_TABLES, run_query
from barca_sql.views import Views

_default_connection = Lock()


def query_frame(session: Session, text: str) -> tuple[Any, list[dict[str, Any]]]:
    """With the warnings. Results load into the default connection, so a new one stands in for the caller's."""
    with _default_connection, duckdb.connect() as own:
        theirs = duckdb.default_connection()
        duckdb.set_default_connection(own)
        try:
            views = Views(session)
            if SHOW_TABLES.fullmatch(text):
                names = own.sql("SELECT unnest(?::VARCHAR[]) AS name", params=[views.names()])
                return as_table(session, names, "pandas"), []
            return run_query(text, views, lambda rows: as_table(session, rows, "pandas")), views.warnings
        finally:
            duckdb.set_default_connection(theirs)
