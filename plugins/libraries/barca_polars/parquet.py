"""polars frames in parquet, written and read by polars itself."""

import inspect
import io
from typing import Any

import polars as pl

from barca_core.plugin import Unfit
from barca_core.plugin.parquet import HIDDEN, ParquetInput, ParquetOutput
from barca_polars.dtypes import READS_ALL_TYPES, as_decimals, is_foreign, wide_columns

_NOTE = "polars"
# From polars 1.30.
_WRITES_METADATA = "metadata" in inspect.signature(pl.DataFrame.write_parquet).parameters
# Every parquet file keeps these, so a frame of them is spared the trial, which takes longer than writing a small one.
_KEPT = frozenset(
    (
        pl.Boolean,
        pl.String,
        pl.Binary,
        pl.Date,
        pl.Float32,
        pl.Float64,
        pl.Int8,
        pl.Int16,
        pl.Int32,
        pl.Int64,
        pl.UInt8,
        pl.UInt16,
        pl.UInt32,
        pl.UInt64,
    )
)


def write(frame: Any, output: ParquetOutput) -> None:
    lazy, wide = isinstance(frame, pl.LazyFrame), wide_columns(frame)
    for name, dtype in (schema := frame.collect_schema()).items():
        if dtype == pl.Object or (name not in wide and "Int128" in str(dtype)):
            raise Unfit(f"parquet has no type for column '{name}'")
    if not lazy and not output.forced and not (schema and all(type(each) in _KEPT for each in schema.values())):
        _check(frame, bool(wide))
    frame, note = as_decimals(frame), {_NOTE: wide}
    compression: Any = "uncompressed" if output.compression == "none" else output.compression
    if _WRITES_METADATA:
        write_file = frame.sink_parquet if lazy else frame.write_parquet
        write_file(output.file, compression=compression, metadata=output.footer(note))
    elif wide:
        table = frame.lazy().collect().to_arrow()
        output.write_batches(table.schema, [table], note)
    else:
        # These versions stream only to a path, and only some queries.
        frame.lazy().collect().write_parquet(output.file, compression=compression)


def scan(source: ParquetInput) -> Any:
    """None for a file that this version of polars can't read."""
    if not source.scannable or any(map(is_foreign, source.schema)):
        return None
    frame = pl.scan_parquet(source.path, glob=False, hive_partitioning=False)
    if not READS_ALL_TYPES:
        try:
            # Arrow's schema does not show a dictionary of numbers, which the footer still declares.
            frame.head(1).collect()
        except pl.exceptions.ComputeError:
            return None
    if hidden := source.note.get(HIDDEN):
        frame = frame.drop(hidden)
    wide = {name: getattr(pl, dtype) for name, dtype in source.note.get(_NOTE, {}).items()}
    return frame.cast(wide) if wide else frame


def _check(frame: Any, wide: bool) -> None:
    buffer = io.BytesIO()
    try:
        frame.head(1).write_parquet(buffer)
        back = pl.read_parquet(buffer.getvalue())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise Unfit(str(error)) from None
    if wide or back.schema != frame.schema or back.height != min(frame.height, 1):
        raise Unfit("parquet would change a column's type")
