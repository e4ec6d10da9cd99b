"""Writes and opens parquet files, with a note in the footer on what the format itself can't say."""

import json
from collections.abc import Iterable
from contextlib import closing
from functools import cache, cached_property
from typing import Any, BinaryIO

import pyarrow as pa

# What `pyarrow.parquet` wraps. Importing that loads the client of every cloud, which takes longer than most steps.
from pyarrow._parquet import ParquetReader, ParquetWriter

from barca_core.plugin import Stored, Unfit
from barca_core.plugin.parquet import HIDDEN, Note

_NOTE = "barca"
_REFUSALS = (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError)
_BUFFER_BYTES = 1 << 20
# For fewer, handing the columns to threads takes longer than reading them.
_CELLS_FOR_THREADS = 200_000


class FileWriter:
    """The `ParquetOutput` that a type of table writes to."""

    def __init__(self, file: BinaryIO, compression: str, forced: bool) -> None:
        self.file = file
        self.compression = compression
        self.forced = forced

    def write_table(self, table: Any, note: Note | None = None) -> None:
        if not table.num_columns and table.num_rows:
            raise Unfit("parquet can't count rows that have no columns")
        if len(set(table.column_names)) < table.num_columns:
            raise Unfit("two columns have the same name")
        if not self.forced:
            self.check(table)
        self.write_batches(table.schema, [table], note)

    def write_batches(self, schema: Any, batches: Iterable[Any], note: Note | None = None) -> None:
        columns = list(zip(schema.names, schema.types, strict=True))
        # Dictionaries pay for text, and slow numbers down.
        texts = [name for name, kind in columns if not pa.types.is_primitive(kind)]
        # Ids and times shrink to their differences. Like lz4, that is too new for some programs that read exports.
        counts = [name for name, kind in columns if pa.types.is_int64(kind) or pa.types.is_timestamp(kind)]
        # A name with a dot could be taken for the path of a nested column.
        deltas = {name: "DELTA_BINARY_PACKED" for name in counts if self.compression == "lz4" and "." not in name}
        # A page ends only between runs of rows, and long runs of long texts would overflow one.
        is_narrow = all(pa.types.is_primitive(kind) or pa.types.is_dictionary(kind) for _, kind in columns)
        try:
            writer = ParquetWriter(
                self.file,
                schema,
                version="2.6",
                writer_engine_version="V2",
                data_page_version="1.0",
                compression=self.compression,
                use_dictionary=texts,
                column_encoding=deltas,
                write_batch_size=16384 if is_narrow else 1024,
                **_long_pages(),
            )
        except _REFUSALS as error:
            raise Unfit(str(error)) from None
        with closing(writer):
            for batch in batches:
                table = batch if isinstance(batch, pa.Table) else pa.Table.from_batches([batch])
                try:
                    writer.write_table(table)
                except _REFUSALS as error:
                    raise Unfit(str(error)) from None
            if note:
                writer.add_key_value_metadata(self.footer(note))

    def footer(self, note: Note) -> dict[str, str]:
        return {_NOTE: json.dumps(note)}

    def check(self, table: Any) -> None:
        if not self.round_trip(table.slice(0, 0)).schema.equals(table.schema):
            raise Unfit("parquet would change a column's type")
        doubtful = table.select([i for i, kind in enumerate(table.schema.types) if _depends_on_cells(kind)])
        if doubtful.num_columns and not self.round_trip(doubtful).equals(doubtful):
            raise Unfit("parquet would change a column's values")

    def round_trip(self, table: Any) -> Any:
        buffer = pa.BufferOutputStream()
        FileWriter(buffer, "none", self.forced).write_batches(table.schema, [table])
        try:
            return read_all(opened(pa.BufferReader(buffer.getvalue())))
        except (*_REFUSALS, OSError) as error:
            raise Unfit(str(error)) from None


class FileReader:
    """The `ParquetInput` that a type of table reads from."""

    def __init__(self, stored: Stored) -> None:
        self.path = stored.path
        self.file = opened(pa.BufferReader(stored.read()) if stored.in_memory else stored.path)
        self.note: Note = json.loads((self.file.metadata.metadata or {}).get(_NOTE.encode(), b"{}").decode())

    def close(self) -> None:
        self.file.close()

    @cached_property
    def schema(self) -> Any:
        return self.file.schema_arrow

    @property
    def scannable(self) -> bool:
        return bool(types := self.schema.types) and "decimal256" not in str(types)

    def read(self) -> Any:
        return read_all(self.file)

    def read_data(self) -> Any:
        """The table without what its writer added for its own use."""
        table = self.read()
        if not self.note:
            return table
        added = {name.encode() for name in (_NOTE, *self.note)}
        metadata = {key: text for key, text in (table.schema.metadata or {}).items() if key not in added}
        return table.drop_columns(self.note.get(HIDDEN, [])).replace_schema_metadata(metadata or None)


def opened(source: Any) -> Any:
    """A `ParquetReader` of a path or a file."""
    file = ParquetReader()
    buffer_size = _BUFFER_BYTES if isinstance(source, str) else 0
    file.open(source, buffer_size=buffer_size, pre_buffer=False, arrow_extensions_enabled=True)
    return file


def read_all(file: Any) -> Any:
    footer = file.metadata
    cells = footer.num_rows * footer.num_columns
    return file.read_all(use_threads=cells >= _CELLS_FOR_THREADS)


@cache
def _long_pages() -> dict[str, int]:
    """Newer versions of pyarrow end a page after 20,000 rows unless told otherwise, and write a fifth more slowly."""
    option = {"max_rows_per_page": 1 << 17}
    try:
        ParquetWriter(pa.MockOutputStream(), pa.schema([]), writer_engine_version="V2", **option).close()
    except TypeError:
        return {}
    return option


def _depends_on_cells(kind: Any) -> bool:
    """Parquet may rebuild a dictionary, and fails to read a fixed-size list that is null."""
    if pa.types.is_dictionary(kind) or pa.types.is_fixed_size_list(kind):
        return True
    return any(_depends_on_cells(kind.field(i).type) for i in range(kind.num_fields))
