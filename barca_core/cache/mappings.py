"""Input mappings: which keys of an upstream node each key of a consumer needs.

Hashing, readiness, `--partition`, skipping after a failure and loading all ask the mapping. To add one, subclass
`InputMapping`, name it in `MAPPINGS`, and have `graph/` give that name to an `Input`.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

from barca_core.cache.keys import Keys
from barca_core.cache.node_results import NodeResults
from barca_core.cache.partitions import PartitionResolver
from barca_core.model.errors import UsageError
from barca_core.model.nodes import Input, Node


class InputMapping:
    """One input of a node, applied to the keys at both ends. By itself it gives every key the one upstream result."""

    # Whether keys need different upstream rows, so that one can start while other upstream keys still run.
    selects_rows = False
    # Whether each key hashes `versions` of its own, in place of the data version of the whole upstream node.
    hashed_by_key = False
    # Whether the parameter receives a list of results.
    gathers = False
    # Whether the parameter receives only its key's entry of the upstream value.
    takes_entry = False

    def __init__(self, node: Node, edge: Input, keys: Keys, source: NodeResults, partitions: PartitionResolver) -> None:
        self.node = node
        self.edge = edge
        self.keys = keys
        self.source = source
        self._partitions = partitions

    def source_rows(self, rows: Iterable[int]) -> Sequence[int]:
        """The upstream rows that these rows need."""
        return range(self.source.rows)

    def dependent_rows(self, source_row: int) -> Sequence[int]:
        """The rows that need this upstream row."""
        return range(len(self.keys.rows))

    def versions(self, rows: Sequence[int]) -> list[Sequence[str]]:
        """The columns that it adds to the cache keys of these rows. "" marks a row whose input has no result."""
        return []


class AllKeys(InputMapping):
    """`collect(x)`: every upstream key's result, as a list."""

    gathers = True


class SameKey(InputMapping):
    """The upstream result whose key is the consumer's own, in the dimensions that the upstream node has."""

    selects_rows = hashed_by_key = True

    def source_rows(self, rows: Iterable[int]) -> Sequence[int]:
        sources = self._sources
        return [sources[row] for row in rows]

    def dependent_rows(self, source_row: int) -> Sequence[int]:
        return (source_row,) if self.source.keys is self.keys else self._dependents.get(source_row, ())

    def versions(self, rows: Sequence[int]) -> list[Sequence[str]]:
        versions, sources = self.source.table.data_versions, self._sources
        return [[versions[sources[row]] for row in rows]]

    @cached_property
    def _sources(self) -> Sequence[int]:
        rows = self.keys.rows_in(self.source.keys)
        if isinstance(rows, range):
            return rows
        if None in rows:
            node, label = self.node, self.keys.labels[rows.index(None)]
            raise UsageError(
                f"{node.place}: '{node.name}' has the key {label}, which one of its inputs lacks.",
                "Give both the same keys, with partitions_from, or take the input with collect().",
            )
        return [row or 0 for row in rows]

    @cached_property
    def _dependents(self) -> dict[int, list[int]]:
        dependents: dict[int, list[int]] = {}
        for row, source_row in enumerate(self._sources):
            dependents.setdefault(source_row, []).append(row)
        return dependents


class OwnEntry(InputMapping):
    """`partitions_from(x)`: each key's entry in the list or dict that the keys come from."""

    hashed_by_key = takes_entry = True

    def versions(self, rows: Sequence[int]) -> list[Sequence[str]]:
        node, listing = self.node, self._partitions.listing(self.edge.node, self.source)
        if listing.versions is None:
            if self.edge.param in node.required:
                raise UsageError(
                    f"{node.place}: nothing fills the parameter '{self.edge.param}' of '{node.name}': "
                    "partitions_from passes no value when its source returns a list.",
                    "Remove the parameter, name the source in inputs=, or return a dict from the source.",
                )
            return []
        if not listing.versions:
            return [[self.source.data_version] * len(rows)]
        keys, versions = self.keys.rows, self._entry_versions
        places = [place for place, dimension in enumerate(node.dimensions) if dimension.origin == self.edge.node]
        return [[versions[keys[row][place]] for row in rows] for place in places]

    @cached_property
    def _entry_versions(self) -> dict[object, str]:
        listing = self._partitions.listing(self.edge.node, self.source)
        return dict(zip(listing.keys, listing.versions or (), strict=True))


# By `Input.mode`. The names are hashed.
MAPPINGS: dict[str, type[InputMapping]] = {"whole": InputMapping, "collect": AllKeys, "key": SameKey, "item": OwnEntry}
