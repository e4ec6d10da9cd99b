"""Mends the Arrow type that DuckDB 1.1 gives a map: it lets a key be null, which Arrow and parquet refuse."""

from typing import Any

import pyarrow as pa


def with_valid_maps(rows: Any) -> Any:
    """The table or record batch, cast if it has such a map."""
    return rows.cast(valid_schema(rows.schema)) if any(map(_needs_mending, rows.schema.types)) else rows


def valid_schema(schema: Any) -> Any:
    return pa.schema(map(_valid_field, schema), schema.metadata)


def _needs_mending(kind: Any) -> bool:
    if pa.types.is_map(kind) and kind.key_field.nullable:
        return True
    return any(_needs_mending(kind.field(position).type) for position in range(kind.num_fields))


def _valid_field(field: Any) -> Any:
    if not _needs_mending(kind := field.type):
        return field
    if pa.types.is_map(kind):
        kind = pa.map_(_valid_field(kind.key_field).with_nullable(False), _valid_field(kind.item_field))
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(_valid_field, kind))
    elif pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        kind = pa.list_(_valid_field(kind.value_field), getattr(kind, "list_size", -1))
    return field.with_type(kind)
