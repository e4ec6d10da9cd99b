"""Runs a SQL file's query in a worker."""

import re
from contextlib import suppress
from typing import Any, Self

import duckdb

from barca_core.model import markers
from barca_core.model.errors import StepFailed
from barca_core.model.nodes import Node
from barca_core.plugin import UsageError
from barca_sqlfiles.query import DOT, Query
from barca_sqlfiles.tables import as_relation

# How DuckDB shows the place of an error, with "..." for what it leaves out of a long line.
_EXCERPT = re.compile(r"\n+LINE (\d+): (?:\.\.\.)?(.*?)(?:\.\.\.)?\n *\^+\s*\Z")


class QueryRunner:
    """The callable of a SQL node. It returns a lazy relation, so the query runs as barca stores the rows.

    As a context manager, it puts the file's line into an error from either stage.
    """

    def __init__(self, node: Node) -> None:
        self._file = node.file
        self._dimensions = [dimension.name for dimension in node.dimensions]
        self._edges = {edge.param: edge for edge in node.inputs + node.previous}
        self._query = Query.of(node.payload)
        self._views: list[str] = []
        self.only_reads = self._query.only_reads

    def __call__(self, /, **given: Any) -> Any:
        query, key = self._query, {name: given[name] for name in self._dimensions}
        values = {name: key[name] if name in key else self._param(name) for name in query.parameters} or None
        for name, view in query.views.items():
            # barca has made views of the inputs that are relations already, under their own names.
            if name != view or not isinstance(given[name], duckdb.DuckDBPyRelation):
                duckdb.register(view, as_relation(given[name], self._edges[name]))
                self._views.append(view)
        try:
            return duckdb.sql(query.text, params=values)
        except (duckdb.BinderException, duckdb.CatalogException):
            # This fails in the same way, and says where.
            duckdb.execute(query.text, values)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        while self._views:
            with suppress(duckdb.Error):
                duckdb.unregister(self._views.pop())
        if isinstance(error, duckdb.Error) and not isinstance(error, duckdb.InterruptException):
            raise StepFailed(self._placed(str(error))) from None

    def _param(self, written: str) -> Any:
        name = written.replace(DOT, ".")
        assert markers.read_param
        if (value := markers.read_param(name, markers.UNSET)) is markers.UNSET:
            raise UsageError(
                f"{self._file}:{self._query.parameters[written]}: ${name} is neither a dimension nor a parameter.",
                f"Name it in partitions=, or set it under [params] in barca.toml or with --set {name}=...",
            )
        return value

    def _placed(self, message: str) -> str:
        """DuckDB's number is off where barca has wrapped the query, so the nearest line with that text counts."""
        lines, number = self._query.text.split("\n"), self._query.line
        if excerpt := _EXCERPT.search(message):
            message, told = message[: excerpt.start()], int(excerpt[1])
            alike = [at for at, line in enumerate(lines, 1) if at >= number and excerpt[2].strip() in line]
            if alike:
                number = min(alike, key=lambda at: (at > told, abs(at - told)))
                message += f"\n  {number} | {lines[number - 1].strip()[:300]}"
        return f"{self._file}:{number}: {message.strip()}"
