"""What a run's own later steps and sinks do to a file or folder becomes the baseline for its earlier steps."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache

from barca_core.metadata.reads import EDITORS, SHARED_FILES, Reads, ServedTrace
from barca_core.model.results import UNSTABLE, Access, AccessKind, FileChange, Trace, WriteMode
from barca_core.model.table_use import TableUse
from barca_core.model.tuples import NamedTuple
from barca_core.plugin.dependencies import DependencyContext
from barca_core.plugin.files import NO_FILE, has_log, locate, look
from barca_core.plugin.globs import Glob, split, sum_state, total

# A larger file that is changed in place is known by its signature alone.
_LARGEST_HASHED = 256 << 20
_MOST_SHARED_FILES = 64
# While a run goes on, settling takes at most one part in this many of its time.
_PATIENCE = 20


class Editor(NamedTuple):
    """A node that has changed a file, by a step or by one of its sinks."""

    node_id: str
    by_sink: bool


class FileHistory:
    """The changes that this run has made to one path."""

    def __init__(self, before: str) -> None:
        self.before = self.last = before
        # The digest, or "", for each signature that a change left.
        self.afters: dict[str, str] = {}
        self.editors: set[Editor] = set()
        self.changes: list[FileChange] = []
        # By node and the tables that it used, the number of its latest change among all of the run's.
        self.writers: dict[tuple[str, str], int] = {}

    def changed_from_outside(self) -> int:
        """The latest time at which a step found the file as no step of the run had left it, or 0."""
        latest = reached = 0
        for change in sorted(self.changes, key=lambda change: _changed_at(change.before)):
            if (found := _changed_at(change.before)) > reached >= 0:
                latest = found
            # Closing the database moves its log into it, at some time after the step.
            reached = -1 if has_log(change.after) else max(reached, _changed_at(change.after))
        return latest

    def explains(self, signature: str) -> bool:
        """Whether the run's changes, and nothing after them, gave the file this signature."""
        return signature in self.afters or has_log(self.last)


def _changed_at(signature: str) -> int:
    """0 for what is not a file. A change of mode moves only the ctime, and an mtime may be set to any time."""
    parts = () if signature in NO_FILE else signature.split("+")
    return max((min(map(int, part.split(":")[1:3])) for part in parts), default=0)


def unjoined_writers(
    history: FileHistory, node_id: str, access: Access, own: TableUse, is_upstream: Callable[[str, str], bool]
) -> dict[str, int]:
    """The nodes with no path of edges to this one that wrote tables which it reads, each with its last change.

    Two writers are left out if they need each other's tables, or if it isn't known which they use. They'd never settle.
    """
    found: dict[str, int] = {}
    for (other, tables), number in history.writers.items():
        use = TableUse.of(tables)
        is_decided = access.kind == AccessKind.DATABASE or (own.is_known and use.is_known and not use.needs(own))
        is_joined = other == node_id or is_upstream(other, node_id) or is_upstream(node_id, other)
        if is_decided and own.needs(use) and not is_joined:
            found[other] = max(number, found.get(other, 0))
    return found


def table_use(trace: Trace) -> TableUse:
    return TableUse.of(next((name for kind, name, _ in trace if kind == AccessKind.TABLES), ""))


class BaselineUpdater:
    """Decides which file changes made by this run should not make an earlier step stale.

    It caches what it finds on disk, so create a new one after any step has run.
    """

    def __init__(
        self,
        context: DependencyContext,
        histories: dict[str, FileHistory],
        below: dict[str, list[tuple[Editor, FileChange]]],
        is_upstream: Callable[[str, str], bool],
        final: bool,
    ) -> None:
        self._context, self._histories, self._below = context, histories, below
        self._is_upstream, self._final = cache(is_upstream), final
        self._left = cache(self._state_left)
        self._listings = cache(self._listing_states)
        self._forgives = cache(self._forgives_all)
        self._outside = cache(lambda path: histories[path].changed_from_outside())

    def baseline(self, served: ServedTrace, own: TableUse, access: Access, earlier: str | None) -> str | None:
        node_id, (kind, name, state) = served.node_id, access
        if kind in AccessKind.PATTERNS:
            now, undone = self._listings(node_id, kind, name)
            return now if state in undone or earlier in undone else None
        path = locate(self._context.root, name)
        if self._outside(path) > served.checked:
            return None
        if kind in AccessKind.DATABASES:
            writers = unjoined_writers(self._histories[path], node_id, access, own, self._is_upstream)
            missed = any(number > served.changes or state == UNSTABLE for number in writers.values())
            return None if missed else self._left(kind, path)
        if kind == AccessKind.WROTE or (state != UNSTABLE and self._forgives(node_id, path)):
            return self._left(kind, path)
        return None

    def carried(self, node_id: str, own: TableUse, access: Access, accepted: Iterable[str]) -> str | None:
        """The baseline of a result that the run has not served, and that held in one of these states before."""
        path = locate(self._context.root, access.name)
        history = self._histories[path]
        digest = self._context.files.recall(path, history.before)
        held = any(state.partition("@")[2] == history.before or state.partition("@")[0] == digest for state in accepted)
        unjoined = (
            TableUse.of(tables)
            for other, tables in history.writers
            if not (other == node_id or self._is_upstream(other, node_id) or self._is_upstream(node_id, other))
        )
        is_needed = any(
            own.needs(use) and not (own.is_known and use.is_known and use.needs(own) and own.written)
            for use in unjoined
        )
        if held and not is_needed and self._outside(path) <= _changed_at(history.before):
            return self._left(access.kind, path)
        return None

    def _is_later(self, node_id: str, editor: Editor) -> bool:
        return editor.by_sink if editor.node_id == node_id else self._is_upstream(node_id, editor.node_id)

    def _forgives_all(self, node_id: str, path: str) -> bool:
        """Whether the graph's edges put every change before or after the node, and some after."""
        editors = self._histories[path].editors
        others = [editor.node_id for editor in editors if not self._is_later(node_id, editor)]
        return len(others) < len(editors) and all(n != node_id and self._is_upstream(n, node_id) for n in others)

    def _state_left(self, kind: str, path: str) -> str | None:
        history = self._histories[path]
        signature, st = look(path, kind in AccessKind.DATABASES)
        if not history.explains(signature):
            return "@" + history.last if kind in AccessKind.CONTENTS else None
        if kind not in AccessKind.CONTENTS:
            return self._context.files.state(kind, path)
        if digest := history.afters.get(signature):
            return f"{digest}@{signature}"
        if st and (not self._final or (st.st_size > _LARGEST_HASHED and not has_log(signature))):
            return "@" + signature
        return "@".join(self._context.files.content(path, kind in AccessKind.DATABASES))

    def _listing_states(self, node_id: str, kind: str, name: str) -> tuple[str, set[str]]:
        """A pattern's state now, and each state that it had before a name was added or removed by a later step."""
        pattern = Glob(self._context.root, kind, name)
        number = total(pattern.members())
        now = sum_state(number)
        undone = {now}
        for editor, change in reversed(self._below[pattern.folder]):
            if editor.node_id == node_id or self._is_later(node_id, editor):
                number += total(pattern.member(change.path, change.before)) - total(
                    pattern.member(change.path, change.after)
                )
                undone.add(sum_state(number))
        return now, undone


class Baselines:
    """Collects one run's file changes, and stores a baseline for each served result that they affect.

    A baseline is a further state in which an access holds. `at_start` has shared files' signatures before the run.
    """

    def __init__(
        self,
        context: DependencyContext,
        memory: Reads,
        is_upstream: Callable[[str, str], bool],
        at_start: dict[str, str],
    ) -> None:
        self._context, self._memory, self._is_upstream, self._at_start = context, memory, is_upstream, at_start
        self.histories: dict[str, FileHistory] = {}
        self.count = 0
        # By folder, the changes that added or removed a name anywhere below it, in order.
        self._below: dict[str, list[tuple[Editor, FileChange]]] = {}
        self._shared: dict[str, None] = {}
        self._unindexed: list[ServedTrace] = []
        # The traces that name each path or list below it, and the results that have each trace.
        self._traces_at: dict[str, set[str]] = {}
        self._results: dict[str, dict[str, ServedTrace]] = {}
        # The paths and folders edited since the last settling, and since the last final one.
        self._dirty: set[str] = set()
        self._provisional: set[str] = set()
        self._not_before = 0.0

    def add(self, node_id: str, changes: Iterable[FileChange]) -> None:
        for change in changes:
            path, editor = change.path, Editor(node_id, change.by_sink)
            history = self.histories.setdefault(path, FileHistory(self._at_start.get(path, change.before)))
            history.last = change.after
            history.afters[change.after] = change.content
            history.editors.add(editor)
            history.changes.append(change)
            self.count += 1
            history.writers[node_id, change.tables] = self.count
            self._dirty.add(path)
            # Two quick writes can leave one signature.
            self._context.files.known.pop((path, change.after), None)
            if change.content:
                self._context.files.known[path, change.after] = change.content
            if change.mode == WriteMode.IN_PLACE:
                self._shared[path] = None
            if change.before != change.after and (change.before in NO_FILE or change.after in NO_FILE):
                while path != "/":
                    path = os.path.dirname(path)
                    self._below.setdefault(path, []).append((editor, change))
                    self._dirty.add(path)

    def settle(self, served: list[ServedTrace], final: bool) -> None:
        self._unindexed += served
        started = time.monotonic()
        if not final and started < self._not_before:
            return
        self._provisional |= self._dirty
        paths = self._provisional if final else self._dirty
        traces = self._index().union(*(self._traces_at.get(path, ()) for path in paths))
        updater = BaselineUpdater(self._context, self.histories, self._below, self._is_upstream, final)
        for trace_id in traces:
            accesses = [access for access in self._memory.trace(trace_id) if self._is_edited(access)]
            for result in self._results[trace_id].values() if accesses else ():
                self._store(updater, result, accesses)
        self._store_shared()
        self._dirty = set()
        if final:
            self._provisional = set()
        self._not_before = time.monotonic() + (time.monotonic() - started) * _PATIENCE

    def carry(self, latest: Mapping[str, Iterable[str]]) -> None:
        """Keep the results that the run has left out, such as other keys, from going stale by its writes to a database.

        `latest` has the traces of each node's latest results. Their baselines are stored with the node as the scope.
        """
        updater = BaselineUpdater(self._context, self.histories, self._below, self._is_upstream, True)
        left_out = (
            [(n, t) for n, traces in latest.items() for t in traces if t not in self._results] if self._shared else []
        )
        self._memory.prefetch(trace_id for _, trace_id in left_out)
        baselines = self._memory.baselines_of_traces({trace_id for _, trace_id in left_out}) if left_out else {}
        for node_id, trace_id in left_out:
            for access in self._memory.trace(trace_id):
                if access.kind in AccessKind.DATABASES and self._path(access) in self._shared:
                    accepted = [each.state for each in (access, *baselines.get(trace_id, ())) if each[:2] == access[:2]]
                    if state := updater.carried(node_id, table_use(self._memory.trace(trace_id)), access, accepted):
                        others = [each for each in self._memory.baseline(node_id, trace_id) if each[:2] != access[:2]]
                        self._memory.set_baseline(node_id, trace_id, [*others, access._replace(state=state)])

    def missing_edges(self) -> dict[str, tuple[str, str]]:
        """By node that reads a database's table, the file and a node with no edge to it that has written the table."""
        found: dict[str, tuple[str, str]] = {}
        for trace_id in sorted(set().union(*(self._traces_at.get(path, ()) for path in self._shared))):
            own = table_use(trace := self._memory.trace(trace_id))
            nodes = {result.node_id for result in self._results[trace_id].values()}
            for access in trace:
                if access.kind in AccessKind.DATABASES and (path := self._path(access)) in self._shared:
                    for node_id in nodes - found.keys():
                        if writers := self._needed_writers(self.histories[path], node_id, access, own):
                            found[node_id] = access.name, min(writers)
        return found

    def _needed_writers(self, history: FileHistory, node_id: str, access: Access, own: TableUse) -> Iterable[str]:
        """With those that need this node's tables in turn."""
        as_reader = access._replace(kind=AccessKind.DATABASE)
        writers = unjoined_writers(history, node_id, as_reader, own, self._is_upstream)
        known = {other for other, tables in history.writers if own.is_known and TableUse.of(tables).is_known}
        return writers if access.kind == AccessKind.DATABASE else known.intersection(writers)

    def _index(self) -> set[str]:
        """Take in the results served since the last time, and return their traces."""
        served, self._unindexed = self._unindexed, []
        self._memory.prefetch({each.trace_id for each in served if each.trace_id})
        for result in served:
            if (trace_id := result.trace_id) and trace_id not in self._results:
                for access in self._memory.trace(trace_id):
                    if access.kind in AccessKind.PATHS:
                        self._traces_at.setdefault(self._path(access), set()).add(trace_id)
            self._results.setdefault(trace_id, {})[result.scope] = result
        return {each.trace_id for each in served if each.trace_id}

    def _path(self, access: Access) -> str:
        if access.kind in AccessKind.PATTERNS:
            return locate(self._context.root, split(access.name)[0])
        return locate(self._context.root, access.name)

    def _is_edited(self, access: Access) -> bool:
        edited = self._below if access.kind in AccessKind.PATTERNS else self.histories
        return access.kind in AccessKind.PATHS and self._path(access) in edited

    def _store(self, updater: BaselineUpdater, served: ServedTrace, accesses: list[Access]) -> None:
        scope, trace_id = served.scope, served.trace_id
        old = {(kind, name): state for kind, name, state in self._memory.baseline(scope, trace_id)}
        new, own = dict(old), table_use(self._memory.trace(trace_id))
        for access in accesses:
            state = updater.baseline(served, own, access, old.get(access[:2]))
            if state and state.partition("@")[0] == access.state:
                new.pop(access[:2], None)
                new.pop((EDITORS, access.name), None)
            elif state:
                new[access[:2]] = state
                if access.kind == AccessKind.WROTE:
                    editors = {each.node_id for each in self.histories[self._path(access)].editors}
                    editors.update(old.get((EDITORS, access.name), "").splitlines())
                    new[EDITORS, access.name] = "\n".join(sorted(editors))
        if new != old:
            self._memory.set_baseline(scope, trace_id, tuple(Access(*key, state) for key, state in sorted(new.items())))

    def _store_shared(self) -> None:
        paths = list(dict.fromkeys((*self._shared, *self._at_start)))[:_MOST_SHARED_FILES]
        accesses = tuple(Access(AccessKind.CHANGED, path, "") for path in paths)
        if accesses != self._memory.baseline(*SHARED_FILES):
            self._memory.set_baseline(*SHARED_FILES, accesses)
