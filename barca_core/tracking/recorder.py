"""Takes note of each read and write, for the running step and for the places that remember."""

import os
import sys
import time
from _thread import _local, get_ident
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from barca_core.host.registry import Registry
from barca_core.model.messages import ANY_STEP
from barca_core.model.nodes import Module, Node
from barca_core.model.results import FileDigest
from barca_core.project.stats import settled
from barca_core.tracking.names import Names
from barca_core.tracking.stack import Place, Stack
from barca_core.tracking.states import MISSING, PATTERNS, SPECIAL, Disk, has_log, locate, look, variable_state
from barca_core.tracking.step import MAY_WRITE, Opened, Reads, Step, Write, merge

_QUICK_TO_HASH = 1 << 20


class _Thread(_local):
    # Set while the recorder works, whose own reads are not the step's.
    busy = False


class Recorder:
    def __init__(self, root: str, registry: Registry) -> None:
        self.registry = registry
        self.root = root
        self.environ: Mapping[str, str] = {}
        self.ignore_env: Sequence[str] = ()
        self.stack = Stack(root)
        self.names = Names(root, self.stack.installed)
        self.disk = Disk()
        self.thread = _Thread()
        self.active = False
        # None between steps, when loading a value may still import a module, and while a sink is written.
        self.node: Node | None = None
        self.in_sink = False
        self.step_thread = 0
        # None until the step touches something.
        self.current: Step | None = None
        self.held: dict[Place, Reads] = {}
        # What the running step has added to `held`.
        self.newly_held: list[tuple[Place, tuple[str, str]]] = []
        # Source files that were imported from outside the project's modules.
        self.imported: Reads = {}
        # In a child, what carries each note to the worker.
        self.forward: Callable[[tuple[Any, ...]], None] | None = None
        # Gives the descriptor of the file that children send their notes to.
        self.spool: Callable[[], int]
        self.before_report: list[Callable[[], None]] = []
        # Which steps can still run here, given what earlier ones have left inside libraries.
        self.fit_for = ANY_STEP
        self._writers: set[tuple[str, str]] = set()

    def start(
        self,
        environ: Mapping[str, str],
        modules: Sequence[Module],
        ignore_env: Sequence[str],
        known: Sequence[FileDigest],
    ) -> None:
        self.environ, self.ignore_env, self.disk = environ, ignore_env, Disk(known)
        self.stack.modules = {os.path.normpath(os.path.join(self.root, module.path)): module for module in modules}
        self.step_thread, self.active = get_ident(), True

    @property
    def step(self) -> Step:
        if self.current is None:
            self.current = Step(self.root, self.disk)
        return self.current

    @property
    def tracks(self) -> bool:
        return self.node is not None and self.node.traits.cached and self.node.track_reads

    def observe(self, handler: Callable[..., object], *args: Any) -> Any:
        """Run a handler, unless the recorder itself caused the event."""
        return self.quietly(handler, *args) if self.active and not self.thread.busy else None

    def quietly(self, function: Callable[..., Any], *args: Any) -> Any:
        thread = self.thread
        was, thread.busy = thread.busy, True
        try:
            return function(*args)
        finally:
            thread.busy = was

    def places(self) -> tuple[list[Place], bool]:
        """The places that may remember a read made now, and whether it is the running step's own."""
        places, importing = self.stack.places(sys._getframe(1))
        if get_ident() != self.step_thread:
            # A thread works for whatever the step's own thread is in the middle of.
            more, also_importing = self.stack.places(sys._current_frames().get(self.step_thread))
            places, importing = places + more, importing or also_importing
        return places, not importing

    def read(self, kind: str, name: str, lazy: bool = False) -> None:
        places, own = self.places()
        if places or self.tracks:
            self.read_for(places, own and self.tracks, kind, name, lazy)

    def read_for(self, places: list[Place], own: bool, kind: str, name: str, lazy: bool = False) -> None:
        step, signature = self.step, ""
        if kind in PATTERNS:
            state = step.pattern_state(kind, name)
        else:
            path = locate(self.root, name)
            if step.made(path):
                if not places:
                    return
                own = False
            if kind != "file":
                if own and not places and (kind, name) in step.reads:
                    return
                state = self.disk.state(kind, path)
            elif not places and (kind, name) in step.reads and step.signatures.get(path) == look(path)[0]:
                return
            else:
                state, signature = self.disk.content(path)
        if state != SPECIAL:
            self.note("read", places, own, kind, name, state, signature, lazy)

    def read_variable(self, name: str, kind: str = "env", where: tuple[list[Place], bool] | None = None) -> None:
        if name not in self.ignore_env and (kind == "env" or name not in map(str.upper, self.ignore_env)):
            places, own = where or self.places()
            state = variable_state(kind, name, self.environ)
            self.note("read", places, own and self.tracks, kind, name, state, "", False)

    def replay(self, sources: Iterable[Place]) -> None:
        """A remembered value is being used, so what was read for it is read again."""
        places, own = self.places()
        for source in sources:
            for (kind, name), state in list(self.held.get(source, {}).items()):
                if kind == "database":
                    self.open(name, MAY_WRITE)
                else:
                    self.note("read", places, own and self.tracks, kind, name, state, "", False)

    def write(self, name: str, how: str = "whole", before: str | None = None) -> None:
        path = locate(self.root, name)
        earlier = self.step.writes.get(path)
        if earlier is None or earlier.how != how:
            self.note("write", path, name, how, before or look(path)[0], self.places()[1])

    def open(self, name: str, use: int) -> None:
        """A database is in use, or a file is open for update."""
        places, own = self.places()
        path = locate(self.root, name)
        before, st = look(path, True)
        if before == SPECIAL:
            return
        writer = (self.node.id if self.node else "", path)
        if use > MAY_WRITE:
            self._writers.add(writer)
        elif before == MISSING:
            use = max(use, MAY_WRITE)
        # A signature can mislead: closing may move the log into the file, and a quick write may leave the times alone.
        unsure = has_log(before) or (st and st.st_size < _QUICK_TO_HASH and not settled(st, time.time_ns()))
        # Hashing it for each key that writes would be quadratic.
        wanted = unsure and self.tracks and path not in self.step.opened and writer not in self._writers
        content = self.disk.content(path, True)[0] if wanted else ""
        self.note("open", places, own, path, name, use, before, content)

    def note(self, *note: Any) -> None:
        """Notes are plain data, so that a forked child can send its own to the worker."""
        if self.forward:
            self.forward(note)
        getattr(self, f"_note_{note[0]}")(*note[1:])

    def _note_read(
        self, places: list[Place], own: bool, kind: str, name: str, state: str, signature: str, lazy: bool
    ) -> None:
        key, step = (kind, name), self.step
        self._hold(places, key, state)
        if own:
            merge(step.reads, key, state)
            if lazy:
                step.lazy.add(key)
        if signature and not step.made(path := locate(self.root, name)):
            step.signatures.setdefault(path, signature)

    def _note_write(self, path: str, name: str, how: str, before: str, owned: bool) -> None:
        self.step.write(path, Write(name, how, before, owned))

    def _note_open(
        self, places: list[Place], own: bool, path: str, name: str, use: int, before: str, content: str
    ) -> None:
        # A remembered connection is live, so each step that reaches it takes the state for itself.
        self._hold(places, ("database", name), "")
        self.step.open(path, Opened(name, use, before, content, own))

    def _hold(self, places: list[Place], key: tuple[str, str], state: str) -> None:
        for place in places:
            reads = self.held.setdefault(place, {})
            if reads.get(key) != state:
                merge(reads, key, state)
                self.newly_held.append((place, key))

    def remembers(self, place: Place) -> bool:
        """Whether the place is a definition that keeps values between calls."""
        module = self.stack.modules.get(locate(self.root, place[0]))
        return module is not None and any(first == place[1] for first, _ in module.remembers)

    def written_name(self, path: object) -> str | None:
        """None if barca itself is writing, other than to a sink."""
        if self.in_sink:
            return self.names.of(path)
        caller = self.stack.caller()
        return self.names.of(path, caller) if caller else None

    def is_source(self, name: str) -> bool:
        return os.path.join(self.root, name) in self.stack.modules
