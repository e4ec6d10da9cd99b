"""CSV with a header and no row numbers. The format keeps no types, so they are inferred on the way back."""

from typing import Any, BinaryIO

from barca_core.plugin import Options, Reader, Stored, Unfit, read_options
from barca_core.plugin.serializers import BaseSerializer

# Text that would lose digits as a number: a code with leading zeros, or an integer too long for a float.
_LEADING_ZERO = r"^[+-]?0[0-9xX]"
_LONG_INTEGER = r"^[+-]?[0-9]{16,}$"


class CsvSerializer(BaseSerializer):
    """Writes any type of table as CSV, and reads it as Arrow."""

    extension = "csv"

    def __init__(self, options: Options) -> None:
        read_options("csv", options)

    def dump(self, value: Any, file: BinaryIO, *, forced: bool) -> None:
        if not forced:
            raise Unfit("CSV keeps no types")
        if not (table_type := self.libraries.type_of(value)):
            raise Unfit("CSV holds only tables")
        table_type.write_csv(value, file)

    def load(self, stored: Stored, reader: Reader) -> Any:
        import pyarrow as pa
        import pyarrow.compute as pc

        table = _read(stored.path, {})
        texts = _read(stored.path, dict.fromkeys(table.column_names, pa.string()))
        columns = []
        for column, text in zip(table.columns, texts.columns, strict=True):
            if pa.types.is_temporal(column.type):
                # As each library's own reader does.
                keep_text = not (reader and self.libraries.table_type(reader).infers_dates)
            else:
                pattern = f"{_LEADING_ZERO}|{_LONG_INTEGER}" if pa.types.is_floating(column.type) else _LEADING_ZERO
                keep_text = pc.any(pc.match_substring_regex(text, pattern)).as_py()
            columns.append(text if keep_text else column)
        return pa.Table.from_arrays(columns, table.column_names)


def _read(path: str, types: dict[str, Any]) -> Any:
    from pyarrow import csv as arrow_csv

    return arrow_csv.read_csv(
        path,
        read_options=arrow_csv.ReadOptions(block_size=1 << 26),
        parse_options=arrow_csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        convert_options=arrow_csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
    )
