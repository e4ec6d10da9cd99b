"""The one decision, made for every command: which of a node's keys are cached, which must run, and why."""

from collections.abc import Collection, Mapping
from itertools import count
from typing import NamedTuple

from barca_core.cache.dependencies import DependencyChecker
from barca_core.cache.hashes import Hasher, HashInputs
from barca_core.cache.keys import Keys
from barca_core.cache.node_results import NodeResults
from barca_core.cache.remote_cache import Candidates, RemoteCache
from barca_core.metadata.latest_results import LatestResults, ResultTable
from barca_core.metadata.metadata import Metadata
from barca_core.model.errors import InfraError
from barca_core.model.nodes import Node
from barca_core.model.results import Result


class CachePolicy(NamedTuple):
    """What the command asks of a node beyond the usual."""

    refresh: bool = False
    # Serve its last results whatever has changed: a pin, `--no-cascade`, or a sensor that is not to be polled.
    hold: bool = False
    # By label, the results that this command has already computed.
    fresh: Mapping[str, bytes] = {}
    # Results whose artifacts can't be used.
    lost: Collection[bytes] = ()


DEFAULT_POLICY = CachePolicy()


class Superseded(InfraError):
    """Another command replaced results between the decision to serve them and their use."""


class Decision:
    def __init__(self, node: Node, hash_inputs: HashInputs, generation: int, served: NodeResults) -> None:
        self.node = node
        self.hash_inputs = hash_inputs
        self.generation = generation
        self.served = served
        # The rows that must run, and those that can't be decided because an input lacks a result.
        self.todo: list[int] = []
        self.blocked: list[int] = []
        # By row to run: the newest result with its cache key, and why that one is not served.
        self.passed_over: dict[int, tuple[Result, str]] = {}
        # The run hashes that a new result would replace.
        self.earlier: set[str] = set()
        self.traces: Collection[str] = ()
        # Whether some result is served by a hold, and whether the head already says all this.
        self.held = False
        self.recorded = False


LOST = "its stored result is missing or damaged"
REFRESHED = "named in --refresh"


class Decider:
    def __init__(
        self, metadata: Metadata, dependencies: DependencyChecker, hasher: Hasher, remote: RemoteCache | None
    ) -> None:
        self._metadata = metadata
        self._dependencies = dependencies
        self._hasher = hasher
        self._remote = remote

    def decide(
        self, node: Node, keys: Keys, served: Mapping[str, NodeResults], policy: CachePolicy = DEFAULT_POLICY
    ) -> Decision:
        hash_inputs = self._hasher.hash_inputs(node, keys, served)
        generation = self._metadata.results.generation(node.definition)
        latest = self._metadata.latest_results.all().get(node.id)
        if (
            latest
            and node.traits.cached
            and policy == DEFAULT_POLICY
            and hash_inputs.signature
            and (latest.signature, latest.generation) == (hash_inputs.signature, generation)
            and not self._stale(node, hash_inputs.scope, latest.traces)
        ):

            def table() -> ResultTable:
                if found := self._metadata.latest_results.table(latest):
                    return found
                again = self._by_key(node, keys, served, policy, hash_inputs, generation).served
                if again.data_version != latest.data_version:
                    raise Superseded(f"Another command replaced results of '{node.name}'.", "Run this one again.")
                return again.table

            decision = Decision(
                node, hash_inputs, generation, NodeResults(keys, latest.rows, latest.data_version, table)
            )
            decision.traces, decision.recorded = latest.traces, not latest.pinned
            return decision
        return self._by_key(node, keys, served, policy, hash_inputs, generation)

    def _by_key(
        self,
        node: Node,
        keys: Keys,
        served: Mapping[str, NodeResults],
        policy: CachePolicy,
        hash_inputs: HashInputs,
        generation: int,
    ) -> Decision:
        cache_keys = self._hasher.cache_keys(node, keys, hash_inputs.scope, served)
        table = ResultTable.blank(keys.labels, cache_keys)
        latest, held = self._metadata.latest_results.all().get(node.id), False
        if latest and not policy.refresh:
            if policy.hold:
                table = self._from_latest(node, table, by_label=True)
                held = any(table.results)
            elif node.traits.cached and is_current(latest, node, generation):
                table = self._from_latest(node, table, by_label=False)
                if stale := self._stale(node, hash_inputs.scope, set(table.traces)):
                    _clear(table, [row for row, trace in enumerate(table.traces) if trace in stale])
        lost = {row: result for row, result in enumerate(table.results) if result in policy.lost} if policy.lost else {}
        _clear(table, lost)
        if policy.fresh:
            _put_fresh(node, table, policy.fresh)

        missing = [row for row, result in enumerate(table.results) if not result]
        decision = Decision(node, hash_inputs, generation, NodeResults(keys, len(cache_keys), "", table))
        decision.held = held
        decision.blocked = [row for row in missing if not cache_keys[row]]
        decision.todo = [row for row in missing if cache_keys[row]]
        if decision.todo and node.traits.cached:
            self._search(decision, table, policy)
        decision.passed_over |= {row: (Result.of(result), LOST) for row, result in lost.items()}
        decision.served = NodeResults.of(keys, table)
        decision.traces = () if held else table.distinct_traces()
        return decision

    def _from_latest(self, node: Node, blank: ResultTable, *, by_label: bool) -> ResultTable:
        if not (loaded := self._metadata.latest_results.load(node.id)):
            return blank
        latest, last = loaded
        if not by_label and not is_current(latest, node, self._metadata.results.generation(node.definition)):
            return blank
        found = dict(zip(last.labels if by_label else last.cache_keys, count()))
        if not by_label:
            found.pop("", None)
        rows = [found.get(name, -1) for name in (blank.labels if by_label else blank.cache_keys)]
        data_versions, traces, results = [*last.data_versions, ""], [*last.traces, ""], [*last.results, b""]
        return blank._replace(
            data_versions=[data_versions[row] for row in rows],
            traces=[traces[row] for row in rows],
            results=[results[row] for row in rows],
        )

    def _search(self, decision: Decision, table: ResultTable, policy: CachePolicy) -> None:
        """The remote is asked only for the keys that have no result here."""
        self._choose(
            decision, table, policy, self._metadata.results.find([table.cache_keys[row] for row in decision.todo])
        )
        if self._remote and decision.todo and not policy.refresh:
            node, scope, rows, here = decision.node, decision.hash_inputs.scope, decision.todo, set(decision.earlier)
            self._choose(
                decision, table, policy, self._remote.find(node, scope, [table.cache_keys[row] for row in rows])
            )
            self._remote.adopt(node, scope, [table.results[row] for row in rows if table.results[row]], here)

    def _choose(self, decision: Decision, table: ResultTable, policy: CachePolicy, found: Candidates) -> None:
        """Among the results with a key's cache key, the hit is the newest whose reads still hold."""
        if not found:
            return
        self._dependencies.prefetch({candidates[0][0].trace for candidates in found.values()} - {""})
        for row in decision.todo:
            for result, packed in found.get(table.cache_keys[row], ()):
                if policy.refresh:
                    why = REFRESHED
                else:
                    why = self._why_stale(decision.node, decision.hash_inputs.scope, result.trace)
                    why = why or (LOST if packed in policy.lost else "")
                if not why:
                    table.put(row, result.data_version, result.trace, packed)
                    decision.passed_over.pop(row, None)
                    break
                decision.earlier.add(result.run_hash)
                if why == LOST:
                    decision.passed_over[row] = result, why
                    break
                decision.passed_over.setdefault(row, (result, why))
        decision.todo = [row for row in decision.todo if not table.results[row]]

    def _stale(self, node: Node, scope: str, traces: Collection[str]) -> set[str]:
        if len(traces) > 1:
            self._dependencies.prefetch([trace for trace in traces if trace])
        return {trace for trace in traces if self._why_stale(node, scope, trace)}

    def _why_stale(self, node: Node, scope: str, trace: str) -> str:
        if trace and not self._metadata.reads.known(trace):
            return "its result was evicted"
        return trace and self._dependencies.why_stale(node.id, scope, trace)


def is_current(latest: LatestResults, node: Node, generation: int) -> bool:
    """Whether the head's results are still the newest for their cache keys."""
    return (latest.definition, latest.generation) == (node.definition, generation)


def _clear(table: ResultTable, rows: Collection[int]) -> None:
    for row in rows:
        table.put(row, "", "", b"")


def _put_fresh(node: Node, table: ResultTable, fresh: Mapping[str, bytes]) -> None:
    for row, label in enumerate(table.labels):
        if packed := fresh.get(label):
            result = Result.of(packed)
            if not node.traits.cached or result.cache_key == table.cache_keys[row]:
                table.put(row, result.data_version, result.trace, packed)
