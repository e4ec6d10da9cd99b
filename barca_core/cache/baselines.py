"""What a run's own later steps and sinks do to a file or folder becomes the baseline for its earlier steps."""

import os
import time
from collections.abc import Callable, Iterable

from barca_core.cache.baseline_updater import BaselineUpdater, Editor, History
from barca_core.cache.dependencies import EDITORS, SHARED_FILES, DependencyChecker
from barca_core.metadata.reads import Reads
from barca_core.model.results import Access, Edit
from barca_core.tracking.states import (
    NO_FILE,
    PATTERNS,
    VARIABLES,
    locate,
)

_MOST_SHARED_FILES = 64
# While a run goes on, settling takes at most one part in this many of its time.
_PATIENCE = 20

# A node, a scope and a trace.
Served = tuple[str, str, str]


class Baselines:
    def __init__(self, dependencies: DependencyChecker, memory: Reads, is_upstream: Callable[[str, str], bool]) -> None:
        self._dependencies, self._memory, self._is_upstream = dependencies, memory, is_upstream
        self.histories: dict[str, History] = {}
        # By folder, the edits that added or removed a name anywhere below it, in order.
        self._below: dict[str, list[tuple[Editor, Edit]]] = {}
        self._shared: dict[str, None] = {}
        self._unindexed: list[Served] = []
        # The traces that touch each path or list below it, and the results that have each trace.
        self._traces_at: dict[str, set[str]] = {}
        self._results: dict[str, dict[str, str]] = {}
        # The paths and folders edited since the last settling, and since the last final one.
        self._dirty: set[str] = set()
        self._provisional: set[str] = set()
        self._not_before = 0.0

    def add(self, node_id: str, edits: Iterable[Edit]) -> None:
        for edit in edits:
            path, editor = edit.path, (node_id, edit.by_sink)
            history = self.histories.setdefault(path, History(self._dependencies.at_start.get(path, edit.before)))
            history.last = edit.after
            history.afters[edit.after] = edit.content
            history.editors.add(editor)
            self._dirty.add(path)
            # Two quick writes can leave one signature.
            self._dependencies.disk.known.pop((path, edit.after), None)
            if edit.content:
                self._dependencies.disk.known[path, edit.after] = edit.content
            if edit.how == "place":
                self._shared[path] = None
            if edit.before != edit.after and (edit.before in NO_FILE or edit.after in NO_FILE):
                while path != "/":
                    path = os.path.dirname(path)
                    self._below.setdefault(path, []).append((editor, edit))
                    self._dirty.add(path)

    def settle(self, served: list[Served], final: bool) -> None:
        self._unindexed += served
        started = time.monotonic()
        if not final and started < self._not_before:
            return
        for _, scope, _ in self._unindexed if self._dependencies.stale_baselines else ():
            self._drop_stale(scope)
        if not self.histories:
            return
        self._provisional |= self._dirty
        paths = self._provisional if final else self._dirty
        traces = self._index().union(*(self._traces_at.get(path, ()) for path in paths))
        judge = BaselineUpdater(self._dependencies, self.histories, self._below, self._is_upstream, final)
        for trace_id in traces:
            accesses = [access for access in self._memory.trace(trace_id) if self._is_edited(access)]
            for scope, node_id in self._results[trace_id].items() if accesses else ():
                self._store(judge, node_id, scope, trace_id, accesses)
        self._store_shared()
        self._dirty = set()
        if final:
            self._provisional = set()
        self._not_before = time.monotonic() + (time.monotonic() - started) * _PATIENCE

    def _index(self) -> set[str]:
        """Take in the results served since the last time, and return their traces."""
        served, self._unindexed = self._unindexed, []
        self._memory.prefetch({trace_id for _, _, trace_id in served if trace_id})
        for node_id, scope, trace_id in served:
            if trace_id and trace_id not in self._results:
                for access in self._memory.trace(trace_id):
                    if access.kind not in VARIABLES:
                        self._traces_at.setdefault(self._path(access), set()).add(trace_id)
            self._results.setdefault(trace_id, {})[scope] = node_id
        return {trace_id for _, _, trace_id in served if trace_id}

    def _drop_stale(self, scope: str) -> None:
        """If the file came back to an old baseline, that would be somebody's edit and not the old run's."""
        for trace_id in self._dependencies.stale_baselines.pop(scope, ()):
            self._memory.set_baseline(scope, trace_id, ())

    def _path(self, access: Access) -> str:
        if access.kind in PATTERNS:
            from barca_core.tracking.patterns import split

            return locate(self._dependencies.root, split(access.name)[0])
        return locate(self._dependencies.root, access.name)

    def _is_edited(self, access: Access) -> bool:
        edited = self._below if access.kind in PATTERNS else self.histories
        return access.kind not in VARIABLES and self._path(access) in edited

    def _store(self, judge: BaselineUpdater, node_id: str, scope: str, trace_id: str, accesses: list[Access]) -> None:
        old = {(kind, name): state for kind, name, state in self._memory.baseline(scope, trace_id)}
        new = dict(old)
        for access in accesses:
            state = judge.baseline(node_id, access, old.get(access[:2]))
            if state and state.partition("@")[0] == access.state:
                new.pop(access[:2], None)
                new.pop((EDITORS, access.name), None)
            elif state:
                new[access[:2]] = state
                if access.kind == "wrote":
                    editors = {editor for editor, _ in self.histories[self._path(access)].editors}
                    editors.update(old.get((EDITORS, access.name), "").splitlines())
                    new[EDITORS, access.name] = "\n".join(sorted(editors))
        if new != old:
            self._memory.set_baseline(scope, trace_id, tuple(Access(*key, state) for key, state in sorted(new.items())))

    def _store_shared(self) -> None:
        paths = list(dict.fromkeys((*self._shared, *self._dependencies.at_start)))[:_MOST_SHARED_FILES]
        accesses = tuple(Access("changed", path, "") for path in paths)
        if accesses != self._memory.baseline(*SHARED_FILES):
            self._memory.set_baseline(*SHARED_FILES, accesses)
