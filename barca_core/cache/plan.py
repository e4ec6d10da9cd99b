"""One command's view of the cache: which nodes it needs, and what has been decided about each."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from barca_core.cache.decision import Decider, Decision, Wish
from barca_core.cache.elsewhere import Elsewhere
from barca_core.cache.hashes import Hasher, named_edges, rows_of
from barca_core.cache.heads import is_pinnable, keeps_head
from barca_core.cache.keyring import Keyring, Selection
from barca_core.cache.reasons import Reason, why_run
from barca_core.cache.served import Served
from barca_core.cache.world import World
from barca_core.graph.graph import Graph
from barca_core.ledger.ledger import Ledger
from barca_core.model.digests import digest
from barca_core.model.nodes import Node
from barca_core.model.results import Result
from barca_core.project.project import Project

# Below this, reading an artifact costs less than keeping its signature.
_SMALL_BYTES = 1_000_000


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
        self, project: Project, graph: Graph, ledger: Ledger, keyring: Keyring, goal: Goal, remote: Elsewhere | None
    ) -> None:
        self.project = project
        self.graph = graph
        self.ledger = ledger
        self.goal = goal
        self.keyring = keyring
        self.remote = remote
        self.world = World(project, ledger.reads, self._is_upstream)
        self._decider = Decider(ledger, self.world, Hasher(project, graph.nodes, keyring), remote)
        self._ancestors: dict[str, set[str]] = {}
        self.state = project.state
        self.decisions: dict[str, Decision] = {}
        self.served: dict[str, Served] = {}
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
        self._seek_head(node)
        return self.goal.tick or node.id in self.ledger.heads.all()

    def decide(self, node: Node, *, hold: bool = False) -> Decision | None:
        """None if its keys are not known, or if it collects keys that `--partition` leaves out."""
        keys = self.keyring.keys(node, self.served)
        if keys is None or (self.goal.selection and not self.is_closed(node) and self.fans_in(node)):
            return None
        refresh = node.id in self.goal.refresh
        if self.remote and not refresh and keeps_head(node):
            self._seek_head(node)
        wish = Wish(refresh, hold or is_pinnable(node), self.fresh.get(node.id, {}), self.lost.get(node.id, ()))
        decision = self._decider.decide(node, keys, self.served, wish)
        if decision.todo and not refresh and self._held_back(decision):
            decision = self._decider.decide(node, keys, self.served, wish._replace(hold=True))
        if self.goal.tick and is_pinnable(node):
            decision.todo, decision.blocked = [], decision.todo + decision.blocked
        self.decisions[node.id] = decision
        self.served[node.id] = decision.served
        return decision

    def check_keys(self, nodes: Iterable[Node]) -> None:
        """Work out the declared keys that no run has had yet, so that a mistake in them stops this one early."""
        for node in nodes:
            head = self.ledger.heads.all().get(node.id)
            if node.dimensions and (keys := self.keyring.keys(node, {})) and not (head and head.keys == keys.digest):
                _ = keys.labels

    def reason(self, decision: Decision) -> Reason:
        return why_run(decision, self.ledger, self.graph, refresh=decision.node.id in self.goal.refresh)

    def fans_in(self, node: Node) -> str | None:
        """The input that it collects although `--partition` narrows it."""
        for edge in node.inputs:
            dimensions = self.graph.nodes[edge.node].dimensions
            if edge.mode == "collect" and any(dimension.name in self.goal.selection for dimension in dimensions):
                return edge.node
        return None

    def inputs_of(self, node: Node, rows: Collection[int], *, loaded: bool) -> Iterator[tuple[str, Iterable[int]]]:
        """The rows of other nodes that these rows depend on, or only those whose values they load."""
        for edge in node.inputs:
            if (source := self.served.get(edge.node)) and (edge.loaded or not loaded):
                if edge.mode == "key":
                    mapped = rows_of(node, self.served[node.id].keys, source)
                    yield edge.node, {mapped[row] for row in rows}
                else:
                    yield edge.node, range(source.rows)

    def spread_losses(self, running: Mapping[str, Collection[int]]) -> bool:
        """Mark as lost each damaged artifact that these rows need, and so on upwards. Whether there was one."""
        rows = {node_id: set(wanted) for node_id, wanted in running.items()}
        found = False
        for node in reversed(self.graph.nodes.values()):
            if rows.get(node.id) and node.id in self.served:
                for source, needed in self.inputs_of(node, rows[node.id], loaded=True):
                    results = self.served[source].table.results
                    if self.remote and self.remote.keeps:
                        self.fetch(results[row] for row in needed if row not in rows.get(source, ()))
                    for row in needed:
                        if results[row] and row not in rows.get(source, ()) and not self.intact(results[row]):
                            self.lost.setdefault(source, set()).add(results[row])
                            rows.setdefault(source, set()).add(row)
                            found = True
        return found

    def spoiled_inputs(self, decision: Decision, running: Collection[int]) -> dict[str, set[bytes]]:
        """Results above the rows to run that left a file behind, which a later step then removed or rewrote."""
        node, spoiled = decision.node, dict[str, set[bytes]]()
        sources = list(self._further_above(decision, running))
        if any(edge.node in self.decisions and self.decisions[edge.node].traces for edge in node.inputs):
            sources += self.inputs_of(node, running, loaded=False)
        for source, rows in sources:
            above, fresh = self.decisions[source], self.fresh.get(source, {})
            if above.traces:
                table = above.served.table
                for row in rows:
                    if table.labels[row] not in fresh and self.world.spoiled(
                        above.basis.scope, table.traces[row], node.id
                    ):
                        spoiled.setdefault(source, set()).add(table.results[row])
        return spoiled

    def _further_above(self, decision: Decision, running: Collection[int]) -> Iterator[tuple[str, Iterable[int]]]:
        """The rows beyond its inputs whose files are overwritten. A path can be handed down, or simply known."""
        node = decision.node
        for source in self.world.overwritten.difference(node.upstream):
            if (served := self.served.get(source)) and self._is_upstream(source, node.id):
                if node.dimensions and self.graph.nodes[source].dimensions == node.dimensions:
                    labels = {decision.served.keys.labels[row] for row in running}
                    yield source, [row for row, label in enumerate(served.keys.labels) if label in labels]
                else:
                    yield source, range(served.rows)

    def fetch(self, results: Iterable[bytes]) -> None:
        """Download, side by side, those of these artifacts that only the remote has."""
        if self.remote:
            self.remote.fetch(results)

    def loaded_by(self, node: Node, rows: Collection[int]) -> Iterator[bytes]:
        inputs = self.inputs_of(node, rows, loaded=True)
        return (self.served[source].table.results[row] for source, needed in inputs for row in needed)

    def intact(self, packed: bytes) -> bool:
        """Whether the artifact is here now or, for a command that only looks, could be."""
        result = Result.of(packed)
        if self._is_intact(result):
            return True
        if self.remote and not self.remote.keeps:
            return bool(self.remote.holds([packed]))
        return bool(self.remote and self.remote.fetch([packed], damaged=True))

    def read(self, result: Result) -> bytes | None:
        """The artifact's bytes, or None if it is missing or damaged."""
        data = self._read_here(result)
        if data is None and self.remote and self.remote.fetch([result.packed()], damaged=True):
            return self._read_here(result)
        return data

    def _seek_head(self, node: Node) -> None:
        if self.remote and node.id not in self.ledger.heads.all():
            self.remote.adopt_head(node, lambda trace: not self.world.spoiled("", trace, node.id))

    def _is_intact(self, result: Result) -> bool:
        if result.size < _SMALL_BYTES:
            return self._read_here(result) is not None
        return self.world.digest(os.path.join(self.state, result.path)) == result.digest

    def _read_here(self, result: Result) -> bytes | None:
        try:
            with open(f"{self.state}/{result.path}", "rb", buffering=0) as file:
                data = file.read()
        except OSError:
            return None
        return data if digest(data) == result.digest else None

    def _held_back(self, decision: Decision) -> bool:
        """Whether a tick spares it, or `--no-cascade` does because nothing but a refreshed input has changed."""
        node, basis = decision.node, decision.basis
        head = self.ledger.heads.all().get(node.id)
        if node.id in self.goal.conditional:
            return bool(head and head.signature and head.inputs == basis.inputs)
        if self.goal.cascade or not head or node.kind != "asset" or decision.passed_over:
            return False
        changed = {edge.node for name, edge in named_edges(node) if basis.inputs[name] != head.inputs.get(name)}
        same = (head.definition, head.variables) == (node.definition, basis.variables)
        return same and bool(changed) and all(node_id in self.goal.refresh for node_id in changed)

    def _is_upstream(self, above: str, below: str) -> bool:
        if below not in self._ancestors:
            self._ancestors = {below: reachable(self.graph.nodes[below].upstream, self._upstream_of)}
        return above in self._ancestors[below]

    def _upstream_of(self, node_id: str) -> list[str]:
        return self.graph.nodes[node_id].upstream


def reachable(starts: Iterable[str], next_to: Callable[[str], Iterable[str]]) -> set[str]:
    found = set(starts)
    waiting = list(found)
    while waiting:
        new = [node_id for node_id in next_to(waiting.pop()) if node_id not in found]
        found.update(new)
        waiting += new
    return found
