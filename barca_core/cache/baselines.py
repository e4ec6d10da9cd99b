"""Which of the project's own writes matter to a result, and the baselines that carry it past the others."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import islice

from barca_core.cache.ledger import Ledger, Writer
from barca_core.metadata.metadata import Metadata
from barca_core.metadata.reads import EDITORS, ServedTrace
from barca_core.model.nodes import Node
from barca_core.model.results import UNSTABLE, Access, AccessKind, FileChange, Report, Trace
from barca_core.model.table_use import TableUse
from barca_core.model.walking import reachable
from barca_core.plugin.dependencies import DependencyContext
from barca_core.plugin.files import NO_FILE, locate
from barca_core.plugin.globs import Glob, split, sum_state, total

# While a run goes on, settling takes at most one part in this many of its time.
_PATIENCE = 20

# A listing's state now, and those that it had before the names were added or removed that don't matter to a node.
Listings = Callable[[str, str, str], tuple[str, set[str]]]


class Baselines:
    """Judges accesses that are no longer as recorded, by what the ledger says has happened to their files since.

    A baseline is the state in which an access was last found to hold, stored for each scope and trace.
    """

    def __init__(
        self,
        context: DependencyContext,
        metadata: Metadata,
        ledger: Ledger,
        nodes: Mapping[str, Node],
        served: Mapping[tuple[str, str], ServedTrace],
    ) -> None:
        self._context, self._memory, self.ledger = context, metadata.reads, ledger
        self._nodes, self._served, self._latest = nodes, served, metadata.latest_results
        self.above = lru_cache(2048)(self._ancestors)
        self._use = cache(TableUse.of)
        # By folder, the changes that added or removed a name anywhere below it, in order.
        self._renamed: dict[str, list[tuple[Writer, FileChange]]] = {}
        # The paths and folders that this run has changed, and those of them that it has since it last settled.
        self._changed: set[str] = set()
        self._unsettled: set[str] = set()
        # By path, the served results that have an access to it; and the baseline that each was served with.
        self._users: dict[str, set[ServedTrace]] = {}
        self._first: dict[ServedTrace, Trace] = {}
        # By node, the writers with no edge to it whose tables it needs, as of the last settling, and in which file.
        self.needs: dict[str, dict[str, str]] = {}
        self._outdated: set[tuple[str, str]] = set()
        self._taken: set[tuple[str, str]] = set()
        self._not_before = 0.0

    def add(self, node_id: str, report: Report) -> None:
        for change in report.changes:
            self.ledger.add(node_id, change, report.began, report.ended)
            self._unsettled.add(path := change.path)
            if change.before != change.after and (change.before in NO_FILE or change.after in NO_FILE):
                while path != "/":
                    path = os.path.dirname(path)
                    self._renamed.setdefault(path, []).append((Writer(node_id, change.by_sink, True), change))
                    self._unsettled.add(path)

    def holds(self, result: ServedTrace, access: Access, states: Collection[str], ran: Iterable[str]) -> bool:
        """Whether the ledger leads from one of these states to the present one. `ran` has the nodes that have run."""
        self.ledger.catch_up()
        if not (at := self._last_held(result, access, states)) or any(self._missed(result, access, at)):
            return False
        self._unsettled.add(path := self._path(access))
        # What the ledger lacks may be the work of a step that is still running. If it isn't, the next command knows.
        is_busy = access.kind in AccessKind.DATABASES and self.ledger.is_recent(path)
        return (is_busy and not any(self._hides(each, result.node_id) for each in ran)) or self.ledger.explains(path)

    def editors(self, name: str, baseline: Trace) -> set[str]:
        """The nodes that have changed a written file: in this run, or by this baseline in an earlier one."""
        history = self.ledger.histories.get(locate(self._context.root, name))
        earlier = (node_id for each in baseline if each[:2] == (EDITORS, name) for node_id in each.state.splitlines())
        return {*earlier, *(writer.node_id for writer in (history.writers if history else ()) if writer.in_this_run)}

    def settle(self, final: bool) -> None:
        """Move the baselines of the served results up to what the run has left."""
        started = time.monotonic()
        if not (self._changed or self._unsettled) or (not final and started < self._not_before):
            return
        self.ledger.catch_up()
        self._changed |= self._unsettled
        paths, self._unsettled = (self._changed if final else self._unsettled), set()
        results = self._index().union(*(self._users.get(path, ()) for path in paths))
        if final:
            self._find_needs()
            self._outdated.clear()
            for path in self.ledger.shared | (self._changed & self._users.keys() & self.ledger.histories.keys()):
                self.ledger.seal(path)
        listings = cache(self._listing_states)
        for served in results:
            self._store(served, listings)
        self._not_before = time.monotonic() + (time.monotonic() - started) * _PATIENCE

    def take_outdated(self) -> set[tuple[str, str]]:
        """The scope and trace of each served result that has missed a table that this run wrote, given once."""
        new = self._outdated - self._taken
        self._taken |= new
        return new

    def _last_held(self, result: ServedTrace, access: Access, states: Collection[str]) -> int:
        """A time since the last change from outside at which the access held, or 0."""
        history = self.ledger.histories.get(path := self._path(access))
        if not history or access.kind not in AccessKind.PATHS or access.kind in AccessKind.PATTERNS:
            return 0
        at = self.ledger.time_of(path, [part for each in states for part in each.split("@") if part])
        if result.fresh and access.kind == AccessKind.CHANGED:
            # From the step's start, since another may have written what it had read by the time of its own write.
            at = min(at, max(result.checked, history.since))
        elif access.state != UNSTABLE:
            at = max(at, result.checked)
        return at if at >= history.since else 0

    def _missed(self, result: ServedTrace, access: Access, at: int) -> Iterator[Writer]:
        """Those with a write since that time that matters to it."""
        for writer, ends in self.ledger.histories[self._path(access)].writers.items():
            if not self._is_harmless(result, access.kind, writer):
                uses = [tables for tables, ended in ends.items() if ended > at]
                # No edge or warning can lead to a node that is gone, so what it left is like a stranger's work.
                is_by_table = access.kind in AccessKind.DATABASES and not self._is_gone(writer.node_id)
                if uses and (not is_by_table or self._needs(result, access.kind, writer.node_id, uses)):
                    yield writer

    def _is_harmless(self, result: ServedTrace, kind: str, writer: Writer) -> bool:
        """Whether the writer's place in the graph excuses whatever it wrote."""
        node_id, other, is_served = result.node_id, writer.node_id, bool(result.checked)
        if kind == AccessKind.WROTE:
            return writer.in_this_run and (is_served or other not in self.above(node_id))
        if kind not in AccessKind.DATABASES:
            return writer.in_this_run and is_served and self._is_later(node_id, writer)
        if not self._is_joined(node_id, other):
            return writer.in_this_run and is_served and self._is_circular(node_id, other)
        # An earlier result may have seen a table that has moved on since, such as a note of how far a load has got.
        latest = self._latest.all().get(node_id)
        is_current = kind == AccessKind.CHANGED or is_served or (latest and result.trace_id in latest.traces)
        return bool(is_current) and not self._hides(other, node_id)

    def _needs(self, result: ServedTrace, kind: str, writer: str, uses: Iterable[str]) -> bool:
        """Where the tables aren't known, two writers with no edges between them are taken not to need each other."""
        trace = self._memory.trace(result.trace_id)
        own = self._use(next((access.name for access in trace if access.kind == AccessKind.TABLES), ""))
        is_reader = kind == AccessKind.DATABASE or not own.written or writer in self.above(result.node_id)
        return any(own.needs(use) and (is_reader or (own.is_known and use.is_known)) for use in map(self._use, uses))

    def _find_needs(self) -> None:
        self.needs = {}
        for path in sorted(self.ledger.shared):
            writers = [each for each in self.ledger.histories[path].writers.items() if each[0].in_this_run]
            for served in self._users.get(path, ()):
                for kind, name, _ in self._memory.trace(served.trace_id):
                    if kind in AccessKind.DATABASES and locate(self._context.root, name) == path:
                        for (other, _, _), uses in writers:
                            if not self._is_joined(served.node_id, other) and self._needs(served, kind, other, uses):
                                self.needs.setdefault(served.node_id, {})[other] = name

    def _is_circular(self, node_id: str, writer: str) -> bool:
        """Whether each needs the other, through tables or edges, so that running them again would never end."""
        return writer in self.needs.get(node_id, ()) and node_id in reachable(
            [writer], lambda each: [*self._nodes[each].upstream, *self.needs.get(each, ())]
        )

    def _ancestors(self, node_id: str, carrying: bool = False) -> set[str]:
        """With `carrying`, only those whose every new result changes the node's cache keys."""

        def inputs(below: str) -> Iterable[str]:
            above = map(self._nodes.__getitem__, self._nodes[below].upstream if below in self._nodes else ())
            return [each.id for each in above if not (carrying and _is_hashed_by_value(each))]

        return reachable(inputs(node_id), inputs)

    def _is_gone(self, node_id: str) -> bool:
        """A command that names files has only their nodes in its graph."""
        if node_id in self._nodes:
            return False
        file = node_id.partition(":")[0]
        return any(each.file == file for each in self._nodes.values()) or not os.path.exists(
            locate(self._context.root, file)
        )

    def _is_joined(self, node_id: str, other: str) -> bool:
        return other == node_id or other in self.above(node_id) or node_id in self.above(other)

    def _hides(self, writer: str, node_id: str) -> bool:
        """Whether the writer is above the node, and yet can run anew and leave the node's cache keys as they are."""
        return writer in self.above(node_id) and writer not in self.above(node_id, True)

    def _is_later(self, node_id: str, writer: Writer) -> bool:
        return writer.by_sink if writer.node_id == node_id else node_id in self.above(writer.node_id)

    def _listing_states(self, node_id: str, kind: str, name: str) -> tuple[str, set[str]]:
        pattern = Glob(self._context.root, kind, name)
        number = total(pattern.members())
        now = sum_state(number)
        undone = {now}
        for writer, (path, before, after, *_) in reversed(self._renamed[pattern.folder]):
            if writer.node_id == node_id or self._is_later(node_id, writer):
                number += total(pattern.member(path, before)) - total(pattern.member(path, after))
                undone.add(sum_state(number))
        return now, undone

    def _path(self, access: Access) -> str:
        return locate(self._context.root, split(access.name)[0] if access.kind in AccessKind.PATTERNS else access.name)

    def _index(self) -> set[ServedTrace]:
        """Take in the results that have been served since the last time, and return them."""
        new = set(islice(self._served.values(), len(self._first), None))
        self._memory.prefetch(served.trace_id for served in new)
        for served in new:
            self._first[served] = self._memory.baseline(served.scope, served.trace_id)
            for access in self._memory.trace(served.trace_id):
                if access.kind in AccessKind.PATHS:
                    self._users.setdefault(self._path(access), set()).add(served)
        return new

    def _store(self, served: ServedTrace, listings: Listings) -> None:
        """Each time from the start, since a step that reports late may show that an earlier verdict was wrong."""
        baseline = {(kind, name): state for kind, name, state in self._first[served]}
        for access in self._memory.trace(served.trace_id):
            if access.kind in AccessKind.PATHS and self._path(access) in self._changed:
                state = self._moved(served, access, baseline.get(access[:2], access.state), listings)
                if state and state.partition("@")[0] == access.state:
                    baseline.pop(access[:2], None)
                    baseline.pop((EDITORS, access.name), None)
                elif state:
                    baseline[access[:2]] = state
                    if access.kind == AccessKind.WROTE:
                        editors = self.editors(access.name, self._first[served])
                        baseline[EDITORS, access.name] = "\n".join(sorted(editors))
        accesses = [Access(*key, state) for key, state in sorted(baseline.items())]
        self._memory.set_baseline(served.scope, served.trace_id, accesses)

    def _moved(self, served: ServedTrace, access: Access, earlier: str, listings: Listings) -> str | None:
        """The access's new baseline, if it has one."""
        (kind, name, state), path = access, self._path(access)
        if kind in AccessKind.PATTERNS:
            now, undone = listings(served.node_id, kind, name) if path in self._renamed else (None, set())
            return now if state in undone or earlier in undone else None
        if not (at := self._last_held(served, access, (state, earlier))):
            return None
        if missed := list(self._missed(served, access, at)):
            # Another command could go on writing for ever.
            if kind in AccessKind.DATABASES and any(writer.in_this_run for writer in missed):
                self._outdated.add((served.scope, served.trace_id))
            # Its own write may have been the last, so that the file is as recorded.
            return UNSTABLE if kind == AccessKind.CHANGED else None
        if kind in AccessKind.CONTENTS:
            return self.ledger.state(path)
        return self._context.files.state(kind, path) if self.ledger.explains(path) else None


def _is_hashed_by_value(node: Node) -> bool:
    return node.cutoff or node.traits.observes or node.freshness == "manual"
