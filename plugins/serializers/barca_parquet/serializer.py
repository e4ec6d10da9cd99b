"""Parquet for the tables that it gives back exactly, and for every lazy one."""

from collections.abc import Callable
from contextlib import closing
from io import BytesIO
from typing import Any, BinaryIO

import pyarrow as pa

from barca_core.model.results import Shape
from barca_core.plugin import Options, Reader, Stored, Unfit, UsageError, read_options
from barca_core.plugin.parquet import data_fields
from barca_core.plugin.serializers import BaseSerializer
from barca_core.plugin.tables import table_shape
from barca_parquet.files import FileReader, FileWriter, opened

COMPRESSIONS = ("auto", "lz4", "snappy", "zstd", "gzip", "none")


class ParquetSerializer(BaseSerializer):
    """Stores any type of table as a parquet file. Each type writes and reads its own, or goes through Arrow."""

    extension = "parquet"

    def __init__(self, options: Options) -> None:
        self.compression: str = read_options("parquet", options, compression="auto")["compression"]
        if self.compression not in COMPRESSIONS:
            raise UsageError(
                f"barca.toml: [plugins.parquet] compression = {self.compression!r} is not valid.",
                f"Choose one of: {', '.join(COMPRESSIONS)}.",
            )

    def dump(self, value: Any, file: BinaryIO, *, forced: bool) -> None:
        table_type = self.libraries.type_of(value)
        # A subclass would not come back as one.
        if not table_type or not (forced or type(value) is table_type.table_class):
            raise Unfit("parquet holds only tables")
        # lz4 is the fastest. A step or a sink that names the format has other programs in mind, and all read snappy.
        compression = ("snappy" if forced else "lz4") if self.compression == "auto" else self.compression
        table_type.write_parquet(value, FileWriter(file, compression, forced))

    def load(self, stored: Stored, reader: Reader) -> Any:
        with closing(FileReader(stored)) as source:
            # With no reader, the default library is imported only for a file of its own.
            if not reader and self.libraries.default_reader in source.note:
                reader = self.libraries.default_reader
            if reader and (table := self.libraries.table_type(reader).read_parquet(source)) is not None:
                return table
            try:
                return source.read_data()
            except pa.ArrowInvalid:
                # pyarrow 21 can't read a fixed-size list that is null. The library that wrote it can.
                writer = self._writer(source)
                if not writer or (table := self.libraries.table_type(writer).read_parquet(source)) is None:
                    raise
                return table

    def shape(self, value: Any, open_artifact: Callable[[], BinaryIO]) -> Shape:
        with open_artifact() as artifact:
            file = opened(pa.BufferReader(artifact.read()) if isinstance(artifact, BytesIO) else artifact)
            columns = [(field.name, field.type) for field in data_fields(file.schema_arrow)]
            return table_shape(file.metadata.num_rows, columns)

    def first_rows(self, stored: Stored, count: int) -> Any:
        import pyarrow.parquet as pq

        with pq.ParquetFile(stored.path) as file:
            fields = data_fields(file.schema_arrow)
            batches = file.iter_batches(max(count, 1), columns=[field.name for field in fields])
            try:
                start = pa.Table.from_batches([], pa.schema(fields))
                while len(start) < count and (batch := next(batches, None)) is not None:
                    start = pa.Table.from_batches([*start.to_batches(), batch])
                return start
            except pa.ArrowInvalid:
                # As in `load`.
                return None

    def parquet_path(self, stored: Stored) -> str:
        return stored.path

    def written_by(self, stored: Stored) -> Reader:
        with closing(FileReader(stored)) as source:
            writer = self._writer(source)
        return writer if writer and not self.libraries.table_type(writer).lazy else ""

    def export(self, stored: Stored, path: str) -> None:
        """The cache uses lz4, which some warehouses can't read."""
        import pyarrow.parquet as pq

        with pq.ParquetFile(stored.path) as file:
            footer = file.metadata
            if not footer.num_row_groups or not footer.row_group(0).column(0).compression.startswith("LZ4"):
                super().export(stored, path)
                return
            with pq.ParquetWriter(path, file.schema_arrow, compression="snappy") as writer:
                for group in range(footer.num_row_groups):
                    writer.write(file.read_row_group(group))

    def _writer(self, source: FileReader) -> Reader:
        """The type of table whose note is in the file, or whose library's own writer has signed it."""
        names = {*source.note, source.file.metadata.created_by.partition(" ")[0].lower()}
        return next((reader for reader in self.libraries.readers() if reader in names), "")
