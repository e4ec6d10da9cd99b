"""What a run's own later steps and sinks do to a file or folder becomes the baseline for its earlier steps."""

import os
import time
from collections.abc import Callable, Iterable

from barca_core.cache.world import EDITORS, SHARED_FILES, World
from barca_core.cache.world_edits import Editor, History, Judge
from barca_core.ledger.reads import Reads
from barca_core.model.results import Edit, Touch
from barca_core.watch.states import (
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
    def __init__(self, world: World, memory: Reads, is_upstream: Callable[[str, str], bool]) -> None:
        self._world, self._memory, self._is_upstream = world, memory, is_upstream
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
            history = self.histories.setdefault(path, History(self._world.at_start.get(path, edit.before)))
            history.last = edit.after
            history.afters[edit.after] = edit.content
            history.editors.add(editor)
            self._dirty.add(path)
            # Two quick writes can leave one signature.
            self._world.disk.known.pop((path, edit.after), None)
            if edit.content:
                self._world.disk.known[path, edit.after] = edit.content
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
        for _, scope, _ in self._unindexed if self._world.stale_baselines else ():
            self._drop_stale(scope)
        if not self.histories:
            return
        self._provisional |= self._dirty
        paths = self._provisional if final else self._dirty
        traces = self._index().union(*(self._traces_at.get(path, ()) for path in paths))
        judge = Judge(self._world, self.histories, self._below, self._is_upstream, final)
        for trace_id in traces:
            touches = [touch for touch in self._memory.trace(trace_id) if self._is_edited(touch)]
            for scope, node_id in self._results[trace_id].items() if touches else ():
                self._store(judge, node_id, scope, trace_id, touches)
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
                for touch in self._memory.trace(trace_id):
                    if touch.kind not in VARIABLES:
                        self._traces_at.setdefault(self._path(touch), set()).add(trace_id)
            self._results.setdefault(trace_id, {})[scope] = node_id
        return {trace_id for _, _, trace_id in served if trace_id}

    def _drop_stale(self, scope: str) -> None:
        """If the file came back to an old baseline, that would be somebody's edit and not the old run's."""
        for trace_id in self._world.stale_baselines.pop(scope, ()):
            self._memory.set_baseline(scope, trace_id, ())

    def _path(self, touch: Touch) -> str:
        if touch.kind in PATTERNS:
            from barca_core.watch.patterns import split

            return locate(self._world.root, split(touch.name)[0])
        return locate(self._world.root, touch.name)

    def _is_edited(self, touch: Touch) -> bool:
        edited = self._below if touch.kind in PATTERNS else self.histories
        return touch.kind not in VARIABLES and self._path(touch) in edited

    def _store(self, judge: Judge, node_id: str, scope: str, trace_id: str, touches: list[Touch]) -> None:
        old = {(kind, name): state for kind, name, state in self._memory.baseline(scope, trace_id)}
        new = dict(old)
        for touch in touches:
            state = judge.baseline(node_id, touch, old.get(touch[:2]))
            if state and state.partition("@")[0] == touch.state:
                new.pop(touch[:2], None)
                new.pop((EDITORS, touch.name), None)
            elif state:
                new[touch[:2]] = state
                if touch.kind == "wrote":
                    editors = {editor for editor, _ in self.histories[self._path(touch)].editors}
                    editors.update(old.get((EDITORS, touch.name), "").splitlines())
                    new[EDITORS, touch.name] = "\n".join(sorted(editors))
        if new != old:
            self._memory.set_baseline(scope, trace_id, tuple(Touch(*key, state) for key, state in sorted(new.items())))

    def _store_shared(self) -> None:
        paths = list(dict.fromkeys((*self._shared, *self._world.at_start)))[:_MOST_SHARED_FILES]
        touches = tuple(Touch("changed", path, "") for path in paths)
        if touches != self._memory.baseline(*SHARED_FILES):
            self._memory.set_baseline(*SHARED_FILES, touches)
