"""Decides, after each step, which steps its process can still run.

Any, if the step reached only libraries that are vouched for, and all that it reached compares equal. Those of its own
node, if a new process would repeat a costly load and the project's values compare equal. Otherwise none.
"""

import gc
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from importlib import import_module
from types import FunctionType, ModuleType

from barca_core.host.registry import Registry
from barca_core.model.messages import Reuse
from barca_core.model.nodes import Module, Node
from barca_core.plugin.state import LibraryState
from barca_core.project.debug_log import DEBUG, debug
from barca_core.worker.isolation.fills import MemoFills, Scope
from barca_core.worker.isolation.generators import Generators
from barca_core.worker.isolation.identity import IdentityWatch
from barca_core.worker.isolation.imports import frozen_unseen, is_installed, watch_imports
from barca_core.worker.isolation.process_state import (
    ProcessState,
    open_files,
    python_threads,
    shared_memory,
    unshareable,
)
from barca_core.worker.isolation.reach import CONSTANTS, Reach
from barca_core.worker.isolation.snapshot import Difference
from barca_core.worker.isolation.standard_library import STATES

# Comparing more items than this after each step costs more than a fork does.
_MOST_ITEMS = 50_000
# How many objects of an input are searched for the classes whose methods a step may call.
_MOST_INPUT_OBJECTS = 5_000
_MOST_REACHES = 64
_UNKNOWN_LIBRARY = LibraryState()


class LibraryNeeded(BaseException):
    """Stops an import that would load a library, in a process whose parent should load it for all its children."""


class IsolationMonitor:
    """Watches what imports and steps do to one process."""

    def __init__(self, modules: Mapping[str, Module], registry: Registry, scope: Scope, *, may_fork: bool) -> None:
        self.modules = modules
        self.generators = Generators()
        self.identity = IdentityWatch(modules)
        # False once it holds something that a copy of it would break, and from the start where there is no safe fork.
        self.can_fork = may_fork and sys.platform == "linux" and not python_threads()
        # Whether it is such a copy, and whether a step has run in it.
        self.is_copy = self.used = False
        self.reuse = Reuse.ANY_STEP
        # The libraries that steps have imported, if importing them beforehand would have made no difference.
        self.late_imports: list[str] = []
        self._registry = registry
        self._states = {claim: provider.name for provider in registry.providers("library") for claim in provider.claims}
        self._loaded_states: dict[str, LibraryState] = dict(STATES)
        self._fills = MemoFills(modules, self._reach_of_fill, self.generators.moved, scope)
        self._reaches: dict[object, Reach] = {}
        self._reach = Reach(self, _MOST_ITEMS)
        # The modules whose import made it unfit to fork, or None if it never was fit.
        self._unforkable: set[str] | None = set() if self.can_fork else None
        self._importing = self._holds_memo = self._stepping = self._has_runner = False
        self._imported: list[str] = []
        self._misses: list[int] = []
        # How much of `unshareable` came with libraries, whose idle threads and handlers are made to survive a fork.
        self._from_libraries = 0
        if any(b"cache" in module.source for module in modules.values()):
            from barca_core.worker.isolation.caches import watch_caches

            watch_caches(modules, self._fills)
        self._find_generators()
        self._process = ProcessState.now()
        self._threads = python_threads()
        self._open_files = open_files() if sys.platform == "linux" else 0
        watch_imports(modules, self._importing_library, self._imported_module)

    @property
    def holds_files(self) -> bool:
        """Whether steps may have left a descriptor open."""
        return sys.platform != "linux" or open_files() > self._open_files

    def state_of(self, package: str) -> LibraryState:
        if package not in self._loaded_states:
            part = self._registry.library_part(self._states[package], "state") if package in self._states else None
            self._loaded_states[package] = part.STATE if part else _UNKNOWN_LIBRARY
        return self._loaded_states[package]

    def watch_memo(self, function: FunctionType, *, cached: bool) -> bool:
        return self._fills.watch(function, cached=cached)

    @contextmanager
    def importing(self, module: str) -> Iterator[None]:
        """What the import of a node's module does is how every step should find the process."""
        measures = self.can_fork and not self.is_copy
        before = self._own_unshareable() if measures else 0
        self._importing, stepping, self._stepping = True, self._stepping, False
        try:
            with self.identity.switched(measures):
                yield
        finally:
            self._importing, self._stepping = False, stepping
            if measures and (python_threads() or self._own_unshareable() > before):
                self.can_fork, self._unforkable = False, {module}
            self._reaches.clear()
            self.generators.imported()
            self._process, self._threads = ProcessState.now(), python_threads()

    def import_ahead(self, libraries: Iterable[str]) -> None:
        for name in libraries:
            with suppress(Exception):
                import_module(name)
        self.late_imports.clear()
        self._reaches.clear()

    def forked(self) -> None:
        self.is_copy, self._open_files = True, open_files()
        self.generators.forked()

    def reach_of(self, node: Node, function: object) -> Reach:
        if (reach := self._reaches.get(key := (node.id, id(function)))) is None:
            reach = self._search(function, _MOST_ITEMS)
            if reach.has_memo or self._must_share(node):
                reach = reach if reach.complete else self._search(function, float("inf"))
                reach.compare_containers()
            if len(self._reaches) >= _MOST_REACHES:
                self._reaches.clear()
            self._reaches[key] = reach
        return reach

    def begin(self, node: Node | None, function: object = None) -> None:
        """A step is about to run or, with no node, a job that only loads values."""
        self._has_runner = bool(node and node.runner)
        self._reach = self.reach_of(node, function) if node else Reach(self, _MOST_ITEMS)
        self.used = self._stepping = True
        self._fills.active = self._reach.has_memo
        self._misses = [cache.cache_info().misses for cache in self._reach.caches]

    def note_input(self, value: object, *, holds_objects: bool) -> None:
        """The step can call the methods of its inputs, whose classes it need not name."""
        if not self._stepping:
            return
        if not holds_objects:
            # What a runner does with a table is for its own plugin to vouch for.
            if self._has_runner:
                return
            if type(value).__module__ != "builtins" and id(type(value)) not in self._reach.seen:
                self._reach.add([type(value)])
            return
        found, objects = {}, [value]
        for each in objects:
            if isinstance(each, type | FunctionType | ModuleType):
                found[id(each)] = each
            elif type(each) not in CONSTANTS:
                found[id(type(each))] = type(each)
                objects += gc.get_referents(each)[: _MOST_INPUT_OBJECTS - len(objects)]
        self._reach.visible &= len(objects) < _MOST_INPUT_OBJECTS
        if not found.keys() <= self._reach.seen.keys():
            self._reach.add(found.values())
            self._fills.active = self._reach.has_memo

    def end(self, node: Node | None) -> Reuse:
        began, self._stepping, self._fills.active = self._stepping, False, False
        self.reuse = max(self.reuse, self._judge(node) if began else Reuse.NO_STEP)
        if DEBUG and node and self.reuse:
            kept = "is kept for this node" if self.reuse is Reuse.SAME_NODE else "ends"
            debug(node.id, f"its process {kept}, since {self._reach.doubt() or 'it changed a value or filled a memo'}")
        return self.reuse

    def _judge(self, node: Node | None) -> Reuse:
        reach, imported, self._imported = self._reach, self._imported, []
        if node and node.isolation:
            return Reuse.SAME_NODE if node.isolation == "node" else Reuse.NO_STEP
        vouched, must_share = not reach.doubt(), node is not None and self._must_share(node)
        if not reach.complete or not (vouched or reach.has_memo or must_share) or self._compare() is Difference.CHANGED:
            return Reuse.NO_STEP
        if reach.libraries or not vouched or not node:
            if ProcessState.now() != self._process:
                return Reuse.NO_STEP
            self.generators.restore()
            vouched = vouched and python_threads() <= self._threads
            if any(state.settings() != before for state, before in reach.libraries.items()):
                vouched = must_share = False
        # The import of such a module changes what is outside it, and is in the hash of this node only.
        if imported and not (node and set(node.effects).isdisjoint(imported)):
            vouched = False
        if vouched and not self._holds_memo:
            return Reuse.ANY_STEP
        return Reuse.SAME_NODE if self._holds_memo or must_share else Reuse.NO_STEP

    def _compare(self) -> Difference:
        """Values that memos were filled with are compared from then on, starting with how this step has left them."""
        reach, fills = self._reach, self._fills
        if not reach.has_memo:
            return reach.snapshot.compare((), []) if reach.snapshot.size else Difference.NONE
        kept, snapshot = list(fills.cached), reach.snapshot
        change = snapshot.compare(fills.values, kept)
        while kept:
            if filled := fills.reaches.pop(kept.pop(), None):
                change = max(change, filled.snapshot.compare(fills.values, kept), Difference.FILLED)
                snapshot.include(filled.snapshot)
                reach.seen |= filled.seen
        missed = any(
            cache.cache_info().misses != before for cache, before in zip(reach.caches, self._misses, strict=False)
        )
        self._holds_memo |= missed or change is Difference.FILLED
        # The next key would skip what the fill drew, and so draw other numbers than this one did after it.
        shifted = fills.draws and fills.draws != self.generators.moved()
        overflowed = fills.overflowed and missed
        fills.clear()
        return Difference.CHANGED if overflowed or shifted else change

    def _own_unshareable(self) -> int:
        return unshareable() - self._from_libraries + (shared_memory() if self._may_map else 0)

    @cached_property
    def _may_map(self) -> bool:
        """Counting takes a millisecond, which other projects are spared."""
        return any(b"mmap" in module.source for module in self.modules.values())

    def _must_share(self, node: Node) -> bool:
        """Whether a new process for it would have to import everything again."""
        return not self.is_copy and (self._unforkable is None or node.module in self._unforkable)

    def _search(self, value: object, limit: float, seen: Mapping[int, object] = {}) -> Reach:
        reach = Reach(self, limit, seen)
        reach.add([value])
        return reach

    def _reach_of_fill(self, value: object) -> Reach:
        reach = self._search(value, float("inf"), self._reach.seen)
        reach.compare_containers()
        return reach

    def _find_generators(self) -> None:
        for package in ("random", *self._states):
            if sys.modules.get(package) and package not in self.modules:
                for name, generator in self.state_of(package).global_generators().items():
                    self.generators.add(name, generator)

    @contextmanager
    def _importing_library(self, name: str) -> Iterator[None]:
        standard = name.partition(".")[0] in sys.stdlib_module_names
        if self._importing and self.is_copy and not standard:
            raise LibraryNeeded
        measures = self._importing and self.can_fork and not self.is_copy
        before, threads = unshareable() if measures else 0, python_threads()
        untouched = ProcessState.now() == self._process
        with self.identity.switched(False), frozen_unseen() if measures and not standard else nullcontext():
            yield
            # This reseeds a new one, which must not pass for a draw by the project.
            self._find_generators()
        if is_installed(name):
            self._from_libraries += unshareable() - before if measures else 0
            if untouched and not self._importing:
                self._process = ProcessState.now()
                self.late_imports += [name] if python_threads() == threads else []
        else:
            self._imported.append(name)
        if self._stepping:
            self._reach.add()
            self._fills.active = self._reach.has_memo

    def _imported_module(self, name: str) -> None:
        if self._stepping:
            self._imported.append(name)
            self._reach.add()
            self._fills.active = self._reach.has_memo
