"""One command's view of the cache: which nodes it needs, and what has been decided about each."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from barca_core.cache.artifacts import Artifacts
from barca_core.cache.decision import CachePolicy, Decider, Decision, in_waves
from barca_core.cache.demand import Demand
from barca_core.cache.dependencies import DependencyChecker
from barca_core.cache.expiry import Expiry
from barca_core.cache.gates import Gates
from barca_core.cache.goal import Goal
from barca_core.cache.hashes import Hasher, may_hide_code, named_edges, trace_id
from barca_core.cache.keys import Keys, Slice, step_id
from barca_core.cache.latest_results import is_pinnable, keeps_latest
from barca_core.cache.mappings import MAPPINGS, InputMapping
from barca_core.cache.node_results import NodeResults
from barca_core.cache.partitions import PartitionResolver
from barca_core.cache.reasons import Reason, why_run
from barca_core.cache.remote_cache import RemoteCache
from barca_core.graph.graph import Graph
from barca_core.host.registry import Registry
from barca_core.metadata.metadata import Metadata
from barca_core.model.nodes import Node
from barca_core.model.results import Access, Report, Result
from barca_core.model.walking import reachable
from barca_core.project.debug_log import DEBUG, debug
from barca_core.project.project import Project

if TYPE_CHECKING:
    from barca_core.cache.experiment import Experiment
    from barca_core.metadata.tags import TagIndex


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
        self.dependencies = DependencyChecker(project, registry, metadata, graph.nodes)
        self.dependencies.kinds.likely = self._latest_accesses
        self.artifacts = Artifacts(project.state, remote, self.dependencies.digest)
        self.decisions: dict[str, Decision] = {}
        self.served: dict[str, NodeResults] = {}
        # By node: results that this command computed, by label, and results whose artifacts it can't use.
        self.fresh: dict[str, dict[str, bytes]] = {}
        self.lost: dict[str, set[bytes]] = {}
        self._decider = Decider(
            metadata, self.dependencies, Hasher(project, graph.nodes), partitions, remote, self._doubt_old_result
        )
        # For a command with `--set`.
        self.experiment: Experiment | None = None
        if project.usual_params:
            from barca_core.cache import experiment

            self.experiment = experiment.Experiment(project, graph, metadata, self.decisions)
        self._old_results: dict[str, str] = {}
        self._ancestors: dict[str, set[str]] = {}
        self.gates = Gates(graph, metadata, goal, self.served)
        self.demand = Demand(graph, goal, partitions, self.served, self._pinned_in_goal)
        # Pinned nodes that have a key to compute after all.
        self._incomplete_pins: set[str] = set()

    @cached_property
    def tags(self) -> "TagIndex":
        from barca_core.metadata.tags import TagIndex

        return TagIndex(self.metadata.database, self.metadata.former_ids)

    def needed(self, node_ids: Iterable[str]) -> list[Node]:
        """These and all that they wait for, in graph order. Nothing is needed for the sake of a pinned result."""
        nodes = self.graph.nodes
        wanted = reachable(node_ids, lambda each: self._inputs_needed(nodes[each]) + self.gates.checks_of(each))
        return [node for node in nodes.values() if node.id in wanted]

    def _latest_accesses(self) -> Iterator[Access]:
        """Those of the needed nodes that may be served again. A node with keys checks them together by itself."""
        latest = self.metadata.latest_results.all()
        for node in self.needed(self.goal.wanted):
            may_serve = not (node.dimensions or is_pinnable(node) or node.id in self.goal.refresh)
            if may_serve and node.id in latest and latest[node.id].definition == node.definition:
                for trace in filter(None, latest[node.id].traces):
                    yield from self.metadata.reads.trace(trace)

    def waits_for(self, node: Node) -> list[str]:
        inputs = self._inputs_needed(node)
        if not self.gates.guarded or node.checked:
            return inputs
        return inputs + [check for each in inputs for check in self.gates.checks_of(each, blocking=True)]

    def _inputs_needed(self, node: Node) -> list[str]:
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
        sources = [each for each in sources if node.checked or each.id not in self.gates.guarded]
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

    def begin(self, node: Node, *, hold: bool = False, inputs: bool = True, gated: bool = True) -> Decision | None:
        """Start to decide a node anew. None if its keys are not known, or it collects keys that are left out."""
        self.discard(node)
        keys, served = self.demand.keys(node), self.served
        if node.tag_of and keys:
            from barca_core.cache.tags import tagged_decision

            tag = self.tags.of(node.tag_of[0]).get(node.tag_of[1])
            decision = self.decisions[node.id] = tagged_decision(node, keys, tag, lost=bool(self.lost.get(node.id)))
            self.served[node.id] = decision.served
            return decision
        if self.gates.guarded and gated and not node.checked:
            served = {each: self.gates.passed(each) for each in node.upstream if each in served}
            origins = (served.get(each.origin) for each in node.dimensions if each.listed)
            keys = None if any(each and not each.data_version for each in origins) else keys
        if keys is None or (self.goal.selection and not self.is_pinned(node) and self.demand.fans_in(node)):
            return None
        refresh = node.id in self.goal.refresh
        if self.remote and not refresh and keeps_latest(node):
            self._adopt_latest(node)
        fresh, lost = self.fresh.get(node.id) or {}, self.lost.get(node.id) or ()
        policy = CachePolicy(refresh, hold or is_pinnable(node), fresh, lost)
        if node.dimensions:
            policy = self._by_key(policy, node, keys)
        decision = self.decisions[node.id] = self._decider.begin(node, keys, served if inputs else {}, policy)
        self.served[node.id] = decision.served
        if DEBUG and decision.unchanged:
            debug(node.id, f"cached, since its signature {decision.hash_inputs.signature} and its reads are unchanged")
        return decision

    def discard(self, node: Node) -> None:
        self.decisions.pop(node.id, None)
        self.served.pop(node.id, None)

    def decide_all(self, node: Node, *, hold: bool) -> Decision | None:
        """The whole decision at once, for a command that runs nothing. Checks are taken to pass."""
        decision = self.begin(node, hold=hold, gated=False)
        if decision and not decision.unchanged:
            decision.served.is_forecast = True
            for rows in in_waves(decision):
                self.serve(decision, rows, self.decide(decision, rows))
            decision.served.close()
        return decision

    def decide(self, decision: Decision, rows: Sequence[int]) -> list[int]:
        """Those of these rows that must run."""
        todo = self._decider.decide(decision, rows)
        may_hold = self.goal.conditional or not self.goal.cascade
        if todo and may_hold and not decision.policy.refresh and self._held_back(decision):
            decision.policy = decision.policy._replace(hold=True)
            todo = self._decider.decide(decision, rows)
        if self.goal.tick and is_pinnable(decision.node):
            todo = []
        if DEBUG:
            _log(decision, rows, set(todo))
        return todo

    def serve(self, decision: Decision, rows: Iterable[int], todo: Iterable[int]) -> set[str]:
        """Commit to what `decide` said of these rows. Returns the traces of the results that are served."""
        if decision.policy.pinned:
            rows = [row for row in rows if row not in decision.policy.pinned]
        traces = set() if decision.held else set(map(decision.served.table.traces.__getitem__, rows)) - {""}
        decision.traces |= traces
        decision.todo += todo
        if self.experiment and decision.todo:
            self.experiment.refuse_external(decision)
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
        if (own := self.decisions[decision.node.id]).served is self.served[decision.node.id]:
            own.served = own.served.withhold()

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
        return decision.mappings or self._decider.mappings(node, decision.served, self.served)

    def reason(self, decision: Decision) -> Reason:
        if self.goal.tick and decision.policy.refresh:
            return Reason("refresh", "it talks to a service, so each tick runs it")
        return why_run(decision, self.metadata, self.graph)

    def is_upstream(self, above: str, below: str) -> bool:
        if below not in self._ancestors:
            self._ancestors = {below: reachable(self.graph.nodes[below].upstream, self._upstream_of)}
        return above in self._ancestors[below]

    def absorb(self, node: Node, report: Report) -> None:
        """Take in what the tracker saw a step or a sink do."""
        self.metadata.reads.add(trace := trace_id(report.trace), report.trace)
        self.metadata.reads.remember(report.file_digests)
        self.dependencies.know(report.file_digests)
        self.dependencies.absorb(node.id, trace, report)

    def _by_key(self, policy: CachePolicy, node: Node, keys: Keys) -> CachePolicy:
        """With the rows that `pin_after` holds, and those that lie outside the range of a refresh."""
        named = self.partitions.selected(node)
        if node.resumes and self.goal.selection and named != Slice():
            policy = policy._replace(refresh=True)
        pinned, spared = self._pinned_rows(node, keys), set[int]()
        if policy.refresh and self.goal.selection:
            if keys.timeline and named.spans is None:
                spans = [self.partitions.selected(self.graph.nodes[each]).spans for each in self.goal.targets]
                named = named._replace(spans=next(filter(None, spans), None))
            spared = set(range(len(keys.rows))).difference(keys.rows_within([named]))
            pinned = pinned if named.spans is None else pinned & spared
        if not (pinned or spared):
            return policy
        return policy._replace(pinned=pinned, spared=pinned | spared, hashes_pins=self.goal.surveys)

    def _pinned_rows(self, node: Node, keys: Keys) -> set[int]:
        if node.pin_after is None:
            return set()
        self._adopt_latest(node)
        loaded = self.metadata.latest_results.load(node.id)
        return Expiry(node, keys, self.partitions.clock).pinned_rows(loaded[1]) if loaded else set()

    def _pinned_in_goal(self, node: Node, keys: Keys) -> Collection[int]:
        return self._by_key(CachePolicy(node.id in self.goal.refresh), node, keys).pinned

    def _doubt_old_result(self, node: Node) -> str:
        """Why a result of the node from barca 0.1 is not served, or ""."""
        from barca_core.cache.old_results import UNSEEN_BY_OLD_VERSION, may_have_unseen_reads

        if node.id not in self._old_results:
            self._old_results[node.id] = UNSEEN_BY_OLD_VERSION if may_have_unseen_reads(node, self.graph) else ""
        return self._old_results[node.id]

    def _adopt_latest(self, node: Node) -> None:
        if self.remote and node.id not in self.metadata.latest_results.all():
            self.remote.adopt_latest(node, lambda trace: not self.dependencies.spoiled("", trace, node.id))

    def _held_back(self, decision: Decision) -> bool:
        """Whether a tick spares it, or `--no-cascade` does because nothing but a refreshed input has changed."""
        node, inputs = decision.node, decision.hash_inputs.inputs
        latest = self.metadata.latest_results.all().get(node.id)
        if node.id in self.goal.conditional and not node.resumes:
            return bool(latest and latest.signature and latest.inputs == inputs)
        # A check's earlier pass says nothing of the refreshed result.
        if self.goal.cascade or not latest or not node.traits.cached or node.traits.judges or decision.rejected:
            return False
        changed = {edge.node for name, edge in named_edges(node) if inputs[name] != latest.inputs.get(name)}
        same = (latest.definition, latest.variables) == (node.definition, decision.hash_inputs.variables)
        return same and bool(changed) and all(node_id in self.goal.refresh for node_id in changed)

    def _upstream_of(self, node_id: str) -> list[str]:
        return self.graph.nodes[node_id].upstream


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
