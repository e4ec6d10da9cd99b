"""Arrow's arrays and record batches."""

from typing import Any

import pyarrow as pa

from barca_core.model.digests import digest
from barca_core.plugin.tables import LibraryValues


class ArrowValues(LibraryValues):
    """Compares and shows Arrow's values by their content, however they are chunked or sliced."""

    def parts(self, value: Any) -> tuple[Any, ...] | None:
        if isinstance(value, pa.Table | pa.RecordBatch):
            return value.shape, value.schema.names, value.columns
        if not isinstance(value, pa.Array | pa.ChunkedArray):
            return None
        kind = value.type
        numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_temporal(kind)
        if not numeric or kind.bit_width > 64:
            return str(kind), value.to_pylist()
        cells = value.drop_null()
        cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        width = kind.bit_width // 8
        data = cells.buffers()[1].slice(cells.offset * width, len(cells) * width) if len(cells) else b""
        return str(kind), digest(data), value.is_null().to_pylist() if value.null_count else None

    def for_display(self, value: Any) -> Any:
        return value.to_pylist() if hasattr(value, "to_pylist") else NotImplemented


VALUES = ArrowValues()
