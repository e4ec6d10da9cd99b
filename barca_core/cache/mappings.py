"""Input mappings: which keys of an upstream node each key of a consumer needs.

Hashing, readiness, `--partition`, skipping after a failure and loading all ask the mapping. To add one, subclass
`InputMapping`, name it in `MAPPINGS`, and have `graph/` give that name to an `Input`.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property

from barca_core.cache.keys import Keys, Slice, text
from barca_core.cache.node_results import NodeResults
from barca_core.cache.partitions import PartitionResolver
from barca_core.model.digests import digest_of
from barca_core.model.errors import UsageError
from barca_core.model.nodes import Input, Node


class InputMapping:
    """One input of a node, applied to the keys at both ends. By itself it gives every key the one upstream result."""

    # Whether keys need different upstream rows, so that one can start while other upstream keys still run.
    selects_rows = False
    # Whether each key hashes `versions` of its own, in place of the data version of the whole upstream node.
    hashed_by_key = False
    # Whether the parameter receives any number of results.
    gathers = False
    # Whether the parameter receives only its key's entry of the upstream value.
    takes_entry = False

    def __init__(self, node: Node, edge: Input, keys: Keys, source: NodeResults, partitions: PartitionResolver) -> None:
        self.node = node
        self.edge = edge
        self.keys = keys
        self.source = source
        self._partitions = partitions

    @classmethod
    def matched(cls, edge: Input, source: Node) -> list[str]:
        """The upstream dimensions in which a key needs only its own."""
        return []

    @classmethod
    def needs(cls, node: Node, edge: Input, source: Node, wanted: Slice, partitions: PartitionResolver) -> Slice:
        """The upstream keys that some of the node's need. This is asked before either's keys are known."""
        matched = cls.matched(edge, source)
        texts = {name: keys for name, keys in wanted.texts.items() if name in matched}
        own, theirs = node.time_dimension, source.time_dimension
        if not (own and theirs and own.name == theirs.name and own.name in matched):
            return Slice({name: keys for name, keys in texts.items() if not theirs or name != theirs.name})
        if partitions.timeline(own).calendar != partitions.timeline(theirs).calendar:
            raise UsageError(
                f"{node.place}: the periods of '{node.name}' and its input '{source.name}' differ in length or zone.",
                f"Give both the same dimension, or take the input with window({source.function}).",
            )
        return Slice(texts, wanted.spans)

    def source_rows(self, rows: Iterable[int]) -> Sequence[int]:
        """The upstream rows that these rows need."""
        return range(self.source.rows)

    def dependent_rows(self, source_row: int) -> Sequence[int]:
        """The rows that need this upstream row."""
        return range(len(self.keys.rows))

    def versions(self, rows: Sequence[int]) -> list[Sequence[str]]:
        """The columns that it adds to the cache keys of these rows. "" marks a row whose input has no result."""
        return []

    def check(self, rows: Iterable[int]) -> None:
        """Raise a usage error if one of these rows needs a key that the upstream node lacks."""


class AllKeys(InputMapping):
    """`collect(x)`: every upstream key's result, as a list."""

    gathers = True


class SameKey(InputMapping):
    """The upstream result whose key is the consumer's own, in the dimensions that the upstream node has."""

    selects_rows = hashed_by_key = True

    @classmethod
    def matched(cls, edge: Input, source: Node) -> list[str]:
        return [dimension.name for dimension in source.dimensions]

    def source_rows(self, rows: Iterable[int]) -> Sequence[int]:
        sources = self._sources
        return [source for row in rows if (source := sources[row]) is not None]

    def dependent_rows(self, source_row: int) -> Sequence[int]:
        return (source_row,) if self.source.keys is self.keys else self._dependents.get(source_row, ())

    def versions(self, rows: Sequence[int]) -> list[Sequence[str]]:
        versions, sources = self.source.table.data_versions, self._sources
        return [["" if (source := sources[row]) is None else versions[source] for row in rows]]

    def check(self, rows: Iterable[int]) -> None:
        for row in () if self.source.keys is self.keys else rows:
            if self._sources[row] is None:
                raise self._lacking(self.keys.labels[row])

    def _lacking(self, label: str) -> UsageError:
        return UsageError(
            f"{self.node.place}: '{self.node.name}' has the key {label}, which one of its inputs lacks.",
            "Give both the same keys, with partitions_from, or take the input with collect().",
        )

    @cached_property
    def _sources(self) -> Sequence[int | None]:
        return self.keys.rows_in(self.source.keys)

    @cached_property
    def _dependents(self) -> dict[int | None, list[int]]:
        dependents: dict[int | None, list[int]] = {}
        for row, source_row in enumerate(self._sources):
            dependents.setdefault(source_row, []).append(row)
        return dependents


class PickedKey(SameKey):
    """`pick(x, region="emea")`: the result of a named key, which is the consumer's own in the other dimensions."""

    @classmethod
    def matched(cls, edge: Input, source: Node) -> list[str]:
        return [each.name for each in source.dimensions if each.name not in dict(edge.selector.picked)]

    @classmethod
    def needs(cls, node: Node, edge: Input, source: Node, wanted: Slice, partitions: PartitionResolver) -> Slice:
        texts, spans = super().needs(node, edge, source, wanted, partitions)
        picked = dict(edge.selector.picked)
        if (time := source.time_dimension) and time.name in picked:
            span = partitions.timeline(time).named(picked.pop(time.name))
            spans = (span,) if span else ()
        return Slice({**texts, **{name: frozenset([key]) for name, key in picked.items()}}, spans)

    def _lacking(self, label: str) -> UsageError:
        picked = ", ".join(f"{name}={key}" for name, key in self.edge.selector.picked)
        return UsageError(
            f"{self.node.place}: '{self.node.name}' picks {picked}{label and f' for {label}'}, which is no key of "
            f"{self.edge.node}.",
            "Name one of its keys, as itself or as its text.",
        )

    @cached_property
    def _sources(self) -> Sequence[int | None]:
        picked = dict(self.edge.selector.picked)
        if (timeline := self.source.keys.timeline) and (name := self.source.keys.time_name) in picked:
            picked[name] = text(timeline.keys([span])[0]) if (span := timeline.named(picked[name])) else ""
        return self.keys.rows_in(self.source.keys, picked)


class GatheredKeys(InputMapping):
    """`collect(x, over=...)`: the upstream keys that are the consumer's own in all other dimensions."""

    selects_rows = hashed_by_key = gathers = True

    @classmethod
    def matched(cls, edge: Input, source: Node) -> list[str]:
        return [each.name for each in source.dimensions if each.name not in edge.selector.over]

    def source_rows(self, rows: Iterable[int]) -> Sequence[int]:
        found = [source_row for row in rows for source_row in self._sources[row]]
        results = self.source.table.results
        return [row for row in found if results[row]] if self._skips_failed else found

    def dependent_rows(self, source_row: int) -> Sequence[int]:
        return self._dependents[source_row]

    def versions(self, rows: Sequence[int]) -> list[Sequence[str]]:
        # Many keys may receive the very same rows.
        by_id = {id(self._sources[row]): row for row in rows}
        found = {key: self._version(self.source_rows((row,))) for key, row in by_id.items()}
        return [[found[id(self._sources[row])] for row in rows]]

    @property
    def _skips_failed(self) -> bool:
        return self.edge.selector.skip_failed and not self.source.is_forecast

    def _version(self, rows: Sequence[int]) -> str:
        versions = list(map(self.source.table.data_versions.__getitem__, rows))
        return digest_of(*versions, *map(self.source.keys.marks.__getitem__, rows)) if all(versions) else ""

    @cached_property
    def _sources(self) -> Sequence[Sequence[int]]:
        return self._alike()

    def _alike(self) -> list[Sequence[int]]:
        """For each row, the upstream rows that match it in the dimensions that are not gathered."""
        names = [name for name in self.source.keys.names if name not in self.edge.selector.over]
        groups: dict[tuple[str, ...], list[int]] = {}
        for row, texts in enumerate(self.source.keys.texts_in(names)):
            groups.setdefault(texts, []).append(row)
        return [groups.get(texts, ()) for texts in self.keys.texts_in(names)]

    @cached_property
    def _dependents(self) -> list[list[int]]:
        dependents: list[list[int]] = [[] for _ in range(self.source.rows)]
        for row, sources in enumerate(self._sources):
            for source_row in sources:
                dependents[source_row].append(row)
        return dependents


class Window(GatheredKeys):
    """`window(x, before, after)`: the upstream keys whose periods overlap the consumer's own, widened."""

    @classmethod
    def needs(cls, node: Node, edge: Input, source: Node, wanted: Slice, partitions: PartitionResolver) -> Slice:
        assert node.time_dimension and wanted.spans is not None
        timeline, selector = partitions.timeline(node.time_dimension), edge.selector
        spans = tuple(timeline.widened(span, selector.before, selector.after) for span in wanted.spans)
        return Slice(super().needs(node, edge, source, wanted, partitions).texts, spans)

    @cached_property
    def _sources(self) -> Sequence[Sequence[int]]:
        periods, theirs, selector = self.keys.periods, self.source.keys.periods, self.edge.selector
        if not (periods and self.keys.timeline):
            return []
        bounds = self.keys.timeline.bounds_around(min(periods)[0], max(periods)[1], selector.before, selector.after)
        starts, ends = [period[0] for period in theirs], [period[1] for period in theirs]
        by_time: dict[int, list[int]] = {}
        found = []
        for (start, _, _), alike in zip(periods, self._alike(), strict=True):
            if id(alike) not in by_time:
                by_time[id(alike)] = sorted(alike, key=starts.__getitem__)
            rows, place = by_time[id(alike)], bisect_left(bounds, start)
            first, last = (
                bounds[max(place - selector.before, 0)],
                bounds[min(place + 1 + selector.after, len(bounds) - 1)],
            )
            inside = slice(
                bisect_right(rows, first, key=ends.__getitem__), bisect_left(rows, last, key=starts.__getitem__)
            )
            found.append(sorted(rows[inside]))
        return found


class PreviousKey(SameKey):
    """`previous()`: the node's own result for the period before, if there is one."""

    def dependent_rows(self, source_row: int) -> Sequence[int]:
        return self._dependents.get(source_row, ())

    def versions(self, rows: Sequence[int]) -> list[Sequence[str]]:
        versions, sources = self.source.table.data_versions, self._sources
        return [["first" if (source := sources[row]) is None else versions[source] for row in rows]]

    @cached_property
    def _sources(self) -> Sequence[int | None]:
        keys = self.keys
        others = list(keys.texts_in([name for name in keys.names if name != keys.time_name]))
        ending = {(texts, period[1]): row for row, (texts, period) in enumerate(zip(others, keys.periods, strict=True))}
        return [ending.get((texts, period[0])) for texts, period in zip(others, keys.periods, strict=True)]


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
MAPPINGS: dict[str, type[InputMapping]] = {
    "whole": InputMapping,
    "collect": AllKeys,
    "key": SameKey,
    "item": OwnEntry,
    "over": GatheredKeys,
    "window": Window,
    "pick": PickedKey,
    "previous": PreviousKey,
}
