"""Takes note of each read and write, for the running step and for the places that remember."""

import sys
from _thread import _local, get_ident, get_native_id  # `threading` would add to every worker's start.
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from types import FrameType
from typing import TYPE_CHECKING, Any

from barca_core.host.registry import Registry
from barca_core.model.messages import ANY_STEP, TrackingSettings
from barca_core.model.nodes import Module, Node
from barca_core.model.results import MISSING, UNSTABLE, AccessKind, WriteMode
from barca_core.model.tuples import NamedTuple
from barca_core.plugin.dependencies import DependencyContext, DependencyKind
from barca_core.plugin.files import SPECIAL, FileStates, has_log, locate, look
from barca_core.plugin.globs import Glob
from barca_core.plugin.tracking import Caller, DatabaseUse, Handler, LibraryCall
from barca_core.plugin.unmocked import os, time
from barca_core.project.stats import settled
from barca_core.tracking.accesses import OpenFile, States, StepAccesses, Write, merge
from barca_core.tracking.kernel.events import ReportedCall
from barca_core.tracking.names import PathNames
from barca_core.tracking.stack import CallStack, Place
from barca_core.tracking.wrapping import Function, call_in_callers_scope, replace

if TYPE_CHECKING:
    from barca_core.project.credentials import Credentials

_QUICK_TO_HASH = 1 << 20


class Readers(NamedTuple):
    """The step, imports and memos that depend on one read."""

    # The imports and memos that may keep what was read.
    places: list[Place]
    # Whether it is the running step's own, and not an import's.
    own: bool


THE_STEP = Readers([], True)


class ReadNote(NamedTuple):
    """Something was read, and was in this state."""

    readers: Readers
    kind: str
    name: str
    state: str
    # A file's, when its content was read.
    signature: str = ""
    # Whether it is a pattern whose matches may be taken long after the call.
    lazy: bool = False
    # Those of a pattern, from a child, which can't tell which of them the step's other processes have made.
    members: set[str] | None = None


class OpenNote(NamedTuple):
    """A database is in use, or a file is open for update."""

    places: list[Place]
    file: OpenFile


class StoreNote(NamedTuple):
    """A note that an address is an object store's or the step's own, and so is no service."""

    host: str
    port: int


class RecordsNote(NamedTuple):
    """A note that a library, such as an experiment logger, owns a path, which is then neither read nor output."""

    name: str


class HostNote(NamedTuple):
    """An IP address was found for a name."""

    address: str
    host: str


class TablesNote(NamedTuple):
    """The database tables that one SQL statement may use, as in `TableUse`."""

    read: set[str]
    written: set[str]


class ProgramNote(NamedTuple):
    """The project's own code has started a program."""


Note = ReadNote | OpenNote | Write | StoreNote | RecordsNote | HostNote | ProgramNote | TablesNote | ReportedCall


class _ThreadState(_local):
    """What the recorder is doing in one thread."""

    # While a handler runs, whose own reads are not the step's: the frame of the event.
    event: FrameType | None = None


class Recorder:
    """Where every source of events reports. It finds the state of what is read, and whom that counts for.

    A source that is not on the reader's stack, as another process is not, passes `Readers` or whole notes.
    """

    def __init__(self, root: str, registry: Registry) -> None:
        self.registry = registry
        self.root = root
        self.environ: Mapping[str, str] = {}
        self.settings = TrackingSettings()
        self.stack = CallStack(root, registry.packages())
        self.names = PathNames(root, self.stack)
        self.files = FileStates()
        self.active = False
        # None between steps, when loading a value may still import a module, and while a sink is written.
        self.node: Node | None = None
        # Whether what that node reads is recorded.
        self.tracks = False
        self.in_sink = False
        self.step_thread = 0
        # None until the step reads or writes something.
        self.current: StepAccesses | None = None
        self.held: dict[Place, States] = {}
        # What the running step has added to `held`.
        self.newly_held: list[tuple[Place, tuple[str, str]]] = []
        # What counts for every step from now on, such as source files imported from outside the project's modules.
        self.lasting: States = {}
        # The `own_variables` of the libraries that are imported.
        self.library_variables: tuple[str, ...] = ()
        # The addresses that are no services. A client may keep its connection from one step to the next.
        self.stores: set[StoreNote] = set()
        self._hosts: dict[str, str] = {}
        # Whether the project's own code has started a program, so that what `git` reads counts.
        self.starts_programs = False
        # Whether a library has opened a database file in this process.
        self.has_databases = False
        # Whether the kernel reports this process's calls, what takes its reports in, and by thread, the calls to skip.
        self.is_filtered = False
        self.catch_up: Callable[[], None] | None = None
        self.claims: dict[int, set[ReportedCall]] = {}
        self.follow_spawned: Callable[[Any], None] = lambda _module: None
        # In a child, what carries each note to the worker.
        self.forward: Callable[[Note], None] | None = None
        # Which steps can still run here, given what earlier ones have left inside libraries.
        self.fit_for = ANY_STEP
        self._thread = _ThreadState()
        self._kinds: dict[str, DependencyKind] = {}
        self._writers: set[tuple[str, str]] = set()

    def start(self, environ: Mapping[str, str], modules: Sequence[Module], settings: TrackingSettings) -> None:
        self.environ, self.settings = environ, settings
        self.names.ignore(settings.ignore_files)
        self.stack.know({os.path.normpath(os.path.join(self.root, module.path)): module for module in modules})
        self.step_thread, self.active = get_ident(), True

    @property
    def step(self) -> StepAccesses:
        if self.current is None:
            self.current = StepAccesses(self.root, self.files)
        return self.current

    @cached_property
    def credentials(self) -> "Credentials":
        from barca_core.project.credentials import Credentials

        return Credentials(self.root, self.environ)

    def turn_to(self, node: Node | None) -> None:
        self.node, self.tracks = node, node is not None and node.is_tracked
        self.names.links.clear()

    def wrap(self, owner: Any, names: str, handler: Handler, callers_scope_beyond: str = "") -> None:
        """As `Tracking.wrap`. The last argument is the package of a function that looks at its caller's variables."""
        observe = self.observe

        def wrapper_for(original: Function) -> Function:
            if callers_scope_beyond:
                original = partial(call_in_callers_scope, callers_scope_beyond, original)

            def wrapper(*args: Any, **kwargs: Any) -> Any:
                call = LibraryCall(args, kwargs)
                if (afterwards := observe(handler, call)) is None:
                    return original(*call.args, **call.options)
                try:
                    call.result = original(*call.args, **call.options)
                finally:
                    observe(afterwards)
                return call.result

            return wrapper

        replace(owner, names, wrapper_for)

    def observe(self, handler: Callable[..., object], *args: Any) -> Any:
        """Run a handler, unless the recorder itself caused the event. Its failure is never the step's."""
        if self._thread.event or not self.active:
            return None
        try:
            if self.catch_up:
                self.quietly(self.catch_up)
            return self.quietly(handler, *args)
        except Exception as error:
            self.note_failure(error)
            return None

    def quietly(self, function: Callable[..., Any], *args: Any) -> Any:
        """Run a function whose reads are not recorded."""
        thread = self._thread
        outer = thread.event
        thread.event = outer or sys._getframe(1)
        try:
            return function(*args)
        finally:
            thread.event = outer

    def note_failure(self, error: Exception) -> None:
        """A read may have been missed, so the step's result must not be served again."""
        self.quietly(self._note_state, AccessKind.UNRECORDED, f"{type(error).__name__}: {error}", UNSTABLE, None)

    def caller(self) -> Caller | None:
        return self.stack.caller(self._thread.event or sys._getframe(1))

    def readers(self) -> Readers:
        """Whom a read counts for that this thread makes now."""
        places, importing = self.stack.places(sys._getframe(1))
        if get_ident() != self.step_thread:
            # A thread works for whatever the step's own thread is in the middle of.
            more, also_importing = self.stack.places(sys._current_frames().get(self.step_thread))
            places, importing = places + more, importing or also_importing
        return Readers(places, not importing)

    def read(self, kind: str, name: str, lazy: bool = False) -> None:
        """A path or a pattern is read, by the code that is running."""
        places, own = self.readers()
        if places or self.tracks:
            self.read_for(Readers(places, own and self.tracks), kind, name, lazy)

    def read_for(self, readers: Readers, kind: str, name: str, lazy: bool = False) -> None:
        step, signature = self.step, ""
        if kind in AccessKind.PATTERNS:
            if self.forward:
                return self.note(ReadNote(readers, kind, name, "", "", lazy, Glob(self.root, kind, name).members()))
            state = step.pattern_state(kind, name)
        else:
            path = locate(self.root, name)
            if step.made(path):
                if not readers.places:
                    return
                readers = readers._replace(own=False)
            repeated = not readers.places and (kind, name) in step.reads
            if repeated and (kind != AccessKind.FILE or step.signatures.get(path) == look(path).signature):
                return
            if kind == AccessKind.FILE:
                state, signature = self.files.content(path)
            else:
                state = self.files.state(kind, path)
        if state != SPECIAL:
            self.note(ReadNote(readers, kind, name, state, signature, lazy))

    def read_variable(self, name: str, kind: str = AccessKind.VARIABLE, readers: Readers | None = None) -> None:
        ignored = self.settings.ignore_env
        if name not in (ignored if kind == AccessKind.VARIABLE else map(str.upper, ignored)):
            self.depend(kind, name, None, readers)

    def read_time_zone(self) -> None:
        if "TZ" not in self.settings.ignore_env:
            self.depend(AccessKind.ZONE, "TZ", None)

    def connect(self, address: str, port: int, readers: Readers) -> None:
        host = self._hosts.get(address, address)
        self.depend(AccessKind.SERVICE, f"[{host}]:{port}" if ":" in host else f"{host}:{port}", "", readers)

    def claim(self, operation: int, path: object) -> None:
        """This thread is about to make a system call that Python's hooks have dealt with."""
        if isinstance(path, str | bytes | os.PathLike):
            with suppress(TypeError, ValueError):
                self.note(ReportedCall(get_native_id(), operation, os.fsencode(path)))

    def depend(self, kind: str, name: str, state: str | None, readers: Readers | None = None) -> None:
        """Something other than a path is read. With no state, its kind is asked."""
        readers = readers or self.readers()
        if readers.places or self.tracks:
            if state is None:
                state = str(self.kind(kind).states([name])[0])
            self._note_state(kind, name, state, readers)

    def kind(self, kind: str) -> DependencyKind:
        if kind not in self._kinds:
            context = DependencyContext(self.root, self.environ, self.files, self.settings.params)
            build = self.registry.load("dependency", kind)
            self._kinds[kind] = build(kind, context, self.registry.options.get(kind, {}))
        return self._kinds[kind]

    def replay(self, sources: Iterable[Place]) -> None:
        """A remembered value is being used, so what was read for it is read again."""
        for source in sources:
            for (kind, name), state in list(self.held.get(source, {}).items()):
                if kind == AccessKind.DATABASE:
                    self.open(name, DatabaseUse.MAY_WRITE)
                else:
                    self._note_state(kind, name, state, None)

    def write(self, name: str, mode: str = WriteMode.WHOLE, before: str | None = None, target: str = "") -> None:
        path = locate(self.root, name)
        earlier = self.step.writes.get(path)
        if earlier is None or earlier.mode != mode or target or path in self.names.links:
            self.note(Write(name, mode, before or look(path).signature, self.readers().own, target))

    def open(self, name: str, use: DatabaseUse, by: str = "") -> None:
        """A database is in use, by a library whose plugin says so, or a file is open for update."""
        places, own = self.readers()
        path = locate(self.root, name)
        before, st = look(path, True)
        if before == SPECIAL:
            return
        writer = (self.node.id if self.node else "", path)
        if use is DatabaseUse.WRITES:
            self._writers.add(writer)
        elif before == MISSING:
            use = DatabaseUse.MAY_WRITE
        # A signature can mislead: closing may move the log into the file, and a quick write may leave the times alone.
        unsure = has_log(before) or (st and st.st_size < _QUICK_TO_HASH and not settled(st, time.time_ns()))
        # Hashing it for each key that writes would be quadratic.
        wanted = unsure and self.tracks and path not in self.step.opened and writer not in self._writers
        content = self.files.content(path, True).digest if wanted else ""
        self.note(OpenNote(places, OpenFile(name, use, before, content, own, bool(by))))

    def note(self, note: Note) -> None:
        """All that is recorded passes here, as plain data that a child can send to its worker."""
        if self.forward:
            self.forward(note)
        if isinstance(note, ReportedCall):
            if not self.forward:
                self.claims.setdefault(note.thread, set()).add(note)
            return
        step = self.step
        if isinstance(note, ReadNote):
            if note.members is not None:
                note = note._replace(state=step.pattern_state(note.kind, note.name, note.members))
            elif self.names.links and note.kind == AccessKind.FILE:
                # A child that started afresh knows nothing of the step's links.
                note = note._replace(name=self.names.through_links(note.name))
            key = note.kind, note.name
            self._hold(note.readers.places, key, note.state)
            if note.readers.own:
                merge(step.reads, key, note.state)
                if note.lazy:
                    step.lazy.add(key)
            if note.signature and not step.made(path := locate(self.root, note.name)):
                step.signatures.setdefault(path, note.signature)
        elif isinstance(note, Write):
            step.write(note)
            if note.mode == WriteMode.WHOLE:
                self.names.links.note(locate(self.root, note.name), note.target)
        elif isinstance(note, HostNote):
            self._hosts[note.address] = note.host
        elif isinstance(note, TablesNote):
            step.use_tables(*note)
        elif isinstance(note, ProgramNote):
            self.starts_programs = True
        elif isinstance(note, StoreNote):
            self.stores.add(note)
        elif isinstance(note, RecordsNote):
            self.names.records.add(note.name)
        else:
            # A remembered connection is live, so each step that reaches it takes the state for itself.
            self._hold(note.places, (AccessKind.DATABASE, note.file.name), "")
            step.open(note.file)

    def remembers(self, place: Place) -> bool:
        """Whether the place is a definition that keeps values between calls."""
        module = self.stack.modules.get(locate(self.root, place.file))
        return module is not None and any(first == place.line for first, _ in module.remembers)

    def written_name(self, path: object, *, itself: bool = False) -> str | None:
        """None if barca itself is writing, other than to a sink."""
        caller = None if self.in_sink else self.caller()
        return self.names.of(path, caller, itself=itself) if caller or self.in_sink else None

    def _note_state(self, kind: str, name: str, state: str, readers: Readers | None) -> None:
        places, own = readers or self.readers()
        self.note(ReadNote(Readers(places, own and self.tracks), kind, name, state))

    def _hold(self, places: list[Place], key: tuple[str, str], state: str) -> None:
        for place in places:
            reads = self.held.setdefault(place, {})
            if reads.get(key) != state:
                merge(reads, key, state)
                self.newly_held.append((place, key))
