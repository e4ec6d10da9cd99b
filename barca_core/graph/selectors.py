"""Targets that stand for several nodes: `tag:finance`, `tag:team=finance` and `orders+`."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from barca_core.model.errors import NotFound, did_you_mean
from barca_core.model.nodes import Node, is_selector


class Selectors:
    """Finds the nodes that selectors mean. Tags are looked for among the `chosen` nodes."""

    def __init__(self, nodes: Mapping[str, Node], chosen: Sequence[str], find: Callable[[str], Node]) -> None:
        self._nodes, self._chosen, self._find = nodes, chosen, find
        self._names = Counter(name for node in nodes.values() for name in {node.id, node.function})

    def expand(self, names: Sequence[str], takes: Callable[[Node], bool], what: str) -> list[str]:
        found = []
        for name in names:
            if self._is_name(name):
                found.append(name)
            elif nodes := list(filter(takes, self._selected(name))):
                found += [node.name if self._names[node.name] == 1 else node.id for node in nodes]
            else:
                raise NotFound(f"'{name}' selects no {what}.", "`barca list` shows each node's kind and inputs.")
        return list(dict.fromkeys(found))

    def _is_name(self, name: str) -> bool:
        return name in self._names or not is_selector(name)

    def _selected(self, selector: str) -> list[Node]:
        start = selector.removesuffix("+")
        found = [self._find(start)] if self._is_name(start) or start.endswith("+") else self._tagged(start)
        if start == selector:
            return found
        ids = {node.id for node in found}
        for node in self._nodes.values():
            # A check comes with its asset.
            if not node.checked and not ids.isdisjoint(node.upstream):
                ids.add(node.id)
        return [node for node in self._nodes.values() if node.id in ids]

    def _tagged(self, selector: str) -> list[Node]:
        by_tag: dict[str, list[Node]] = {}
        for node in map(self._nodes.__getitem__, self._chosen):
            for spelling in {each for key, value in node.tags for each in (key, f"{key}={value}" if value else key)}:
                by_tag.setdefault(spelling, []).append(node)
        if (tag := selector.partition(":")[2]) not in by_tag:
            known = f"The tags are: {', '.join(sorted(by_tag)[:20])}." if by_tag else 'Give nodes tags=["finance"].'
            raise NotFound(f"No node has the tag '{tag}'.", did_you_mean(tag, by_tag, known))
        return by_tag[tag]
