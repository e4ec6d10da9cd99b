"""One command's view of the cache: which nodes it needs, and what has been decided about each."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from barca_core.cache.artifacts import Artifacts
from barca_core.cache.decision import CachePolicy, Decider, Decision
from barca_core.cache.dependencies import DependencyChecker
from barca_core.cache.hashes import Hasher, may_hide_code, named_edges, trace_id
from barca_core.cache.keys import step_id
from barca_core.cache.latest_results import is_pinnable, keeps_latest
from barca_core.cache.mappings import MAPPINGS, InputMapping
from barca_core.cache.node_results import NodeResults
from barca_core.cache.partitions import PartitionResolver, Selection
from barca_core.cache.reasons import Reason, why_run
from barca_core.cache.remote_cache import RemoteCache
from barca_core.graph.graph import Graph
from barca_core.host.registry import Registry
from barca_core.metadata.metadata import Metadata
from barca_core.model.nodes import Node
from barca_core.model.results import Report, Result
from barca_core.model.walking import reachable
from barca_core.project.debug_log import DEBUG, debug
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
    """The decisions of one command, and the results that it serves. Only its own methods change it."""

    def __init__(
        self,
        project: Project,
        registry: Registry,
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
        self.dependencies = DependencyChecker(project, registry, metadata.reads, self.is_upstream)
        self.artifacts = Artifacts(project.state, remote, self.dependencies.digest)
        self.decisions: dict[str, Decision] = {}
        self.served: dict[str, NodeResults] = {}
        # By node: results that this command computed, by label, and results whose artifacts it can't use.
        self.fresh: dict[str, dict[str, bytes]] = {}
        self.lost: dict[str, set[bytes]] = {}
        self._decider = Decider(metadata, self.dependencies, Hasher(project, graph.nodes), partitions, remote)
        self._ancestors: dict[str, set[str]] = {}
        # Pinned nodes that have a key to compute after all.
        self._incomplete_pins: set[str] = set()

    def needed(self, node_ids: Iterable[str]) -> list[Node]:
        """These and all that they wait for, in graph order. Nothing is needed for the sake of a pinned result."""
        wanted = set(node_ids)
        for node in reversed(self.graph.nodes.values()):
            if node.id in wanted:
                wanted.update(self.waits_for(node))
        return [node for node in self.graph.nodes.values() if node.id in wanted]

    def waits_for(self, node: Node) -> list[str]:
        if self.is_pinned(node):
            return list({dimension.origin for dimension in node.dimensions if dimension.listed})
        return node.upstream

    def waits_by_key_for(self, node: Node) -> set[str]:
        """The inputs whose other keys may still be running when a key of the node is decided and run."""
        goal = self.goal
        # A batch is made from all the keys that must run, and a hold compares whole inputs.
        if not node.dimensions or node.batch is not None or node.id in goal.conditional or not goal.cascade:
            return set()
        whole = {edge.node for edge in node.inputs if not MAPPINGS[edge.mode].selects_rows}
        sources = [self.graph.nodes[node_id] for node_id in node.upstream if node_id not in whole]
        # What a lock guards is in use until the last key has ended, unless the node waits for the same lock.
        return {each.id for each in sources if each.lock in (None, node.lock) and not may_hide_code(each)}

    def is_pinned(self, node: Node) -> bool:
        """Whether its pin serves it, so that its inputs are not needed."""
        if not is_pinnable(node) or node.id in self._incomplete_pins or node.id in self.goal.refresh:
            return False
        self._adopt_latest(node)
        return self.goal.tick or node.id in self.metadata.latest_results.all()

    def require_inputs(self, node: Node) -> None:
        """The node's pin lacks a key, which has to be computed."""
        self._incomplete_pins.add(node.id)

    def begin(self, node: Node, *, hold: bool = False, inputs: bool = True) -> Decision | None:
        """Start to decide a node anew. None if its keys are not known, or it collects keys that are left out."""
        self.discard(node)
        keys = self.partitions.keys(node, self.served)
        if keys is None or (self.goal.selection and not self.is_pinned(node) and self.fans_in(node)):
            return None
        refresh = node.id in self.goal.refresh
        if self.remote and not refresh and keeps_latest(node):
            self._adopt_latest(node)
        fresh, lost = self.fresh.get(node.id) or {}, self.lost.get(node.id) or ()
        policy = CachePolicy(refresh, hold or is_pinnable(node), fresh, lost)
        decision = self.decisions[node.id] = self._decider.begin(node, keys, self.served if inputs else {}, policy)
        self.served[node.id] = decision.served
        if DEBUG and decision.unchanged:
            debug(node.id, f"cached, since its signature {decision.hash_inputs.signature} and its reads are unchanged")
        return decision

    def discard(self, node: Node) -> None:
        self.decisions.pop(node.id, None)
        self.served.pop(node.id, None)

    def decide_all(self, node: Node, *, hold: bool) -> Decision | None:
        """The whole decision at once, for a command that runs nothing."""
        decision = self.begin(node, hold=hold)
        if decision and not decision.unchanged:
            rows = range(decision.served.rows)
            self.serve(decision, rows, self.decide(decision, rows))
            decision.served.close()
        return decision

    def decide(self, decision: Decision, rows: Sequence[int]) -> list[int]:
        """Those of these rows that must run."""
        todo = self._decider.decide(decision, rows)
        if todo and not decision.policy.refresh and self._held_back(decision):
            decision.policy = decision.policy._replace(hold=True)
            todo = self._decider.decide(decision, rows)
        if self.goal.tick and is_pinnable(decision.node):
            todo = []
        if DEBUG:
            _log(decision, rows, set(todo))
        return todo

    def serve(self, decision: Decision, rows: Iterable[int], todo: Iterable[int]) -> set[str]:
        """Commit to what `decide` said of these rows. Returns the traces of the results that are served."""
        traces = set() if decision.held else set(map(decision.served.table.traces.__getitem__, rows)) - {""}
        decision.traces |= traces
        decision.todo += todo
        return traces

    def store(self, decision: Decision, row: int, result: Result, packed: bytes) -> None:
        """A step has given this result."""
        table = decision.served.table
        table.put(row, result.data_version, result.trace, packed)
        self.fresh.setdefault(decision.node.id, {})[table.labels[row]] = packed
        if result.trace:
            decision.traces.add(result.trace)

    def close(self, decision: Decision) -> None:
        if not decision.unchanged:
            self._decider.close(decision)

    def withhold(self, decision: Decision) -> None:
        """Its results stay cached, but nothing more runs below them."""
        if decision.served is self.served[decision.node.id]:
            decision.served = decision.served.withhold()

    def lose(self, node_id: str, results: Collection[bytes]) -> None:
        """These results can't be used, and are not served when the node is next decided."""
        self.lost.setdefault(node_id, set()).update(results)
        if fresh := self.fresh.get(node_id):
            self.fresh[node_id] = {label: result for label, result in fresh.items() if result not in results}

    def regain(self, node_id: str, results: Collection[bytes]) -> None:
        """These lost results can be served after all."""
        self.lost.get(node_id, set()).difference_update(results)

    def mappings(self, node: Node) -> Sequence[InputMapping]:
        decision = self.decisions[node.id]
        return decision.mappings or self._decider.mappings(node, decision.served.keys, self.served)

    def check_keys(self, nodes: Iterable[Node]) -> None:
        """Work out the declared keys that no run has had yet, so that a mistake in them stops this one early."""
        for node in nodes:
            if node.dimensions and (keys := self.partitions.keys(node, {})):
                latest = self.metadata.latest_results.all().get(node.id)
                if not (latest and latest.keys == keys.digest):
                    _ = keys.labels

    def reason(self, decision: Decision) -> Reason:
        return why_run(decision, self.metadata, self.graph)

    def fans_in(self, node: Node) -> bool:
        return narrowed_collect(node, self.graph, self.goal.selection) is not None

    def is_upstream(self, above: str, below: str) -> bool:
        if below not in self._ancestors:
            self._ancestors = {below: reachable(self.graph.nodes[below].upstream, self._upstream_of)}
        return above in self._ancestors[below]

    def absorb(self, node: Node, report: Any) -> None:
        """Take in what the tracker saw a step or a sink do."""
        trace, changes, file_digests = Report.of(report)
        self.metadata.reads.add(trace_id(trace), trace)
        self.metadata.reads.remember(file_digests)
        if changes:
            self.dependencies.edited(node.id, changes)

    def _adopt_latest(self, node: Node) -> None:
        if self.remote and node.id not in self.metadata.latest_results.all():
            self.remote.adopt_latest(node, lambda trace: not self.dependencies.spoiled("", trace, node.id))

    def _held_back(self, decision: Decision) -> bool:
        """Whether a tick spares it, or `--no-cascade` does because nothing but a refreshed input has changed."""
        node, inputs = decision.node, decision.hash_inputs.inputs
        latest = self.metadata.latest_results.all().get(node.id)
        if node.id in self.goal.conditional:
            return bool(latest and latest.signature and latest.inputs == inputs)
        if self.goal.cascade or not latest or not node.traits.cached or decision.rejected:
            return False
        changed = {edge.node for name, edge in named_edges(node) if inputs[name] != latest.inputs.get(name)}
        same = (latest.definition, latest.variables) == (node.definition, decision.hash_inputs.variables)
        return same and bool(changed) and all(node_id in self.goal.refresh for node_id in changed)

    def _upstream_of(self, node_id: str) -> list[str]:
        return self.graph.nodes[node_id].upstream


def narrowed_collect(node: Node, graph: Graph, selection: Selection) -> Node | None:
    """The input that it needs every key of, although `--partition` narrows it."""
    for edge in node.inputs:
        source = graph.nodes[edge.node]
        if not MAPPINGS[edge.mode].selects_rows and any(each.name in selection for each in source.dimensions):
            return source
    return None


def _log(decision: Decision, rows: Iterable[int], todo: Collection[int]) -> None:
    table = decision.served.table
    for row in rows:
        if row in todo:
            rejected = decision.rejected.get(row)
            verdict = f"must run, since {rejected.why if rejected else 'no result is stored for it'}"
        elif table.results[row]:
            verdict = "held" if decision.held else "cached"
        else:
            verdict = "blocked, since an input has no result"
        debug(
            step_id(decision.node.id, table.labels[row]), f"{verdict} (cache key {table.cache_keys[row] or 'unknown'})"
        )
