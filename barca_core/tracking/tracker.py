"""The worker's handle on tracking."""

import sys
from _thread import get_ident
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from io import FileIO
from typing import Any

from barca_core.host.registry import Registry
from barca_core.model import markers
from barca_core.model.messages import NO_STEP, TrackingSettings, Watch
from barca_core.model.nodes import Module, Node
from barca_core.model.results import MISSING, UNSTABLE, Access, AccessKind, FileDigest, Report, WriteMode
from barca_core.model.table_use import EVERY_TABLE
from barca_core.plugin.files import locate, look
from barca_core.plugin.tracking import DatabaseUse
from barca_core.plugin.unmocked import os, time
from barca_core.tracking.accesses import OpenFile, States, StepAccesses, Write, merge
from barca_core.tracking.children import ChildTracker
from barca_core.tracking.imports import ImportTracker, Patch
from barca_core.tracking.kernel.events import EventSpool
from barca_core.tracking.kernel.tracker import KernelTracker
from barca_core.tracking.libraries import expand
from barca_core.tracking.native import NativeCodeTracker
from barca_core.tracking.python_io import FileTracker
from barca_core.tracking.recorder import THE_STEP, ReadNote, Recorder
from barca_core.tracking.services import ServiceTracker, is_store
from barca_core.tracking.stack import Place
from barca_core.tracking.time_zone import TimeZoneTracker
from barca_core.tracking.upgrades import upgraded_since
from barca_core.tracking.variables import VariableTracker
from barca_core.tracking.wrapping import Function, replace

__all__ = ["NOTHING", "Report", "Tracker"]

NOTHING = Report()
# Only a value of at most this many parts is searched for paths, since every step pays for the search.
_MOST_PARTS = 32
# Each step inherits all that a memo has read so far, so without a fresh start the traces would grow quadratically.
_MOST_REMEMBERING_STEPS = 64
# Besides the current folder, these give the project's code absolute paths into the root.
_ROOT_SOURCES = ("__file__", "__path__", "__spec__", "sys.path", "inspect", "resources", "traceback")
_NO_PRIVILEGES = "It ran {}, which can't gain privileges while barca watches. Give the asset track_reads=False."


class Tracker:
    """Gives a report of each step: call `install` and `start` once, then `begin` and `end` around each."""

    def __init__(self, root: str, registry: Registry, spool: EventSpool | None = None) -> None:
        self._recorder = Recorder(root, registry)
        self._children = ChildTracker(self._recorder, _start_child)
        self._kernel = KernelTracker(self._recorder, self._children, spool)
        self._native = NativeCodeTracker(self._recorder, self._kernel)
        self._time_zone = TimeZoneTracker(self._recorder)
        self.scope, self.quietly = self._kernel.scope, self._recorder.quietly
        self._knows_root = False
        # How many modules there were when the packages were last found to be the ones that were hashed.
        self._checked_modules = 0
        # What may be said about the failure of the step that has just ended.
        self.advice = ""
        # By node, for as long as nothing more is remembered: what it inherits, and its report if it adds nothing.
        self._inherited: dict[str, States] = {}
        self._plain_reports: dict[str, Report] = {}
        self._began_ns = 0
        self._remembering_steps = 0

    @property
    def fit_for(self) -> int:
        return self._recorder.fit_for

    @property
    def watch(self) -> int:
        return self._kernel.watch

    @property
    def may_know_root(self) -> bool:
        """Whether a step may have come by the root's path, other than through a read or an input that shows it."""
        return self._knows_root or self._recorder.starts_programs

    def depend_on_root(self) -> None:
        [state] = self.quietly(lambda: self._recorder.kind(AccessKind.ROOT).states(["."]))
        self._recorder.note(ReadNote(THE_STEP, AccessKind.ROOT, ".", state))

    def can_run(self, node: Node) -> bool:
        return not self._kernel.watch & Watch.barring(node)

    def install(self) -> None:
        """Before any library is imported, since one may keep its own reference to a function that is replaced."""
        recorder, children = self._recorder, self._children
        files, services = FileTracker(recorder, self._kernel), ServiceTracker(recorder, self._kernel)
        recorder.follow_spawned = partial(children.patch_spawning, before=self._kernel.require)
        patches: dict[str, Patch] = {
            "linecache": files.patch_linecache,
            "multiprocessing.spawn": recorder.follow_spawned,
        }
        for source in (ImportTracker(recorder, patches), VariableTracker(recorder), children, services, self._native):
            source.install()
        replace(sys.modules["os"], "getcwd getcwdb", self._telling_root)
        files.install(self._native.handlers | services.handlers, self._native.imported)

    def start(
        self,
        environ: Mapping[str, str],
        modules: Sequence[Module],
        settings: TrackingSettings,
        known: Sequence[FileDigest],
    ) -> None:
        self.learn(known)
        self._recorder.start(environ, modules, settings)
        markers.read_param = self._read_param
        self._knows_root = any(map(self._recorder.stack.mentions, _ROOT_SOURCES))
        self.quietly(self._time_zone.install)
        if not settings.kernel:
            self._kernel.obstacle = "`kernel_tracking` is turned off"

    def fork(self) -> int:
        """`os.fork`, between steps. The child is a worker in its own right, and keeps what imports have read."""
        if self._native.packages:
            self._kernel.preload()
        if not (pid := self._children.fork_worker()):
            self._kernel.forked()
        return pid

    @contextmanager
    def importing(self, module: Module) -> Iterator[None]:
        """A module of the project is imported inside this."""
        with self.scope(module.path) if self._recorder.settings.holders or self._kernel.wanted else nullcontext():
            self._native.resume()
            yield

    def holders_in(self, module: Module) -> list[tuple[int, int]]:
        """The lines of its top-level statements that each need a `scope`, to tell their native reads apart."""
        holders = self._recorder.settings.holders if self._kernel.wanted and not self._kernel.obstacle else ()
        return [span[1:] for span in holders if span[0] == module.path]

    def hide(self, secret: str) -> None:
        """No recorded name may hold this."""
        self._recorder.credentials.hide(secret)

    def learn(self, file_digests: Iterable[FileDigest]) -> None:
        """Take in digests that another worker has taken and reported."""
        self._recorder.files.know(file_digests)

    def holds_user_code(self) -> bool:
        """Whether a module has been imported that belongs neither to Python nor to an installed package."""
        files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
        return any(
            isinstance(path, str) and os.path.isfile(path) and self._recorder.stack.is_users(name, path)
            for name, path in files.items()
        )

    def begin(self, node: Node | None, *, only_imports: bool = False) -> None:
        """Start to track a step or the imports ahead of one, or with None the export of a sink."""
        recorder = self._recorder
        if recorder.newly_held:
            recorder.quietly(self._review_held, recorder.step)
        recorder.node, recorder.in_sink, recorder.current, recorder.step_thread = node, not node, None, get_ident()
        self._began_ns = time.time_ns()
        recorder.stack.runner_package = node.runner.partition(":")[0].partition(".")[0] if node else ""
        if node and (node.files or (node.holders and recorder.held)):
            recorder.quietly(self._prepare, node)
        if node and node.external:
            recorder.note(ReadNote(THE_STEP, AccessKind.EXTERNAL, "external=True", ""))
        wanted = recorder.tracks and (not only_imports or bool(recorder.settings.holders))
        self._kernel.begin(wanted=wanted, places=self._shared_places(node) if node and node.isolation else [])
        if not only_imports:
            self._native.resume()

    def report_to(self, spool: FileIO, node: Node | None, *, is_filtered: bool) -> None:
        """This process is a child of the node's step, whose worker reads the spool."""
        self._recorder.node, self._recorder.is_filtered = node, is_filtered
        self._children.report_to(spool)

    def adopt(self, report: Sequence[Any]) -> None:
        """Count what a `parallel` branch did in another worker as the running step's."""
        self._recorder.quietly(self._adopt, Report.of(report))

    def reads_so_far(self) -> tuple[Access, ...]:
        """Those of the running step, without the files that it writes. Any thread may ask."""
        recorder = self._recorder
        return recorder.observe(self._reads_so_far) or () if recorder.tracks else ()

    def _reads_so_far(self) -> tuple[Access, ...]:
        recorder, step = self._recorder, self._recorder.step
        reads = {**self._inherit(recorder.node), **step.reads} if recorder.node else {}
        for path, file in step.opened.copy().items():
            if file.use is not DatabaseUse.WRITES:
                reads[AccessKind.MTIME, file.name] = recorder.files.state(AccessKind.MTIME, path)
        accesses = (Access(kind, name, state) for (kind, name), state in reads.items())
        return tuple(
            a for a in accesses if a.kind not in AccessKind.PATHS or locate(step.root, a.name) not in step.writes
        )

    def repeat_reads(self, reads: Sequence[Access]) -> bool:
        """Count an earlier attempt's reads as the running step's, if they all still hold."""

        def holds(access: Access) -> bool:
            return (
                access.state != UNSTABLE and self._recorder.kind(access.kind).states([access.name])[0] == access.state
            )

        if held := self._recorder.quietly(lambda: all(map(holds, reads))):
            self.adopt(Report(tuple(reads)))
        return bool(held)

    def end(self, value: object, failed: bool = False) -> Report:
        recorder, node = self._recorder, self._recorder.node
        self.advice = ""
        if recorder.is_filtered:
            recorder.observe(self._kernel.catch_up)
        if self._time_zone.is_looked_up and recorder.tracks:
            recorder.observe(recorder.read_time_zone)
        if recorder.tracks and (len(sys.modules) != self._checked_modules or self._children.has_started):
            recorder.observe(self._check_packages)
        for finish in recorder.current.at_end if recorder.current else ():
            recorder.observe(finish)
        # A thread that outlives the step must not add to it while it is summed up.
        recorder.active = False
        try:
            self._kernel.end()
            for _, note in self._children.take():
                recorder.note(note)
            if recorder.tracks and self._kernel.obstacle and (packages := set(self._native.unwatched())):
                recorder.step.unwatched |= packages
            if failed and recorder.current and recorder.current.privileged:
                self.advice = _NO_PRIVILEGES.format(recorder.current.privileged)
            if node and (texts := _dotted_texts(value)) and recorder.tracks:
                from barca_core.tracking.returned import note_texts

                note_texts(recorder, texts, self._began_ns, bool(node.inputs))
            if node and node.freshness == "manual" and node.inputs and recorder.tracks and not failed:
                from barca_core.tracking.returned import note_handed_on

                note_handed_on(recorder, value)
            if recorder.current or recorder.lasting:
                return self._report(recorder.step, value, failed)
            if not node or failed or not (node.holders and recorder.held):
                return NOTHING
            if node.id not in self._plain_reports:
                self._plain_reports[node.id] = self._report(recorder.step, value, failed)
            return self._plain_reports[node.id]
        finally:
            recorder.node, recorder.in_sink, recorder.current, recorder.active = None, False, None, True

    def _read_param(self, name: str, default: Any) -> Any:
        from barca_core.tracking.params import read_param

        return read_param(self._recorder, name, default)

    def _telling_root(self, original: Function) -> Function:
        recorder = self._recorder

        def current_folder() -> Any:
            if not self._knows_root and recorder.observe(recorder.caller):
                self._knows_root = True
            return original()

        return current_folder

    def _check_packages(self) -> None:
        """What a child has imported isn't known, so for a step with one, any package may be the one."""
        recorder, self._checked_modules = self._recorder, len(sys.modules)
        if (hashed_at := recorder.settings.hashed_at) is not None:
            for name in upgraded_since(hashed_at, imported_only=not self._children.has_started):
                recorder.lasting[AccessKind.UNRECORDED, f"{name} was installed or upgraded during the run"] = UNSTABLE

    def _shared_places(self, node: Node) -> list[Place]:
        """Keys that run as a loop may keep what they read in any value that remembers, and not only in a memo."""
        places = [Place(file, first) for file, first, _ in node.holders] if node.isolation == "node" else []
        return list(filter(self._recorder.remembers, places))

    def _prepare(self, node: Node) -> None:
        recorder = self._recorder
        for kind, name in self._inherit(node):
            if kind == AccessKind.DATABASE:
                before = look(locate(recorder.root, name), True).signature
                recorder.step.open(OpenFile(name, DatabaseUse.MAY_WRITE, before, "", True, by_library=True))
        for pattern in node.files if node.traits.cached else ():
            for kind, name in expand(recorder.names, pattern):
                recorder.read_for(THE_STEP, kind, name)

    def _inherit(self, node: Node) -> States:
        if node.id not in self._inherited:
            reads = self._inherited[node.id] = {}
            for place, held in self._recorder.held.items() if node.holders else ():
                if node.holds(place.file, place.line):
                    for key, state in held.items():
                        merge(reads, key, state)
        return self._inherited[node.id]

    def _adopt(self, report: Report) -> None:
        recorder = self._recorder
        step = recorder.step
        for kind, name, state in report.trace:
            is_own_work = kind in AccessKind.PATHS and step.made(locate(step.root, name))
            if kind == AccessKind.DATABASE:
                step.use_tables({EVERY_TABLE}, set())
            if (
                kind not in (AccessKind.TABLES, AccessKind.RETURNED, AccessKind.WROTE, AccessKind.CHANGED)
                and not is_own_work
            ):
                merge(step.reads, (kind, name), state)
        for change in report.changes:
            if written := recorder.names.of(change.path):
                if change.mode == WriteMode.IN_PLACE:
                    step.open(OpenFile(written, DatabaseUse.WRITES, change.before, "", True))
                else:
                    step.write(Write(written, change.mode, change.before, True))
        recorder.files.learn(*report.file_digests)

    def _report(self, step: StepAccesses, value: object, failed: bool) -> Report:
        recorder, node = self._recorder, self._recorder.node
        step.review()
        self._review_held(step)
        wanted = node is not None and node.traits.cached and not failed
        if node is not None and wanted and node.track_reads:
            for (kind, name), state in (*self._inherit(node).items(), *recorder.lasting.items()):
                path = locate(step.root, name)
                if kind != AccessKind.DATABASE:
                    merge(step.reads, (kind, name), state)
                    if kind == AccessKind.FILE and path in step.writes and not step.made(path):
                        step.signatures.setdefault(path, state)
                elif path in step.opened:
                    step.opened[path] = step.opened[path]._replace(owned=True)
        elif node is not None and wanted:
            step.reads.update(read for read in self._inherit(node).items() if read[0][0] in AccessKind.PARAMS)
        changes = step.changes(by_sink=node is None)
        in_place = [path for path, change in changes.items() if change.mode == WriteMode.IN_PLACE]
        # Connecting to a missing database makes an empty one, and writes no table.
        tables = step.table_use(wrote=any(changes[path].before != MISSING for path in in_place))
        accesses = list(step.accesses(changes, recorder.tracks)) if wanted else []
        if tables and step.opened:
            changes.update((path, changes[path]._replace(tables=tables)) for path in in_place if path in step.opened)
            accesses += [Access(AccessKind.TABLES, tables, "")] if wanted and recorder.tracks else []
        if wanted and recorder.tracks:
            accesses += step.results(changes, value)
        ignored = recorder.names.is_ignored
        accesses = [
            each
            for each in accesses
            if not ((each.kind in AccessKind.PATHS or each.kind == AccessKind.RETURNED) and ignored(each.name))
            and not (each.kind == AccessKind.SERVICE and is_store(each.name, recorder.stores))
        ]
        if node and node.external is False:
            accesses = [each for each in accesses if each.kind not in AccessKind.EXTERNALS]
        unwatched = ""
        if step.unwatched and wanted:
            unwatched = f"{', '.join(sorted(step.unwatched))}, since {self._kernel.obstacle or 'its memory is closed'}"
        return Report(tuple(sorted(accesses)), tuple(changes.values()), recorder.files.take_file_digests(), unwatched)

    def _review_held(self, step: StepAccesses) -> None:
        """Later steps inherit no temporary file, and no content that changed under its reader."""
        recorder = self._recorder
        if recorder.node and any(recorder.remembers(place) for place, _ in recorder.newly_held):
            self._remembering_steps += 1
            if self._remembering_steps >= _MOST_REMEMBERING_STEPS:
                recorder.fit_for = NO_STEP
        for place, (kind, name) in recorder.newly_held:
            path, held = locate(step.root, name), recorder.held[place]
            if kind in AccessKind.PATHS and step.writes and step.is_transient(path):
                held.pop((kind, name), None)
            elif kind == AccessKind.FILE and step.has_changed(path, held[kind, name]):
                held[kind, name] = UNSTABLE
            self._inherited.clear()
            self._plain_reports.clear()
        recorder.newly_held.clear()


def _start_child(
    spool: Any,
    root: str,
    registry: Registry,
    node: Node | None,
    environ: Mapping[str, str],
    modules: Sequence[Module],
    settings: TrackingSettings,
    is_filtered: bool,
) -> None:
    """Runs in a child that `multiprocessing` has started as a fresh interpreter, or from its fork server."""
    tracker = Tracker(root, registry)
    tracker.install()
    tracker.start(environ, modules, settings, ())
    tracker.report_to(FileIO(spool.detach(), "r+"), node, is_filtered=is_filtered)


def _dotted_texts(value: object) -> list[str]:
    """The parts of a small value that may be paths."""
    texts = []
    parts: list[Any] = [value]
    for part in parts:
        kind = type(part)
        if kind is str:
            if "." in part or "/" in part:
                texts.append(part)
        elif kind is dict or kind is list or kind is tuple:
            if len(parts) + len(part) <= _MOST_PARTS:
                parts += part.values() if kind is dict else part
        elif kind is not int and kind.__name__ == "PosixPath":
            texts.append(str(part))
    return texts
