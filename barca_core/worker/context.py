"""The state of a worker."""

import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

from barca_core.host.registry import Registry
from barca_core.model.messages import Channel, Setup
from barca_core.model.nodes import Module, Node
from barca_core.model.results import FileDigest, Result
from barca_core.tracking.tracker import Tracker
from barca_core.values.artifact_io import ArtifactIO
from barca_core.values.errors import LossKind, Lost
from barca_core.worker.imports import ProjectFinder
from barca_core.worker.leftovers import Leftovers
from barca_core.worker.streams import Streams
from barca_core.worker.surroundings import Surroundings


class LostInputs(Exception):
    """Those of a job's inputs that can't be loaded."""

    def __init__(self, lost: Lost, inputs: Sequence[bytes]) -> None:
        super().__init__(lost.reason)
        self.results = [inputs[place] for place in lost.indexes] or list(inputs)
        self.absent = lost.kind is not LossKind.UNLOADABLE


class WorkerContext:
    """All that a worker holds from one job to the next."""

    def __init__(self, channel: Channel, setup: Setup, early: Tracker | None = None) -> None:
        """A spare worker has installed its tracker `early`, and keeps the variables that its imports have set."""
        self.channel = channel
        self.setup = setup
        self.pid = os.getpid()
        self.interrupted = False
        # Whether it is the command's only worker.
        self.alone = False
        self.streams = Streams(channel if setup.interactive else None)
        self.modules = {module.name: module for module in map(Module._make, setup.modules)}
        registry = Registry.of(setup.registry)
        self.artifact_io = ArtifactIO(registry, registry.artifact_store(setup.state), setup.state, setup.scratch)
        self.node: Node | None = None
        # The last dict that keys took their items from, with its result.
        self.items: tuple[bytes, Any] = b"", None

        # The finder serves the project's modules. The root comes last, so that they never hide those of barca.
        sys.path[:] = [*setup.path, setup.root]
        del sys.argv[1:]
        signal.signal(signal.SIGINT, self._interrupt)
        self.surroundings = Surroundings(setup.root, dict(os.environ) if early else setup.environ)
        file_digests = list(map(FileDigest._make, setup.file_digests))
        self.tracker = early or Tracker(setup.root, registry)
        finder = ProjectFinder(setup.root, self.modules, self.surroundings.keeping_changes)
        sys.meta_path.insert(0, finder)
        if not early:
            self.tracker.install()
        self.tracker.start(setup.environ, list(self.modules.values()), setup.ignore_env, file_digests)
        self.leftovers = Leftovers(self.modules, finder)

    def function_of(self, node: Node) -> Any:
        if not node.runner:
            return getattr(self.module_of(node), node.function)
        module, _, attribute = node.runner.partition(":")
        return getattr(import_module(module), attribute)(node)

    def module_of(self, node: Node) -> ModuleType:
        module = sys.modules.get(node.module)
        if module is None:
            module = import_module(node.module)
            os.chdir(self.setup.root)
        return module

    def load(self, result: bytes, reader: Any = "") -> Any:
        try:
            return self.artifact_io.load(Result.of(result).artifact, reader)
        except Lost as lost:
            raise LostInputs(lost, [result]) from None

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True
        raise KeyboardInterrupt
