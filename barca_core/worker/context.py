"""The state of a worker."""

import gc
import json
import os
import signal
import sys
import warnings
import weakref
from _thread import allocate_lock
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

from barca_core.host.registry import Registry
from barca_core.model import markers
from barca_core.model.messages import STOP, Channel, Setup, TrackingSettings
from barca_core.model.nodes import Module, Node, Reader
from barca_core.model.results import MISSING, FileDigest, Result, WriteMode
from barca_core.model.serializing import FormatTrait
from barca_core.tracking.tracker import Tracker
from barca_core.values.artifact_io import ArtifactIO, Reference
from barca_core.values.errors import LossKind, Lost
from barca_core.worker.imports import ProjectFinder
from barca_core.worker.isolation.monitor import IsolationMonitor, LibraryNeeded
from barca_core.worker.running_step import RunningStep
from barca_core.worker.streams import Streams
from barca_core.worker.write_behind import WriteBehind


class LostInputs(Exception):
    """The error for those of a job's inputs that can't be loaded."""

    def __init__(self, lost: Lost, inputs: Sequence[bytes]) -> None:
        super().__init__(lost.reason)
        self.results = [inputs[place] for place in lost.indexes] or list(inputs)
        self.absent = lost.kind is not LossKind.UNLOADABLE


class _MonitoredArtifactIO(ArtifactIO):
    """Shows the isolation monitor each value that a job loads."""

    def __init__(self, registry: Registry, setup: Setup, monitor: IsolationMonitor) -> None:
        super().__init__(registry, registry.artifact_store(setup.state), setup.state, setup.scratch)
        self._monitor = monitor
        self._data_formats = {p.name for p in registry.providers("serializer") if FormatTrait.DATA_ONLY in p.traits}

    def restore(self, artifact: Reference, reader: Reader) -> Any:
        value = super().restore(artifact, reader)
        self._monitor.note_input(value, holds_objects=artifact.format not in self._data_formats)
        return value

    def convert(self, table: Any, reader: Reader) -> Any:
        value = super().convert(table, reader)
        self._monitor.note_input(value, holds_objects=False)
        return value


class WorkerContext:
    """All that a worker holds from one job to the next. Each of its step processes starts with a copy."""

    def __init__(self, channel: Channel, setup: Setup, tracker: Tracker) -> None:
        self.tracker = tracker
        self.channel = channel
        self.setup = setup
        self.pid = os.getpid()
        self.interrupted = False
        # Whether it is the command's only worker.
        self.alone = False
        # Whether the steps of a line or a bundle may follow the one in hand.
        self.goes_on = False
        # The seconds that the running step has waited for its turn under `rate=`.
        self.waited = 0.0
        self.streams = Streams(channel if setup.interactive else None)
        self.modules = {module.name: module for module in map(Module._make, setup.modules)}
        self.node: Node | None = None
        # The last dict that keys took their entries from, with its result.
        self.entries: tuple[bytes, Any] = b"", None
        # What the imports that were made ahead of a job wrote, and what they raised.
        self.import_report: Any = None
        self._import_error: BaseException | None = None
        # The digests of large files that steps have read.
        self.file_digests: list[FileDigest] = []
        # Whether an import has made a file or a folder, such as a temporary one, which two workers would then share.
        self.owns_files = False
        # In a step process, the `KernelWatch` flags of the worker that it is a fork of.
        self._workers_watch: int | None = None
        self._sockets = [channel]
        self._forking = False
        self._asking = allocate_lock()

        # The finder serves the project's modules. The root comes last, so that they never hide those of barca.
        sys.path[:] = [*setup.path, setup.root]
        signal.signal(signal.SIGINT, self._interrupt)
        os.register_at_fork(after_in_child=self._hang_up)
        registry = Registry.of(setup.registry)
        # Behind the tracker's finder, which must see every import.
        sys.meta_path.insert(1, ProjectFinder(setup.root, self.modules, tracker))
        known = list(map(FileDigest._make, setup.file_digests))
        self.tracker.start(setup.environ, list(self.modules.values()), TrackingSettings(*setup.tracking), known)
        self.monitor = IsolationMonitor(self.modules, registry, self.tracker.scope, may_fork=setup.may_fork)
        self.artifact_io = _MonitoredArtifactIO(registry, setup, self.monitor)
        self.artifact_io.learn((each.path, each[1:]) for each in known if each.path.startswith(setup.state))
        self.write_behind = WriteBehind(self.artifact_io, channel)
        self.running = markers.running = RunningStep(setup, channel, self.ask, self.artifact_io, self.tracker)

    def function_of(self, node: Node) -> Any:
        module, _, attribute = node.runner.partition(":")
        return (
            getattr(self.module(module), attribute)(node)
            if module
            else getattr(self.module(node.module), node.function)
        )

    def module(self, name: str) -> ModuleType:
        if (error := self._import_error) is not None:
            self._import_error = None
            raise error
        if (module := sys.modules.get(name)) is None:
            with self.monitor.importing(name):
                try:
                    module = import_module(name)
                finally:
                    os.chdir(self.setup.root)
        return module

    def import_ahead(self, node: Node) -> Any:
        """The node's function, or None. An error is kept for the job to raise, so that the import is not run twice."""
        name = node.runner.partition(":")[0] or node.module
        if name not in sys.modules:
            self.node = None
            self.tracker.begin(node, only_imports=True)
            try:
                self.module(name)
            except LibraryNeeded:
                raise
            except BaseException as error:
                self._import_error = error
            finally:
                report = self.tracker.end(None, failed=True)
            self.import_report = report if any(report) else None
            self.owns_files |= any(each.before == MISSING and each.mode != WriteMode.APPEND for each in report.changes)
            self.streams.flush(native=True)
        if node.runner and name in sys.modules and self.monitor.state_of(name.partition(".")[0]).vouched:
            return self.function_of(node)
        return None if node.runner else getattr(sys.modules.get(name), node.function, None)

    @property
    def workers_watch(self) -> int:
        return self.tracker.watch if self._workers_watch is None else self._workers_watch

    def fork(self) -> int:
        """`os.fork`, for a step process or another worker."""
        # The collector would otherwise write to every page that the two share.
        gc.freeze()
        self._forking = True
        try:
            # Python warns of any thread, and the monitor has seen that there are only libraries' idle ones.
            with warnings.catch_warnings(action="ignore"):
                pid = self.tracker.fork()
        finally:
            self._forking = False
        if pid:
            self.import_report = self._import_error = None
        else:
            self.pid = os.getpid()
            # What the imports made, such as a temporary folder, is the parent's to remove. The list is private.
            for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
                finalizer.atexit = False
        return pid

    def become_step_process(self, control: Channel) -> None:
        """It has `control` to talk to its worker."""
        self._sockets.append(control)
        self._workers_watch = self.tracker.watch
        self.monitor.forked()

    def become_worker(self) -> None:
        """The standard streams and the channel's descriptor are those of a new worker by now."""
        self.channel.clear()
        self.streams.moved()
        self.monitor.generators.forked()

    def learned(self) -> Any:
        """The digests that a step process has taken of large files and artifacts, for `learn` in its parent."""
        file_digests, self.file_digests = self.file_digests, []
        return file_digests, self.artifact_io.known_files()

    def learn(self, digests: Any) -> None:
        if digests:
            self.tracker.learn(map(FileDigest._make, digests[0]))
            self.artifact_io.learn(digests[1])

    def ask(self, message: object) -> Any:
        """The scheduler's reply to a message from the middle of a job. A step's threads take turns."""
        with self._asking:
            self.channel.send(message)
            while (reply := self.channel.receive()) == STOP:
                self.interrupted = True
        return reply

    def load(self, result: bytes, reader: Any = "") -> Any:
        stored = Result.of(result)
        # Only a line's next node asks for one that is not written yet, and only if it is JSON.
        if data := self.write_behind.waiting.get(stored.path):
            return json.loads(data.decode())
        try:
            return self.artifact_io.load(stored, reader)
        except Lost as lost:
            raise LostInputs(lost, [result]) from None

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True
        raise KeyboardInterrupt

    def _hang_up(self) -> None:
        """A step's forked child must not keep the sockets open, or a crash of its parent would go unseen."""
        if not self._forking:
            markers.run_branches = None
            while self._sockets:
                channel = self._sockets.pop()
                os.close(channel.descriptor)
                channel.descriptor = -1
