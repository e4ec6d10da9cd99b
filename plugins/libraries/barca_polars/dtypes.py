"""The types that only polars has, and those that it lacks."""

from typing import Any

import polars as pl

_WIDE = ("Int128", "UInt128")
# The versions that have no extension types also refuse a dictionary of anything but text.
READS_ALL_TYPES = hasattr(pl, "Extension")


def wide_columns(frame: Any) -> dict[str, str]:
    """The dtype of each column of 128-bit integers, which no other library reads."""
    return {name: str(dtype) for name, dtype in frame.collect_schema().items() if str(dtype) in _WIDE}


def as_decimals(frame: Any) -> Any:
    return frame.cast(dict.fromkeys(wide, pl.Decimal(38, 0))) if (wide := wide_columns(frame)) else frame


def is_foreign(field: Any) -> bool:
    """Whether this version of polars would fail on an Arrow column."""
    if READS_ALL_TYPES:
        return False
    import pyarrow as pa

    if pa.types.is_dictionary(field.type):
        return field.type.value_type not in (pa.string(), pa.large_string())
    return isinstance(field.type, pa.BaseExtensionType) or b"ARROW:extension:name" in (field.metadata or {})


def without_foreign(table: Any) -> Any:
    """An Arrow table with the plain values of each column that this version of polars would fail on."""
    for position, field in enumerate(table.schema):
        if is_foreign(field):
            kind = field.type
            plain = kind.value_type if hasattr(kind, "index_type") else getattr(kind, "storage_type", kind)
            table = table.set_column(position, field.name, table.column(position).cast(plain))
    return table
