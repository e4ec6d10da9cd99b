"""sqlite3: which files a connection opens or attaches, and whether it writes to them."""

import os
import sys
from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any
from weakref import ref

from barca_core.tracking.libraries.wrapping import Handler, argument, stand_in, wrap
from barca_core.tracking.recorder import Recorder
from barca_core.tracking.step import MAY_WRITE, ONLY_READS, WRITES

# The authorizer's action codes (sqlite.org/c3ref/c_alter_table.html). A change of schema inserts or deletes too.
_DELETE, _INSERT, _PRAGMA, _UPDATE, _ATTACH, _ALTER = 9, 18, 19, 23, 24, 26
_STORED_PRAGMAS = ("journal_mode", "user_version", "application_id", "auto_vacuum")
_FACTORY_POSITION = 5


def patch(module: ModuleType, recorder: Recorder) -> None:
    connect, plain = module.connect, module.Connection
    # A subclass can be watched from its start, and referred to without being kept open.
    watched = stand_in(module, "Connection", slots=("__weakref__", "_barca"))

    def __init__(connection: Any, *args: Any, **options: Any) -> None:
        name = recorder.observe(_open, recorder, argument(args, options, 0, "database"))
        plain.__init__(connection, *args, **options)
        connection._barca = None if name is None else _Usage(recorder, name, connection, plain.set_authorizer)

    @wraps(connect)
    def wrapper(*args: Any, **options: Any) -> Any:
        factory = argument(args, options, _FACTORY_POSITION, "factory")
        if factory is None:
            options["factory"] = watched
        elif not (isinstance(factory, type) and watched in factory.__mro__):
            recorder.observe(_open, recorder, argument(args, options, 0, "database"), MAY_WRITE)
        return connect(*args, **options)

    def using(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def use(connection: Any, *args: Any, **options: Any) -> Any:
            usage = connection._barca
            if usage and usage.step is not recorder.current:
                recorder.observe(usage.resume)
            return method(connection, *args, **options)

        return use

    def bypassing(position: int, keyword: str) -> Handler:
        def handler(args: tuple[Any, ...], options: dict[str, Any]) -> None:
            if usage := getattr(argument(args, options, position, keyword), "_barca", None):
                usage.give_up()

        return handler

    watched.__init__ = __init__
    for name in ("cursor", "execute", "executemany", "executescript"):
        setattr(watched, name, using(getattr(plain, name)))
    wrap(recorder, watched, "set_authorizer blobopen", bypassing(0, "self"))
    wrap(recorder, watched, "backup", bypassing(1, "target"))
    vars(sys.modules["sqlite3.dbapi2"]).update(connect=wrapper, Connection=watched)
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


class _Usage:
    """What one connection does. SQLite calls the authorizer as it compiles a statement, so rows cost nothing."""

    def __init__(self, recorder: Recorder, main: str, connection: Any, set_authorizer: Callable[..., None]) -> None:
        self._recorder, self._connection, self._set_authorizer = recorder, ref(connection), set_authorizer
        self._main = main
        self._attached: list[str] = []
        self._sees_writes = True
        # The step that last used it, and the writes noted for that step.
        self.step = recorder.current
        self._noted: set[tuple[str | None, int]] = set()
        set_authorizer(connection, self._authorize)

    def resume(self) -> None:
        """Another step is using the connection, which a pool or a global has kept."""
        self.step = self._recorder.step
        self._noted.clear()
        self._note(None, ONLY_READS if self._sees_writes else MAY_WRITE)
        if self._sees_writes:
            # This makes SQLite compile its cached statements again.
            self._set_authorizer(self._connection(), self._authorize)

    def give_up(self) -> None:
        """It may be written to in a way that the authorizer is not told of."""
        self._sees_writes = False
        self._note(None, MAY_WRITE)

    def _note(self, schema: str | None, use: int) -> None:
        self._noted.add((schema, use))
        names = [self._main] if schema == "main" else self._attached if schema else [self._main, *self._attached]
        for name in filter(None, names):
            # Which of several files it is shows in their signatures.
            self._recorder.open(name, use if len(names) == 1 else min(use, MAY_WRITE))

    def _attach(self, path: str) -> None:
        if name := _open(self._recorder, path):
            self._attached.append(name)
            self._noted.clear()

    def _attach_all(self, statement: str) -> None:
        from barca_core.tracking.libraries.sql import scan

        for use, path in scan(statement, ()):
            if use == "attach":
                self._attach(path)

    def _trace(self, statement: str) -> None:
        if statement.lstrip()[:6].lower() == "attach":
            self._recorder.observe(self._attach_all, statement)

    def _authorize(self, action: int, first: str | None, second: str | None, schema: str | None, _: object) -> int:
        use = ONLY_READS
        if action == _ATTACH and first is None:
            # The path is a parameter, which only the text of the running statement shows.
            connection: Any = self._connection()
            connection.set_trace_callback(self._trace)
        elif action == _ATTACH and first:
            self._recorder.observe(self._attach, first)
        elif action in (_INSERT, _UPDATE, _DELETE) and schema != "temp":
            # Reading a table-valued function, or `create ... if not exists`, only seems to write the schema.
            use = MAY_WRITE if str(first).startswith("sqlite_") else WRITES
        # VACUUM attaches a nameless file.
        elif action in (_ALTER, _ATTACH) or (action == _PRAGMA and second and str(first).lower() in _STORED_PRAGMAS):
            schema, use = None, MAY_WRITE
        if use != ONLY_READS and (schema, use) not in self._noted:
            self._recorder.observe(self._note, schema, use)
        return 0
