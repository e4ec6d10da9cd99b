"""The parameters that a version's inputs, and theirs, were computed with."""

from functools import cache

from barca_core.cache.hashes import named_edges
from barca_core.model.nodes import Node
from barca_core.model.results import Access, AccessKind
from barca_core.model.servings import Provenance, Serving
from barca_core.model.walking import reachable
from barca_core.service.version_history import VersionHistory

# A node's id, and a place among its servings.
_Place = tuple[str, int]


class Lineage:
    """Follows the versions of one node back to the servings that they were computed from."""

    def __init__(self, history: VersionHistory) -> None:
        self._history = history
        self._nodes = history.plan.graph.nodes
        # Versions share most of what is above them, and servings most of their sheets.
        self._servings = cache(history.index.of)
        self._places = cache(self._find_places)
        self._inputs_at = cache(lambda place: self._inputs(self._nodes[place[0]], self._serving(place).origin))
        self._reads_in = cache(self._find_reads)
        self._reads_from = cache(self._gather_reads)

    def reads_above(self, origin: Provenance) -> set[Access]:
        """Those of parameters."""
        return self._reads_from(self._inputs(self._history.node, origin))

    def _gather_reads(self, inputs: tuple[_Place, ...]) -> set[Access]:
        sheets = {sheet for place in reachable(inputs, self._inputs_at) for sheet in self._serving(place).sheets}
        return set().union(*map(self._reads_in, sheets))

    def _inputs(self, node: Node, origin: Provenance) -> tuple[_Place, ...]:
        found = []
        for name, edge in named_edges(node):
            tag_of = self._nodes[edge.node].tag_of
            places = self._places(tag_of[0] if tag_of else edge.node, bool(tag_of)).get(origin.inputs.get(name, ""), ())
            found += [place for place in places if self._serving(place).origin.started <= origin.started][-1:]
        return tuple(found)

    def _find_places(self, node_id: str, by_result: bool) -> dict[str, list[_Place]]:
        """By the data version of the whole serving or, as a tag may name one key's result, of each result in it."""
        found: dict[str, list[_Place]] = {}
        for number, serving in enumerate(self._servings(node_id)):
            rows = (row for sheet in serving.sheets for row in self._history.sheet(sheet).values())
            for version in filter(None, (row.data_version for row in rows) if by_result else [serving.data_version]):
                found.setdefault(version, []).append((node_id, number))
        return found

    def _find_reads(self, sheet: str) -> set[Access]:
        traces = {row.trace for row in self._history.sheet(sheet).values()}
        reads = (each for trace in traces for each in self._history.plan.metadata.reads.trace(trace))
        return {each for each in reads if each.kind in AccessKind.PARAMS}

    def _serving(self, place: _Place) -> Serving:
        return self._servings(place[0])[place[1]]
