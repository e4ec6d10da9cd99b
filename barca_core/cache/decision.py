"""The one decision, made for every command: which of a node's keys are cached, which must run, and why."""

from collections.abc import Collection, Mapping
from itertools import count
from typing import NamedTuple

from barca_core.cache.elsewhere import Candidates, Elsewhere
from barca_core.cache.hashes import Basis, Hasher
from barca_core.cache.keys import Keys
from barca_core.cache.served import Served
from barca_core.cache.world import World
from barca_core.ledger.heads import Head, Table
from barca_core.ledger.ledger import Ledger
from barca_core.model.errors import InfraError
from barca_core.model.nodes import Node
from barca_core.model.results import Result


class Wish(NamedTuple):
    """What the command asks of a node beyond the usual."""

    refresh: bool = False
    # Serve its last results whatever has changed: a pin, `--no-cascade`, or a sensor that is not to be polled.
    hold: bool = False
    # By label, the results that this command has already computed.
    fresh: Mapping[str, bytes] = {}
    # Results whose artifacts can't be used.
    lost: Collection[bytes] = ()


NO_WISH = Wish()


class Superseded(InfraError):
    """Another command replaced results between the decision to serve them and their use."""


class Decision:
    def __init__(self, node: Node, basis: Basis, generation: int, served: Served) -> None:
        self.node = node
        self.basis = basis
        self.generation = generation
        self.served = served
        # The rows that must run, and those that can't be decided because an input lacks a result.
        self.todo: list[int] = []
        self.blocked: list[int] = []
        # By row to run: the newest result with its lookup, and why that one is not served.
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
    def __init__(self, ledger: Ledger, world: World, hasher: Hasher, remote: Elsewhere | None) -> None:
        self._ledger = ledger
        self._world = world
        self._hasher = hasher
        self._remote = remote

    def decide(self, node: Node, keys: Keys, served: Mapping[str, Served], wish: Wish = NO_WISH) -> Decision:
        basis = self._hasher.basis(node, keys, served)
        generation = self._ledger.results.generation(node.definition)
        head = self._ledger.heads.all().get(node.id)
        if (
            head
            and node.kind == "asset"
            and wish == NO_WISH
            and basis.signature
            and (head.signature, head.generation) == (basis.signature, generation)
            and not self._stale(node, basis.scope, head.traces)
        ):

            def table() -> Table:
                if found := self._ledger.heads.table(head):
                    return found
                again = self._by_key(node, keys, served, wish, basis, generation).served
                if again.token != head.token:
                    raise Superseded(f"Another command replaced results of '{node.name}'.", "Run this one again.")
                return again.table

            decision = Decision(node, basis, generation, Served(keys, head.rows, head.token, table))
            decision.traces, decision.recorded = head.traces, not head.pinned
            return decision
        return self._by_key(node, keys, served, wish, basis, generation)

    def _by_key(
        self, node: Node, keys: Keys, served: Mapping[str, Served], wish: Wish, basis: Basis, generation: int
    ) -> Decision:
        lookups = self._hasher.lookups(node, keys, basis.scope, served)
        table = Table.blank(keys.labels, lookups)
        head, held = self._ledger.heads.all().get(node.id), False
        if head and not wish.refresh:
            if wish.hold:
                table = self._from_head(node, table, by_label=True)
                held = any(table.results)
            elif node.kind == "asset" and is_current(head, node, generation):
                table = self._from_head(node, table, by_label=False)
                if stale := self._stale(node, basis.scope, set(table.traces)):
                    _clear(table, [row for row, trace in enumerate(table.traces) if trace in stale])
        lost = {row: result for row, result in enumerate(table.results) if result in wish.lost} if wish.lost else {}
        _clear(table, lost)
        if wish.fresh:
            _put_fresh(node, table, wish.fresh)

        missing = [row for row, result in enumerate(table.results) if not result]
        decision = Decision(node, basis, generation, Served(keys, len(lookups), "", table))
        decision.held = held
        decision.blocked = [row for row in missing if not lookups[row]]
        decision.todo = [row for row in missing if lookups[row]]
        if decision.todo and node.kind == "asset":
            self._search(decision, table, wish)
        decision.passed_over |= {row: (Result.of(result), LOST) for row, result in lost.items()}
        decision.served = Served.of(keys, table)
        decision.traces = () if held else table.distinct_traces()
        return decision

    def _from_head(self, node: Node, blank: Table, *, by_label: bool) -> Table:
        if not (latest := self._ledger.heads.latest(node.id)):
            return blank
        head, last = latest
        if not by_label and not is_current(head, node, self._ledger.results.generation(node.definition)):
            return blank
        found = dict(zip(last.labels if by_label else last.lookups, count()))
        if not by_label:
            found.pop("", None)
        rows = [found.get(name, -1) for name in (blank.labels if by_label else blank.lookups)]
        tokens, traces, results = [*last.tokens, ""], [*last.traces, ""], [*last.results, b""]
        return blank._replace(
            tokens=[tokens[row] for row in rows],
            traces=[traces[row] for row in rows],
            results=[results[row] for row in rows],
        )

    def _search(self, decision: Decision, table: Table, wish: Wish) -> None:
        """The remote is asked only for the keys that have no result here."""
        self._choose(decision, table, wish, self._ledger.results.find([table.lookups[row] for row in decision.todo]))
        if self._remote and decision.todo and not wish.refresh:
            node, scope, rows, here = decision.node, decision.basis.scope, decision.todo, set(decision.earlier)
            self._choose(decision, table, wish, self._remote.find(node, scope, [table.lookups[row] for row in rows]))
            self._remote.adopt(node, scope, [table.results[row] for row in rows if table.results[row]], here)

    def _choose(self, decision: Decision, table: Table, wish: Wish, found: Candidates) -> None:
        """Among the results with a key's lookup, the hit is the newest whose reads still hold."""
        if not found:
            return
        self._world.prefetch({candidates[0][0].trace for candidates in found.values()} - {""})
        for row in decision.todo:
            for result, packed in found.get(table.lookups[row], ()):
                if wish.refresh:
                    why = REFRESHED
                else:
                    why = self._why_stale(decision.node, decision.basis.scope, result.trace)
                    why = why or (LOST if packed in wish.lost else "")
                if not why:
                    table.put(row, result.token, result.trace, packed)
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
            self._world.prefetch([trace for trace in traces if trace])
        return {trace for trace in traces if self._why_stale(node, scope, trace)}

    def _why_stale(self, node: Node, scope: str, trace: str) -> str:
        if trace and not self._ledger.reads.known(trace):
            return "its result was evicted"
        return trace and self._world.why_stale(node.id, scope, trace)


def is_current(head: Head, node: Node, generation: int) -> bool:
    """Whether the head's results are still the newest for their lookups."""
    return (head.definition, head.generation) == (node.definition, generation)


def _clear(table: Table, rows: Collection[int]) -> None:
    for row in rows:
        table.put(row, "", "", b"")


def _put_fresh(node: Node, table: Table, fresh: Mapping[str, bytes]) -> None:
    for row, label in enumerate(table.labels):
        if packed := fresh.get(label):
            result = Result.of(packed)
            if node.kind != "asset" or result.lookup == table.lookups[row]:
                table.put(row, result.token, result.trace, packed)
