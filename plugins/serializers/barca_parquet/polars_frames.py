"""polars frames in parquet, written and read by polars itself."""

import inspect
import io
import json
from typing import Any, BinaryIO

from barca_core.plugin import Unfit
from barca_parquet import files

# No other library reads these, so they are stored as decimals.
_WIDE = ("Int128", "UInt128")


def write(frame: Any, file: BinaryIO, compression: Any, forced: bool) -> None:
    import polars as pl

    lazy = isinstance(frame, pl.LazyFrame)
    schema = frame.collect_schema()
    wide = {name: str(dtype) for name, dtype in schema.items() if str(dtype) in _WIDE}
    for name, dtype in schema.items():
        if dtype == pl.Object or (name not in wide and "Int128" in str(dtype)):
            raise Unfit(f"parquet has no type for column '{name}'")
    if not lazy and not forced:
        _check(frame, bool(wide))
    frame = frame.cast({name: pl.Decimal(38, 0) for name in wide})
    _write(frame, file, compression, {"polars": wide})


def _write(frame: Any, file: BinaryIO, compression: Any, note: files.Note) -> None:
    write = getattr(frame, "sink_parquet", None) or frame.write_parquet
    if "metadata" in inspect.signature(write).parameters:
        codec = "uncompressed" if compression == "none" else compression
        write(file, compression=codec, metadata={files.NOTE: json.dumps(note)})
    else:
        # Before 1.30, polars can't write a note.
        table = frame.lazy().collect().to_arrow()
        files.write(table.schema, [table], file, compression, note)


def _check(frame: Any, wide: bool) -> None:
    import polars as pl

    buffer = io.BytesIO()
    try:
        _write(frame.head(1), buffer, "none", {})
        back = pl.read_parquet(buffer.getvalue())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise Unfit(str(error)) from None
    if wide or back.schema != frame.schema or back.height != min(frame.height, 1):
        raise Unfit("parquet would change a column's type")


def scan(path: str, note: files.Note) -> Any:
    import polars as pl

    frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    if hidden := note.get("hidden"):
        frame = frame.drop(hidden)
    wide = {name: getattr(pl, dtype) for name, dtype in note.get("polars", {}).items()}
    return frame.cast(wide) if wide else frame
