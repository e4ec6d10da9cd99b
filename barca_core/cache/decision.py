"""The one decision, made for every command: which of a node's keys are cached, which must run, and why."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import count

from barca_core.cache.dependencies import DependencyChecker
from barca_core.cache.expiry import Expiry
from barca_core.cache.hashes import Hasher, HashInputs, cache_keys, named_edges
from barca_core.cache.keys import Keys
from barca_core.cache.mappings import MAPPINGS, InputMapping
from barca_core.cache.node_results import NodeResults
from barca_core.cache.partitions import PartitionResolver
from barca_core.cache.remote_cache import Candidates, RemoteCache
from barca_core.metadata.latest_results import LatestResults, ResultTable
from barca_core.metadata.metadata import Metadata
from barca_core.model.errors import InfraError
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.model.tuples import NamedTuple

LOST = "its stored result is missing or damaged"
REFRESHED = "named in --refresh"


class CachePolicy(NamedTuple):
    """What a command asks of one node's cached results, beyond serving those that are current."""

    refresh: bool = False
    # Serve its latest results whatever has changed: a pin, `--no-cascade`, or a sensor that is not to be polled.
    hold: bool = False
    # By label, the results that this command has already computed.
    fresh: Mapping[str, bytes] = {}
    # Results whose artifacts can't be used.
    lost: Collection[bytes] = ()
    # The rows that `pin_after` holds, and those that a refresh leaves alone, which include them.
    pinned: Collection[int] = ()
    spared: Collection[int] = ()
    # Whether pinned rows are hashed too, to tell which are behind.
    hashes_pins: bool = False

    def refreshes(self, row: int) -> bool:
        return self.refresh and row not in self.spared


DEFAULT_POLICY = CachePolicy()


class Superseded(InfraError):
    """Another command replaced a node's results between the decision to serve them and their use."""

    def __init__(self, node: Node) -> None:
        super().__init__(f"Another command replaced results of '{node.name}'.", "Run this one again.")
        self.node_id = node.id


class Rejection(NamedTuple):
    """A stored result that has a key's cache key, and why it is not served."""

    result: Result
    why: str
    # Time has made it stale, so a new result is a change for its consumers.
    expired: bool = False


class Decision:
    """What has been decided about one node's keys. It fills up as their inputs become ready."""

    def __init__(
        self, node: Node, policy: CachePolicy, hash_inputs: HashInputs, generation: int, served: NodeResults
    ) -> None:
        self.node = node
        self.policy = policy
        self.hash_inputs = hash_inputs
        self.generation = generation
        self.served = served
        # By upstream node, and one for each input that has them, in the order that they are hashed.
        self.inputs: Mapping[str, NodeResults] = {}
        self.mappings: Sequence[InputMapping] = ()
        # The rows that must run and, for those that have one, the newest result that was not served.
        self.todo: list[int] = []
        self.rejected: dict[int, Rejection] = {}
        # The run hashes that a new result would replace.
        self.earlier: set[str] = set()
        # Of the results that are served, unless by a hold.
        self.traces: set[str] = set()
        self.held = False
        self.expiry: Expiry | None = None
        # Whether its signature settled all keys at once, and whether its latest results already say all this.
        self.unchanged = self.recorded = False
        # With a hold and without: the latest results that rows were taken from, their table, and its rows by name.
        self.latest_rows: dict[bool, tuple[LatestResults, ResultTable, dict[str, int]]] = {}

    def serving(self, results: NodeResults) -> "Decision":
        """A copy with other results, such as those that have passed their checks."""
        copy = Decision(self.node, self.policy, self.hash_inputs, self.generation, results)
        vars(copy).update(vars(self), served=results)
        return copy

    @property
    def blocked(self) -> list[int]:
        """The rows that have no result and can't run, because an input lacks one."""
        if self.served.data_version:
            return []
        todo = set(self.todo)
        return [row for row, result in enumerate(self.served.table.results) if not result and row not in todo]


class Decider:
    """Makes decisions, from the latest results first, then all of metadata.db, then the remote."""

    def __init__(
        self,
        metadata: Metadata,
        dependencies: DependencyChecker,
        hasher: Hasher,
        partitions: PartitionResolver,
        remote: RemoteCache | None,
        doubt_old_result: Callable[[Node], str],
    ) -> None:
        self._doubt_old_result = doubt_old_result
        self._metadata = metadata
        self._dependencies = dependencies
        self._hasher = hasher
        self._partitions = partitions
        self._remote = remote

    def begin(self, node: Node, keys: Keys, served: Mapping[str, NodeResults], policy: CachePolicy) -> Decision:
        """A decision that is either `unchanged` and complete, or has no row decided yet."""
        hash_inputs = self._hasher.hash_inputs(node, keys, served)
        generation = self._metadata.results.generation(node.definition)
        latest = self._metadata.latest_results.all().get(node.id)
        if not (
            latest
            and hash_inputs.signature
            and (latest.signature, latest.generation) == (hash_inputs.signature, generation)
            and policy == DEFAULT_POLICY
            and node.traits.cached
            and node.max_age is None
            and not (latest.traces and self._dependencies.stale(node.id, hash_inputs.scope, latest.traces))
            and not (latest.traces and self._dependencies.attempts.any_external(latest.traces))
        ):
            return self._blank(node, keys, served, policy, hash_inputs, generation)

        def table() -> ResultTable:
            if found := self._metadata.latest_results.table(latest):
                return found
            again = self._blank(node, keys, served, policy, hash_inputs, generation)
            for rows in in_waves(again):
                self.decide(again, rows)
            again.served.close()
            if again.served.data_version != latest.data_version:
                raise Superseded(node)
            return again.served.table

        results = NodeResults(keys, latest.rows, latest.data_version, table)
        decision = Decision(node, policy, hash_inputs, generation, results)
        decision.traces.update(latest.traces)
        decision.unchanged, decision.recorded = True, not latest.pinned and node.pin_after is None
        return decision

    def decide(self, decision: Decision, rows: Sequence[int]) -> list[int]:
        """Serve those of these rows that are cached, and return those that must run. Their inputs have all ended."""
        node, policy, table = decision.node, decision.policy, decision.served.table
        scope = decision.hash_inputs.scope if len(decision.mappings) == len(node.inputs) + len(node.previous) else ""
        pinned = [row for row in rows if row in policy.pinned] if policy.pinned else []
        unpinned = [row for row in rows if row not in policy.pinned] if pinned else rows
        for mapping in decision.mappings if scope else ():
            mapping.check(unpinned)
        hashed = rows if policy.hashes_pins else unpinned
        for row, cache_key in zip(
            hashed, cache_keys(scope, decision.served.keys, decision.mappings, hashed), strict=True
        ):
            table.cache_keys[row] = cache_key
        if pinned:
            self._take_latest(decision, pinned, hold=True)
        remembers = node.traits.cached or node.resumes
        if (policy.hold or remembers) and (not policy.refresh or policy.spared):
            kept = [row for row in unpinned if row in policy.spared] if policy.refresh else unpinned
            self._take_latest(decision, kept, hold=policy.hold)
            decision.held |= policy.hold and any(table.results[row] for row in kept)
        lost = {row: result for row in rows if (result := table.results[row]) in policy.lost} if policy.lost else {}
        if lost:
            _clear(table, lost)
        if policy.fresh:
            _take_fresh(decision, rows)
        todo = [row for row in rows if not table.results[row] and table.cache_keys[row]]
        if todo and remembers:
            todo = self._search(decision, todo)
        for row, result in lost.items():
            decision.rejected[row] = Rejection(Result.of(result), LOST)
        return todo

    def close(self, decision: Decision) -> None:
        """Every row has ended, and so has every input."""
        decision.served.close()
        decision.latest_rows = {}
        if not decision.hash_inputs.signature:
            decision.hash_inputs = self._hasher.hash_inputs(decision.node, decision.served.keys, decision.inputs)

    def mappings(self, node: Node, own: NodeResults, served: Mapping[str, NodeResults]) -> list[InputMapping]:
        edges = [edge for _, edge in named_edges(node) if edge.node in served]
        mappings = [MAPPINGS[edge.mode](node, edge, own.keys, served[edge.node], self._partitions) for edge in edges]
        return mappings + [MAPPINGS[edge.mode](node, edge, own.keys, own, self._partitions) for edge in node.previous]

    def _blank(
        self,
        node: Node,
        keys: Keys,
        served: Mapping[str, NodeResults],
        policy: CachePolicy,
        hash_inputs: HashInputs,
        generation: int,
    ) -> Decision:
        results = NodeResults(keys, len(keys.labels), "", ResultTable.blank(keys.labels))
        decision = Decision(node, policy, hash_inputs, generation, results)
        decision.mappings = self.mappings(node, results, served)
        decision.inputs = {
            mapping.edge.node: mapping.source for mapping in decision.mappings if mapping.source is not results
        }
        if keys.timeline or node.max_age is not None:
            decision.expiry = Expiry(node, keys, self._partitions.clock)
        return decision

    def _take_latest(self, decision: Decision, rows: Sequence[int], *, hold: bool) -> None:
        """A hold matches rows by label. Otherwise they match by cache key, if their reads and dates hold."""
        node, table = decision.node, decision.served.table
        index, generation = self._metadata.latest_results, self._metadata.results.generation(node.definition)
        if not (latest := index.all().get(node.id)) or not (hold or is_current(latest, node, generation)):
            return
        if not (hold or node.dimensions or latest.may_have(table.cache_keys[0])):
            return
        if hold not in decision.latest_rows or decision.latest_rows[hold][0] is not latest:
            if not (last := index.table(latest)):
                return self._take_latest(decision, rows, hold=hold)
            places = dict(zip(last.labels if hold else last.cache_keys, count()))
            if not hold:
                places.pop("", None)
            decision.latest_rows[hold] = latest, last, places
        _, last, places = decision.latest_rows[hold]
        names, versions, traces, results = table.labels if hold else table.cache_keys, *table[2:]
        last_versions, last_traces, last_results = last[2:]
        for row in rows:
            if (place := places.get(names[row])) is not None:
                versions[row], traces[row], results[row] = last_versions[place], last_traces[place], last_results[place]
        if hold:
            return
        if expiry := decision.expiry:
            _clear(
                table, [row for row in rows if (packed := table.results[row]) and expiry.why(row, Result.of(packed))]
            )
        if (attempts := self._dependencies.attempts).any_external(latest.traces):
            taken = [(row, Result.of(packed)) for row in rows if (packed := table.results[row])]
            _clear(table, [row for row, result in taken if attempts.why_void(node.id, table.labels[row], result)])
        read = set(filter(None, map(traces.__getitem__, rows)))
        if read and (stale := self._dependencies.stale(node.id, decision.hash_inputs.scope, read)):
            _clear(table, [row for row in rows if table.traces[row] in stale])

    def _search(self, decision: Decision, rows: list[int]) -> list[int]:
        """The remote is asked only for the rows that have no result here."""
        node, scope, table = decision.node, decision.hash_inputs.scope, decision.served.table
        rows = self._choose(decision, rows, self._metadata.results.find([table.cache_keys[row] for row in rows]))
        if not (self._remote and node.traits.cached):
            return rows
        if asked := [row for row in rows if not decision.policy.refreshes(row)]:
            here = set(decision.earlier)
            self._choose(decision, asked, self._remote.find(node, scope, [table.cache_keys[row] for row in asked]))
            self._remote.adopt(node, scope, [table.results[row] for row in asked if table.results[row]], here)
        return [row for row in rows if not table.results[row]]

    def _choose(self, decision: Decision, rows: list[int], found: Candidates) -> list[int]:
        """Among the results with a row's cache key, the hit is the newest whose reads still hold."""
        if not found:
            return rows
        policy, table = decision.policy, decision.served.table
        self._dependencies.prefetch({candidates[0][0].trace for candidates in found.values()} - {""})
        for row in rows:
            for result, packed in found.get(table.cache_keys[row], ()):
                expired = decision.expiry.why(row, result) if decision.expiry else ""
                if policy.refreshes(row):
                    why = REFRESHED
                else:
                    why = expired or self._why_stale(decision.node, decision.hash_inputs.scope, result.trace)
                    why = why or self._dependencies.attempts.why_void(decision.node.id, table.labels[row], result)
                    why = why or ("" if result.at else self._doubt_old_result(decision.node))
                    why = why or (LOST if packed in policy.lost else "")
                if not why:
                    table.put(row, result.data_version, result.trace, packed)
                    decision.rejected.pop(row, None)
                    break
                decision.earlier.add(result.run_hash)
                if why == LOST:
                    decision.rejected[row] = Rejection(result, why)
                    break
                newest = decision.rejected.setdefault(row, Rejection(result, why))
                if expired:
                    decision.rejected[row] = newest._replace(expired=True)
                elif newest.result is not result and result.trace == _latest_trace(decision, row):
                    # The user left off at this one. The newer ones were experiments, or have been undone.
                    decision.rejected[row] = newest._replace(why=why)
                if newest.result is not result:
                    self._metadata.reads.release(result.trace)
        return [row for row in rows if not table.results[row]]

    def _why_stale(self, node: Node, scope: str, trace: str) -> str:
        if trace and not self._metadata.reads.known(trace):
            return "its result was evicted"
        return trace and self._dependencies.why_stale(node.id, scope, trace)


def in_waves(decision: Decision) -> list[Sequence[int]]:
    """All its rows, in groups that need only those before them."""
    if not decision.node.previous:
        return [range(decision.served.rows)]
    waves: dict[int, list[int]] = {}
    for row, (start, _, _) in enumerate(decision.served.keys.periods):
        waves.setdefault(start, []).append(row)
    return [waves[start] for start in sorted(waves)]


def is_current(latest: LatestResults, node: Node, generation: int) -> bool:
    """Whether these results are still the newest for their cache keys."""
    return (latest.definition, latest.generation) == (node.definition, generation)


def _latest_trace(decision: Decision, row: int) -> str | None:
    """That of the row's latest result, if it has the same cache key."""
    if False not in decision.latest_rows:
        return None
    _, last, places = decision.latest_rows[False]
    place = places.get(decision.served.table.cache_keys[row])
    return None if place is None else last.traces[place]


def _clear(table: ResultTable, rows: Iterable[int]) -> None:
    for row in rows:
        table.put(row, "", "", b"")


def _take_fresh(decision: Decision, rows: Sequence[int]) -> None:
    table = decision.served.table
    for row in rows:
        if packed := decision.policy.fresh.get(table.labels[row]):
            result = Result.of(packed)
            if not decision.node.traits.cached or result.cache_key == table.cache_keys[row]:
                table.put(row, result.data_version, result.trace, packed)
