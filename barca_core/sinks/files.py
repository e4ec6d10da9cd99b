"""Writes a cached result to local files in a sink's format."""

import datetime
import os
from collections.abc import Mapping
from typing import Any

from barca_core.model.nodes import Sink
from barca_core.model.serializing import ANY_TABLE, ARCHIVE, FormatTrait
from barca_core.sinks.paths import folder_name
from barca_core.values.artifact_io import ArtifactIO, Reference
from barca_core.values.errors import Unstorable
from barca_core.values.formats import has_trait
from barca_core.values.jsonable import to_json
from barca_core.values.libraries import DataLibraries
from barca_core.values.tables import as_arrow, cell_text


def format_of(artifact_io: ArtifactIO, name: str) -> str | None:
    """The serializer whose name or extension is the file's extension."""
    extension = os.path.splitext(name)[1].lower().removeprefix(".")
    formats = artifact_io.registry.names("serializer")
    if extension in formats:
        return extension
    # Lowest priority first, so that a plugin does not take over an extension of the built-ins.
    return next((format for format in reversed(formats) if artifact_io.serializer(format).extension == extension), None)


def write_file(artifact_io: ArtifactIO, artifact: Reference, format: str | None, path: str) -> None:
    """With no format, it is the one that the value is stored in."""
    if artifact.format != ARCHIVE:
        format = format or artifact.format
    serializer, stored = artifact_io.serializer_of(artifact), artifact_io.check(artifact)
    if format == artifact.format:
        serializer.export(stored, path)
        return
    registry, libraries = artifact_io.registry, artifact_io.libraries
    value = artifact_io.restore(artifact, "")
    if writer := serializer.written_by(stored):
        value = libraries.convert(value, writer)
    is_table = libraries.type_of(value) is not None
    if is_table and format and has_trait(registry, format, FormatTrait.JSON_TEXT):
        with open(path, "wb") as file:
            file.write(to_json(value, libraries))
        return
    if not is_table and format and has_trait(registry, format, FormatTrait.TABLES):
        value = as_arrow(libraries, value)
    artifact_io.stage(value, format).move(path)


def write_parts(artifact_io: ArtifactIO, artifact: Reference, sink: Sink, key: Mapping[str, str], folder: str) -> None:
    """Fill one key's folder of a dataset. What the folders' names say is left out of the files."""
    libraries = artifact_io.libraries
    holds_tables = has_trait(artifact_io.registry, artifact.format, FormatTrait.TABLES)
    value = artifact_io.restore(artifact, libraries.common.name if holds_tables else "")
    is_table = libraries.type_of(value) is not None
    format = sink.serializer or (_table_format(artifact_io) if is_table else None)
    if format and has_trait(artifact_io.registry, format, FormatTrait.JSON_TEXT):
        format = None
    # From here on, no format means JSON lines.
    groups: dict[str, Any]
    if format or is_table:
        groups = _group_table(libraries, as_arrow(libraries, value), sink, key)
    else:
        groups = _group_dicts(value, sink, key) if sink.partition_by or sink.rows_per_file else {"": [value]}
    for name, rows in groups.items():
        os.makedirs(os.path.join(folder, name), exist_ok=True)
        size = sink.rows_per_file or len(rows) or 1
        for number, start in enumerate(range(0, len(rows) or 1, size)):
            stem, part = os.path.join(folder, name, f"part-{number}"), rows[start : start + size]
            if format:
                staged = artifact_io.stage(part, format)
                staged.move(f"{stem}.{staged.extension}")
            else:
                with open(f"{stem}.jsonl", "wb") as file:
                    lines = libraries.rows(part, None) if is_table else part
                    file.writelines(to_json(line, libraries) + b"\n" for line in lines)


def _table_format(artifact_io: ArtifactIO) -> str:
    for provider in artifact_io.registry.providers("serializer"):
        if ANY_TABLE in provider.claims:
            return provider.name
    raise Unstorable("no plugin provides a format for every table. Name one with serializer=.")


def _columns(sink: Sink, key: Mapping[str, str], present: list[str]) -> list[str]:
    columns = [name for name in sink.partition_by if name not in key]
    if missing := [name for name in columns if name not in present]:
        raise Unstorable(f"partition_by names '{missing[0]}', and the columns are: {', '.join(map(str, present))}.")
    return columns


def _group_table(libraries: DataLibraries, table: Any, sink: Sink, key: Mapping[str, str]) -> dict[str, Any]:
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
    groups = libraries.common.groups(table, columns, rest)
    return {folder_name(columns, list(map(_folder_text, cells))): rows for cells, rows in groups}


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
