"""The services that results came from, which barca can list and never check."""

from collections.abc import Collection

from barca_core.graph.graph import Graph
from barca_core.metadata.metadata import Metadata
from barca_core.model.nodes import Node
from barca_core.model.results import AccessKind
from barca_core.model.walking import reachable


def services_in(metadata: Metadata, traces: Collection[str]) -> list[str]:
    """Each as "host:port"."""
    metadata.reads.prefetch(traces)
    accesses = (access for trace in traces for access in metadata.reads.trace(trace))
    return sorted({name for kind, name, _ in accesses if kind == AccessKind.SERVICE})


def is_kept_fresh(node: Node, graph: Graph) -> bool:
    """Whether its author has said when it is out of date, by `max_age=` or with a sensor above it."""
    above = reachable(node.upstream, lambda node_id: graph.nodes[node_id].upstream)
    return node.has_max_age or any(graph.nodes[node_id].traits.observes for node_id in above)


def runs_on_every_tick(node: Node, graph: Graph, metadata: Metadata) -> bool:
    """Whether a schedule is all that can bring a service's new data to the node."""
    latest = metadata.latest_results.all().get(node.id)
    if not latest or not node.traits.cached or node.dimensions or is_kept_fresh(node, graph):
        return False
    return bool(services_in(metadata, latest.traces))
