"""Which keys of each node a command needs: those that it asks for, and those that they need in turn."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from barca_core.cache.keys import ALL_KEYS, Keys, Slice, text
from barca_core.cache.mappings import MAPPINGS
from barca_core.cache.partitions import PartitionResolver, Selection
from barca_core.model.nodes import Node

# Given a node and slices of its keys, the slices without those whose pins need no input.
Unpinned = Callable[[Node, Sequence[Slice]], Sequence[Slice]]


def propagate(
    cone: Sequence[Node],
    asked: Mapping[str, Sequence[Slice]],
    partitions: PartitionResolver,
    unpinned: Unpinned,
) -> dict[str, list[Slice]]:
    """By node, the slices that are needed. `asked` has those of the targets."""
    checks = [node for node in cone if node.checked]
    while True:
        needed = _upwards(cone, asked, partitions, unpinned)
        # A check has every key that its asset has, and those may need more keys of its other inputs.
        following = {check.id: needed[check.checked] for check in checks if check.checked in needed}
        if all(
            set(map(str, slices)) <= set(map(str, needed.get(each, ()))) and each in needed
            for each, slices in following.items()
        ):
            return needed
        asked = {**asked, **{each: [*asked.get(each, ()), *slices] for each, slices in following.items()}}


def _upwards(
    cone: Sequence[Node], asked: Mapping[str, Sequence[Slice]], partitions: PartitionResolver, unpinned: Unpinned
) -> dict[str, list[Slice]]:
    nodes = {node.id: node for node in cone}
    needed = {node_id: list(slices) for node_id, slices in asked.items()}
    for node in reversed(cone):
        if node.id not in needed:
            continue
        if time := node.time_dimension:
            needed[node.id] = _in_time(node, needed[node.id], partitions)
        slices = unpinned(node, needed[node.id]) if time else needed[node.id] if node.dimensions else ALL_KEYS
        for edge in node.inputs:
            source, above = nodes[edge.node], needed.setdefault(edge.node, [])
            if source.dimensions:
                above += [MAPPINGS[edge.mode].needs(node, edge, source, each, partitions) for each in slices]
                # Diamonds would otherwise double the list at each level.
                above[:] = {str(each): each for each in above}.values()
    return needed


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


def slices_of(keys: Keys, rows: Collection[int]) -> list[Slice]:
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
