"""Writes and opens parquet files, with a note in the footer on what the format itself can't say."""

import json
from collections.abc import Iterable
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from barca_core.plugin import Unfit

NOTE = "barca"
# "pandas": how to rebuild a frame. "duckdb", "polars": types to restore. "hidden": columns that hold row numbers.
Note = dict[str, Any]

REFUSALS = (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError)


def write(schema: Any, tables: Iterable[Any], file: Any, compression: str, note: Note | None = None) -> None:
    # Dictionaries pay for text, and slow numbers down.
    texts = [field.name for field in schema if not pa.types.is_primitive(field.type)]
    # Ids and times shrink to their differences. Like lz4, that is too new for some programs that an export goes to.
    counts = [field.name for field in schema if field.type == pa.int64() or pa.types.is_timestamp(field.type)]
    # A name with a dot could be taken for the path of a nested column.
    deltas = {name: "DELTA_BINARY_PACKED" for name in counts if compression == "lz4" and "." not in name}
    try:
        writer = pq.ParquetWriter(file, schema, compression=compression, use_dictionary=texts, column_encoding=deltas)
    except REFUSALS as error:
        raise Unfit(str(error)) from None
    with writer:
        for table in tables:
            try:
                writer.write(table)
            except REFUSALS as error:
                raise Unfit(str(error)) from None
        if note:
            writer.add_key_value_metadata({NOTE: json.dumps(note)})


def opened(source: str | BinaryIO) -> Any:
    return pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)


def note_of(file: Any) -> Note:
    note: Note = json.loads((file.metadata.metadata or {}).get(NOTE.encode(), b"{}"))
    return note


def round_trip(table: Any) -> Any:
    buffer = pa.BufferOutputStream()
    write(table.schema, [table], buffer, "none")
    try:
        return opened(pa.BufferReader(buffer.getvalue())).read()
    except (*REFUSALS, OSError) as error:
        raise Unfit(str(error)) from None
