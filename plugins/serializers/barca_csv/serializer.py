"""CSV with a header and no row numbers. The format keeps no types, so they are inferred on the way back."""

import csv
import io
import sys
from typing import Any, BinaryIO

from barca_core.plugin import Options, Reader, Stored, Unfit, read_options

# Text that would lose digits as a number: a code with leading zeros, or an integer too long for a float.
_LEADING_ZERO = r"^[+-]?0[0-9xX]"
_LONG_INTEGER = r"^[+-]?[0-9]{16,}$"


class CsvSerializer:
    extension = "csv"

    def __init__(self, options: Options) -> None:
        read_options("csv", options)

    def dump(self, value: Any, file: BinaryIO, *, forced: bool) -> None:
        if not forced:
            raise Unfit("CSV keeps no types")
        if _is(value, "pandas", "DataFrame"):
            named = [name for name in value.index.names if name is not None and name not in value.columns]
            frame = value.reset_index(named) if named else value
            _check(len(frame.columns), nested=frame.columns.nlevels > 1)
            frame.to_csv(file, mode="wb", index=False, lineterminator="\n")
        elif _is(value, "polars", "DataFrame"):
            _check(value.width, nested=any(dtype.is_nested() for dtype in value.dtypes))
            try:
                value.write_csv(file)
            except sys.modules["polars"].exceptions.PolarsError as error:
                raise Unfit(str(error)) from None
        elif _is(value, "pyarrow", "Table"):
            _check(value.num_columns, nested=any(kind.num_fields for kind in value.schema.types))
            _write_rows(file, [value.column_names])
            for batch in value.to_batches(max_chunksize=10_000):
                _write_rows(file, zip(*(column.to_pylist() for column in batch.columns), strict=True))
        else:
            raise Unfit("CSV holds only tables")

    def load(self, stored: Stored, reader: Reader) -> Any:
        import pyarrow as pa
        import pyarrow.compute as pc

        table = _read(stored.path, {})
        texts = _read(stored.path, dict.fromkeys(table.column_names, pa.string()))
        columns = []
        for column, text in zip(table.columns, texts.columns, strict=True):
            if pa.types.is_temporal(column.type):
                # As each library's own reader does.
                keep_text = reader not in ("arrow", "duckdb")
            else:
                pattern = f"{_LEADING_ZERO}|{_LONG_INTEGER}" if pa.types.is_floating(column.type) else _LEADING_ZERO
                keep_text = pc.any(pc.match_substring_regex(text, pattern)).as_py()
            columns.append(text if keep_text else column)
        return pa.Table.from_arrays(columns, table.column_names)


def _is(value: Any, library: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def _check(columns: int, nested: bool) -> None:
    if nested or not columns:
        raise Unfit("CSV has no form for nested columns" if nested else "the table has no columns")


def _write_rows(file: BinaryIO, rows: Any) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    file.write(text.getvalue().encode())


def _read(path: str, types: dict[str, Any]) -> Any:
    from pyarrow import csv as arrow_csv

    return arrow_csv.read_csv(
        path,
        read_options=arrow_csv.ReadOptions(block_size=1 << 26),
        parse_options=arrow_csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        convert_options=arrow_csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
    )
