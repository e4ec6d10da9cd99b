"""Writes a cached result to local files in a sink's format."""

import datetime
import os
import shutil
from collections.abc import Mapping
from typing import Any

from barca_core.model.nodes import Sink
from barca_core.sinks.paths import folder_name
from barca_core.values.artifact_io import ArtifactIO, Reference
from barca_core.values.conversion import convert, library_of, to_arrow
from barca_core.values.errors import Unstorable
from barca_core.values.jsonable import to_json
from barca_core.values.tables import cell_text, rows_as_table

_FORMATS = {".json": "json", ".pkl": "pickle", ".pickle": "pickle", ".parquet": "parquet", ".csv": "csv"}
_ROW = "\0row"


def format_of(artifact_io: ArtifactIO, name: str) -> str | None:
    """The serializer that a file's extension names."""
    extension = os.path.splitext(name)[1].lower()
    if extension in _FORMATS:
        return _FORMATS[extension]
    others = (other for other in artifact_io.registry.names("serializer") if other not in _FORMATS.values())
    return next(
        (other for other in others if f".{artifact_io.registry.serializer(other).extension}" == extension), None
    )


def write_file(artifact_io: ArtifactIO, artifact: Reference, format: str, path: str) -> None:
    if format == artifact[1]:
        copy = _copy_parquet if format == "parquet" else shutil.copyfile
        copy(artifact_io.check(artifact).path, path)
        return
    value = _as_returned(artifact_io, artifact)
    if format == "json" and library_of(value):
        with open(path, "wb") as file:
            file.write(to_json(value))
    else:
        rows = format in ("csv", "parquet") and not library_of(value)
        artifact_io.stage(rows_as_table(value) if rows else value, format).move(path)


def write_parts(artifact_io: ArtifactIO, artifact: Reference, sink: Sink, key: Mapping[str, str], folder: str) -> None:
    """Fill one key's folder of a dataset. What the folders' names say is left out of the files."""
    value = artifact_io.restore(artifact, "arrow")
    format = sink.serializer or ("parquet" if library_of(value) else "json")
    groups: dict[str, Any]
    if format == "json" and not library_of(value):
        groups = _group_dicts(value, sink, key) if sink.partition_by or sink.rows_per_file else {"": [value]}
    else:
        groups = _group_table(to_arrow(value) if library_of(value) else rows_as_table(value), sink, key)
    for name, rows in groups.items():
        os.makedirs(os.path.join(folder, name), exist_ok=True)
        size = sink.rows_per_file or len(rows) or 1
        for number, start in enumerate(range(0, len(rows) or 1, size)):
            stem, part = os.path.join(folder, name, f"part-{number}"), rows[start : start + size]
            if format == "json":
                with open(f"{stem}.jsonl", "wb") as file:
                    file.writelines(to_json(row) + b"\n" for row in (part.to_pylist() if library_of(part) else part))
            else:
                staged = artifact_io.stage(part, format)
                staged.move(f"{stem}.{staged.extension}")


def _copy_parquet(source: str, path: str) -> None:
    """The cache uses lz4, which some warehouses can't read."""
    import pyarrow.parquet as pq

    with pq.ParquetFile(source) as file:
        footer = file.metadata
        if not footer.num_row_groups or not footer.row_group(0).column(0).compression.startswith("LZ4"):
            shutil.copyfile(source, path)
            return
        with pq.ParquetWriter(path, file.schema_arrow, compression="snappy") as writer:
            for group in range(footer.num_row_groups):
                writer.write(file.read_row_group(group))


def _as_returned(artifact_io: ArtifactIO, artifact: Reference) -> Any:
    value = artifact_io.restore(artifact, "")
    if artifact[1] == "parquet":
        import pyarrow.parquet as pq

        if pq.read_metadata(artifact_io.check(artifact).path).created_by.startswith("Polars"):
            return convert(value, "polars")
    return value


def _columns(sink: Sink, key: Mapping[str, str], present: list[str]) -> list[str]:
    columns = [name for name in sink.partition_by if name not in key]
    if missing := [name for name in columns if name not in present]:
        raise Unstorable(f"partition_by names '{missing[0]}', and the columns are: {', '.join(map(str, present))}.")
    return columns


def _group_table(table: Any, sink: Sink, key: Mapping[str, str]) -> dict[str, Any]:
    import pyarrow as pa

    if sink.partition_by and not len(table):
        return {}
    columns = _columns(sink, key, table.column_names)
    # A column that is named like a dimension but says something else is data.
    repeated = [
        name
        for name in key
        if name in table.column_names and all(cell_text(cell) == key[name] for cell in table[name].unique().to_pylist())
    ]
    rest = table.drop_columns([*columns, *repeated]).replace_schema_metadata(None)
    if not rest.num_columns:
        raise Unstorable("every column would be a folder, which leaves none for the files.")
    if not columns:
        return {"": rest}
    labels = table.select(columns).unify_dictionaries().append_column(_ROW, pa.arange(0, len(table)))
    grouped = labels.group_by(columns, use_threads=False).aggregate([(_ROW, "list")])
    cells = zip(*(grouped[name].to_pylist() for name in columns), strict=True)
    # Taking rows from a chunked table would join the chunks each time.
    rest = rest.combine_chunks()
    return {
        folder_name(columns, list(map(_folder_text, row))): rest.take(positions.values)
        for row, positions in zip(cells, grouped[f"{_ROW}_list"], strict=True)
    }


def _group_dicts(value: Any, sink: Sink, key: Mapping[str, str]) -> dict[str, Any]:
    rows = value if isinstance(value, list) else [value]
    if not all(isinstance(row, dict) for row in rows):
        raise Unstorable("partition_by= and rows_per_file= divide a table or a list of dicts, and this is neither.")
    columns = _columns(sink, key, list({name: None for row in rows for name in row})) if rows else []
    groups: dict[str, list[Any]] = {} if sink.partition_by else {"": []}
    for row in rows:
        rest = {n: cell for n, cell in row.items() if n not in columns and (n not in key or cell_text(cell) != key[n])}
        groups.setdefault(folder_name(columns, [_folder_text(row.get(name)) for name in columns]), []).append(rest)
    return groups


def _folder_text(cell: Any) -> str | None:
    if isinstance(cell, datetime.datetime):
        return str(cell) if getattr(cell, "nanosecond", 0) else cell.isoformat(" ", "microseconds")
    if isinstance(cell, bool):
        return str(cell).lower()
    return None if cell is None else str(cell)
