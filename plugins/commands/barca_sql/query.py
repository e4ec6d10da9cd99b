"""Runs one query. A view is made only when DuckDB says that the query needs it."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from decimal import Decimal
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import duckdb

from barca_core.plugin import UsageError
from barca_core.plugin.tables import distinct_names, quoted
from barca_core.service.listing import page
from barca_core.service.notices import notices
from barca_core.service.session import Session
from barca_core.service.stored import plain
from barca_sql.views import Views

T = TypeVar("T")
_MISSING = re.compile(r"Catalog Error: Table with name (.*?) does not exist(?:!| because schema)", re.DOTALL)
SHOW_TABLES = re.compile(r"\s*show\s+(all\s+)?tables[\s;]*", re.IGNORECASE)
# A PIVOT is several statements, of which the first makes a type for its columns.
_QUERIES = ("SELECT", "MULTI")


def query(session: Session, text: str, limit: int | None) -> dict[str, Any]:
    """The command's JSON. It uses DuckDB's default connection, so it is for one query in a process."""
    views = Views(session)
    if SHOW_TABLES.fullmatch(text):
        names = views.names()
        reply = _reply(["name"], [(name,) for name in names[:limit]], len(names))
    else:
        reply = run_query(text, views, lambda rows: _fetch(rows, limit))
    return {**reply, "warnings": [*notices(session, ()), *views.warnings]}


def run_query(text: str, views: Views, take: Callable[[Any], T]) -> T:
    """What `take` makes of the query's relation."""
    with TemporaryDirectory(prefix="barca-sql-") as spill:
        try:
            # Binding a parameter would import pandas, which takes longer than most queries.
            duckdb.execute("SET temp_directory = '{}'".format(spill.replace("'", "''")))
            duckdb.execute("SET python_enable_replacements = false; SET autoinstall_known_extensions = false")
            # In Jupyter without ipywidgets, DuckDB has turned it off and refuses any change.
            with suppress(duckdb.InvalidInputException):
                duckdb.execute("SET enable_progress_bar = false")
            return interruptibly(lambda: take(_bound(text, views)))
        except duckdb.Error as error:
            raise UsageError(str(error), '`barca sql "describe NAME"` lists the columns of a view.') from None


def interruptibly(work: Callable[[], T]) -> T:
    """DuckDB can keep the thread that runs a query from seeing Ctrl-C until the query ends."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work)
        try:
            return future.result()
        finally:
            while not future.done():
                duckdb.interrupt()
                wait([future], 0.05)


def _bound(text: str, views: Views) -> Any:
    statements = duckdb.extract_statements(text.encode(errors="replace").decode())
    if not statements or any(statement.type.name not in _QUERIES for statement in statements):
        remedy = "Give a SELECT, FROM, WITH, DESCRIBE, SUMMARIZE or PIVOT. To export a result, use a @sink."
        raise UsageError("`barca sql` runs only queries, and changes nothing.", remedy)
    if len(statements) > 1:
        raise UsageError(f"`barca sql` runs one query, and got {len(statements)}.", "Name the earlier ones with WITH.")
    made = set()
    while True:
        try:
            return duckdb.sql(statements[0])
        except duckdb.CatalogException as error:
            if not (missing := _MISSING.match(str(error))) or missing[1] in made:
                raise
            made.add(missing[1])
            views.make(missing[1])


def _fetch(relation: Any, limit: int | None) -> dict[str, Any]:
    names = distinct_names(relation.columns)
    columns = [
        f"{_shown(f'#{place}', str(kind))} AS {quoted(str(place))}" for place, kind in enumerate(relation.types, 1)
    ]
    shown = relation.project(", ".join(columns))
    rows = (shown if limit is None else shown.limit(limit + 1)).fetchall()
    total = len(rows) if limit is None or len(rows) <= limit else relation.count("*").fetchall()[0][0]
    return _reply(names, rows[:limit], total)


def _shown(column: str, kind: str) -> str:
    """DuckDB needs another library to hand over a time with a zone, and would round nanoseconds away."""
    if kind in ("TIMESTAMP WITH TIME ZONE", "TIMESTAMP_NS"):
        return f"replace({column}::VARCHAR, ' ', 'T')"
    return f"{column}::JSON" if "WITH TIME ZONE" in kind else column


def _reply(names: list[str], rows: Sequence[Sequence[Any]], total: int) -> dict[str, Any]:
    entries = [dict(zip(names, map(_value, row), strict=True)) for row in rows]
    return {"columns": names, **page("rows", entries, total)}


def _value(value: Any) -> Any:
    """A decimal is a number if that loses no digit, and else text."""
    if isinstance(value, Decimal) and value.as_tuple().exponent == 0:
        return int(value)
    return float(value) if isinstance(value, Decimal) and Decimal(repr(float(value))) == value else plain(value)
