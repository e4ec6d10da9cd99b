"""Starts workers through the chosen executor, each with the same setup."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from barca_core.host.interfaces import Launch, Worker
from barca_core.model.errors import InfraError
from barca_core.model.messages import CopyRequest, Fault, FaultKind, KernelWatch, Outcome, Setup, TrackingSettings
from barca_core.model.nodes import Node
from barca_core.model.packing import pack
from barca_core.model.results import Result
from barca_core.project.credentials import Credentials
from barca_core.project.project import unwritable
from barca_core.scheduler.resources import RunResources
from barca_core.scheduler.worker_handle import WorkerHandle
from barca_core.worker.process import CopiedWorker, LocalWorker, cores, search_path

if TYPE_CHECKING:
    from barca_core.scheduler.outposts import Outposts


class WorkerLauncher:
    """Starts a command's workers through its executor, and knows how many there may be."""

    def __init__(self, resources: RunResources, nodes: Sequence[Node], nonce: str) -> None:
        self._resources = resources
        self._nodes = nodes
        self._nonce = nonce
        self._setups: dict[bool, bytes] = {}
        project, registry = resources.project, resources.registry
        self.credentials = Credentials(project.root, project.environ)
        self._executor = resources.executor or registry.executor(project.settings.executor)
        self.shares_disk: bool = getattr(self._executor, "shares_disk", True)
        # Of the workers that do. The others are counted in once a step goes to them.
        wanted = project.settings.pool_size
        self.local_size = self._executor.size(wanted) if self.shares_disk else min(wanted or cores(), cores())
        self.size = self.local_size
        self.capacity = project.settings.capacity or self.size
        self.may_exceed_size = not project.settings.strict_pool_size
        self.reuses_workers = self._executor.reuses_workers
        self._may_fork = self.reuses_workers and getattr(self._executor, "may_fork", True)
        self._copies = self._may_fork and sys.platform == "linux" and getattr(self._executor, "copies_workers", False)
        registry.check_serializers()
        # A store checks its settings as it is built.
        self._store = registry.artifact_store(project.state)

    @cached_property
    def outposts(self) -> "Outposts":
        from barca_core.scheduler.outposts import Outposts

        return Outposts(self._resources, self._nodes)

    def add_outposts(self) -> None:
        settings = self._resources.project.settings
        self.size = max(self._executor.size(settings.pool_size), self.local_size)
        self.capacity = settings.capacity or self.size

    def setup(self, *, on_outpost: bool) -> bytes:
        if on_outpost not in self._setups:
            self._setups[on_outpost] = (
                self.outposts.setup(self._setup()) if on_outpost else pack(("setup", *self._setup()))
            )
        return self._setups[on_outpost]

    def _setup(self) -> Setup:
        resources, project = self._resources, self._resources.project
        settings = project.settings
        hashed_at = resources.graph.loaded_at if settings.packages else None
        holders = list({span for node in self._nodes if node.holders and node.is_tracked for span in node.holders})
        return Setup(
            root=project.root,
            state=project.state,
            scratch=scratch_folder(project.state, self._nonce),
            nonce=self._nonce,
            environ=project.environ,
            path=search_path(),
            registry=resources.registry.plain(),
            modules=resources.graph.modules(self._nodes),
            tracking=TrackingSettings(
                settings.ignore_env, settings.ignore_files, settings.kernel_tracking, holders, hashed_at, project.params
            ),
            file_digests=resources.metadata.reads.large_file_digests(),
            storage_options=project.settings.storage_options,
            interactive=resources.prompt is not None,
            post_mortem=resources.post_mortem,
            may_fork=self._may_fork,
            env=project.env,
            clock=resources.clock,
        )

    def start(self, *, on_outpost: bool) -> Worker:
        resources = self._resources
        if resources.may_fork and not getattr(self._executor, "has_early_worker", False):
            resources.metadata.database.close()
        launch = Launch(resources.project.root, resources.project.environ, resources.may_fork)
        try:
            return self._executor.start(launch) if on_outpost or self.shares_disk else LocalWorker(launch)
        except OSError as error:
            raise InfraError(f"Can't start a worker: {error}", "Ask for fewer with -j, or raise the limit.") from None

    def libraries(self, node: Node) -> frozenset[str]:
        """Those that the import of its module may load."""
        return self._resources.graph.libraries(node.module) if node.module else frozenset()

    def copy(
        self, node: Node, workers: Sequence[WorkerHandle], idle: WorkerHandle | None
    ) -> tuple[CopiedWorker | None, frozenset[str]]:
        """A copy of a worker that has more of the node's imports than the idle or a fresh one, and its libraries."""
        libraries = self.libraries(node)

        def spared(worker: WorkerHandle) -> tuple[int, bool]:
            return len(libraries & worker.libraries), not idle and node.module in worker.modules

        least, kept = (spared(idle), idle.libraries) if idle else ((0, False), frozenset())
        for worker in sorted(workers, key=spared, reverse=True) if self._copies else ():
            # The copy must not wait for a library that the node has no use for, nor lack one that the idle worker has.
            is_better = spared(worker) > least and worker.new_libraries <= libraries and kept <= worker.libraries
            if is_better and isinstance(worker.process, LocalWorker):
                with suppress(OSError):
                    request = CopyRequest(worker.new_module, node.effects, KernelWatch.barring(node))
                    return CopiedWorker(worker.process, request), worker.libraries
        return None, frozenset()

    def write_artifact(self, outcome: Outcome) -> Outcome:
        """Store what a worker has put off storing. If that fails, so does the step."""
        if outcome.unwritten:
            name = Result.of(outcome.result).path
            try:
                self._store.write(name, outcome.unwritten)
            except OSError as error:
                why = unwritable(f"{self._resources.project.state}/{name}", error)
                return outcome._replace(result=b"", fault=Fault(FaultKind.INFRA, str(why)))
        return outcome

    def close(self) -> None:
        if self._executor is not self._resources.executor:
            self._executor.close()


def scratch_folder(state: str, run_id: str) -> str:
    return os.path.join(state, "tmp", run_id)
