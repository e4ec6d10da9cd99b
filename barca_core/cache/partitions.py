"""The keys of every node in one command. Nodes with the same dimensions share one `Keys`."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from barca_core.cache.keys import UNPARTITIONED, KeyListing, Keys, text
from barca_core.cache.node_results import NodeResults
from barca_core.model.digests import digest, digest_of
from barca_core.model.errors import UsageError, did_you_mean
from barca_core.model.messages import Key
from barca_core.model.nodes import Dimension, Node
from barca_core.model.packing import pack

# `--partition`: by dimension, the text of the keys to keep.
Selection = Mapping[str, Sequence[str]]


class PartitionResolver:
    """Works out each node's keys, from its `partitions(...)`, an input's result and `--partition`."""

    def __init__(
        self,
        nodes: Mapping[str, Node],
        selection: Selection,
        evaluate: Callable[[Node, str], KeyListing],
        list_result: Callable[[Node, bytes], KeyListing],
    ) -> None:
        """`evaluate` and `list_result` are for keys that only a worker can reach."""
        self._nodes = nodes
        self._selection = selection
        self._evaluate = evaluate
        self._list_result = list_result
        self._keys: dict[tuple[tuple[Dimension, ...], str], Keys] = {}
        self._declared: dict[Dimension, KeyListing | UsageError] = {}
        self._listed: dict[bytes, KeyListing] = {}
        self._seen: dict[Dimension, KeyListing] = {}
        self._selected: set[Dimension] = set()

    def keys(self, node: Node, served: Mapping[str, NodeResults]) -> Keys | None:
        """None while a node that lists some of them has no result."""
        if not node.dimensions:
            return UNPARTITIONED
        sources = {dimension: served.get(dimension.origin) for dimension in node.dimensions if dimension.listed}
        if not all(source and source.data_version for source in sources.values()):
            return None
        marks = [self._mark(dimension, sources.get(dimension)) for dimension in node.dimensions]
        identity = node.dimensions, digest_of(*marks)
        if identity not in self._keys:
            names = tuple(dimension.name for dimension in node.dimensions)

            def load_all() -> list[Sequence[Key]]:
                return [self._whole(dimension, sources.get(dimension)).keys for dimension in node.dimensions]

            self._keys[identity] = Keys(
                names,
                identity[1],
                node.place,
                lambda: [self._column(dimension, sources.get(dimension)) for dimension in node.dimensions],
                load_all if any(name in self._selection for name in names) else None,
            )
        return self._keys[identity]

    def listing(self, origin: str, source: NodeResults) -> KeyListing:
        result = source.table.results[0]
        if result not in self._listed:
            self._listed[result] = self._list_result(self._nodes[origin], result)
        return self._listed[result]

    def expect(self, nodes: Iterable[Node]) -> None:
        """Check the selected keys against these nodes, as far as that is possible before any has run."""
        self._selected = {each for node in nodes for each in node.dimensions if each.name in self._selection}
        for dimension in self._selected:
            if not dimension.listed:
                self._column(dimension, None)

    def _mark(self, dimension: Dimension, source: NodeResults | None) -> str:
        if source:
            origin = source.data_version
        else:
            origin = dimension.code or digest(pack([_identity(key) for key in self._own(dimension).keys]))
        return repr((dimension.name, origin, sorted(self._selection.get(dimension.name, "*"))))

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

    def _whole(self, dimension: Dimension, source: NodeResults | None) -> KeyListing:
        return self.listing(dimension.origin, source) if source else self._own(dimension)

    def _column(self, dimension: Dimension, source: NodeResults | None) -> Sequence[Key]:
        listing = self._whole(dimension, source)
        if dimension.name not in self._selection:
            return listing.keys
        self._seen[dimension] = listing
        self._check(dimension.name)
        wanted = set(self._selection[dimension.name])
        return [key for key in listing.keys if text(key) in wanted]

    def _check(self, name: str) -> None:
        """Nodes may have different keys under one name, so a key is unknown only once all of them are seen."""
        dimensions = [dimension for dimension in self._selected if dimension.name == name]
        if all(dimension in self._seen for dimension in dimensions):
            known = dict.fromkeys(text(key) for dimension in dimensions for key in self._seen[dimension].keys)
            for wanted in self._selection[name]:
                if wanted not in known:
                    some = list(known)[:2000]
                    listed = f"The keys are: {', '.join(some[:8])}{', ...' if len(some) > 8 else ''}"
                    raise UsageError(
                        f"--partition: '{name}' has no key '{wanted}'.", did_you_mean(wanted, some, listed)
                    )


def _identity(key: Key) -> object:
    return key if isinstance(key, str) else key[:2]
