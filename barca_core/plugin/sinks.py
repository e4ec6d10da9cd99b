"""What a store adds so that sinks can be written to its URLs."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from barca_core.model.tuples import NamedTuple

# By URL scheme, the project's `storage_options`.
StorageOptions = Mapping[str, Mapping[str, Any]]

# How the name of a file that is still being written begins. Listings leave such files out.
TEMPORARY = ".barca-tmp-"


class Destination(Protocol):
    """The folder that a sink writes to. Names are relative to it, with forward slashes.

    A file's state is a text that changes when the file does, such as its size and its ETag.
    """

    def states(self, names: list[str]) -> list[str]:
        """The state of each of these files, which are directly in the folder, or "" for one that is missing."""

    def files(self, folder: str) -> dict[str, str]:
        """The state of every file below `folder`, which is "" or ends with a slash."""

    def read(self, name: str) -> bytes:
        """A small file's content. Only the sink of an `output_dir()` needs this, for its list of files."""

    def put(self, name: str, source: str) -> None:
        """Replace a file, whole or not at all, with a local one that is not needed afterwards."""

    def remove(self, names: Iterable[str]) -> None: ...


class SinkLocation(NamedTuple):
    """Where a sink's path leads. A store's static method `locate_sink(url, storage_options)` returns one."""

    folder: Destination
    # The file's name, or "" for a dataset, whose path ends with a slash.
    name: str
