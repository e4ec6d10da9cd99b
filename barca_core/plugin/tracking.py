"""The `tracking` part of a library's plugin: the reads and writes that only it can name.

The module `tracking` of the plugin's package has a `TRACKING`. A worker imports it just before the library, so it must
not import the library itself.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from types import FrameType, ModuleType
from typing import Any, Protocol

from barca_core.model.tuples import NamedTuple
from barca_core.plugin.unmocked import os


class DatabaseUse(IntEnum):
    """How a database, or a file that is open for update, is used."""

    ONLY_READS = 0
    # Whether it was written to shows in the file when the step ends.
    MAY_WRITE = 1
    WRITES = 2


class LibraryCall:
    """One call of a wrapped function. A method's first argument is its object."""

    __slots__ = ("args", "options", "result")

    def __init__(self, args: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.args, self.options = args, options
        # None until the function has returned, and if it raised.
        self.result: Any = None

    def argument(self, position: int, *names: str) -> Any:
        """The argument at a position or else under one of the names, or None."""
        if len(self.args) > position:
            return self.args[position]
        return next((self.options[name] for name in names if name in self.options), None)


Afterwards = Callable[[], object]
# Runs before the call. It may return a function to run when the call is over, whether or not it raised.
Handler = Callable[[LibraryCall], Afterwards | None]


class Caller(NamedTuple):
    """The project code that is behind a call or a read."""

    # Its innermost frame. A thread or a branch that runs a library's function has none.
    user: FrameType | None
    # The library frames between that and the read, innermost first.
    through: list[FrameType]

    @property
    def function(self) -> str:
        """The name of the library function that the user's code called, or "" if it made the read itself."""
        return self.through[-1].f_code.co_name if self.through else ""


class Tracking(Protocol):
    """What a library's plugin tells of the running step.

    A `path` is what the library was given: a path, a `file:` URL or a list of those. Anything else is ignored, and so
    is whatever barca itself asks of the library.
    """

    def wrap(self, owner: Any, names: str, handler: Handler, *, in_callers_scope: bool = False) -> None:
        """Have a handler see the calls of those of the space-separated functions that the module or class has.

        `in_callers_scope` is for a function that looks at its caller's variables.
        """

    def observe(self, function: Callable[..., object], *args: Any) -> None:
        """Run a function as a handler is run, from a callback that the library calls."""

    def caller(self) -> Caller | None:
        """None if the library is at work for barca or for an import, and not for the step."""

    def read(self, path: object, *, globs: bool = False) -> None:
        """A file is read, or all those in a folder or, with `globs`, all that match a pattern."""

    def read_size(self, path: object) -> None:
        """Only a file's existence and size are asked for."""

    def list_matches(self, pattern: object) -> None:
        """Only the names that match a glob are read."""

    def write(self, path: object) -> Afterwards:
        """A file or folder is about to be written. The result, called afterwards, finds a folder's new files."""

    def write_in(self, folder: object) -> Callable[[object], None]:
        """Files are about to be added to a folder too large to search. Give the result the path of each."""

    def open_database(self, path: object, use: DatabaseUse) -> str | None:
        """A database file is opened. Gives its name for `use_database`, if it is one to record."""

    def use_database(self, name: str, use: DatabaseUse) -> None:
        """An open database is used again, by a later step or in another way."""

    def use_tables(self, read: Iterable[str] = (), written: Iterable[str] = ()) -> None:
        """A statement may use tables of these names, in any open database. "*" is any table.

        Without this, a step that uses a database depends on all of it. A plugin that calls it must for every use.
        """

    def read_variable(self, name: str) -> None: ...

    def read_variables(self, pattern: str) -> None:
        """All the variables whose names, in upper case, match a glob."""

    def depend(self, kind: str, name: str, state: str | None = None) -> None:
        """Something of a kind from `barca_dependencies` is read. With no `state`, the kind is asked for it."""

    def states(self, kind: str, names: Sequence[str]) -> Sequence[str] | None:
        """Ask a kind about many names at once, recording nothing. None if no read would be recorded here."""

    def recheck(self, kind: str, altered: Callable[[str], bool]) -> None:
        """The step has itself altered what it read under some names, so those take the state that they have now."""

    def masked(self, text: str) -> str:
        """With "***" for each credential that barca knows of, so that it may be part of a name."""

    def use_time_zone(self) -> None:
        """What the step computes depends on the local time zone."""

    def use_object_store(self, host: str, port: int) -> None:
        """The step's connections to this address, earlier ones too, are for recorded objects. It is no service."""

    def keep_records(self, path: object) -> None:
        """The library keeps its own records in this file or folder, which is neither a read nor an output."""

    def use_database_server(self) -> None:
        """The step connects to a database that it may write to, which makes it external."""

    def follow_spawned(self, module: Any) -> None:
        """Track the children of a library that has its own copy of `multiprocessing.spawn`, which this module is."""

    def current_step(self) -> object:
        """An object that is another one for each step, for a plugin whose connections may outlast one."""

    def at_step_end(self, function: Afterwards) -> None:
        """Have a function run when this step ends, before its files are looked at."""

    def leave_state(self, *, repeatable: bool) -> None:
        """The step has changed the library, so no other may follow in this process: if `repeatable`, no other node."""


class LibraryTracking(NamedTuple):
    """How to see what a library reads."""

    # By the full name of a module, what to run once that is imported.
    patches: Mapping[str, Callable[[ModuleType, Tracking], object]] = {}
    # Prefixes of the variables that its compiled code reads for itself. That has no frames to tell it from its caller.
    own_variables: tuple[str, ...] = ()
    # Whether its compiled code is known to use only its own files while its top-level module is imported.
    imports_quietly: bool = False


def local_paths(given: object) -> Iterator[str]:
    """The local paths in an argument, which may be a path, a URL, an open file or a list of those."""
    for item in given if isinstance(given, list | tuple) else (given,):
        if isinstance(item, str | os.PathLike):
            text = os.fsdecode(item)
            if text.startswith("file://"):
                from urllib.parse import unquote

                text = unquote(text.removeprefix("file://").removeprefix("localhost"))
            if text and "://" not in text and "\0" not in text:
                yield os.path.expanduser(text)
