"""Undoes what a step did to module-level values, so that the next step finds them as a fresh interpreter would."""

from collections.abc import Mapping

from barca_core.model.messages import ANY_STEP, NO_STEP, SAME_NODE
from barca_core.model.nodes import Module
from barca_core.worker.imports import ProjectFinder
from barca_core.worker.lasting import Lasting, Search
from barca_core.worker.snapshots import Snapshot


class Leftovers:
    def __init__(self, modules: Mapping[str, Module], finder: ProjectFinder) -> None:
        self._finder = finder
        self._modules = modules
        self._search = Search(modules)
        self._function: object = None
        self._lasting: Lasting | None = None
        self._imported = 0

    def before(self, function: object) -> None:
        if function is not self._function:
            self._function, self._lasting = function, self._search.below(function)
        self._imported = self._finder.imported

    def undo(self, retrying: bool) -> int:
        """Returns which steps the worker can still run. A step's next attempt finds what this one left."""
        if not (lasting := self._lasting):
            return ANY_STEP
        changed = [snapshot for snapshot in lasting.snapshots if snapshot.has_changed()]
        if changed and retrying:
            return SAME_NODE
        if lasting.uses_up or (changed and not self._settle(changed, lasting)):
            return NO_STEP
        return SAME_NODE if lasting.changes_settings else ANY_STEP

    def _settle(self, changed: list[Snapshot], lasting: Lasting) -> bool:
        from barca_core.worker.memos import is_filled

        sources = [self._modules[name].source for name in lasting.modules]
        ran_once = self._imported != self._finder.imported or any(each.has_changed() for each in lasting.misses)
        if ran_once or any(is_filled(snapshot, sources) for snapshot in changed):
            # All or nothing: a flag that says "loaded" must not outlive what was loaded.
            self._function = None
            return True
        # What an exit handler is yet to write must not be dropped.
        pending = any(b"atexit" in source for source in sources)
        if pending or lasting.hides_state or not all(snapshot.write for snapshot in changed):
            return False
        for snapshot in changed:
            snapshot.put_back()
        return True
