"""The connection to metadata.db. Writes wait in memory until `flush` commits them together."""

import errno
import fcntl
import json
import os
import sqlite3
from _thread import allocate_lock
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from barca_core.metadata.locks import lock_error, require_locks
from barca_core.metadata.schema import APPLICATION_ID, SCHEMA, VERSION
from barca_core.model.errors import BarcaError, InfraError
from barca_core.project.project import Project, unwritable

if TYPE_CHECKING:
    from barca_core.metadata.read_only import ReadOnlyView

_BUSY_SECONDS = 120
_SLICE_MILLISECONDS = 200

# Opening the file without SQLite drops this process's locks on it, so each file's header is read only once.
_recognized: set[tuple[int, int]] = set()
_recognizing = allocate_lock()


class Database:
    """The SQLite connection to one environment's metadata.db. It connects on first use, and explains its errors."""

    def __init__(self, project: Project, create: bool, while_locked: Callable[[], None]) -> None:
        """Without `create`, a project that has never run reads as empty, and nothing is left on disk. One that
        can't be written to is read all the same, and `flush` changes only what this object sees.

        `while_locked` is called during a wait for another writer, and raises to end it.
        """
        self.path = os.path.join(project.state, "metadata.db")
        self._project = project
        self._create = create
        self._connection: sqlite3.Connection | None = None
        self._read_only: ReadOnlyView | None = None
        self._connections = 0
        self._exclusive = False
        self._while_locked = while_locked
        self._pending: dict[str, list[Sequence[object]]] = {}

    def read(self, sql: str, *parameters: object) -> list[Any]:
        while True:
            try:
                rows = (self._connection or self._connect()).execute(sql, parameters).fetchall()
                if not (self._read_only and self._is_outdated()):
                    return rows
            except sqlite3.DatabaseError as error:
                if not self._is_outdated():
                    raise self._explained(error) from None
            self.close()

    def read_each(self, sql: str, values: Iterable[object]) -> list[Any]:
        """For a query that ends in `IN`, the rows for any number of values."""
        return self.read(f"{sql} (SELECT value FROM json_each(?))", json.dumps(list(values)))

    def write(self, sql: str, *parameters: object) -> None:
        self._pending.setdefault(sql, []).append(parameters)

    def waiting(self, sql: str) -> Sequence[Sequence[Any]]:
        """The parameters of this statement's writes that are yet to be committed."""
        return self._pending.get(sql, ())

    def flush(self) -> None:
        """Commit the waiting writes: deletions, then insertions, then updates."""
        if not self._pending:
            return
        pending, self._pending = self._pending, {}
        try:
            with self._transaction_or_copy() as connection:
                for sql in sorted(pending, key=lambda sql: sql[0]):
                    connection.executemany(sql, pending[sql])
        except InfraError:
            # Stopping the steps may free the disk for another try, unless it was their output that filled it.
            self._pending = {sql: rows for sql, rows in pending.items() if "INTO logs" not in sql}
            raise

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        connection = self._connection or self._connect()
        if self._read_only:
            raise self._refused()
        if connection.in_transaction:
            yield connection
            return
        try:
            with connection:
                self._begin(connection)
                yield connection
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from None

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads inside it see one state, whatever other commands commit."""
        if self._read_only and self._is_outdated():
            self.close()
        self.read("SAVEPOINT snapshot")
        try:
            yield
        finally:
            assert self._connection
            self._connection.execute("RELEASE snapshot")
        if self._read_only and self._read_only.may_be_torn:
            raise InfraError(f"{self.path} changed while it was being read.", "Run the command again.")

    def version(self) -> tuple[int, int]:
        """Changes whenever another connection may have committed."""
        return self.read("PRAGMA data_version")[0][0], self._connections

    def verify(self) -> None:
        if (verdict := self.read("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise self.damaged(" ".join(verdict.split()))

    def connect_however_full(self) -> None:
        """Sharing the file takes a little disk space. With none left, this shuts others out until `close`."""
        try:
            self.version()
        except InfraError:
            self._exclusive = True
            self.version()

    def checkpoint(self) -> None:
        """Do now, and without waiting for anyone, the writing that `close` would otherwise have to."""
        self.read("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        """The next use connects again. A connection must not be open across a fork."""
        if self._connection:
            self._connection.close()
            self._connection = self._read_only = None

    def _is_outdated(self) -> bool:
        view = self._read_only
        return bool(view and not view.connection.in_transaction and view.is_outdated)

    @contextmanager
    def _transaction_or_copy(self) -> Iterator[sqlite3.Connection]:
        self._connection = self._connection or self._connect()
        if self._read_only:
            with self._read_only.changing_a_copy() as self._connection:
                yield self._connection
        else:
            with self.transaction() as connection:
                yield connection

    def _begin(self, connection: sqlite3.Connection) -> None:
        """SQLite hears no signal while it waits for another writer, so it waits a little at a time."""
        connection.execute(f"PRAGMA busy_timeout = {_SLICE_MILLISECONDS}")
        try:
            for left in reversed(range(_BUSY_SECONDS * 1000 // _SLICE_MILLISECONDS)):
                try:
                    connection.execute("BEGIN IMMEDIATE")
                    return
                except sqlite3.OperationalError as error:
                    if not left or not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                        raise
                self._while_locked()
        finally:
            connection.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    def _connect(self) -> sqlite3.Connection:
        view = None
        try:
            if self._create and not os.path.exists(self.path):
                self._start()
            if os.path.exists(self.path):
                self._recognize()
                if may_write(self.path):
                    connection = sqlite3.connect(
                        self.path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
                    )
                elif self._create:
                    # SQLite would first leave files of this user's beside it, which its owner then can't write to.
                    raise self._refused()
                else:
                    from barca_core.metadata.read_only import ReadOnlyView

                    view = ReadOnlyView(self.path, _BUSY_SECONDS)
                    connection = view.connection
            else:
                connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
                connection.executescript(SCHEMA)
            try:
                if self._exclusive:
                    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
                connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 16000000")
                marks = [
                    connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
                ]
                self._check(*marks)
                if marks[1] < VERSION and view:
                    with view.changing_a_copy() as connection:
                        self._migrate(connection)
                elif marks[1] < VERSION:
                    self._migrate(connection)
            except BaseException:
                connection.close()
                raise
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from None
        except OSError as error:
            raise unwritable(self.path, error) from None
        self._connection, self._read_only = connection, view
        self._connections += 1
        return connection

    def _migrate(self, connection: sqlite3.Connection) -> None:
        from barca_core.metadata.migrations import migrate

        with connection:
            self._begin(connection)
            migrate(connection)

    def _start(self) -> None:
        """The file appears whole, so one that lacks barca's mark is never a database still being made."""
        self._project.make_folder(self._project.state)
        draft = f"{self.path}.new"
        folder = os.open(self._project.state, os.O_RDONLY)
        try:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
            except OSError as error:
                raise lock_error(self._project.state, error) from None
            if os.path.exists(self.path):
                return
            # A log left behind by a database that was moved away would be replayed into the new one.
            _remove(draft, f"{self.path}-wal", f"{self.path}-shm")
            # SQLite would make it unwritable for the group, whatever the umask. Its other files copy this one's mode.
            with open(draft, "x+b") as file:
                require_locks(file.fileno(), self._project.state)
            connection = sqlite3.connect(draft)
            try:
                connection.executescript(
                    f"PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; BEGIN; {SCHEMA} COMMIT;"
                    "PRAGMA journal_mode = WAL;"
                )
            finally:
                connection.close()
            os.rename(draft, self.path)
        finally:
            _remove(draft)
            os.close(folder)

    def _recognize(self) -> None:
        """Even a connection that only reads may rewrite a database, so a foreign one is told by its header."""
        with _recognizing:
            stat = os.stat(self.path)
            if (stat.st_dev, stat.st_ino) not in _recognized:
                with open(self.path, "rb", buffering=0) as file:
                    header = file.read(100)
                    require_locks(file.fileno(), self.path)
                if len(header) < 100 or not header.startswith(b"SQLite format 3\0"):
                    raise self.damaged("it is not an SQLite database")
                self._check(int.from_bytes(header[68:72]), int.from_bytes(header[60:64]))
                _recognized.add((stat.st_dev, stat.st_ino))

    def _check(self, application: int, version: int) -> None:
        if application != APPLICATION_ID:
            raise InfraError(
                f"{self.path} was written by another program, such as the Rust barca. It has not been changed.",
                f"Move {self._project.home} away (it may hold pinned results), and barca will start a new one.",
            )
        if not 0 < version <= VERSION:
            raise InfraError(
                f"{self.path} has format {version}, newer than this barca's format {VERSION}. It has not been changed.",
                "Upgrade barca, or use another environment with --env.",
            )

    def _explained(self, error: sqlite3.DatabaseError) -> BarcaError:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return InfraError(f"{self.path} stayed locked by another process.", "Stop that process, and try again.")
        if name.startswith(("SQLITE_FULL", "SQLITE_READONLY", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_PERM")):
            return unwritable(self.path, _state_of_disk(self._project.state) or error)
        return self.damaged(str(error))

    def _refused(self) -> InfraError:
        return unwritable(self.path, _state_of_disk(self._project.state) or os.strerror(errno.EACCES))

    def damaged(self, why: str) -> InfraError:
        return InfraError(
            f"{self.path} is damaged: {why}. It has not been changed.",
            "Restore it from a backup, or move it away to start with an empty cache; pinned results are then lost.",
        )


def may_write(path: str) -> bool:
    """To a database, which takes files beside it too."""
    return os.access(path, os.W_OK) and os.access(os.path.dirname(path), os.W_OK)


def storable(text: str) -> str:
    """SQLite refuses the lone surrogates that undecodable file names and arguments hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _state_of_disk(folder: str) -> str | None:
    """SQLite says only that it can't open or write the file."""
    with suppress(OSError):
        disk = os.statvfs(folder)
        if disk.f_flag & os.ST_RDONLY:
            return os.strerror(errno.EROFS)
        if disk.f_blocks and not disk.f_bavail:
            return os.strerror(errno.ENOSPC)
    return None


def _remove(*paths: str) -> None:
    for path in paths:
        with suppress(OSError):
            os.unlink(path)
