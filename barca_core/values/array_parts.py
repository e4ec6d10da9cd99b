"""What counts as the content of an array or a table, whatever its layout in memory."""

import sys
from typing import Any

from barca_core.model.digests import digest
from barca_core.values.conversion import collected, is_lazy


def array_parts(value: Any) -> tuple[Any, ...] | None:
    """The values that `value` is made of, or None if it is no array or table."""
    if is_lazy(value):
        return (collected(value),)
    for library, parts in (("numpy", _numpy), ("pandas", _pandas), ("polars", _polars), ("pyarrow", _arrow)):
        if library in sys.modules and (found := parts(sys.modules[library], value)) is not None:
            return found
    return None


def _numpy(np: Any, value: Any) -> tuple[Any, ...] | None:
    if isinstance(value, np.dtype):
        return (repr(value),)
    if type(value) is not np.ndarray:
        return None
    if value.dtype.names:
        return value.dtype, value.shape, [value[name] for name in value.dtype.names]
    # The bytes of these hold addresses or padding.
    if value.dtype.hasobject or value.dtype.char in "gG":
        cells = value.ravel().tolist()
        return value.dtype, value.shape, cells if value.dtype.hasobject else list(map(repr, cells))
    if value.dtype.kind == "f" and (missing := np.isnan(value)).any():
        value = np.where(missing, value.dtype.type("nan"), value)
    return value.dtype, value.shape, digest(np.ascontiguousarray(value).reshape(-1).view("u1"))


def _pandas(pd: Any, value: Any) -> tuple[Any, ...] | None:
    if isinstance(value, pd.DataFrame):
        return value.columns, value.index, value.attrs, [_cells(column) for _, column in value.items()]
    if isinstance(value, pd.Series):
        return value.name, value.index, value.attrs, _cells(value)
    if isinstance(value, pd.MultiIndex):
        return tuple(value.get_level_values(level) for level in range(value.nlevels))
    if isinstance(value, pd.Index):
        return value.name, getattr(value, "freqstr", None), _cells(value)
    if isinstance(value, pd.Categorical):
        return value.categories, value.ordered, value.codes
    if isinstance(value, pd.api.extensions.ExtensionArray):
        if hasattr(value, "asi8"):
            return repr(value.dtype), value.asi8
        return repr(value.dtype), value.isna(), value.dropna().tolist()
    return None


def _cells(column: Any) -> Any:
    return column.to_numpy() if isinstance(column.dtype, sys.modules["numpy"].dtype) else column.array


def _polars(pl: Any, value: Any) -> tuple[Any, ...] | None:
    if isinstance(value, pl.DataFrame):
        return value.shape, value.get_columns()
    if not isinstance(value, pl.Series):
        return None
    if value.dtype == pl.Object or "Int128" in str(value.dtype):
        return value.name, str(value.dtype), value.to_list()
    return value.name, str(value.dtype), value.to_arrow()


def _arrow(pa: Any, value: Any) -> tuple[Any, ...] | None:
    if isinstance(value, pa.Table | pa.RecordBatch):
        return value.shape, value.schema.names, value.columns
    if not isinstance(value, pa.Array | pa.ChunkedArray):
        return None
    kind = value.type
    if (
        not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_temporal(kind))
        or kind.bit_width > 64
    ):
        return str(kind), value.to_pylist()
    cells = value.drop_null()
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    width = kind.bit_width // 8
    data = cells.buffers()[1].slice(cells.offset * width, len(cells) * width) if len(cells) else b""
    return str(kind), digest(data), value.is_null().to_pylist() if value.null_count else None
