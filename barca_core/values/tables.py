"""What steps do with tables besides storing them: views in DuckDB, and batches of keys."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from barca_core.model.nodes import Reader
from barca_core.values.artifact_io import ArtifactIO, Reference, each
from barca_core.values.conversion import collected, is_lazy, library_of, require, to_arrow
from barca_core.values.errors import Unstorable, type_name

__all__ = ["cell_text", "concat_lazy", "end_duckdb_query", "is_lazy", "is_table", "rows_as_table", "split", "views"]

Key = tuple[Any, ...]


def is_table(value: object) -> bool:
    return bool(library_of(value))


@contextmanager
def views(inputs: Mapping[str, Any]) -> Iterator[None]:
    """Make each relation a view on DuckDB's default connection, named after its parameter."""
    relations = {name: value for name, value in inputs.items() if library_of(value) == "duckdb"}
    if not relations:
        yield
        return
    import duckdb

    try:
        for name, relation in relations.items():
            duckdb.register(name, relation)
        yield
    finally:
        end_duckdb_query()
        for name in relations:
            # The step may have closed the connection.
            with suppress(duckdb.Error):
                duckdb.unregister(name)


def end_duckdb_query() -> None:
    """A result left half read on the default connection would refuse the next step's queries."""
    duckdb: Any = sys.modules.get("duckdb")
    # The versions that lack `abort` drop such a result themselves.
    if hasattr(getattr(duckdb, "DuckDBPyConnection", None), "abort"):
        with suppress(duckdb.Error):
            duckdb.default_connection().abort()


def concat_lazy(
    artifact_io: ArtifactIO,
    artifacts: Sequence[Reference],
    dimensions: Sequence[str],
    keys: Sequence[Key],
    reader: Reader,
) -> Any:
    """One lazy table over several keys' results, with a column for each dimension."""
    from barca_core.values.keyed_dataset import keyed_dataset

    def source(artifact: Reference) -> Any:
        if artifact[1] == "parquet":
            return artifact_io.check(artifact).path
        value = artifact_io.restore(artifact, "arrow")
        return to_arrow(value) if is_table(value) else rows_as_table(value)

    library = require(reader)
    dataset = keyed_dataset(each(source, artifacts), dimensions, keys)
    return library.from_arrow(dataset) if reader == "duckdb" else library.scan_pyarrow_dataset(dataset)


def rows_as_table(value: Any) -> Any:
    """A dict, or a list of dicts, as an Arrow table."""
    import pyarrow as pa

    rows = [value] if isinstance(value, dict) else value
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise Unstorable(f"A table or a list of dicts is needed here, and the result is of type {type_name(value)}.")
    names = dict.fromkeys(name for row in rows for name in row)
    try:
        return pa.table({str(name): [row.get(name) for row in rows] for name in names})
    except (pa.ArrowException, OverflowError) as error:
        raise Unstorable(f"These rows make no table: {error}. Give each column one type.") from None


def split(table: Any, dimensions: Sequence[str], keys: Sequence[Key]) -> dict[Key, Any]:
    """Each key's rows, dimension columns included. A key with no rows gets an empty table."""
    table = collected(table)
    by_text = {tuple(map(cell_text, key)): key for key in keys}
    positions: dict[Key, list[int]] = {key: [] for key in keys}
    for cells, rows in _group_rows(table, dimensions).items():
        texts = tuple(map(cell_text, cells))
        if texts not in by_text:
            label = ",".join(f"{name}={cell}" for name, cell in zip(dimensions, cells, strict=True))
            raise Unstorable(f"The returned table has rows for {label}, which is no key of this batch. Leave them out.")
        positions[by_text[texts]].extend(rows)
    return {key: _take(table, rows) for key, rows in positions.items()}


def _group_rows(table: Any, names: Sequence[str]) -> dict[Key, list[int]]:
    """The positions of an eager table's rows, by their values in the named columns."""
    groups: dict[Key, list[int]] = {}
    for position, cells in enumerate(zip(*(_cells(table, name) for name in names), strict=True)):
        groups.setdefault(cells, []).append(position)
    return groups


def _cells(table: Any, name: str) -> Any:
    library = library_of(table)
    names = table.column_names if library == "arrow" else list(table.columns)
    if name in names:
        return table[name].to_pylist() if library == "arrow" else table[name].to_list()
    if library == "pandas" and name in table.index.names:
        return table.index.get_level_values(name).to_list()
    raise Unstorable(f"The table has no column '{name}' to split it by. It has: {', '.join(map(str, names))}.")


def cell_text(cell: Any) -> str:
    """The same for a key and for what a table makes of it: pandas holds dates as midnights, and 7 may become 7.0."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return str(cell).removesuffix(" 00:00:00") if hasattr(cell, "hour") else str(cell)


def _take(table: Any, rows: list[int]) -> Any:
    library = library_of(table)
    if library != "pandas":
        return table[:0] if not rows else table.take(rows) if library == "arrow" else table[rows]
    part = table.take(rows)
    # Row numbers would make a key's result depend on the batch that it ran in.
    numbered = table.index.names == [None] and table.index.dtype.kind in "iu"
    return part.reset_index(drop=True) if numbered else part
