"""pandas frames in parquet, with their labels, index and dtypes in the file's note."""

import base64
import warnings
from typing import Any

import pandas as pd
import pyarrow as pa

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
)
from barca_pandas.values import own_levels

_NOTE = "pandas"
# For fewer, starting pyarrow's threads takes longer than converting does.
_CELLS_FOR_THREADS = 200_000


def write(frame: Any, output: ParquetOutput) -> None:
    note: Note = {_NOTE: None}
    try:
        note[_NOTE] = _describe(frame, output)
    except Unfit:
        if not output.forced:
            raise
    # pyarrow leaves out a RangeIndex, which other readers need if it has a name.
    numbered = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
    try:
        with warnings.catch_warnings(action="ignore"):
            table = pa.Table.from_pandas(
                _without_intervals(frame),
                preserve_index=None if numbered else True,
                nthreads=1 if frame.size < _CELLS_FOR_THREADS else None,
            )
    except (NotImplementedError, ValueError, TypeError, OverflowError) as error:
        raise Unfit("; ".join(map(str, error.args))) from None
    if len(set(table.column_names)) < table.num_columns or table.num_rows != len(frame) or not table.num_columns:
        raise Unfit("its columns need names of their own, and there must be one")
    if not numbered and frame.index.names == [None] and frame.index.dtype.kind in "iu":
        note[HIDDEN] = table.column_names[-1:]
    output.write_batches(table.schema, [table], note)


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


def _describe(frame: Any, output: ParquetOutput) -> Recipe:
    if not all(type(key) is str and type(value) in (str, int, float, bool) for key, value in frame.attrs.items()):
        raise Unfit("its attrs are no plain values")
    if not frame.flags.allows_duplicate_labels:
        raise Unfit("it has flags")
    return {
        "attrs": frame.attrs,
        "labels": _describe_axis(frame.columns, describe_labels, output),
        "index": _describe_axis(frame.index, describe, output),
        "columns": [describe(column, output) for _, column in frame.items()],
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
    levels = [describe_level(axis.get_level_values(level), output) for level in range(axis.nlevels)]
    if recipe["multi"]:
        regular = {n: level for n, level in enumerate(axis.levels) if _is_regular(level)}
        if own := own_levels(axis) | regular:
            recipe["own_levels"] = [[n, _describe_axis(level, _describe_whole, output)] for n, level in own.items()]
    return {**recipe, "levels": levels}


def _is_regular(level: Any) -> bool:
    """Whether a level is a range, or has a frequency. Its labels alone don't say so."""
    if isinstance(level, pd.DatetimeIndex | pd.TimedeltaIndex):
        return level.freq is not None
    return isinstance(level, pd.RangeIndex)


def _describe_whole(level: Any, output: ParquetOutput) -> Recipe:
    """A recipe that holds the level's labels too, of any type, in Arrow's own encoding."""
    if len(level) > MOST_LABELS:
        raise Unfit("a level of its index has too many labels for a file's footer")
    recipe, buffer = describe(level, output), pa.BufferOutputStream()
    try:
        table = pa.table([pa.array(as_text(level) if is_binned(level.dtype) else level, from_pandas=True)], ["labels"])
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
    columns = {position: rebuild(stored.pop(), column) for position, column in enumerate(recipe["columns"])}
    index = _rebuild_axis(recipe["index"], lambda level: rebuild(stored.pop(), level))
    series = {position: pd.Series(cells, dtype=cells.dtype, copy=False) for position, cells in columns.items()}
    # Only a copy joins the columns into blocks, and pandas warns about a frame that has over 100 of those.
    frame = pd.DataFrame(series, index=pd.RangeIndex(len(index)), copy=len(series) > 32)
    frame.attrs = recipe["attrs"]
    frame.index, frame.columns = index, _rebuild_axis(recipe["labels"], rebuild_labels)
    return frame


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
