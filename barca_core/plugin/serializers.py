"""What a serializer may do besides `dump` and `load`."""

from collections.abc import Callable
from typing import Any, BinaryIO, Protocol

from barca_core.host.interfaces import Serializer
from barca_core.model.nodes import Reader
from barca_core.model.results import Shape
from barca_core.model.serializing import Stored
from barca_core.plugin.tables import LibraryValues, TableType


class LibraryLookup(Protocol):
    """The data libraries' plugins, as a serializer sees them."""

    @property
    def default_reader(self) -> Reader:
        """The type of table that a parameter with no annotation receives, or "" if no plugin provides one."""

    def readers(self) -> list[Reader]:
        """The name of every type of table."""

    def table_type(self, reader: Reader) -> TableType:
        """The type of table with that name."""

    def type_of(self, value: object) -> TableType | None:
        """The type of table that `value` is, if it is a table."""

    def values_of(self, value: object) -> LibraryValues:
        """What the plugin of the library that defines `value`'s class knows of it."""

    def lazy_reducers(self) -> dict[type, Callable[[Any], Any]]:
        """Entries for a pickler's `dispatch_table` that store a lazy table's rows in place of its query."""


class BaseSerializer(Serializer):
    """A serializer with a default for each optional method. One that doesn't subclass this gets these defaults."""

    # barca sets this once it has built the serializer.
    libraries: LibraryLookup
    # Whether `status --sample` loads an artifact.
    sampled = True

    def shape(self, value: Any, open_artifact: Callable[[], BinaryIO]) -> Shape | None:
        """What `status` says of a value that has just been written. None describes the value itself."""
        return None

    def wrote_unshared(self) -> bool:
        """Whether the value just written is just what `load` would give, and shares no part that can be changed.

        If nothing refers to the value itself either, the next step may be given it in place of a copy.
        """
        return False

    def first_rows(self, stored: Stored, count: int) -> Any:
        """At least the first rows of a stored table, as a table or a list of dicts. None has the whole value loaded."""
        return None

    def parquet_path(self, stored: Stored) -> str | None:
        """A parquet file with the artifact's rows, so that many keys can be scanned as one table. None loads them."""
        return None

    def written_by(self, stored: Stored) -> Reader:
        """The reader that gives back a table like the one that was written, if reading with "" would not."""
        return ""

    def export(self, stored: Stored, path: str) -> None:
        """Write the artifact to a sink's file of the same format."""
        from shutil import copyfile

        copyfile(stored.path, path)
