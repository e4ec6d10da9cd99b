"""sqlite3: which files a connection opens or attaches, and whether it writes to them."""

import os
import sys
from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any
from weakref import ref

from barca_core.watch.libraries.wrapping import argument, stand_in
from barca_core.watch.recorder import Recorder
from barca_core.watch.step import MAY_WRITE, ONLY_READS, WRITES

# The authorizer's action codes (sqlite.org/c3ref/c_alter_table.html). A change of schema inserts or deletes too.
_DELETE, _INSERT, _PRAGMA, _UPDATE, _ATTACH, _ALTER = 9, 18, 19, 23, 24, 26
_STORED_PRAGMAS = ("journal_mode", "user_version", "application_id", "auto_vacuum")
_FACTORY_POSITION = 5


def patch(module: ModuleType, recorder: Recorder) -> None:
    dbapi = sys.modules["sqlite3.dbapi2"]
    connect = module.connect
    # A subclass can be watched from its start, and referred to without being kept open.
    watched = stand_in(module, "Connection", slots=("__weakref__",))
    initialize = watched.__init__

    def __init__(connection: Any, *args: Any, **options: Any) -> None:
        name = recorder.observe(_open, recorder, argument(args, options, 0, "database"))
        initialize(connection, *args, **options)
        if name is not None:
            connection.set_authorizer(_authorizer(recorder, name, ref(connection)))

    @wraps(connect)
    def wrapper(*args: Any, **options: Any) -> Any:
        factory = argument(args, options, _FACTORY_POSITION, "factory")
        if factory is None:
            options["factory"] = watched
        elif not (isinstance(factory, type) and watched in factory.__mro__):
            recorder.observe(_open, recorder, argument(args, options, 0, "database"), MAY_WRITE)
        return connect(*args, **options)

    watched.__init__ = __init__
    vars(dbapi).update(connect=wrapper, Connection=watched)
    vars(module).update(connect=wrapper)


def _open(recorder: Recorder, given: object, use: int = ONLY_READS) -> str | None:
    """The file's name, "" if it has none, or None if the connection is not the step's."""
    caller = recorder.stack.caller()
    if caller is None or not isinstance(given, str | bytes | os.PathLike):
        return None
    path = os.fsdecode(given)
    if path.startswith("file:"):
        from urllib.parse import unquote, urlsplit

        parts = urlsplit(path)
        path = "" if "mode=memory" in parts.query else unquote(parts.path)
    name = None if path == ":memory:" else recorder.names.of(path, caller)
    if name:
        recorder.open(name, use)
    return name or ""


def _authorizer(recorder: Recorder, main: str, connection: Callable[[], Any]) -> Callable[..., int]:
    """SQLite calls this as it compiles a statement, so it costs nothing per row."""
    attached: list[str] = []

    def attach(path: str) -> None:
        if name := _open(recorder, path):
            attached.append(name)

    def attach_traced(statement: str) -> None:
        if statement.lstrip()[:6].lower() == "attach":
            from barca_core.watch.libraries.sql import scan

            for use, path in recorder.observe(lambda: list(scan(statement, ()))) or ():
                if use == "attach":
                    recorder.observe(attach, path)

    def write(schema: str | None, use: int) -> None:
        for name in [main] if schema == "main" else attached if schema else [main, *attached]:
            if name:
                # Which of several attached files it is shows in their signatures.
                recorder.open(name, use if schema == "main" or len(attached) == 1 else MAY_WRITE)

    def authorize(action: int, first: str | None, second: str | None, schema: str | None, _trigger: object) -> int:
        if action == _ATTACH:
            if first is None:
                # The path is a parameter, which only the text of the running statement shows.
                connection().set_trace_callback(attach_traced)
            elif first:
                recorder.observe(attach, first)
            else:
                # VACUUM attaches a nameless file.
                recorder.observe(write, "main", MAY_WRITE)
        elif action in (_INSERT, _UPDATE, _DELETE) and schema != "temp":
            # Reading a table-valued function, or `create ... if not exists`, only seems to write the schema.
            recorder.observe(write, schema, MAY_WRITE if str(first).startswith("sqlite_") else WRITES)
        elif action == _ALTER or (action == _PRAGMA and second and str(first).lower() in _STORED_PRAGMAS):
            recorder.observe(write, None, MAY_WRITE)
        return 0

    return authorize
