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
    try:
        writer = pq.ParquetWriter(file, schema, compression=compression, use_dictionary=texts)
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
    return pq.ParquetFile(source)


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
