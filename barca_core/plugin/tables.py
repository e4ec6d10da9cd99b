"""The interfaces of a data library's plugin: its types of table, and its other values.

Tables pass from one library to another as Arrow tables, so no plugin has to know a second library.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar

from barca_core.model.errors import InfraError
from barca_core.model.nodes import Reader
from barca_core.model.results import Shape
from barca_core.model.serializing import Unfit

if TYPE_CHECKING:
    from barca_core.plugin.parquet import ParquetInput, ParquetOutput

# The value of each dimension, for one partition key.
KeyValues = tuple[Any, ...]


class TableType:
    """One class of table, such as a library's data frame, and all that barca does with one.

    A subclass sets `table_class` and writes `to_arrow` and `from_arrow`. The other methods work through those two,
    and are there to be replaced where the library has a faster or a more exact way.
    """

    table_class: ClassVar[type]
    # The library and the oldest version of it that this class works with.
    requires: ClassVar[tuple[ModuleType, str] | None] = None
    # A lazy table is a query, which runs each time its rows are asked for.
    lazy: ClassVar[bool] = False
    # Whether the library's own CSV reader makes dates of text that looks like them.
    infers_dates: ClassVar[bool] = False

    def __init__(self, name: Reader) -> None:
        self.name = name

    def to_arrow(self, table: Any) -> Any:
        """An Arrow table with the same rows and no number changed. Raises `Unfit` if there is none."""
        raise NotImplementedError

    def from_arrow(self, table: Any) -> Any:
        """A table of this type, which its receiver may change, with no number changed."""
        raise NotImplementedError

    def is_exact_in_arrow(self, table: Any) -> bool:
        """Whether `from_arrow(to_arrow(table))` loses nothing. If not, the table is pickled."""
        return False

    def from_sibling(self, table: Any) -> Any:
        """An eager table of another type as one of this type, or None to have it converted through Arrow."""
        return None

    def parts(self, table: Any) -> tuple[Any, ...] | None:
        """The values that an eager table's fingerprint covers. None takes the state that pickle would."""
        return (self.to_arrow(table),) if self.is_exact_in_arrow(table) else None

    def shape(self, table: Any) -> Shape:
        """What `status` says of a table. For a lazy one, it should not run the query."""
        rows = self.to_arrow(table)
        return table_shape(len(rows), zip(rows.column_names, rows.schema.types, strict=True))

    def rows(self, table: Any, limit: int | None) -> list[dict[Any, Any]]:
        """An eager table's first rows, for display."""
        return list(self.to_arrow(table)[:limit].to_pylist())

    def cells(self, table: Any, column: str) -> list[Any] | None:
        """An eager table's values in one column, or None if it has no such column."""
        rows = self.to_arrow(table)
        return rows[column].to_pylist() if column in rows.column_names else None

    def take(self, table: Any, groups: Iterable[list[int]]) -> list[Any]:
        """For each list of positions, a table with those rows of an eager one."""
        rows = self.to_arrow(table)
        return [self.from_arrow(rows.take(positions) if positions else rows[:0]) for positions in groups]

    def from_dataset(self, dataset: Any) -> Any:
        """One table over an Arrow dataset. A lazy type should scan it, and not load it."""
        return self.from_arrow(dataset.to_table())

    def collect(self, table: Any) -> Any:
        """A lazy table's rows, as an eager table of any type."""
        return self.to_arrow(table)

    def reduce(self, table: Any) -> tuple[Any, ...]:
        """How to pickle a lazy table with its rows: its query would read files as they are when it is run."""
        return self.from_arrow, (self.to_arrow(table),)

    def during_step(self, inputs: Mapping[str, Any]) -> AbstractContextManager[None]:
        """Entered around a step that receives tables of this type, which are given by parameter."""
        return nullcontext()

    def end_step(self) -> None:
        """For a lazy type, called after every step in a process that has imported its library."""

    def write_parquet(self, table: Any, output: "ParquetOutput") -> None:
        """Raises `Unfit` unless the table is lazy, would come back exactly, or is `forced`."""
        if not (self.lazy or output.forced or self.is_exact_in_arrow(table)):
            raise Unfit("parquet would not give it back exactly")
        output.write_table(self.to_arrow(table), {self.name: None})

    def read_parquet(self, source: "ParquetInput") -> Any:
        """The file as a table of this type, or None to have it read as Arrow and converted."""
        return None

    def write_csv(self, table: Any, file: BinaryIO) -> None:
        """An eager table's header and rows, in UTF-8."""
        import csv

        rows = self.to_arrow(table)
        check_flat(rows.num_columns, nested=any(kind.num_fields for kind in rows.schema.types))
        writer = csv.writer(CsvLines(file), lineterminator=CsvLines.terminator)
        writer.writerow(rows.column_names)
        for batch in rows.to_batches(max_chunksize=10_000):
            writer.writerows(zip(*(column.to_pylist() for column in batch.columns), strict=True))


class CommonTableType(TableType):
    """The type of the Arrow table itself, which also does the work that is the same for every library."""

    def from_rows(self, rows: Sequence[Mapping[Any, Any]]) -> Any:
        """A table with a column for each name in any row. Raises `Unfit` if a column's values share no type."""
        raise NotImplementedError

    def keyed_dataset(self, sources: Sequence[Any], dimensions: Sequence[str], keys: Sequence[KeyValues]) -> Any:
        """Each key's table or parquet file as one dataset, with a column for each dimension."""
        raise NotImplementedError

    def with_texts(self, table: Any, texts_of: Callable[[str, Any, Any], list[str | None] | None]) -> Any:
        """The table with `texts_of(the type's name, field, column)` for each column of an extension type."""
        raise NotImplementedError

    def groups(self, table: Any, columns: Sequence[str], rest: Any) -> Iterator[tuple[KeyValues, Any]]:
        """Each combination of values in `table`'s columns, with the same rows of `rest`."""
        raise NotImplementedError


class LibraryValues:
    """What barca needs to know of a library's values other than tables, such as arrays and scalars.

    A library's package has an instance of a subclass, named `VALUES`, in its module `values`.
    """

    def parts(self, value: Any) -> tuple[Any, ...] | None:
        """The values that a fingerprint covers, whatever the layout in memory. None takes pickle's state."""
        return None

    def for_display(self, value: Any) -> Any:
        """A value that is nearer to JSON, or NotImplemented."""
        return NotImplemented

    def extension_texts(self, field: Any, column: Any) -> list[str | None] | None:
        """How to show an Arrow column of an extension type named "<package>.<type>". None shows what is stored."""
        return None

    def as_builtin(self, value: Any) -> Any:
        """The same numbers or text in Python's own types, for a step that names JSON, or NotImplemented."""
        return NotImplemented

    def is_bool(self, value: Any) -> bool:
        """Whether a sensor that returns this has returned True or False."""
        return False

    def is_sequence(self, value: Any) -> bool:
        """Whether a preview may take the value's length and a slice of it."""
        return False


def require_version(library: ModuleType, oldest: str) -> None:
    """Raise an error that names the version needed, if the library is older."""
    name, found = library.__name__, library.__version__
    if _release(found) < _release(oldest):
        raise InfraError(
            f"barca needs {name} {oldest} or later, and {found} is installed.", f"Run: pip install '{name}>={oldest}'"
        )


def table_shape(rows: int | None, columns: Iterable[tuple[object, object]]) -> Shape:
    """A table's shape, from its number of rows, if that is known, and each column's name and type."""
    return {"type": "table", "rows": rows, "columns": [{"name": str(name), "type": str(t)} for name, t in columns]}


def check_flat(columns: int, nested: bool) -> None:
    """Raise `Unfit` for a table that CSV can't hold."""
    if nested or not columns:
        raise Unfit("CSV has no form for nested columns" if nested else "the table has no columns")


def distinct_names(names: Iterable[str]) -> list[str]:
    """Columns' names as SQL needs them, where case doesn't count. A repeated one gets a number: `id`, `id_1`."""
    taken: dict[str, str] = {}
    for name in names:
        candidate, number = name, 0
        while candidate.lower() in taken:
            number += 1
            candidate = f"{name}_{number}"
        taken[candidate.lower()] = candidate
    return list(taken.values())


def quoted(name: str) -> str:
    """A name as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


class CsvLines(io.TextIOBase):
    """A binary file as a `csv.writer` needs it. With `terminator`, it gets UTF-8 lines that end in a line feed."""

    # Before Python 3.13, a text with a carriage return is quoted only if the terminator has one.
    terminator = "\r\n"

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, row: str) -> int:
        self._file.write(f"{row.removesuffix(self.terminator)}\n".encode())
        return len(row)
