"""Parquet for the tables that it gives back exactly, and for every lazy one."""

import sys
from typing import Any, BinaryIO

from barca_core.plugin import Options, Reader, Stored, Unfit, UsageError, read_options
from barca_parquet import arrow_tables, duckdb_relations, files, polars_frames

COMPRESSIONS = ("auto", "lz4", "snappy", "zstd", "gzip", "none")


class ParquetSerializer:
    extension = "parquet"

    def __init__(self, options: Options) -> None:
        self.compression: str = read_options("parquet", options, compression="auto")["compression"]
        if self.compression not in COMPRESSIONS:
            raise UsageError(
                f"barca.toml: [plugins.parquet] compression = {self.compression!r} is not valid.",
                f"Choose one of: {', '.join(COMPRESSIONS)}.",
            )

    def dump(self, value: Any, file: BinaryIO, *, forced: bool) -> None:
        def is_a(library: str, name: str) -> bool:
            kind: Any = getattr(sys.modules.get(library), name, ())
            return isinstance(value, kind) if forced else type(value) is kind

        # lz4 is the fastest. A step or a sink that names the format has other programs in mind, and all read snappy.
        compression = ("snappy" if forced else "lz4") if self.compression == "auto" else self.compression
        if is_a("pandas", "DataFrame"):
            from barca_parquet import pandas_frames

            pandas_frames.write(value, file, compression, forced)
        elif is_a("pyarrow", "Table"):
            arrow_tables.write(value, file, compression, forced)
        elif is_a("polars", "DataFrame") or is_a("polars", "LazyFrame"):
            polars_frames.write(value, file, compression, forced)
        elif is_a("duckdb", "DuckDBPyRelation"):
            duckdb_relations.write(value, file, compression)
        else:
            raise Unfit("parquet holds only tables")

    def load(self, stored: Stored, reader: Reader) -> Any:
        with files.opened(stored.path) as file:
            note = files.note_of(file)
            # DuckDB would make doubles of the widest decimals. Given an Arrow table, a library says what it lacks.
            scannable = bool(types := file.schema_arrow.types) and "decimal256" not in str(types)
            if scannable and reader == "duckdb":
                return duckdb_relations.read(stored.path, file.schema_arrow, note)
            if scannable and reader in ("polars", "polars_lazy"):
                frame = polars_frames.scan(stored.path, note)
                return frame if reader == "polars_lazy" else frame.collect()
            if reader in ("", "pandas") and "pandas" in note:
                from barca_parquet import pandas_frames

                return pandas_frames.read(file, note["pandas"])
            return arrow_tables.read(file, note)
