"""Arrow's arrays and record batches."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa

from barca_core.model.digests import digest
from barca_core.plugin.tables import LibraryValues


class ArrowValues(LibraryValues):
    """Compares and shows Arrow's values by their content, however they are chunked or sliced."""

    def parts(self, value: Any) -> tuple[Any, ...] | None:
        if isinstance(value, pa.Table | pa.RecordBatch):
            schema = value.schema
            required = [field.name for field in schema if not field.nullable]
            declared = schema.metadata, required, list(filter(None, map(_metadata, schema)))
            return value.shape, schema.names, value.columns, *(declared if any(declared) else ())
        if not isinstance(value, pa.Array | pa.ChunkedArray):
            return None
        kind = value.type
        numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_temporal(kind)
        if not numeric or kind.bit_width > 64:
            return str(kind), shown_cells(value), *_unlisted(value)
        cells = value.drop_null()
        cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        width = kind.bit_width // 8
        data = cells.buffers()[1].slice(cells.offset * width, len(cells) * width) if len(cells) else b""
        return str(kind), digest(data), value.is_null().to_pylist() if value.null_count else None

    def for_display(self, value: Any) -> Any:
        if isinstance(value, pa.Array | pa.ChunkedArray):
            return shown_cells(value)
        return value.to_pylist() if isinstance(value, pa.RecordBatch) else NotImplemented


VALUES = ArrowValues()


def shown_cells(column: Any) -> list[Any]:
    """A column's values, with text for the dates and times that Python has no room for."""
    try:
        return list(column.to_pylist())
    except (OverflowError, ValueError):
        return list(map(_shown_cell, column))


def _shown_cell(cell: Any) -> Any:
    with suppress(OverflowError, ValueError):
        return cell.as_py()
    if isinstance(cell, pa.StructScalar):
        return {name: _shown_cell(part) for name, part in cell.items()}
    if isinstance(cell, pa.ListScalar):
        return shown_cells(cell.values)
    if pa.types.is_temporal(cell.type) and abs(cell.value) == 2 ** (cell.type.bit_width - 1) - 1:
        # As DuckDB and Postgres store them.
        return "infinity" if cell.value > 0 else "-infinity"
    return cell.cast(pa.string()).as_py()


def _metadata(field: Any) -> dict[str, Any]:
    """The metadata of a field and of those inside it, by path."""
    found = {field.name: field.metadata} if field.metadata else {}
    for position in range(field.type.num_fields):
        found |= {f"{field.name}.{path}": each for path, each in _metadata(field.type.field(position)).items()}
    return found


def _unlisted(column: Any) -> Iterator[Any]:
    """What `to_pylist` would leave out, at any depth: a dictionary's own order and unused values, and nanoseconds."""
    kind = column.type
    if not (kind.num_fields or pa.types.is_dictionary(kind) or getattr(kind, "unit", None) == "ns"):
        return
    cells = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_dictionary(kind):
        if cells.indices.drop_null().unique().to_pylist() != list(range(len(cells.dictionary))):
            yield cells.dictionary
        yield from _unlisted(cells.dictionary)
    elif not kind.num_fields:
        if any(rests := [count % 1000 for count in cells.view("int64").drop_null().to_pylist()]):
            yield rests
    elif pa.types.is_struct(kind):
        for child in cells.flatten():
            yield from _unlisted(child)
    elif pa.types.is_map(kind):
        yield from _unlisted(cells.view(pa.list_(kind.field(0))))
    elif hasattr(cells, "flatten"):
        yield from _unlisted(cells.flatten())
