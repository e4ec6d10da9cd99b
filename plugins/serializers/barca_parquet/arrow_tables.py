"""Arrow tables in parquet."""

from typing import Any, BinaryIO

import pyarrow as pa

from barca_core.plugin import Unfit
from barca_parquet import files


def write(table: Any, file: BinaryIO, compression: str, forced: bool) -> None:
    if not table.num_columns and table.num_rows:
        raise Unfit("parquet can't count rows that have no columns")
    if len(set(table.column_names)) < table.num_columns:
        raise Unfit("two columns have the same name")
    if not forced:
        check(table)
    files.write(table.schema, [table], file, compression)


def check(table: Any) -> None:
    """Raise Unfit unless the table would come back equal."""
    if not files.round_trip(table.slice(0, 0)).schema.equals(table.schema):
        raise Unfit("parquet would change a column's type")
    doubtful = table.select([i for i, kind in enumerate(table.schema.types) if _depends_on_cells(kind)])
    if doubtful.num_columns and not files.round_trip(doubtful).equals(doubtful):
        raise Unfit("parquet would change a column's values")


def _depends_on_cells(kind: Any) -> bool:
    """Parquet may rebuild a dictionary, and fails to read a fixed-size list that is null."""
    if pa.types.is_dictionary(kind) or pa.types.is_fixed_size_list(kind):
        return True
    return any(_depends_on_cells(kind.field(i).type) for i in range(kind.num_fields))


def read(file: Any, note: files.Note) -> Any:
    table = file.read()
    if not note:
        return table
    return table.drop_columns(note.get("hidden", [])).replace_schema_metadata(None)
