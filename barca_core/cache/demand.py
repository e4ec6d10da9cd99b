"""Which keys of each node a command needs: those that it asks for, and those that they need in turn."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from barca_core.cache.goal import Goal
from barca_core.cache.keys import ALL_KEYS, Keys, Slice, text
from barca_core.cache.mappings import MAPPINGS
from barca_core.cache.node_results import NodeResults
from barca_core.cache.partitions import PartitionResolver, Selection
from barca_core.graph.graph import Graph
from barca_core.model.nodes import Node


class Demand:
    """Works out the keys that one command needs of each node, from its targets upwards."""

    def __init__(
        self,
        graph: Graph,
        goal: Goal,
        partitions: PartitionResolver,
        served: Mapping[str, NodeResults],
        pinned_rows: Callable[[Node, Keys], Collection[int]],
    ) -> None:
        self._graph = graph
        self._goal = goal
        self._partitions = partitions
        self._served = served
        self._pinned_rows = pinned_rows
        # By target, the keys that `--limit` leaves. By node, those that are needed, once a node has asked.
        self._limited: dict[str, Sequence[Slice]] = {}
        self._needed: Mapping[str, Sequence[Slice]] | None = None
        # The nodes whose results would make that more exact, since they list keys that may be pinned.
        self._awaited: set[str] = set()

    def keys(self, node: Node) -> Keys | None:
        """None while a node that lists some of them has no result."""
        if not node.dimensions or self._goal.surveys:
            return self._partitions.keys(node, self._served)
        if self._needed is None or any(map(self._has_result, self._awaited)):
            self._awaited.clear()
            self._needed = self._propagate()
        return self._partitions.keys(node, self._served, self._needed.get(node.id, [self._partitions.selected(node)]))

    def asked(self, target: Node) -> Sequence[Slice]:
        """The keys that the user has asked for, by `--partition` and `--limit`."""
        return self._limited.get(target.id, [self._partitions.selected(target)])

    def limit(self, node: Node, keys: Keys, pending: Collection[int]) -> None:
        """Of a target's rows that would run, keep as many as `--limit` allows."""
        asked = set(keys.rows_within(self.asked(node)))
        rows = keys.in_running_order(sorted(asked.intersection(pending)))
        if dropped := (rows[::-1] if node.previous else rows)[self._goal.limit :]:
            self._limited[node.id], self._needed = _slices_of(keys, asked.difference(dropped)), None

    def fans_in(self, node: Node) -> bool:
        return narrowed_collect(node, self._graph.nodes, self._goal.selection) is not None

    def left_out(self, cone: Iterable[Node]) -> set[str]:
        """The nodes that need keys which `--partition` leaves out, and all below them."""
        found: set[str] = set()
        for node in cone if self._goal.selection else ():
            if self.fans_in(node) or not found.isdisjoint(node.upstream):
                found.add(node.id)
        return found

    def _propagate(self) -> dict[str, list[Slice]]:
        cone = self._graph.cone(self._goal.involved)
        left_out = self.left_out(cone)
        asked = {each: self.asked(self._graph.nodes[each]) for each in self._goal.targets if each not in left_out}
        checks = [node for node in cone if node.checked]
        while True:
            needed = self._upwards(cone, asked)
            # A check has every key that its asset has, and those may need more keys of its other inputs.
            following = {check.id: needed[check.checked] for check in checks if check.checked in needed}
            if all(
                set(map(str, slices)) <= set(map(str, needed.get(each, ()))) and each in needed
                for each, slices in following.items()
            ):
                return needed
            asked |= {each: [*asked.get(each, ()), *slices] for each, slices in following.items()}

    def _upwards(self, cone: Sequence[Node], asked: Mapping[str, Sequence[Slice]]) -> dict[str, list[Slice]]:
        needed, partitions = {node_id: list(slices) for node_id, slices in asked.items()}, self._partitions
        for node in reversed(cone):
            if node.id not in needed:
                continue
            if time := node.time_dimension:
                needed[node.id] = _in_time(node, needed[node.id], partitions)
            slices = self._unpinned(node, needed[node.id]) if time else needed[node.id] if node.dimensions else ALL_KEYS
            for edge in node.inputs:
                source, above = self._graph.nodes[edge.node], needed.setdefault(edge.node, [])
                if source.dimensions:
                    above += [MAPPINGS[edge.mode].needs(node, edge, source, each, partitions) for each in slices]
                    # Diamonds would otherwise double the list at each level.
                    above[:] = {str(each): each for each in above}.values()
        return needed

    def _unpinned(self, node: Node, slices: Sequence[Slice]) -> Sequence[Slice]:
        """Without the keys whose pins need no input."""
        if node.pin_after is None:
            return slices
        if not (keys := self._partitions.keys(node, self._served, slices)):
            origins = [dimension.origin for dimension in node.dimensions if dimension.listed]
            self._awaited.update(origin for origin in origins if not self._has_result(origin))
            return slices
        pinned = self._pinned_rows(node, keys)
        return _slices_of(keys, set(range(len(keys.rows))).difference(pinned)) if pinned else slices

    def _has_result(self, node_id: str) -> bool:
        return node_id in self._served and bool(self._served[node_id].data_version)


def _in_time(node: Node, slices: Iterable[Slice], partitions: PartitionResolver) -> list[Slice]:
    """Each with the spans of its own keys, and with `previous()`, of all those before them."""
    assert node.time_dimension
    timeline, found = partitions.timeline(node.time_dimension), []
    for texts, spans in slices:
        covered = timeline.covering([timeline.span] if spans is None else spans)
        if node.previous and covered:
            covered = (covered[-1]._replace(start=timeline.span.start),)
        found.append(Slice(texts, covered))
    return found


def _slices_of(keys: Keys, rows: Collection[int]) -> list[Slice]:
    """Exactly these rows."""
    along = keys.time_name or keys.names[-1]
    names, place = [name for name in keys.names if name != along], keys.names.index(along)
    others = list(keys.texts_in(names))
    groups: dict[tuple[str, ...], list[int]] = {}
    for row in rows:
        groups.setdefault(others[row], []).append(row)
    found = []
    for texts, group in groups.items():
        fixed = {name: frozenset([each]) for name, each in zip(names, texts, strict=True)}
        if keys.timeline:
            found.append(Slice(fixed, keys.timeline.covering([keys.periods[row][:2] for row in group])))
        else:
            found.append(Slice({**fixed, along: frozenset(text(keys.rows[row][place]) for row in group)}))
    return found


def narrowed_collect(node: Node, nodes: Mapping[str, Node], selection: Selection) -> Node | None:
    """The input of which it gathers the keys in a dimension that `--partition` narrows, and that it lacks itself."""
    own = {dimension.name for dimension in node.dimensions}
    for edge in node.inputs:
        source = nodes[edge.node]
        gathered = {each.name for each in source.dimensions} if MAPPINGS[edge.mode].gathers else set()
        if not (gathered - own).isdisjoint(selection):
            return source
    return None
