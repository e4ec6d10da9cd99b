"""DuckDB: the database files that it opens, and the paths in its queries and functions."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from barca_core.model.messages import NO_STEP, SAME_NODE
from barca_core.tracking.libraries import sql
from barca_core.tracking.libraries.wrapping import Handler, argument, wrap
from barca_core.tracking.python_io import read_pattern
from barca_core.tracking.recorder import Recorder
from barca_core.tracking.sources import local_paths, read_source, write_target
from barca_core.tracking.states import locate
from barca_core.tracking.step import MAY_WRITE, ONLY_READS

_CALL = compile("__barca_call__()", __file__, "eval")
_DEFINITION = re.compile(
    r"""create\s[\w\s]*?(?:view|macro|function)\s+(?:if\s+not\s+exists\s+)?[\w."]*?(\w+)"?[\s(]""", re.I
)
_STORED_DEFINITIONS = "select view_name, sql from duckdb_views() where not internal"
_LEAVES_BEHIND = re.compile(
    r"(?:^|;)\s*(?:create\s+(?!secret|persistent)(or\s+replace\b)?|attach\b|(set|use)\s)", re.IGNORECASE
)
_SEARCH_PATH = re.compile(r"file_search_path\s*(?:=|to)\s*'([^']*)'", re.IGNORECASE)
_PATH_KEYWORDS = ("path_or_buffer", "name", "file_glob", "file_globs", "path", "file_name")

Arguments = tuple[Any, ...]
Options = dict[str, Any]
# A name, and how the file is used.
Database = tuple[str, int]


def patch(module: ModuleType, recorder: Recorder) -> None:
    watch = _Watch(module, recorder)
    for owner, at in ((module, 0), (module.DuckDBPyConnection, 1)):
        wrap(recorder, owner, "sql query from_query execute table view", partial(watch.query, at), _in_callers_scope)
        wrap(recorder, owner, "executemany", partial(watch.many, at), _in_callers_scope)
        wrap(recorder, owner, "read_csv from_csv_auto read_json read_parquet from_parquet", partial(watch.read, at))
        wrap(recorder, owner, "table_function", partial(watch.table_function, at))
    relation = module.DuckDBPyRelation
    wrap(recorder, relation, "query", partial(watch.query, 2), _in_callers_scope)
    wrap(recorder, relation, "to_csv write_csv to_parquet write_parquet", watch.write)
    wrap(recorder, module, "write_csv", watch.write)
    wrap(recorder, module, "connect", watch.connect, watch.keeping)
    recorder.before_report.append(watch.checkpoint)


def _in_callers_scope(recorder: Recorder, original: Callable[..., Any], handler: Handler) -> Callable[..., Any]:
    """DuckDB looks for the `df` of `FROM df` in the calling frame, so the call is made from a likeness of it."""

    @wraps(original)
    def wrapper(*args: Any, **options: Any) -> Any:
        frame = sys._getframe(1)
        while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] == "duckdb":
            frame = frame.f_back
        afterwards = recorder.observe(handler, args, options)
        try:
            return eval(
                _CALL, frame.f_globals, {**frame.f_locals, "__barca_call__": partial(original, *args, **options)}
            )
        finally:
            if afterwards:
                recorder.observe(afterwards)

    return wrapper


class _Watch:
    def __init__(self, module: ModuleType, recorder: Recorder) -> None:
        self._module, self._recorder = module, recorder
        self._connect = module.connect
        # The SQL of views and macros that name files, which are read whenever those are used.
        self._definitions: dict[str, set[str]] = {}
        # By path, what would give a new connection to a database if this process has it open.
        self._openers: dict[str, Callable[[], Any]] = {}
        self._search_path: set[str] = set()
        self._databases: WeakKeyDictionary[Any, set[Database]] = WeakKeyDictionary()

    def connect(self, args: Arguments, options: Options) -> Any:
        config = argument(args, options, 2, "config") or {}
        read_only = argument(args, options, 1, "read_only") or str(config.get("access_mode")).lower() == "read_only"
        if opened := self._open(argument(args, options, 0, "database"), bool(read_only)):
            path = locate(self._recorder.root, opened[0])
            self._openers[path] = partial(self._connect, path, config=config)
        return opened

    def keeping(self, recorder: Recorder, original: Callable[..., Any], handler: Handler) -> Callable[..., Any]:
        @wraps(original)
        def wrapper(*args: Any, **options: Any) -> Any:
            opened = recorder.observe(handler, args, options)
            connection = original(*args, **options)
            recorder.observe(self._connected, connection, opened)
            return connection

        return wrapper

    def query(self, position: int, args: Arguments, options: Options) -> Callable[[], None] | None:
        query = argument(args, options, position, "query", "sql_query", "table_name", "view_name")
        text = query if isinstance(query, str) else getattr(query, "query", None)
        if not isinstance(text, str):
            return None
        connection = args[0] if position == 1 else options.get("connection") or self._module
        if (left := _LEAVES_BEHIND.findall(text)) and self._is_default(connection) and self._recorder.places()[1]:
            # Only a statement that can be run twice lets the node's other keys follow.
            self._recorder.fit_for = max(self._recorder.fit_for, SAME_NODE if all(map(any, left)) else NO_STEP)
        # A pool or a global may have kept the connection from an earlier step.
        for name, use in self._databases.get(connection, ()):
            if locate(self._recorder.root, name) not in self._recorder.step.opened:
                self._recorder.open(name, use)
        return self._follow(text, argument(args, options, position + 1, "parameters", "params"), connection)

    def many(self, position: int, args: Arguments, options: Options) -> None:
        text, rows = argument(args, options, position, "query"), argument(args, options, position + 1, "parameters")
        if isinstance(text, str) and isinstance(rows, list | tuple) and "from" in sql.words(text):
            for row in rows:
                self._follow(text, row, None)

    def read(self, position: int, args: Arguments, options: Options) -> None:
        self._read(argument(args, options, position, *_PATH_KEYWORDS))

    def table_function(self, position: int, args: Arguments, options: Options) -> None:
        name = argument(args, options, position, "name")
        self._follow(f"from {name}(?)", argument(args, options, position + 1, "parameters"), None)

    def write(self, args: Arguments, options: Options) -> Callable[[], None]:
        return write_target(self._recorder, argument(args, options, 1, "file_name", "filename"))

    def checkpoint(self) -> None:
        """Empty the log of a database that is still open, or closing it would change the file after the step."""
        for path in self._recorder.step.opened.keys() & self._openers.keys():
            if self._recorder.step.opened[path].use > ONLY_READS and os.path.exists(path + ".wal"):
                with suppress(self._module.Error), self._openers[path]() as connection:
                    connection.execute("checkpoint")

    def _is_default(self, connection: Any) -> bool:
        default = self._module.default_connection
        return connection is self._module or connection is (default() if callable(default) else default)

    def _read(self, given: object) -> None:
        read_source(self._recorder, given, globs=True)
        for folder in self._search_path:
            read_source(self._recorder, [os.path.join(folder, path) for path in local_paths(given)], globs=True)

    def _open(self, given: object, read_only: bool) -> Database | None:
        recorder = self._recorder
        for path in local_paths(given):
            path = re.sub(r"^(duckdb|sqlite):", "", path)
            if not re.match(r"\w*:|\w+=", path) and recorder.stack.caller() and (name := recorder.names.of(path)):
                database = name, ONLY_READS if read_only else MAY_WRITE
                recorder.open(*database)
                return database
        return None

    def _follow(self, text: str, parameters: object, connection: Any) -> Callable[[], None]:
        recorder = self._recorder
        afterwards: list[Callable[[], None]] = []
        for folders in _SEARCH_PATH.findall(text):
            self._search_path.update(folders.split(","))
        texts = [text]
        for each in texts:
            for name in sql.words(each) & self._definitions.keys() if self._definitions else ():
                texts += self._definitions[name].difference(texts)
            for use, path in sql.scan(each, parameters):
                if use == "read":
                    self._read(path)
                elif use == "write":
                    afterwards.append(write_target(recorder, path))
                elif use == "list":
                    for pattern in local_paths(path):
                        read_pattern(recorder, "glob-all", pattern)
                elif (opened := self._open(path, "read_only" in sql.words(each))) and connection:
                    afterwards.append(partial(self._connected, connection, opened))
        for statement in text.split(";"):
            if defined := _DEFINITION.search(statement[:500]):
                self._definitions[defined[1].lower()] = {statement}

        def finish() -> None:
            for function in afterwards:
                function()

        return finish

    def _connected(self, connection: Any, database: Database | None) -> None:
        if database is None:
            return
        self._databases.setdefault(connection, set()).add(database)
        with suppress(self._module.Error), connection.cursor() as cursor:
            for name, text in cursor.execute(_STORED_DEFINITIONS).fetchall():
                self._definitions.setdefault(name.lower(), set()).add(text)
