"""Warns of what a step may depend on that barca can't check."""

from barca_core.cache.reasons import listed
from barca_core.cache.services import is_kept_fresh
from barca_core.graph.graph import Graph
from barca_core.model.nodes import Node
from barca_core.model.results import AccessKind, Report
from barca_core.scheduler.recorder import RunRecorder


class BlindSpots:
    """Warns, once in a run, of a node that uses a service or a program whose data barca can't check."""

    def __init__(self, recorder: RunRecorder, graph: Graph) -> None:
        self._recorder, self._graph = recorder, graph
        self._warned: set[tuple[str, str]] = set()

    def warn(self, node: Node, report: Report) -> None:
        if report.unwatched and not node.files:
            self._warn_once(
                "unwatched",
                node,
                f"in {node.id}, barca can't see the files opened by {report.unwatched}. Declare them with files=[...]",
            )
        services = [name for kind, name, _ in report.trace if kind == AccessKind.SERVICE]
        if services and node.freshness == "always" and not is_kept_fresh(node, self._graph):
            self._warn_once(
                "unwatched_service",
                node,
                f"{node.id} talks to {listed(services)}, and its result is served whatever changes there. Put a sensor "
                'above it, or give it a Schedule, max_age= (even "forever") or freshness=Manual',
            )

    def _warn_once(self, kind: str, node: Node, message: str) -> None:
        if (kind, node.id) not in self._warned:
            self._warned.add((kind, node.id))
            self._recorder.warn(kind, node.id, message)
