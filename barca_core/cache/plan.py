"""One command's view of the cache: which nodes it needs, and what has been decided about each."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from barca_core.cache.artifacts import Artifacts
from barca_core.cache.decision import CachePolicy, Decider, Decision
from barca_core.cache.dependencies import DependencyChecker
from barca_core.cache.hashes import Hasher, named_edges, trace_id
from barca_core.cache.latest_results import is_pinnable, keeps_latest
from barca_core.cache.node_results import NodeResults
from barca_core.cache.partitions import PartitionResolver, Selection
from barca_core.cache.reasons import Reason, why_run
from barca_core.cache.remote_cache import RemoteCache
from barca_core.graph.graph import Graph
from barca_core.metadata.metadata import Metadata
from barca_core.model.nodes import Node
from barca_core.model.results import Access, Edit, FileDigest
from barca_core.model.walking import reachable
from barca_core.project.project import Project


class Goal(NamedTuple):
    """What a command asks for, with every name resolved to an id."""

    targets: Sequence[str]
    refresh: Collection[str] = ()
    cascade: bool = True
    selection: Selection = {}
    # Overrides of `batch=`.
    batch: Mapping[str, int | str] = {}
    # A tick runs no Manual asset, and fires the `conditional` tasks only if an input has changed.
    tick: bool = False
    conditional: Collection[str] = ()

    @property
    def wanted(self) -> list[str]:
        return [*self.targets, *self.refresh]


class Plan:
    def __init__(
        self,
        project: Project,
        graph: Graph,
        metadata: Metadata,
        partitions: PartitionResolver,
        goal: Goal,
        remote: RemoteCache | None,
    ) -> None:
        self.project = project
        self.graph = graph
        self.metadata = metadata
        self.goal = goal
        self.partitions = partitions
        self.remote = remote
        self.dependencies = DependencyChecker(project, metadata.reads, self.is_upstream)
        self._decider = Decider(metadata, self.dependencies, Hasher(project, graph.nodes, partitions), remote)
        self._ancestors: dict[str, set[str]] = {}
        self.artifacts = Artifacts(project.state, remote, self.dependencies.digest)
        self.decisions: dict[str, Decision] = {}
        self.served: dict[str, NodeResults] = {}
        # By node: results that this command computed, and results whose artifacts it can't use.
        self.fresh: dict[str, dict[str, bytes]] = {}
        self.lost: dict[str, set[bytes]] = {}
        # Pinned nodes that have a key to compute after all, and so need what is above them.
        self.opened: set[str] = set()

    def restart(self) -> None:
        self.decisions.clear()
        self.served.clear()

    def needed(self) -> list[Node]:
        """In graph order. What is above a pinned result is not needed for its sake."""
        wanted = set(self.goal.wanted)
        for node in reversed(self.graph.nodes.values()):
            if node.id in wanted:
                wanted.update(self.waits_for(node))
        return [node for node in self.graph.nodes.values() if node.id in wanted]

    def waits_for(self, node: Node) -> list[str]:
        if self.is_closed(node):
            return list({dimension.origin for dimension in node.dimensions if dimension.listed})
        return node.upstream

    def is_closed(self, node: Node) -> bool:
        if not is_pinnable(node) or node.id in self.opened or node.id in self.goal.refresh:
            return False
        self._seek_latest(node)
        return self.goal.tick or node.id in self.metadata.latest_results.all()

    def decide(self, node: Node, *, hold: bool = False) -> Decision | None:
        """None if its keys are not known, or if it collects keys that `--partition` leaves out."""
        keys = self.partitions.keys(node, self.served)
        if keys is None or (self.goal.selection and not self.is_closed(node) and self.fans_in(node)):
            return None
        refresh = node.id in self.goal.refresh
        if self.remote and not refresh and keeps_latest(node):
            self._seek_latest(node)
        policy = CachePolicy(
            refresh, hold or is_pinnable(node), self.fresh.get(node.id, {}), self.lost.get(node.id, ())
        )
        decision = self._decider.decide(node, keys, self.served, policy)
        if decision.todo and not refresh and self._held_back(decision):
            decision = self._decider.decide(node, keys, self.served, policy._replace(hold=True))
        if self.goal.tick and is_pinnable(node):
            decision.todo, decision.blocked = [], decision.todo + decision.blocked
        self.decisions[node.id] = decision
        self.served[node.id] = decision.served
        return decision

    def check_keys(self, nodes: Iterable[Node]) -> None:
        """Work out the declared keys that no run has had yet, so that a mistake in them stops this one early."""
        for node in nodes:
            latest = self.metadata.latest_results.all().get(node.id)
            if (
                node.dimensions
                and (keys := self.partitions.keys(node, {}))
                and not (latest and latest.keys == keys.digest)
            ):
                _ = keys.labels

    def reason(self, decision: Decision) -> Reason:
        return why_run(decision, self.metadata, self.graph, refresh=decision.node.id in self.goal.refresh)

    def fans_in(self, node: Node) -> bool:
        return narrowed_collect(node, self.graph, self.goal.selection) is not None

    def is_upstream(self, above: str, below: str) -> bool:
        if below not in self._ancestors:
            self._ancestors = {below: reachable(self.graph.nodes[below].upstream, self._upstream_of)}
        return above in self._ancestors[below]

    def absorb(self, node: Node, report: Any) -> None:
        """Take in what the tracker saw a step or a sink do."""
        accesses, edits, file_digests = report
        trace = tuple(map(Access._make, accesses))
        self.metadata.reads.add(trace_id(trace), trace)
        self.metadata.reads.remember(map(FileDigest._make, file_digests))
        if edits:
            self.dependencies.edited(node.id, [Edit(*edit) for edit in edits])

    def _seek_latest(self, node: Node) -> None:
        if self.remote and node.id not in self.metadata.latest_results.all():
            self.remote.adopt_latest(node, lambda trace: not self.dependencies.spoiled("", trace, node.id))

    def _held_back(self, decision: Decision) -> bool:
        """Whether a tick spares it, or `--no-cascade` does because nothing but a refreshed input has changed."""
        node, hash_inputs = decision.node, decision.hash_inputs
        latest = self.metadata.latest_results.all().get(node.id)
        if node.id in self.goal.conditional:
            return bool(latest and latest.signature and latest.inputs == hash_inputs.inputs)
        if self.goal.cascade or not latest or not node.traits.cached or decision.passed_over:
            return False
        changed = {edge.node for name, edge in named_edges(node) if hash_inputs.inputs[name] != latest.inputs.get(name)}
        same = (latest.definition, latest.variables) == (node.definition, hash_inputs.variables)
        return same and bool(changed) and all(node_id in self.goal.refresh for node_id in changed)

    def _upstream_of(self, node_id: str) -> list[str]:
        return self.graph.nodes[node_id].upstream


def narrowed_collect(node: Node, graph: Graph, selection: Selection) -> Node | None:
    """The input that it collects although `--partition` narrows it."""
    for edge in node.inputs:
        source = graph.nodes[edge.node]
        if edge.mode == "collect" and any(dimension.name in selection for dimension in source.dimensions):
            return source
    return None
