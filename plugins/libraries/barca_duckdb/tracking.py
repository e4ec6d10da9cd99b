"""The database files that DuckDB opens, and the paths and URLs in its queries and functions."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, ref

from barca_core.plugin.tracking import Afterwards, DatabaseUse, LibraryCall, LibraryTracking, Tracking, local_paths
from barca_core.plugin.unmocked import os
from barca_core.plugin.url_tracking import UrlTracker, url_texts
from barca_core.plugin.urls import ObjectUrl, Question
from barca_duckdb import stores
from barca_duckdb.query_paths import PathUse, files_named_in, literal, paths_in, words
from barca_duckdb.table_names import tables_read, tables_written

_DEFINITION = re.compile(
    r"""create\s[\w\s]*?(?:view|macro|function)\s+(?:if\s+not\s+exists\s+)?[\w."]*?(\w+)"?[\s(]""", re.I
)
_STORED_DEFINITIONS = "select view_name, sql from duckdb_views() where not internal"
_LEAVES_BEHIND = re.compile(
    r"(?:^|;)\s*(?:create\s+(?!secret|persistent)(or\s+replace\b)?|attach\b|(set|use)\s)", re.IGNORECASE
)
_VARIABLE = re.compile(r"getvariable \( '(\w+)' \)", re.IGNORECASE)
_SEARCH_PATH = re.compile(r"file_search_path\s*(?:=|to)\s*'([^']*)'", re.IGNORECASE)
_WRITERS = "to_csv write_csv to_parquet write_parquet"
_PATH_KEYWORDS = ("path_or_buffer", "name", "file_glob", "file_globs", "path", "file_name")


class DatabaseFile(NamedTuple):
    """A file that a connection has opened or attached."""

    name: str
    use: DatabaseUse


class DuckDBTracker:
    """Patches DuckDB, and keeps what earlier statements have told of connections, views and the search path."""

    def __init__(self, module: ModuleType, tracking: Tracking) -> None:
        self._module, self._tracking = module, tracking
        self._urls = UrlTracker(tracking)
        self._plain_connect = module.connect
        # The SQL of views and macros that name files, which are read whenever those are used.
        self._definitions: dict[str, set[str]] = {}
        # By name, what empties the log of a database that this process may have open for writing.
        self._checkpoints: dict[str, Callable[[], None]] = {}
        self._search_path: set[str] = set()
        self._databases: WeakKeyDictionary[Any, set[DatabaseFile]] = WeakKeyDictionary()
        # The connection that was last given statements, and those. A relation doesn't tell its own.
        self._latest: Callable[[], Any] = lambda: None
        self._script = ""
        # The step that last used each database.
        self._steps: dict[DatabaseFile, object] = {}
        # DuckDB looks for the `df` of `FROM df` among its caller's variables.
        wrap, wrap_query = tracking.wrap, partial(tracking.wrap, in_callers_scope=True)
        for owner, at in ((module, 0), (module.DuckDBPyConnection, 1)):
            wrap_query(owner, "sql query from_query execute", partial(self._query, at))
            wrap_query(owner, "table view", partial(self._table, at))
            wrap_query(owner, "executemany", partial(self._many, at))
            wrap(owner, "read_csv from_csv_auto read_json read_parquet from_parquet", partial(self._read_argument, at))
            wrap(owner, "table_function", partial(self._table_function, at))
        wrap_query(module.DuckDBPyRelation, "query", partial(self._query, 2))
        wrap_query(module, "query_df", partial(self._query, 2))
        wrap(module.DuckDBPyRelation, _WRITERS, self._write)
        wrap(module, "write_csv", self._write)
        wrap(module, "connect", self._connect)
        # Almost any method of a relation takes an expression, and that may have a subquery.
        methods = {name for name, member in vars(module.DuckDBPyRelation).items() if callable(member)}
        others = [name for name in methods - {"query", *_WRITERS.split()} if not name.startswith("_")]
        wrap_query(module.DuckDBPyRelation, " ".join(others), self._expressions)
        wrap_query(module, "filter project aggregate order SQLExpression sql_expr", self._expressions)
        wrap(module.DuckDBPyConnection, "cursor duplicate", self._duplicate)
        wrap_query(module.DuckDBPyRelation, "insert update", lambda _call: tracking.use_tables(written="*"))
        wrap_query(module.DuckDBPyRelation, "create to_table insert_into create_view to_view", self._write_table)
        wrap(module.DuckDBPyConnection, "append", self._write_table)

    def _connect(self, call: LibraryCall) -> Afterwards | None:
        path, config = call.argument(0, "database"), call.argument(2, "config") or {}
        self._search_path.update(filter(None, str(config.get("file_search_path", "")).split(",")))
        read_only = call.argument(1, "read_only") or str(config.get("access_mode")).lower() == "read_only"
        if not (database := self._open(path, bool(read_only))):
            return None
        if not read_only:
            absolute = os.path.abspath(next(local_paths(path)))
            self._checkpoints[database.name] = partial(self._checkpoint, absolute, config)
            self._tracking.at_step_end(self._checkpoints[database.name])
        return lambda: self._connected(call.result, database) if call.result else None

    def _query(self, position: int, call: LibraryCall) -> Afterwards | None:
        query = call.argument(position, "query", "sql_query")
        text = query if isinstance(query, str) else getattr(query, "query", None)
        parameters = call.argument(position + 1, "parameters", "params")
        return self._run(text, parameters, self._connection(position, call)) if isinstance(text, str) else None

    def _table(self, position: int, call: LibraryCall) -> Afterwards:
        """The name of a table may be that of a file."""
        name = call.argument(position, "table_name", "view_name", "name")
        return self._run(f"from {literal(name)}", None, self._connection(position, call))

    def _run(self, text: str, parameters: object, connection: Any) -> Afterwards:
        self._use(connection, text)
        self._tracking.use_tables(written=tables_written(text))
        if (left := _LEAVES_BEHIND.findall(text)) and self._is_default(connection):
            self._tracking.leave_state(repeatable=all(map(any, left)))
        # A pool or a global may have kept the connection from an earlier step.
        for database in self._databases.get(connection, ()):
            if self._steps.get(database) is not (step := self._tracking.current_step()):
                self._steps[database] = step
                self._tracking.use_database(*database)
                if database.use and database.name in self._checkpoints:
                    self._tracking.at_step_end(self._checkpoints[database.name])
        return self._follow(text, parameters, connection)

    def _many(self, position: int, call: LibraryCall) -> None:
        text, rows = call.argument(position, "query"), call.argument(position + 1, "parameters")
        self._use(self._connection(position, call))
        self._tracking.use_tables(tables_read(str(text)), tables_written(str(text)))
        if not isinstance(text, str) or "from" not in words(text):
            return
        if not isinstance(rows, Iterator):
            for row in rows if isinstance(rows, list | tuple) else ():
                self._follow(text, row, None)
            return

        def followed() -> Iterator[Any]:
            for row in rows:
                self._tracking.observe(self._follow, text, row, None)
                yield row

        call.args = tuple(followed() if each is rows else each for each in call.args)
        call.options.update({name: followed() for name, each in call.options.items() if each is rows})

    def _read_argument(self, position: int, call: LibraryCall) -> None:
        self._use(self._connection(position, call))
        self._read(call.argument(position, *_PATH_KEYWORDS))

    def _table_function(self, position: int, call: LibraryCall) -> None:
        self._use(self._connection(position, call))
        self._follow(f"from {call.argument(position, 'name')}(?)", call.argument(position + 1, "parameters"), None)

    def _write_table(self, call: LibraryCall) -> None:
        self._tracking.use_tables(written=tables_written(f"truncate {call.argument(1, 'table_name', 'view_name')}"))

    def _write(self, call: LibraryCall) -> Afterwards:
        self._use(None)
        return self._write_to(call.argument(1, "file_name", "filename"))

    def _expressions(self, call: LibraryCall) -> None:
        self._use(None)
        for text in (*call.args, *call.options.values()):
            if isinstance(text, str) and "from" in words(text):
                self._follow(f"select {text}", None, None)

    def _duplicate(self, call: LibraryCall) -> Afterwards | None:
        """A cursor is another connection to the same databases."""
        databases = self._databases.get(call.args[0])
        return (lambda: call.result and self._databases.setdefault(call.result, databases)) if databases else None

    def _connection(self, position: int, call: LibraryCall) -> Any:
        return call.args[0] if position == 1 else call.options.get("connection") or self._module

    def _use(self, connection: Any, script: str = "") -> None:
        """Casts between instants and dates follow the local time zone, and nothing shows whether a query has one."""
        if self._tracking.caller():
            self._tracking.use_time_zone()
            self._script = script
            if connection is not None and connection is not self._module:
                self._latest = ref(connection)
            elif connection is not None:
                self._latest = lambda: None

    def _evaluate(self, expression: str) -> list[str] | None:
        """On a cursor, where an error can't end the step's transaction. That has no variables of its own."""
        connection = self._latest() or self._module
        with suppress(self._module.Error), connection.cursor() as cursor:
            for name in _VARIABLE.findall(expression):
                [(value,)] = connection.execute(f"select getvariable('{name}')").fetchall()
                cursor.execute(f'set variable "{name}" = ?', [value])
            [(value,)] = cursor.execute(f"select ({expression})").fetchall()
            if isinstance(value, str | list):
                return [value] if isinstance(value, str) else list(map(str, value))
        return None

    def _locate(self, given: object) -> list[ObjectUrl]:
        if not (texts := url_texts(given)) or not self._tracking.caller():
            return []
        try:
            return stores.locate(self._latest() or self._module, texts, self._script)
        except (self._module.ConnectionException, self._module.TransactionException):
            # It is closed or its transaction has failed, which the step is about to be told.
            return []

    def _write_to(self, given: object) -> Afterwards:
        self._urls.write(self._locate(given))
        return self._tracking.write(given)

    def _checkpoint(self, path: str, config: object) -> None:
        """Empty the log of a database that is still open, or closing it would change the file after the step."""
        if os.path.exists(path + ".wal"):
            with suppress(self._module.Error), self._plain_connect(path, config=config) as connection:
                connection.execute("checkpoint")

    def _is_default(self, connection: Any) -> bool:
        default = self._module.default_connection
        return connection is self._module or connection is (default() if callable(default) else default)

    def _read(self, given: object) -> None:
        searched = [os.path.join(folder, path) for folder in self._search_path for path in local_paths(given)]
        self._tracking.read([*local_paths(given), *searched], globs=True)
        self._urls.read(self._locate(given), globs=True)

    def _open(self, given: object, read_only: bool) -> DatabaseFile | None:
        self._urls.ask(Question.VERSION, self._locate(given))
        use = DatabaseUse.ONLY_READS if read_only else DatabaseUse.MAY_WRITE
        path = re.sub(r"^(duckdb|sqlite):", "", next(local_paths(given), ""))
        name = None if re.match(r"\w*:|\w+=", path) else self._tracking.open_database(path, use)
        return DatabaseFile(name, use) if name else None

    def _follow(self, text: str, parameters: object, connection: Any) -> Afterwards:
        afterwards: list[Afterwards] = []
        for folders in _SEARCH_PATH.findall(text):
            self._search_path.update(folders.split(","))
        texts = [text]
        for each in texts:
            self._tracking.use_tables(tables_read(each))
            for name in words(each) & self._definitions.keys() if self._definitions else ():
                texts += self._definitions[name].difference(texts)
            for use, path in paths_in(each, parameters, self._evaluate):
                if use is PathUse.READ:
                    self._read(path)
                elif use is PathUse.WRITE:
                    afterwards.append(self._write_to(path))
                elif use is PathUse.LIST:
                    self._tracking.list_matches(path)
                    self._urls.ask(Question.NAMES, self._locate(path))
                elif (database := self._open(path, "read_only" in words(each))) and connection:
                    afterwards.append(partial(self._connected, connection, database))
        if any("macro" in words(each) or "function" in words(each) for each in texts[1:]):
            self._read(list(files_named_in(text, parameters)))
        for statement in text.split(";"):
            if defined := _DEFINITION.search(statement[:500]):
                self._definitions[defined[1].lower()] = {statement}
        return lambda: [function() for function in afterwards]

    def _connected(self, connection: Any, database: DatabaseFile) -> None:
        self._databases.setdefault(connection, set()).add(database)
        self._steps[database] = self._tracking.current_step()
        with suppress(self._module.Error), connection.cursor() as cursor:
            for name, text in cursor.execute(_STORED_DEFINITIONS).fetchall():
                self._definitions.setdefault(name.lower(), set()).add(text)


TRACKING = LibraryTracking({"duckdb": DuckDBTracker}, own_variables=("DUCKDB_",))
