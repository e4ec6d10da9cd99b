"""What a serializer for parquet hands to a type of table, which knows best how to store and scan its own."""

from collections.abc import Iterable
from typing import Any, BinaryIO, Protocol

# Plain data in a file's footer, on what parquet itself can't say. A type of table keeps its own under its name.
Note = dict[str, Any]
# The key of a note's entry that lists the columns that hold only row numbers. Other libraries leave those out.
HIDDEN = "hidden"
_INTEGERS = ("int", "uint")


class ParquetOutput(Protocol):
    """A parquet file to be written once. Tables and schemas are Arrow's, and each method may raise `Unfit`."""

    # For a library that has a writer of its own.
    file: BinaryIO
    # "lz4", "snappy", "zstd", "gzip" or "none".
    compression: str
    # Whether the user named the format, and so accepts its usual conversions.
    forced: bool

    def write_table(self, table: Any, note: Note | None = None) -> None:
        """Write a table that, unless `forced`, is checked to come back equal."""

    def write_batches(self, schema: Any, batches: Iterable[Any], note: Note | None = None) -> None:
        """Write tables or record batches as they come, unchecked."""

    def footer(self, note: Note) -> dict[str, str]:
        """The metadata in which a library's own writer keeps a note."""

    def check(self, table: Any) -> None:
        """Raise `Unfit` unless the table would come back equal."""

    def round_trip(self, table: Any) -> Any:
        """What would come back if the table were written."""


class ParquetInput(Protocol):
    """An open parquet file, which any type of table may have written."""

    path: str
    note: Note

    @property
    def schema(self) -> Any:
        """Its columns, as an Arrow schema."""

    @property
    def scannable(self) -> bool:
        """False if it has no columns, or decimals so wide that only Arrow reads them exactly."""

    def read(self) -> Any:
        """Every column, as an Arrow table."""


def data_fields(schema: Any) -> list[Any]:
    """All of an Arrow schema but the column in which Arrow keeps a data frame's row numbers."""
    return [each for each in schema if each.name != "__index_level_0__" or not str(each.type).startswith(_INTEGERS)]
