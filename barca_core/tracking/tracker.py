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
from barca_core.model.messages import KernelWatch, Reuse, TrackingSettings
from barca_core.model.nodes import Module, Node
from barca_core.model.results import AccessKind, FileDigest, Report
from barca_core.plugin.files import locate, look
from barca_core.plugin.tracking import DatabaseUse
from barca_core.plugin.unmocked import os, time
from barca_core.tracking.accesses import OpenFile
from barca_core.tracking.children import ChildTracker
from barca_core.tracking.imports import ImportTracker, Patch
from barca_core.tracking.inheritance import Inheritance
from barca_core.tracking.kernel.events import EventSpool
from barca_core.tracking.kernel.tracker import KernelTracker
from barca_core.tracking.libraries import expand
from barca_core.tracking.native import NativeCodeTracker
from barca_core.tracking.python_io import FileTracker
from barca_core.tracking.recorder import THE_STEP, ReadNote, Recorder
from barca_core.tracking.reports import StepReporter
from barca_core.tracking.returned import note_value
from barca_core.tracking.root import RootTracker
from barca_core.tracking.services import ServiceTracker
from barca_core.tracking.time_zone import TimeZoneTracker
from barca_core.tracking.upgrades import UpgradeTracker
from barca_core.tracking.variables import VariableTracker

__all__ = ["Report", "Tracker"]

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
        self._upgrades = UpgradeTracker(self._recorder, self._children)
        self._inheritance = Inheritance(self._recorder)
        self.root = RootTracker(self._recorder)
        self.reporter = StepReporter(self._recorder, self._inheritance, self._kernel)
        # What may be said about the failure of the step that has just ended.
        self.advice = ""
        self._began_ns = 0

    @property
    def fit_for(self) -> Reuse:
        return self._recorder.fit_for

    @property
    def watch(self) -> int:
        return self._kernel.watch

    def can_run(self, node: Node) -> bool:
        return not self._kernel.watch & KernelWatch.barring(node)

    def install(self, patches: Mapping[str, Patch] = {}) -> None:
        """Before any library is imported, since one may keep its own reference to a function that is replaced."""
        recorder, children = self._recorder, self._children
        files, services = FileTracker(recorder, self._kernel), ServiceTracker(recorder, self._kernel)
        recorder.follow_spawned = partial(children.patch_spawning, before=self._kernel.require)
        own: dict[str, Patch] = {"linecache": files.patch_linecache, "multiprocessing.spawn": recorder.follow_spawned}
        imports = ImportTracker(recorder, self._native, {**own, **patches})
        for source in (imports, VariableTracker(recorder), children, services, self._native, self.root):
            source.install()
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
        self.root.start()
        self.quietly(self._time_zone.install)
        if not settings.kernel:
            self._kernel.obstacle = "`kernel_tracking` is turned off"

    def get_ready(self) -> None:
        """Do now what a step's first call into the compiled code that is loaded would have to wait for."""
        if self._native.packages:
            self._kernel.preload()

    def fork(self) -> int:
        """`os.fork`, between steps. The child is a worker in its own right, and keeps what imports have read."""
        self.get_ready()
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

    def read_whole(self, path: str) -> None:
        """barca is about to read a file, or all in a folder, on the running step's behalf."""
        if self._recorder.tracks:
            reads = expand(self._recorder.names, path, globs=False, kind=AccessKind.GLOB_ALL)
            self._recorder.observe(self._read_all, reads)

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
            recorder.quietly(self._inheritance.review)
        recorder.turn_to(node)
        recorder.in_sink, recorder.current, recorder.step_thread = not node, None, get_ident()
        self._began_ns = time.time_ns()
        recorder.stack.runner_package = node.runner.partition(":")[0].partition(".")[0] if node else ""
        if node and (node.files or (node.holders and recorder.held)):
            recorder.quietly(self._prepare, node)
        if node and node.external:
            recorder.note(ReadNote(THE_STEP, AccessKind.EXTERNAL, "external=True", ""))
        wanted = recorder.tracks and (not only_imports or bool(recorder.settings.holders))
        places = self._inheritance.shared_places(node) if node and node.isolation else []
        self._kernel.begin(wanted=wanted, places=places)
        if not only_imports:
            self._native.resume()

    def report_to(self, spool: FileIO, node: Node | None, *, is_filtered: bool) -> None:
        """This process is a child of the node's step, whose worker reads the spool."""
        self._recorder.turn_to(node)
        self._recorder.is_filtered = is_filtered
        self._children.report_to(spool)

    def end(self, value: object, failed: bool = False) -> Report:
        recorder, node, tracks = self._recorder, self._recorder.node, self._recorder.tracks
        self.advice = ""
        if recorder.is_filtered:
            recorder.observe(self._kernel.catch_up)
        if self._time_zone.is_looked_up and tracks:
            recorder.observe(recorder.read_time_zone)
        if tracks:
            self._upgrades.step_ended()
        for finish in recorder.current.at_end if recorder.current else ():
            recorder.observe(finish)
        # A thread that outlives the step must not add to it while it is summed up.
        recorder.active = False
        try:
            self._kernel.end()
            for _, note in self._children.take():
                recorder.note(note)
            if tracks and self._kernel.obstacle and (packages := set(self._native.unwatched())):
                recorder.step.unwatched |= packages
            if failed and recorder.current and recorder.current.privileged:
                self.advice = _NO_PRIVILEGES.format(recorder.current.privileged)
            if node and tracks and not failed:
                note_value(recorder, node, value, self._began_ns)
            report = self.reporter.report(value, failed=failed)
            return Report(*report[:4], self._began_ns, time.time_ns()) if report.trace or report.changes else report
        finally:
            recorder.turn_to(None)
            recorder.in_sink, recorder.current, recorder.active = False, None, True

    def _read_param(self, name: str, default: Any) -> Any:
        from barca_core.tracking.params import read_param

        return read_param(self._recorder, name, default)

    def _prepare(self, node: Node) -> None:
        recorder = self._recorder
        for kind, name in self._inheritance.of(node):
            if kind == AccessKind.DATABASE:
                before = look(locate(recorder.root, name), True).signature
                recorder.step.open(OpenFile(name, DatabaseUse.MAY_WRITE, before, "", True, by_library=True))
        for pattern in node.files if node.traits.cached else ():
            self._read_all(expand(recorder.names, pattern))

    def _read_all(self, reads: Iterable[tuple[str, str]]) -> None:
        for kind, name in reads:
            self._recorder.read_for(THE_STEP, kind, name)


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
