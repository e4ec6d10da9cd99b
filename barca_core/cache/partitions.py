"""The keys of every node in one command. Nodes with the same dimensions share one `Keys`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from barca_core.cache.keys import ALL_KEYS, UNPARTITIONED, KeyListing, Keys, Slice, text
from barca_core.cache.node_results import NodeResults
from barca_core.model.digests import digest, digest_of
from barca_core.model.errors import UsageError, did_you_mean
from barca_core.model.keys import Key
from barca_core.model.nodes import Dimension, Node, TimeRange
from barca_core.model.packing import pack
from barca_core.project.clock import Clock

if TYPE_CHECKING:
    from barca_core.cache.timelines import Timeline

# `--partition`: by dimension, the text of the keys to keep.
Selection = Mapping[str, Sequence[str]]


class PartitionResolver:
    """Works out each node's keys, from its `partitions(...)`, an input's result, the clock and `--partition`."""

    def __init__(
        self,
        nodes: Mapping[str, Node],
        selection: Selection,
        clock: Clock,
        evaluate: Callable[[Node, str], KeyListing],
        list_result: Callable[[Node, bytes], KeyListing],
    ) -> None:
        """`evaluate` and `list_result` are for keys that only a worker can reach."""
        self.clock = clock
        self._nodes = nodes
        self._selection = selection
        self._evaluate = evaluate
        self._list_result = list_result
        self._keys: dict[tuple[tuple[Dimension, ...], str], Keys] = {}
        self._declared: dict[Dimension, KeyListing | UsageError] = {}
        self._listed: dict[bytes, KeyListing] = {}
        self._timelines: dict[Dimension, Timeline] = {}
        # The dimensions that `--partition` names, each with the texts of it that are keys, once that is known.
        self._selected: dict[Dimension, set[str] | None] = {}

    def keys(self, node: Node, served: Mapping[str, NodeResults], slices: Sequence[Slice] = ALL_KEYS) -> Keys | None:
        """Those that lie in any of the slices. None while a node that lists some of them has no result."""
        if not node.dimensions:
            return UNPARTITIONED
        sources = {dimension: served.get(dimension.origin) for dimension in node.dimensions if dimension.listed}
        if not all(source and source.data_version for source in sources.values()):
            return None
        time = node.time_dimension
        timeline = self.timeline(time) if time else None
        slices = _simplified(slices, timeline)
        marks = [self._mark(dimension, sources.get(dimension)) for dimension in node.dimensions]
        identity = node.dimensions, digest_of(*marks, *(() if slices is ALL_KEYS else ("some", *map(str, slices))))
        if identity not in self._keys:
            columns = {each.name: partial(self._column, each, sources.get(each)) for each in node.dimensions}
            self._keys[identity] = Keys(columns, identity[1], node.place, slices, timeline, time.name if time else "")
        return self._keys[identity]

    def timeline(self, dimension: Dimension) -> "Timeline":
        if dimension not in self._timelines:
            from barca_core.cache.timelines import Timeline

            declared = dimension.range or TimeRange._make(self._own(dimension).range)
            place = next(node.place for node in self._nodes.values() if dimension in node.dimensions)
            timeline = Timeline(dimension.unit, declared, self.clock, place)
            windows = [
                (edge.node, edge.selector) for each in dimension.complete_for for edge in self._nodes[each].inputs
            ]
            limits = [
                timeline.calendar.shift(self.timeline(above).span.end, -selector.after)
                for source, selector in windows
                if selector.complete and (above := self._nodes[source].time_dimension)
            ]
            self._timelines[dimension] = (
                Timeline(dimension.unit, declared, self.clock, place, min(limits)) if limits else timeline
            )
        return self._timelines[dimension]

    def listing(self, origin: str, source: NodeResults) -> KeyListing:
        result = source.table.results[0]
        if result not in self._listed:
            self._listed[result] = self._list_result(self._nodes[origin], result)
        return self._listed[result]

    def selected(self, node: Node) -> Slice:
        """The node's keys that `--partition` names."""
        named = [each for each in node.dimensions if each.name in self._selection]
        texts = {each.name: frozenset(self._selection[each.name]) for each in named if not each.unit}
        if not (time := node.time_dimension) or time not in named:
            return Slice(texts)
        return Slice(texts, tuple(filter(None, self.timeline(time).selected(time.name, self._selection[time.name]))))

    def expect(self, nodes: Iterable[Node]) -> None:
        """Check the selected keys against these nodes, as far as that is possible before any has run."""
        self._selected = {each: None for node in nodes for each in node.dimensions if each.name in self._selection}
        for dimension in self._selected:
            if dimension.unit:
                timeline, wanted = self.timeline(dimension), self._selection[dimension.name]
                spans = timeline.selected(dimension.name, wanted)
                self._check(dimension, {text for text, span in zip(wanted, spans, strict=True) if span}, timeline)
            elif not dimension.listed:
                self._column(dimension, None)

    def _mark(self, dimension: Dimension, source: NodeResults | None) -> str:
        if source:
            origin = source.data_version
        elif dimension.unit:
            origin = self.timeline(dimension).mark
        else:
            origin = dimension.code or digest(pack([_identity(key) for key in self._own(dimension).keys]))
        return repr((dimension.name, origin, ["*"]))

    def _own(self, dimension: Dimension) -> KeyListing:
        if dimension not in self._declared:
            from barca_core.cache.listing import list_pure

            node = self._nodes[dimension.origin]
            try:
                listing = list_pure(dimension.code, node) if dimension.code else self._evaluate(node, dimension.name)
                self._declared[dimension] = listing
            except UsageError as error:
                self._declared[dimension] = error
        if isinstance(found := self._declared[dimension], UsageError):
            raise found
        return found

    def _column(self, dimension: Dimension, source: NodeResults | None) -> Sequence[Key]:
        if dimension.unit:
            return self.timeline(dimension).keys()
        keys = (self.listing(dimension.origin, source) if source else self._own(dimension)).keys
        if dimension in self._selected:
            self._check(dimension, set(map(text, keys)), list(map(text, keys[:2000])))
        return keys

    def _check(self, dimension: Dimension, known: set[str], shown: "Timeline | list[str]") -> None:
        """Nodes may have different keys under one name, so a key is unknown only once all of them are seen."""
        name, self._selected[dimension] = dimension.name, known
        seen = [texts for each, texts in self._selected.items() if each.name == name]
        for wanted in self._selection[name]:
            if all(texts is not None and wanted not in texts for texts in seen):
                if isinstance(shown, list):
                    listed = f"The keys are: {', '.join(shown[:8])}{', ...' if len(shown) > 8 else ''}"
                    remedy = did_you_mean(wanted, shown, listed)
                else:
                    remedy = shown.description
                raise UsageError(f"--partition: '{name}' has no key '{wanted}'.", remedy)


def _simplified(slices: Sequence[Slice], timeline: "Timeline | None") -> Sequence[Slice]:
    """In one form for the same keys, so that their digest is the same. If none is left out, that is `ALL_KEYS`."""
    if slices is ALL_KEYS:
        return slices
    alike: dict[str, list[Slice]] = {}
    for each in slices:
        alike.setdefault(str(Slice(each.texts)), []).append(each)
    found = []
    for _, group in sorted(alike.items()):
        spans = None
        if timeline and all(each.spans is not None for each in group):
            spans = timeline.covering([span for each in group for span in each.spans or ()])
            spans = None if spans == timeline.covering([timeline.span]) else spans
        found.append(Slice(group[0].texts, spans))
    return ALL_KEYS if Slice() in found else found


def _identity(key: Key) -> object:
    return key if isinstance(key, str) else key[:2]
