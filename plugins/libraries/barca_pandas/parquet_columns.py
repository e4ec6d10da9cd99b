"""Which pandas columns parquet can hold exactly, and how to rebuild each one from Arrow."""

import datetime
import decimal
from functools import cache
from operator import attrgetter
from typing import Any

import msgpack
import numpy as np
import pandas as pd
import pyarrow as pa

from barca_core.plugin import Unfit
from barca_core.plugin.parquet import ParquetOutput
from barca_pandas.values import column_cells

# Plain data, kept in the file's note.
Recipe = dict[str, Any]

_MISSING = {"None": None, "nan": float("nan"), "NA": pd.NA, "NaT": pd.NaT}
MOST_LABELS = 200_000
_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
# numpy works a name out each time, in Python.
_name_of = cache(attrgetter("name"))


def describe(column: Any, output: ParquetOutput) -> Recipe:
    """How to rebuild a column's array from what `to_array` makes of it. Raises Unfit if it can't be done."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        if dtype.kind == "O":
            return {"kind": "object", "missing": _check_objects(np.asarray(column), output)}
        if dtype.kind in "biufmM" and dtype.isnative and dtype.char != "g":
            return {"kind": "numpy", "dtype": _name_of(dtype)}
    elif isinstance(dtype, pd.CategoricalDtype) and dtype.categories.name is not None:
        if type(name := dtype.categories.name) is str:
            unnamed = column.rename_categories(dtype.categories.rename(None))
            return {**describe(unnamed, output), "name": name}
    elif is_binned(dtype):
        bins = dtype.categories
        left, right = describe_labels(bins.left, output), describe_labels(bins.right, output)
        return {
            **describe(column.rename_categories(str), output),
            "bins": {"left": left, "right": right, "closed": bins.closed},
        }
    elif isinstance(dtype, pd.PeriodDtype):
        return {"kind": "period", "dtype": dtype.name}
    elif isinstance(dtype, pd.CategoricalDtype):
        return {"kind": "category", "categories": describe_labels(dtype.categories, output), "ordered": dtype.ordered}
    elif isinstance(dtype, pd.StringDtype):
        return {"kind": "string", "storage": dtype.storage, "nan": dtype.na_value is not pd.NA}
    elif isinstance(dtype, pd.DatetimeTZDtype):
        if (zone := _zone_name(dtype.tz)) is not None:
            return {"kind": "zoned", "unit": dtype.unit, "zone": zone}
    elif isinstance(dtype, pd.ArrowDtype):
        output.check(pa.table({"cells": pa.array(column)}))
        return {"kind": "arrow"}
    elif isinstance(column, _MASKED) and not (dtype.kind == "f" and _has_nan(column)):
        return {"kind": "named", "dtype": dtype.name}
    raise Unfit(f"parquet would change a column of dtype {dtype}")


def is_binned(dtype: Any) -> bool:
    return isinstance(dtype, pd.CategoricalDtype) and isinstance(dtype.categories, pd.IntervalIndex)


def as_text(bins: Any) -> Any:
    """What `pd.cut` makes, with categories such as "(0, 5]": parquet has no form for the intervals themselves."""
    return pd.CategoricalIndex(bins.array.rename_categories(str), name=bins.name)


def to_array(cells: Any) -> Any:
    """A column's array in Arrow, with nulls for whatever pandas takes to be missing."""
    dtype = cells.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        labels = (cells.rename_categories(str) if is_binned(dtype) else cells).categories
        codes = pa.array(cells.codes, mask=cells.codes < 0 if cells.codes.min(initial=0) < 0 else None)
        return pa.DictionaryArray.from_arrays(codes, to_array(column_cells(labels)), ordered=dtype.ordered, safe=False)
    if not isinstance(dtype, np.dtype):
        return pa.array(cells, from_pandas=True)
    cells = np.asarray(cells)
    if dtype.kind in "biu" or not len(cells):
        return pa.array(cells)
    # Arrow looks at each cell for NaN and NaT, which takes ten times as long as finding the least.
    if dtype.kind == "f" and (least := cells.min()) == least:
        return pa.array(cells)
    if dtype.kind in "mM" and (counts := cells.view("int64")).min() != pd.NaT.value:
        return pa.array(counts).view(pa.from_numpy_dtype(dtype))
    return pa.array(cells, from_pandas=True)


def describe_labels(labels: Any, output: ParquetOutput) -> Recipe:
    """A recipe that holds the values too, for column names and categories."""
    if len(labels) > MOST_LABELS:
        raise Unfit("it has too many categories for a file's footer")
    cells = column_cells(labels)
    recipe, values = describe(cells, output), cells.tolist()
    if recipe["kind"] not in ("numpy", "string", "object") or len(kinds := set(map(type, values))) > 1:
        raise Unfit("its labels or categories are of several types")
    if not kinds <= {str, int, bool, float} or labels.dtype.kind in "mM":
        raise Unfit("its labels or categories are no strings or numbers")
    return {**recipe, "values": values}


def _has_nan(column: Any) -> bool:
    return bool(np.isnan(column.to_numpy("float64", na_value=0)).any())


def _zone_name(zone: Any) -> str | None:
    name = str(zone)
    try:
        named = pd.DatetimeTZDtype(tz=name).tz
    except (KeyError, ValueError, TypeError):
        return None
    return name if type(named) is type(zone) and named == zone else None


def _check_objects(cells: Any, output: ParquetOutput) -> str:
    """The name of the value that stands for a missing one."""
    absent = pd.isna(cells)
    markers = set(map(type, cells[absent]))
    missing = [name for name, marker in _MISSING.items() if markers <= {type(marker)}]
    values = cells[~absent].tolist()
    kinds = set(map(type, values))
    if not missing or len(kinds) > 1 or not _survive(values, kinds.pop() if kinds else str, output):
        raise Unfit("parquet would change a column of Python objects")
    return missing[0]


def _survive(values: list[Any], kind: type, output: ParquetOutput) -> bool:
    if kind is datetime.time:
        return all(value.tzinfo is None and not value.fold for value in values)
    if kind is decimal.Decimal:
        exponents = {value.as_tuple().exponent if value or not value.is_signed() else "-0" for value in values}
        return len(exponents) == 1 and isinstance(exponent := exponents.pop(), int) and exponent <= 0
    if kind in (list, dict):
        try:
            packed = msgpack.packb(values, strict_types=True)
            back = output.round_trip(pa.table({"cells": pa.array(values, from_pandas=True)}))["cells"].to_pylist()
            # A bytearray packs like bytes.
            return bool(packed == msgpack.packb(back, strict_types=True)) and repr(values) == repr(back)
        except (NotImplementedError, TypeError, ValueError, OverflowError):
            return False
    return kind in (str, bytes, bool, int, float, datetime.date)


def rebuild(column: Any, recipe: Recipe) -> Any:
    """An array that the consumer may write to."""
    kind = recipe["kind"]
    if kind == "numpy":
        return _cells(column, recipe["dtype"])
    if kind == "object":
        text = pa.types.is_string(column.type)
        cells = _cells(column, "O") if text else np.fromiter(column.to_pylist(), object, len(column))
        if recipe["missing"] != "None":
            cells[_cells(column.is_null(), "bool")] = _MISSING[recipe["missing"]]
        return cells
    if kind == "category":
        categories = as_index(rebuild_labels(recipe["categories"]))
        codes = _codes(column, categories)
        if bins := recipe.get("bins"):
            edges = rebuild_labels(bins["left"]), rebuild_labels(bins["right"])
            categories = pd.IntervalIndex.from_arrays(*edges, bins["closed"])
        dtype = pd.CategoricalDtype(categories.rename(recipe.get("name")), recipe["ordered"])
        return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)
    if kind == "period":
        counts = column.cast(pa.int64()).fill_null(pd.NaT.value)
        return pd.arrays.PeriodArray(_cells(counts, "int64"), dtype=pd.api.types.pandas_dtype(recipe["dtype"]))
    if kind == "zoned":
        moments = pd.DatetimeIndex(_cells(column, f"datetime64[{recipe['unit']}]"))
        return moments.tz_localize("UTC").tz_convert(recipe["zone"]).array
    if kind == "arrow":
        return pd.arrays.ArrowExtensionArray(column)
    return _dtype(recipe).__from_arrow__(column)


def rebuild_labels(recipe: Recipe) -> Any:
    if recipe["kind"] == "string":
        return pd.array(recipe["values"], dtype=_dtype(recipe))
    return np.array(recipe["values"], recipe.get("dtype", object))


def as_index(cells: Any) -> Any:
    return pd.Index(cells, dtype=cells.dtype, copy=False)


def _dtype(recipe: Recipe) -> Any:
    if recipe["kind"] == "named":
        return pd.api.types.pandas_dtype(recipe["dtype"])
    return pd.StringDtype(recipe["storage"], **({"na_value": np.nan} if recipe["nan"] else {}))


def _cells(column: Any, dtype: str) -> Any:
    if column.num_chunks == 1 and not column.null_count and _is_laid_out_as(column.type, dtype):
        chunk = column.chunk(0)
        # pyarrow's own view is read-only. Nothing else holds this buffer, so it can be the consumer's.
        if len(chunk) and (buffer := chunk.buffers()[1]).is_mutable:
            return np.frombuffer(buffer, dtype, len(chunk), chunk.offset * np.dtype(dtype).itemsize)
    cells = np.empty(len(column), dtype)
    start = 0
    for chunk in column.chunks:
        cells[start : start + len(chunk)] = chunk.to_numpy(zero_copy_only=False)
        start += len(chunk)
    return cells


@cache
def _is_laid_out_as(kind: Any, dtype: str) -> bool:
    return pa.types.is_primitive(kind) and pa.array([], kind).to_numpy(zero_copy_only=False).dtype == dtype != "bool"


def _codes(column: Any, categories: Any) -> Any:
    """Parquet keeps a dictionary of its own for each row group, or none."""
    codes = np.empty(len(column), np.min_scalar_type(-len(categories) - 1))
    start = 0
    for chunk in column.chunks:
        if chunk.null_count < len(chunk):
            encoded = chunk if pa.types.is_dictionary(chunk.type) else chunk.dictionary_encode()
            known = categories.get_indexer(pd.Index(encoded.dictionary.to_pylist(), dtype=categories.dtype))
            positions = (encoded.indices.fill_null(-1) if chunk.null_count else encoded.indices).to_numpy()
            if not np.array_equal(known, np.arange(len(known))):
                positions = np.append(known, -1).astype(codes.dtype).take(positions)
            codes[start : start + len(chunk)] = positions
        else:
            codes[start : start + len(chunk)] = -1
        start += len(chunk)
    return codes
