"""Which files a sqlite3 connection opens or attaches, and whether it writes to them."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any
from weakref import WeakValueDictionary

from barca_core.plugin.tracking import Afterwards, DatabaseUse, LibraryCall, LibraryTracking, Tracking
from barca_core.plugin.unmocked import os

# The authorizer's action codes (sqlite.org/c3ref/c_alter_table.html). A change of schema inserts or deletes too.
_DELETE, _INSERT, _PRAGMA, _UPDATE, _ATTACH, _ALTER = 9, 18, 19, 23, 24, 26
_STORED_PRAGMAS = ("journal_mode", "user_version", "application_id", "auto_vacuum")
_READ, _CREATE_TABLE, _CREATE_VIEW, _DROP_TABLE, _DROP_VIEW = 20, 2, 8, 11, 17

# The names of those that are read, and of those that are written.
Tables = tuple[tuple[str, ...], tuple[str, ...]]


class ConnectionTracker:
    """What one connection does. SQLite calls the authorizer as it compiles a statement, so rows cost nothing."""

    def __init__(self, tracking: Tracking, main: str | None) -> None:
        self._tracking, self._main = tracking, main
        self._attached: set[str] = set()
        # The step that last used it, and the uses noted for that step.
        self.step = tracking.current_step()
        self._noted: set[tuple[str | None, DatabaseUse]] = set()
        self._tables: set[Tables] = set()
        # Whether a statement has attached a file whose path is a parameter or an expression.
        self.has_unknown_file = False
        # The last statement that has run without an error.
        self.sound: object = None
        # The callbacks that the step has set.
        self.authorizer: Callable[..., int] | None = None
        self.trace_callback: Callable[[str], object] | None = None

    def note(self, schema: str | None, use: DatabaseUse) -> None:
        """With no schema, it may be any of the files."""
        self._noted.add((schema, use))
        names = [self._main] if schema == "main" else [*self._attached] if schema else [self._main, *self._attached]
        for name in filter(None, names):
            # Which of several files it is shows in their signatures.
            self._tracking.use_database(name, use if len(names) == 1 else min(use, DatabaseUse.MAY_WRITE))

    def resume(self) -> None:
        """Another step is using the connection, which a pool or a global has kept."""
        self.step = self._tracking.current_step()
        self._noted.clear()
        self._tables.clear()
        self.sound = None
        self.note(None, DatabaseUse.ONLY_READS)

    def attach(self, path: object) -> None:
        if name := _open(self._tracking, path):
            self._attached.add(name)
            # A script may have written to the file before its path was known.
            if self.has_unknown_file and any(schema not in (None, "main") for schema, _ in self._noted):
                self._tracking.use_database(name, DatabaseUse.WRITES)
            self._noted.clear()

    def authorize(self, action: int, first: str | None, second: str | None, schema: str | None, source: object) -> int:
        if (tables := _tables_of(action, first, second, source)) and tables not in self._tables:
            self._tables.add(tables)
            self._tracking.observe(self._tracking.use_tables, *tables)
        use, used = DatabaseUse.ONLY_READS, schema
        if action == _ATTACH and first is None:
            self.has_unknown_file = True
        elif action == _ATTACH and first:
            self._tracking.observe(self.attach, first)
        elif action in (_INSERT, _UPDATE, _DELETE) and schema != "temp":
            # Reading a table-valued function, or `create ... if not exists`, only seems to write the schema.
            use = DatabaseUse.MAY_WRITE if str(first).startswith("sqlite_") else DatabaseUse.WRITES
        # VACUUM attaches a nameless file.
        elif action in (_ALTER, _ATTACH) or (action == _PRAGMA and second and str(first).lower() in _STORED_PRAGMAS):
            use, used = DatabaseUse.MAY_WRITE, None
        if use and (used, use) not in self._noted:
            self._tracking.observe(self.note, used, use)
        return self.authorizer(action, first, second, schema, source) if self.authorizer else 0


class SqliteTracker:
    """Patches sqlite3, and gives each of the step's connections a `ConnectionTracker`."""

    def __init__(self, module: ModuleType, tracking: Tracking) -> None:
        self._tracking, self._connection_class, self._cursor_class = tracking, module.Connection, module.Cursor
        self._misuse = module.ProgrammingError
        # By the id of a connection, which takes no weak reference. Each is kept alive by being its authorizer.
        self._trackers: WeakValueDictionary[int, ConnectionTracker] = WeakValueDictionary()
        tracking.wrap(module.Connection, "__init__", self._connect)
        tracking.wrap(module.Connection, "set_authorizer", self._set_authorizer)
        tracking.wrap(module.Connection, "set_trace_callback", self._set_trace_callback)
        tracking.wrap(module.Connection, "blobopen", lambda call: self._may_write(call.args[0]))
        tracking.wrap(module.Connection, "backup", lambda call: self._may_write(call.argument(1, "target")))
        tracking.wrap(module.Connection, "serialize", lambda _call: tracking.use_tables("*"))
        for owner in (module.Connection, module.Cursor):
            tracking.wrap(owner, "execute executemany executescript", self._execute)

    def _connect(self, call: LibraryCall) -> Afterwards | None:
        if not self._tracking.caller():
            return None
        tracker = ConnectionTracker(self._tracking, _open(self._tracking, call.argument(1, "database")))
        self._trackers[id(call.args[0])] = tracker
        return partial(self._authorize, call.args[0], tracker)

    def _authorize(self, connection: Any, tracker: ConnectionTracker) -> None:
        """This also makes SQLite compile its cached statements again."""
        # The connection failed to open, is closed or is another thread's, which the step is about to be told.
        with suppress(self._misuse):
            self._connection_class.set_authorizer(connection, tracker.authorize)

    def _set_authorizer(self, call: LibraryCall) -> Afterwards | None:
        if tracker := self._trackers.get(id(call.args[0])):
            tracker.authorizer = call.argument(1, "authorizer_callback")
            return partial(self._authorize, call.args[0], tracker)
        return None

    def _set_trace_callback(self, call: LibraryCall) -> None:
        if tracker := self._trackers.get(id(call.args[0])):
            tracker.trace_callback = call.argument(1, "trace_callback")

    def _may_write(self, connection: object) -> None:
        """It may be written to in a way that the authorizer is not told of."""
        self._tracking.use_tables("*", "*")
        if tracker := self._trackers.get(id(connection)):
            tracker.note(None, DatabaseUse.MAY_WRITE)

    def _execute(self, call: LibraryCall) -> Afterwards | None:
        connection = call.args[0].connection if isinstance(call.args[0], self._cursor_class) else call.args[0]
        if (tracker := self._trackers.get(id(connection))) is None:
            return None
        if tracker.step is not self._tracking.current_step():
            tracker.resume()
            self._authorize(connection, tracker)
        statement = call.argument(1)
        return None if statement is tracker.sound else partial(self._executed, connection, tracker, statement, call)

    def _executed(self, connection: Any, tracker: ConnectionTracker, statement: object, call: LibraryCall) -> None:
        if call.result is None:
            # The authorizer hears nothing of a table that isn't there, and the step may go on without it.
            error = str(sys.exception())
            missing = error.partition(": ")[2]
            self._tracking.use_tables([missing, missing.partition(".")[2], *re.findall(r"\w+", str(statement))])
        if "attach" in str(statement).lower():
            self._find_attached(connection, tracker)
        elif call.result is not None:
            tracker.sound = statement

    def _find_attached(self, connection: Any, tracker: ConnectionTracker) -> None:
        """Ask SQLite for the paths, out of sight of the step's own callbacks."""
        if tracker.has_unknown_file:
            authorizer, tracker.authorizer = tracker.authorizer, None
            self._connection_class.set_trace_callback(connection, None)
            try:
                for number, _schema, path in self._cursor_class(connection).execute("pragma database_list").fetchall():
                    if number:
                        tracker.attach(path)
            finally:
                self._connection_class.set_trace_callback(connection, tracker.trace_callback)
                tracker.authorizer, tracker.has_unknown_file = authorizer, False


def _tables_of(action: int, first: str | None, second: str | None, view: object) -> Tables | None:
    """SQLite asks the authorizer about what views and triggers do, too."""
    if action == _READ:
        return (("*",) if str(first).startswith("pragma_") else (str(first), str(view or first))), ()
    if action in (_INSERT, _UPDATE, _DELETE, _CREATE_TABLE, _CREATE_VIEW, _DROP_TABLE, _DROP_VIEW):
        return (), (str(first),)
    if action == _ALTER or (action == _PRAGMA and second and first == "user_version"):
        return (), ("*",)
    is_question = action == _PRAGMA and (not second or str(first).endswith(("info", "list")))
    return (("*",), ()) if is_question else None


def _open(tracking: Tracking, given: object) -> str | None:
    path = os.fsdecode(given) if isinstance(given, str | bytes | os.PathLike) else ""
    if path.startswith("file:"):
        from urllib.parse import unquote, urlsplit

        parts = urlsplit(path)
        path = "" if "mode=memory" in parts.query else unquote(parts.path)
    return None if path == ":memory:" else tracking.open_database(path, DatabaseUse.ONLY_READS)


TRACKING = LibraryTracking({"sqlite3": SqliteTracker})
