"""Joins the results of several keys into one table, and splits a table into one for each key."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from barca_core.model.nodes import Reader
from barca_core.model.serializing import Unfit
from barca_core.plugin.tables import KeyValues, TableType
from barca_core.values.artifact_io import ArtifactIO, Reference, load_each
from barca_core.values.errors import Unstorable, type_name
from barca_core.values.libraries import DataLibraries


def concatenate(
    artifact_io: ArtifactIO,
    artifacts: Sequence[Reference],
    dimensions: Sequence[str],
    keys: Sequence[KeyValues],
    reader: Reader,
) -> Any:
    """One table over several keys' results, with a column for each dimension. A lazy one reads no file yet."""
    libraries = artifact_io.libraries

    def source(artifact: Reference) -> Any:
        path = artifact_io.serializer_of(artifact).parquet_path(artifact_io.check(artifact))
        return path or as_arrow(libraries, artifact_io.restore(artifact, libraries.common.name))

    return join_keys(libraries, load_each(source, artifacts), dimensions, keys, reader)


def join_keys(
    libraries: DataLibraries,
    sources: Sequence[Any],
    dimensions: Sequence[str],
    keys: Sequence[KeyValues],
    reader: Reader,
) -> Any:
    """The same for each key's Arrow table, or the path of its parquet file."""
    try:
        return libraries.table_type(reader).from_dataset(libraries.common.keyed_dataset(sources, dimensions, keys))
    except Unfit as unfit:
        raise Unstorable(f"The keys' tables make no single one: {unfit}. Give it one type.") from None


def as_arrow(libraries: DataLibraries, value: Any) -> Any:
    """A table, a dict or a list of dicts, as an Arrow table."""
    if libraries.type_of(value):
        return libraries.to_arrow(value)
    rows = [value] if isinstance(value, dict) else value
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise Unstorable(f"A table or a list of dicts is needed here, and the result is of type {type_name(value)}.")
    try:
        return libraries.common.from_rows(rows)
    except Unfit as unfit:
        raise Unstorable(f"These rows make no table: {unfit}. Give each column one type.") from None


def split(
    libraries: DataLibraries, table: Any, dimensions: Sequence[str], keys: Sequence[KeyValues]
) -> dict[KeyValues, Any]:
    """Each key's rows, dimension columns included. A key with no rows gets an empty table."""
    with libraries.eager(table) as (table_type, table):
        columns = [_cells(table_type, table, name) for name in dimensions]
    by_text = {tuple(map(cell_text, key)): key for key in keys}
    positions: dict[KeyValues, list[int]] = {key: [] for key in keys}
    for cells, rows in _positions_by_cells(columns).items():
        texts = tuple(map(cell_text, cells))
        if texts not in by_text:
            label = ",".join(f"{name}={cell}" for name, cell in zip(dimensions, cells, strict=True))
            raise Unstorable(f"The returned table has rows for {label}, which is no key of this batch. Leave them out.")
        positions[by_text[texts]].extend(rows)
    return dict(zip(positions, table_type.take(table, positions.values()), strict=True))


def cell_text(cell: Any) -> str:
    """The same for a key and for what a table makes of it: a date may become a midnight, and 7 may become 7.0."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    if isinstance(cell, datetime) and cell.tzinfo:
        return str(cell.timestamp())
    return str(cell).removesuffix(" 00:00:00") if hasattr(cell, "hour") else str(cell)


def _cells(table_type: TableType, table: Any, name: str) -> list[Any]:
    if (cells := table_type.cells(table, name)) is None:
        names = ", ".join(column["name"] for column in table_type.shape(table)["columns"])
        raise Unstorable(f"The table has no column '{name}' to split it by. It has: {names}.")
    return cells


def _positions_by_cells(columns: Sequence[list[Any]]) -> dict[KeyValues, list[int]]:
    groups: dict[KeyValues, list[int]] = {}
    for position, cells in enumerate(zip(*columns, strict=True)):
        groups.setdefault(cells, []).append(position)
    return groups
