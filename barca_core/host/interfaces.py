"""The interfaces of stores and executors. Each class is built with its own `[plugins.<name>]` table."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from barca_core.model.tuples import NamedTuple

Options = Mapping[str, Any]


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
