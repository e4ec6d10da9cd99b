"""Writes and opens parquet files, with a note in the footer on what the format itself can't say."""

import json
from collections.abc import Iterable
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from barca_core.plugin import Unfit
from barca_core.plugin.parquet import HIDDEN, Note

_NOTE = "barca"
_REFUSALS = (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError)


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
        # Dictionaries pay for text, and slow numbers down.
        texts = [field.name for field in schema if not pa.types.is_primitive(field.type)]
        # Ids and times shrink to their differences. Like lz4, that is too new for some programs that read exports.
        counts = [field.name for field in schema if field.type == pa.int64() or pa.types.is_timestamp(field.type)]
        # A name with a dot could be taken for the path of a nested column.
        deltas = {name: "DELTA_BINARY_PACKED" for name in counts if self.compression == "lz4" and "." not in name}
        try:
            writer = pq.ParquetWriter(
                self.file, schema, compression=self.compression, use_dictionary=texts, column_encoding=deltas
            )
        except _REFUSALS as error:
            raise Unfit(str(error)) from None
        with writer:
            for batch in batches:
                try:
                    writer.write(batch)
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
            return opened(pa.BufferReader(buffer.getvalue())).read()
        except (*_REFUSALS, OSError) as error:
            raise Unfit(str(error)) from None


class FileReader:
    """The `ParquetInput` that a type of table reads from."""

    def __init__(self, path: str, file: Any) -> None:
        self.path = path
        self._file = file
        self.created_by: str = file.metadata.created_by
        self.schema = file.schema_arrow
        self.note: Note = json.loads((file.metadata.metadata or {}).get(_NOTE.encode(), b"{}"))

    @property
    def scannable(self) -> bool:
        return bool(types := self.schema.types) and "decimal256" not in str(types)

    def read(self) -> Any:
        return self._file.read()

    def read_data(self) -> Any:
        """The table without what its writer added for its own use."""
        table = self.read()
        if not self.note:
            return table
        added = {name.encode() for name in (_NOTE, *self.note)}
        metadata = {key: text for key, text in (table.schema.metadata or {}).items() if key not in added}
        return table.drop_columns(self.note.get(HIDDEN, [])).replace_schema_metadata(metadata or None)


def opened(source: str | BinaryIO) -> Any:
    return pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)


def _depends_on_cells(kind: Any) -> bool:
    """Parquet may rebuild a dictionary, and fails to read a fixed-size list that is null."""
    if pa.types.is_dictionary(kind) or pa.types.is_fixed_size_list(kind):
        return True
    return any(_depends_on_cells(kind.field(i).type) for i in range(kind.num_fields))
