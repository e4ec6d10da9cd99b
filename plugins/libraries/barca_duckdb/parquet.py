"""DuckDB relations in parquet. They go through Arrow, because DuckDB's own writer makes a double of a HUGEINT."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import duckdb
import pyarrow as pa

from barca_core.plugin.parquet import HIDDEN, ParquetInput, ParquetOutput
from barca_core.plugin.tables import distinct_names, quoted
from barca_duckdb.maps import valid_schema, with_valid_maps

_NOTE = "duckdb"
ROWS_AT_ONCE = 1 << 18
_DECIMAL_DIGITS = 38

# Arrow or parquet would lose something of these, so they are stored as text.
_AS_TEXT = ("bit", "bignum", "varint", "uhugeint", "time with time zone")


def write(relation: Any, output: ParquetOutput) -> None:
    names, kinds = distinct_names(relation.columns), relation.types
    note = {_NOTE: [str(kind) for kind in kinds]}
    columns = [
        f"#{position}{'::VARCHAR' if _needs_text(kind) else ''} AS {quoted(name)}"
        for position, (name, kind) in enumerate(zip(names, kinds, strict=True), 1)
    ]
    relation = relation.project(", ".join(columns))
    if any(kind.id in ("hugeint", "interval") for kind in kinds):
        # The best type for these depends on all of their values.
        table = with_valid_maps(relation.to_arrow_table())
        table = pa.table([_narrowed(column, kind.id) for column, kind in zip(table, kinds, strict=True)], names)
        output.write_batches(table.schema, [table], note)
    else:
        # DuckDB 1.5 renamed it.
        stream = relation.to_arrow_reader if hasattr(type(relation), "to_arrow_reader") else relation.fetch_arrow_reader
        with stream(ROWS_AT_ONCE) as batches:
            output.write_batches(valid_schema(batches.schema), _streamed(batches), note)


def _needs_text(kind: Any, nested: bool = False) -> bool:
    if kind.id in ("list", "array", "struct", "map"):
        return any(_needs_text(child, True) for _, child in kind.children if hasattr(child, "id"))
    return kind.id in _AS_TEXT or (nested and kind.id == "interval")


def _streamed(batches: Any) -> Iterator[Any]:
    try:
        yield from map(with_valid_maps, batches)
    except OSError as error:
        # Arrow passes a query's error on as an OSError that starts like "Conversion Error: ".
        name = str(error).partition(" Error:")[0].replace(" ", "")
        raise getattr(duckdb, f"{name}Exception", duckdb.Error)(str(error)) from None


def _narrowed(column: Any, kind: str) -> Any:
    if kind == "hugeint":
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
        numbers = [number if number is None else int(number) for number in column.to_pylist()]
        if any(number and abs(number) >= 10**_DECIMAL_DIGITS for number in numbers):
            return pa.array([number if number is None else str(number) for number in numbers])
    if kind == "interval":
        spans = column.to_pylist()
        if any(span and span.months for span in spans):
            return pa.array([s and f"{s.months} months {s.days} days {s.nanoseconds // 1000} us" for s in spans])
        return pa.array([s and s.days * 86_400_000_000 + s.nanoseconds // 1000 for s in spans], pa.duration("us"))
    return column


def scan(source: ParquetInput) -> Any:
    schema, note = source.schema, source.note
    relation = duckdb.read_parquet(re.sub(r"[*?\[]", r"[\g<0>]", source.path), hive_partitioning=False)
    wanted = note.get(_NOTE) or [None] * len(schema)
    columns = {}
    for name, found, field, kind in zip(relation.columns, relation.types, schema, wanted, strict=True):
        column = quoted(name)
        if pa.types.is_duration(field.type):
            # DuckDB sees only the count.
            scale = {"s": "* 1000000", "ms": "* 1000", "us": "", "ns": "// 1000"}[field.type.unit]
            column = f"(TIMESTAMP 'epoch' + to_microseconds({column} {scale})) - TIMESTAMP 'epoch'"
        elif kind and kind != str(found):
            column = f"CAST({column} AS {kind})"
        if field.name not in note.get(HIDDEN, ()):
            columns[quoted(name)] = column
    if len(columns) == len(schema) and all(name == column for name, column in columns.items()):
        return relation
    return relation.project(", ".join(f"{column} AS {name}" for name, column in columns.items()))
