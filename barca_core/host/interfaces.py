"""The interfaces of serializers, stores and executors. Each class is built with its own `[plugins.<name>]` table."""

from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO, Protocol

from barca_core.model.errors import UsageError, did_you_mean
from barca_core.model.nodes import Reader
from barca_core.model.serializing import Stored
from barca_core.model.tuples import NamedTuple

Options = Mapping[str, Any]


def read_options(plugin: str, options: Options, **defaults: Any) -> dict[str, Any]:
    """`options` over `defaults`. An unknown key, or a value of another type than its default, is a usage error."""
    for key, value in options.items():
        if key not in defaults:
            known = f"It takes: {', '.join(defaults)}." if defaults else "It takes no settings."
            raise UsageError(f"barca.toml: [plugins.{plugin}] has no key '{key}'.", did_you_mean(key, defaults, known))
        expected = type(defaults[key])
        if type(value) is not expected and (expected, type(value)) != (float, int):
            raise UsageError(
                f"barca.toml: [plugins.{plugin}] {key} = {value!r} is not valid.",
                f"Give a value like its default, {defaults[key]!r}.",
            )
    return {**defaults, **options}


class Serializer(Protocol):
    """Writes values in one file format and reads them back. It is built with its `[plugins.<name>]` table.

    This is all that a serializer needs. `barca_core.plugin.serializers.BaseSerializer` has what it may add.
    """

    # Without the dot.
    extension: str

    def dump(self, value: Any, file: BinaryIO, *, forced: bool) -> None:
        """Write `value`, or raise `Unfit` unless `load` would give back an equal value of the same types.

        `forced` means that the user named this format, and so accepts its usual conversions.
        """

    def load(self, stored: Stored, reader: Reader) -> Any:
        """The value. A format for tables may honour `reader`; the core converts any table that doesn't match it."""


class Store(Protocol):
    """Named blobs under a URI, built as `Store(uri, options)`. Names are relative, with forward slashes.

    A blob is replaced whole or not at all. Reading a missing one raises FileNotFoundError, and any other fault is an
    OSError. Methods may be called from several threads.
    """

    def read(self, name: str) -> bytes: ...

    def write(self, name: str, data: bytes) -> None: ...

    def download(self, name: str, path: str) -> None:
        """Copy a blob to a local file."""

    def upload(self, name: str, path: str, *, move: bool = False) -> None:
        """Copy a local file to a blob. With `move`, the store may take the file itself."""

    def names(self, folder: str) -> Iterable[str]:
        """The full name of every blob below a folder, which need not exist."""

    def delete(self, name: str) -> None:
        """Remove a blob if it is there."""


class Launch(NamedTuple):
    """What an executor is told about the command that it starts workers for."""

    root: str
    environ: Mapping[str, str]
    # Only the command line may be forked: a server or a caller's program has threads and imports of its own.
    may_fork: bool


class Worker(Protocol):
    """A running `barca_core.worker.serve`, seen through three file descriptors."""

    # A stream socket that carries messages both ways, and reaches its end when the worker does.
    channel: int
    # The read ends of its standard output and standard error.
    stdout: int
    stderr: int

    def interrupt(self) -> None:
        """Raise KeyboardInterrupt in the running step."""

    def kill(self) -> None:
        """End the worker and whatever it started, at once."""

    def poll(self) -> int | None:
        """The exit status, negative for a signal, or None while it runs."""

    def close(self) -> None:
        """Kill what is left and release the descriptors."""


class Executor(Protocol):
    """Starts workers. For other machines, it sets `shares_disk = False` and runs an `Outpost` for each."""

    # Whether a worker may run more than one step.
    reuses_workers: bool

    def size(self, requested: int | None) -> int:
        """How many workers to use, given `-j` or `pool_size`."""

    def start(self, launch: Launch) -> Worker: ...

    def close(self) -> None: ...
