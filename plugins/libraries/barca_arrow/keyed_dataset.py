"""Many keys' tables as one Arrow dataset, for a lazy table to scan. A union of as many would overflow."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow.fs import LocalFileSystem

from barca_core.plugin import Unfit
from barca_core.plugin.parquet import data_fields


def keyed_dataset(sources: Sequence[Any], dimensions: Sequence[str], keys: Sequence[tuple[Any, ...]]) -> Any:
    """Each source is the path of a parquet file, or a table. Columns are matched by name.

    A dimension becomes a column, unless every source has one of that name.
    """
    parquet, disk = ds.ParquetFileFormat(), LocalFileSystem()
    files = [source if isinstance(source, str) else _in_memory(source) for source in sources]
    kinds: dict[str, dict[Any, None]] = {}
    holding: Counter[str] = Counter()
    for file in files:
        for field in data_fields(parquet.make_fragment(file, disk).physical_schema):
            kinds.setdefault(field.name, {})[field.type] = None
            holding[field.name] += 1
    labels = {
        name: _labels([key[place] for key in keys])
        for place, name in enumerate(dimensions)
        if holding[name] < len(files) or not files
    }
    fragments = []
    for position, file in enumerate(files):
        known = ds.scalar(True)
        for name, column in labels.items():
            known &= ds.field(name) == column[position] if column[position].is_valid else ds.field(name).is_null()
        fragments.append(parquet.make_fragment(file, disk, known))
    kinds.update({name: {column.type: None} for name, column in labels.items()})
    schema = pa.schema([(name, _common(name, list(found))) for name, found in kinds.items()])
    return ds.FileSystemDataset(fragments, schema, parquet, disk)


def _labels(keys: list[Any]) -> Any:
    """The keys with their type, if they have one that a column can hold, or else as text."""
    try:
        if len(set(map(type, keys)) - {type(None)}) == 1 and not (column := pa.array(keys)).type.num_fields:
            return column
    except (pa.ArrowException, OverflowError):
        pass
    return pa.array(map(str, keys), pa.string())


def _in_memory(table: Any) -> Any:
    file = pa.BufferOutputStream()
    pq.write_table(table, file)
    return file.getvalue()


def _common(name: str, kinds: list[Any]) -> Any:
    plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds]
    try:
        return pa.unify_schemas([pa.schema([(name, kind)]) for kind in plain], promote_options="permissive").types[0]
    except pa.ArrowException:
        found = " and ".join(map(str, kinds))
        raise Unfit(f"column '{name}' is {found}") from None
