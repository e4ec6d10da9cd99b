"""Which artifacts the size limit takes first, and which it never takes."""

import os
from collections.abc import Collection
from enum import IntEnum

from barca_core.cache.latest_results import is_pinnable
from barca_core.cache.services import services_in
from barca_core.graph.graph import Graph
from barca_core.metadata.latest_results import LatestResults
from barca_core.metadata.metadata import Metadata
from barca_core.model.results import Result


class EvictionPriority(IntEnum):
    """How much an artifact is worth keeping. The lowest are evicted first, and KEPT ones never."""

    SUPERSEDED = 0
    # The last result of a node that has since been edited or removed.
    OUTDATED = 1
    CURRENT = 2
    # Waiting to be uploaded to the remote.
    UNSENT = 3
    # Current, and computed from what a service said, which it may never say again.
    FROM_SERVICE = 4
    KEPT = 5


class EvictionRanking:
    """The `EvictionPriority` of each artifact that some node's latest results name."""

    def __init__(self, metadata: Metadata, graph: Graph, root: str, in_use: Collection[str]) -> None:
        """`in_use` names the nodes whose latest results a command has just served."""
        latest_results = metadata.latest_results
        self._graph = graph
        self._root = root
        self._broken = {problem.file for problem in graph.problems}
        self._read = {node.file for node in graph.nodes.values()}
        # One of these may be about to take over the pin that it had before its file moved.
        self._unpinned = {
            n.function for n in graph.nodes.values() if is_pinnable(n) and n.id not in latest_results.all()
        }
        # By path. Any other artifact is superseded.
        self.priority: dict[str, EvictionPriority] = {}
        # By node.
        self.traces: dict[str, set[str]] = {}
        # By node, the paths of results that it would serve today.
        self.current: dict[str, list[str]] = {}
        # The nodes that no longer exist, with the paths of their last results.
        self.removed: dict[str, list[str]] = {}
        for latest in list(latest_results.all().values()):
            table = latest_results.table(latest)
            paths = [Result.of(packed).path for packed in table.results if packed] if table else []
            priority = EvictionPriority.KEPT if latest.pinned or latest.node in in_use else self._priority_of(latest)
            self.traces[latest.node] = set(table.traces if table else ())
            if priority == EvictionPriority.CURRENT:
                self.current[latest.node] = paths
                if services_in(metadata, self.traces[latest.node] - {""}):
                    priority = EvictionPriority.FROM_SERVICE
            self.priority.update((path, max(priority, self.priority.get(path, priority))) for path in paths)
            if priority == EvictionPriority.OUTDATED and latest.node not in graph.nodes:
                self.removed[latest.node] = paths

    def _priority_of(self, latest: LatestResults) -> EvictionPriority:
        if node := self._graph.nodes.get(latest.node):
            if is_pinnable(node):
                return EvictionPriority.KEPT
            return EvictionPriority.CURRENT if node.definition == latest.definition else EvictionPriority.OUTDATED
        # A node that a mistake hides, in its file or in one above it, may have been marked Manual.
        if self._broken or latest.function in self._unpinned:
            return EvictionPriority.KEPT
        # A file that discovery skips is read only when a command names it.
        skipped = latest.file not in self._read and os.path.exists(os.path.join(self._root, latest.file))
        return EvictionPriority.CURRENT if skipped else EvictionPriority.OUTDATED
