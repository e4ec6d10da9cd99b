"""pandas frames in parquet, with their labels, index and dtypes in the file's note."""

import base64
import json
import warnings
from functools import lru_cache
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow.pandas_compat import get_logical_type

from barca_core.plugin import Unfit
from barca_core.plugin.parquet import HIDDEN, Note, ParquetInput, ParquetOutput
from barca_pandas.parquet_columns import (
    MOST_LABELS,
    Recipe,
    as_index,
    as_text,
    describe,
    describe_labels,
    is_binned,
    rebuild,
    rebuild_labels,
    to_array,
)
from barca_pandas.values import column_cells, own_levels

_NOTE = "pandas"
# For fewer, starting pyarrow's threads takes longer than converting does, and a copy costs next to nothing.
_MANY_CELLS = 200_000
_MOST_SCHEMAS = 16
# What pyarrow makes of frames that differ only in their rows: the columns' names, and its own metadata for pandas.
_schemas: dict[str, tuple[list[str], dict[str, Any]]] = {}


def write(frame: Any, output: ParquetOutput) -> None:
    # The public way makes a Series of each, which takes longer than writing a short column.
    columns = list(frame._iter_column_arrays())
    try:
        recipe = _describe(frame, columns, output)
    except Unfit:
        if not output.forced:
            raise
        recipe = None
    try:
        table = _to_arrow(frame, columns, recipe) if recipe else _converted(frame)
    except (NotImplementedError, ValueError, TypeError, OverflowError) as error:
        raise Unfit("; ".join(map(str, error.args))) from None
    note: Note = {_NOTE: recipe}
    if not _is_numbered(frame) and frame.index.names == [None] and frame.index.dtype.kind in "iu":
        note[HIDDEN] = table.column_names[-1:]
    output.write_batches(table.schema, [table], note)


def _is_numbered(frame: Any) -> bool:
    """Whether its index is left out of the file. Other readers need a range that has a name."""
    return isinstance(frame.index, pd.RangeIndex) and frame.index.name is None


def _converted(frame: Any) -> Any:
    """By pyarrow's own rules."""
    with warnings.catch_warnings(action="ignore"):
        table = pa.Table.from_pandas(
            _without_intervals(frame),
            preserve_index=None if _is_numbered(frame) else True,
            nthreads=1 if frame.size < _MANY_CELLS else None,
        )
    if len(set(table.column_names)) < table.num_columns or table.num_rows != len(frame) or not table.num_columns:
        raise Unfit("its columns need names of their own, and there must be one")
    return table


def _to_arrow(frame: Any, columns: list[Any], recipe: Recipe) -> Any:
    """The table that `_converted` gives, in a fraction of the time."""
    index, numbered = frame.index, _is_numbered(frame)
    arrays = [to_array(column) for column in (columns if numbered else [*columns, *map(column_cells, _levels(index))])]
    kind = repr(({**recipe, "index": None} if numbered else recipe, [array.type for array in arrays]))
    if kind not in _schemas:
        if len(_schemas) >= _MOST_SCHEMAS:
            _schemas.clear()
        _schemas[kind] = _schema(frame, arrays)
    names, metadata = _schemas[kind]
    if numbered:
        steps = {"kind": "range", "name": None, "start": index.start, "stop": index.stop, "step": index.step}
        metadata = {**metadata, "index_columns": [steps]}
    return pa.Table.from_arrays(arrays, names, metadata={"pandas": json.dumps(metadata)})


def _schema(frame: Any, arrays: list[Any]) -> tuple[list[str], dict[str, Any]]:
    schema = _converted(frame.iloc[:0]).schema
    metadata = schema.pandas_metadata
    # Only its rows tell the type of a column of objects.
    for column, array in zip(metadata["columns"], arrays, strict=True):
        if column["pandas_type"] == "empty":
            column["pandas_type"] = get_logical_type(array.type)
            if pa.types.is_decimal(array.type):
                column["metadata"] = {"precision": array.type.precision, "scale": array.type.scale}
    return schema.names, metadata


def _without_intervals(frame: Any) -> Any:
    frame = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if is_binned(dtype):
            frame.isetitem(position, as_text(frame.iloc[:, position]).array)
    if isinstance(frame.index, pd.MultiIndex):
        frame.index = frame.index.set_levels([as_text(v) if is_binned(v.dtype) else v for v in frame.index.levels])
    elif is_binned(frame.index.dtype):
        frame.index = as_text(frame.index)
    return frame


def _describe(frame: Any, columns: list[Any], output: ParquetOutput) -> Recipe:
    if not all(type(key) is str and type(value) in (str, int, float, bool) for key, value in frame.attrs.items()):
        raise Unfit("its attrs are no plain values")
    if not frame.flags.allows_duplicate_labels:
        raise Unfit("it has flags")
    return {
        "attrs": frame.attrs,
        "labels": _describe_axis(frame.columns, describe_labels, output),
        "index": _describe_axis(frame.index, _describe_level, output),
        "columns": [describe(column, output) for column in columns],
    }


def _describe_axis(axis: Any, describe_level: Any, output: ParquetOutput) -> Recipe:
    if not all(name is None or type(name) in (str, int) for name in axis.names):
        raise Unfit("an axis has a name that is no string")
    recipe = {"names": list(axis.names), "multi": isinstance(axis, pd.MultiIndex)}
    if isinstance(axis, pd.RangeIndex):
        return {**recipe, "range": [axis.start, axis.stop, axis.step]}
    if isinstance(axis, pd.DatetimeIndex | pd.TimedeltaIndex) and axis.freq is not None:
        try:
            same = pd.tseries.frequencies.to_offset(axis.freqstr) == axis.freq
        except ValueError:
            same = False
        if not same:
            raise Unfit("its index has a frequency with no name")
        recipe["freq"] = axis.freqstr
    levels = [describe_level(level, output) for level in _levels(axis)]
    if recipe["multi"]:
        regular = {n: level for n, level in enumerate(axis.levels) if _is_regular(level)}
        if own := own_levels(axis) | regular:
            recipe["own_levels"] = [[n, _describe_axis(level, _describe_whole, output)] for n, level in own.items()]
    return {**recipe, "levels": levels}


def _levels(axis: Any) -> list[Any]:
    return [axis.get_level_values(level) for level in range(axis.nlevels)]


def _is_regular(level: Any) -> bool:
    """Whether a level is a range, or has a frequency. Its labels alone don't say so."""
    if isinstance(level, pd.DatetimeIndex | pd.TimedeltaIndex):
        return level.freq is not None
    return isinstance(level, pd.RangeIndex)


def _describe_level(level: Any, output: ParquetOutput) -> Recipe:
    return describe(column_cells(level), output)


def _describe_whole(level: Any, output: ParquetOutput) -> Recipe:
    """A recipe that holds the level's labels too, of any type, in Arrow's own encoding."""
    if len(level) > MOST_LABELS:
        raise Unfit("a level of its index has too many labels for a file's footer")
    recipe, buffer = _describe_level(level, output), pa.BufferOutputStream()
    try:
        table = pa.table([to_array(column_cells(level))], ["labels"])
    except (NotImplementedError, ValueError, TypeError, OverflowError) as error:
        raise Unfit(str(error)) from None
    with pa.ipc.new_stream(buffer, table.schema) as stream:
        stream.write(table)
    return {**recipe, "stream": base64.b64encode(buffer.getvalue()).decode()}


def read(source: ParquetInput) -> Any:
    """None for a file that another library wrote."""
    if _NOTE not in source.note:
        return None
    if (recipe := source.note[_NOTE]) is None:
        return source.read().to_pandas(integer_object_nulls=True).copy()
    # Each column is let go once it is converted.
    stored = source.read().columns[::-1]
    columns = [rebuild(stored.pop(), column) for column in recipe["columns"]]
    index = _rebuild_axis(recipe["index"], lambda level: rebuild(stored.pop(), level))
    labels = _labels(recipe["labels"])
    # Only a copy joins the columns into blocks, and pandas warns about a frame that has over 100 of those.
    if len(columns) > 32 or len(columns) * len(index) < _MANY_CELLS:
        # The public constructor takes ten times as long, mostly to infer what is known here.
        frame = pd.DataFrame._from_arrays(columns, labels, index, verify_integrity=False)
    else:
        series = {position: pd.Series(cells, dtype=cells.dtype, copy=False) for position, cells in enumerate(columns)}
        frame = pd.DataFrame(series, index=pd.RangeIndex(len(index)), copy=False)
        frame.index, frame.columns = index, labels
    frame.attrs = recipe["attrs"]
    return frame


def _labels(recipe: Recipe) -> Any:
    # Before pandas 3, the copies of a range share one writable array.
    if "range" in recipe:
        return _rebuild_axis(recipe, rebuild_labels)
    return _known_labels(json.dumps(recipe)).copy(deep=True)


@lru_cache(_MOST_SCHEMAS)
def _known_labels(recipe: str) -> Any:
    return _rebuild_axis(json.loads(recipe), rebuild_labels)


def _rebuild_axis(recipe: Recipe, rebuild_level: Any) -> Any:
    if "range" in recipe:
        return pd.RangeIndex(*recipe["range"], name=recipe["names"][0])
    levels = [as_index(rebuild_level(level)) for level in recipe["levels"]]
    if recipe["multi"]:
        index = pd.MultiIndex.from_arrays(levels, names=recipe["names"])
        labels, codes = list(index.levels), list(index.codes)
        for position, own in recipe.get("own_levels", ()):
            labels[position] = _rebuild_axis(own, _rebuild_whole)
            codes[position] = labels[position].get_indexer(levels[position])
        return pd.MultiIndex(labels, codes, names=recipe["names"], verify_integrity=False)
    axis = type(levels[0])(levels[0], freq=recipe["freq"]) if "freq" in recipe else levels[0]
    return axis.rename(recipe["names"][0])


def _rebuild_whole(recipe: Recipe) -> Any:
    return rebuild(pa.ipc.open_stream(base64.b64decode(recipe["stream"])).read_all()[0], recipe)
