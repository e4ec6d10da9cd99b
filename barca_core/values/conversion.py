"""Tells the table libraries apart, and converts between them with no number changed."""

from contextlib import suppress
from importlib import import_module
from typing import Any

from barca_core.model.errors import InfraError
from barca_core.model.nodes import Reader
from barca_core.values.claims import is_claimed
from barca_core.values.errors import Unstorable, type_name

_CLASSES: dict[Reader, str] = {
    "pandas": "pandas.DataFrame",
    "polars": "polars.DataFrame",
    "polars_lazy": "polars.LazyFrame",
    "arrow": "pyarrow.Table",
    "duckdb": "duckdb.DuckDBPyRelation",
}
_libraries: dict[type, Reader] = {}


def library_of(value: object) -> Reader:
    """The reader that gives tables like `value`, or "" if it is no table."""
    kind = type(value)
    if kind not in _libraries:
        _libraries[kind] = next((reader for reader, claim in _CLASSES.items() if is_claimed(kind, claim)), "")
    return _libraries[kind]


def is_lazy(value: object) -> bool:
    return library_of(value) in ("duckdb", "polars_lazy")


def require(reader: Reader) -> Any:
    """The library behind a reader."""
    claim = _CLASSES[reader or "pandas"]
    name = claim.partition(".")[0]
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        otherwise = "" if reader else ", or annotate the parameter with another type of table, such as pyarrow.Table"
        raise InfraError(
            f"Reading a table as {claim} needs {name}, which is not installed.", f"Run `pip install {name}`{otherwise}."
        ) from None


def collected(table: Any) -> Any:
    """A lazy table's rows, or any other value as it is."""
    library = library_of(table)
    if library != "duckdb":
        return table.collect() if library == "polars_lazy" else table
    rows = table.to_arrow_table()
    # A sum of integers is a HUGEINT, which Arrow holds as a decimal.
    for position in (position for position, kind in enumerate(table.types) if kind.id == "hugeint"):
        with suppress(ValueError):
            rows = rows.set_column(position, rows.column_names[position], rows[position].cast("int64"))
    return rows


def convert(table: Any, reader: Reader) -> Any:
    source, target = library_of(table), reader or "pandas"
    if source == target:
        return table
    library = require(reader)
    if target.startswith("polars"):
        frame = collected(table) if source.startswith("polars") else library.from_arrow(to_arrow(table))
        return frame.lazy() if target == "polars_lazy" else frame
    if target == "duckdb":
        return library.from_arrow(to_arrow(table))
    return to_arrow(table) if target == "arrow" else _to_pandas(to_arrow(table))


def to_arrow(table: Any) -> Any:
    table = collected(table)
    library = library_of(table)
    if library == "arrow":
        return table
    import pyarrow as pa

    try:
        return _from_pandas(table) if library == "pandas" else _from_polars(table)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise Unstorable(
            f"This {type_name(table)} can't be converted to another type of table: {error}. "
            f"Annotate the parameter as {type_name(table)}, or give the column one plain type."
        ) from None


def _from_pandas(frame: Any) -> Any:
    import pyarrow as pa

    columns = [(str(name), column) for name, column in frame.items()]
    for position, name in enumerate(frame.index.names):
        level = frame.index.get_level_values(position)
        # Row numbers are no data.
        if name is not None or (level.dtype.kind not in "iu" and len(level)):
            taken = name is None or name in frame.columns
            columns.append((f"__index_level_{position}__" if taken else str(name), level))
    return pa.Table.from_arrays([pa.array(c, from_pandas=True) for _, c in columns], [name for name, _ in columns])


def _from_polars(frame: Any) -> Any:
    import polars as pl

    if objects := [name for name, dtype in frame.schema.items() if dtype == pl.Object]:
        raise TypeError(f"column '{objects[0]}' holds Python objects")
    wide = [name for name, dtype in frame.schema.items() if str(dtype) in ("Int128", "UInt128")]
    return frame.cast({name: pl.Decimal(38, 0) for name in wide}).to_arrow()


def _to_pandas(table: Any) -> Any:
    import pandas as pd
    import pyarrow as pa

    # Left to itself, pyarrow makes floats of integers with nulls.
    integers = [
        (name, column)
        for name, column in zip(table.column_names, table.columns, strict=True)
        if pa.types.is_integer(column.type)
    ]
    nullable = {
        column.type: pd.api.types.pandas_dtype(str(column.type).replace("u", "U").replace("int", "Int"))
        for _, column in integers
        if column.null_count
    }
    frame = table.to_pandas(types_mapper=nullable.get, integer_object_nulls=True)
    whole = {name for name, column in integers} - {name for name, column in integers if column.null_count}
    for position, (name, dtype) in enumerate(frame.dtypes.items()):
        if name in whole and dtype in nullable.values():
            frame.isetitem(position, frame.iloc[:, position].astype(dtype.numpy_dtype))
        elif isinstance(dtype, pd.CategoricalDtype | pd.DatetimeTZDtype):
            # These may share Arrow's memory, which is read-only.
            frame.isetitem(position, frame.iloc[:, position].copy())
    return frame
