"""The parameters that a version's inputs, and theirs, were computed with."""

from barca_core.cache.hashes import named_edges
from barca_core.model.nodes import Node
from barca_core.model.results import Access, AccessKind
from barca_core.model.servings import Provenance, ResultName, Serving
from barca_core.model.walking import reachable
from barca_core.service.version_history import VersionHistory

# A node's id, and a place among its servings.
_Place = tuple[str, int]


class Lineage:
    """Follows the versions of one node back to the servings that they were computed from."""

    def __init__(self, history: VersionHistory) -> None:
        self._history = history
        self._nodes = history.plan.graph.nodes
        self._servings: dict[str, list[Serving]] = {}
        self._reads: dict[_Place, set[Access]] = {}

    def reads_above(self, origin: Provenance) -> set[Access]:
        """Those of parameters."""

        def inputs(place: _Place) -> list[_Place]:
            return self._inputs(self._nodes[place[0]], self._servings[place[0]][place[1]].origin)

        return set().union(*map(self._own_reads, reachable(self._inputs(self._history.node, origin), inputs)))

    def _inputs(self, node: Node, origin: Provenance) -> list[_Place]:
        found = []
        for name, edge in named_edges(node):
            tag_of, version = self._nodes[edge.node].tag_of, origin.inputs.get(name)
            source = tag_of[0] if tag_of else edge.node
            if source not in self._servings:
                self._servings[source] = self._history.index.of(source)
            found += [
                (source, place)
                for place, each in enumerate(self._servings[source])
                if version and each.origin.started <= origin.started
                # A tag names one result, which may be one key's.
                if version in ([row.data_version for row in self._rows(each)] if tag_of else [each.data_version])
            ][-1:]
        return found

    def _own_reads(self, place: _Place) -> set[Access]:
        if place not in self._reads:
            traces = {row.trace for row in self._rows(self._servings[place[0]][place[1]])}
            reads = (each for trace in traces for each in self._history.plan.metadata.reads.trace(trace))
            self._reads[place] = {each for each in reads if each.kind in AccessKind.PARAMS}
        return self._reads[place]

    def _rows(self, serving: Serving) -> list[ResultName]:
        return [row for sheet in serving.sheets for row in self._history.sheet(sheet).values()]
