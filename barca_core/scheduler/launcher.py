"""Starts workers through the chosen executor, each with the same setup."""

import os
import sys
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from barca_core.host.interfaces import Launch, Worker
from barca_core.model.errors import InfraError
from barca_core.model.messages import Setup
from barca_core.model.nodes import Node
from barca_core.model.packing import pack
from barca_core.scheduler.context import Context
from barca_core.worker.process import LocalWorker, cores

if TYPE_CHECKING:
    from barca_core.scheduler.away import Away


class WorkerLauncher:
    def __init__(self, context: Context, nodes: Sequence[Node], nonce: str) -> None:
        self._context = context
        self._nodes = nodes
        self._nonce = nonce
        self._setups: dict[bool, bytes] = {}
        project, registry = context.project, context.registry
        self._executor = context.executor or registry.executor(project.settings.executor)
        self.shares_disk: bool = getattr(self._executor, "shares_disk", True)
        # Of the workers that do. The others are counted in once a step goes to them.
        wanted = project.settings.pool_size
        self.size_here = self._executor.size(wanted) if self.shares_disk else min(wanted or cores(), cores())
        self.size = self.size_here
        self.capacity = project.settings.capacity or self.size
        self.reuses_workers = self._executor.reuses_workers
        registry.check_serializers()
        # A store checks its settings as it is built.
        registry.store("local", project.state)

    @cached_property
    def away(self) -> "Away":
        from barca_core.scheduler.away import Away

        return Away(self._context, self._nodes)

    def reach_out(self) -> None:
        settings = self._context.project.settings
        self.size = max(self._executor.size(settings.pool_size), self.size_here)
        self.capacity = settings.capacity or self.size

    def setup(self, *, away: bool) -> bytes:
        if away not in self._setups:
            self._setups[away] = self.away.setup(self._setup()) if away else pack(("setup", *self._setup()))
        return self._setups[away]

    def _setup(self) -> Setup:
        context, project = self._context, self._context.project
        return Setup(
            root=project.root,
            state=project.state,
            scratch=scratch_folder(project.state, self._nonce),
            nonce=self._nonce,
            environ=project.environ,
            path=[os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)],
            registry=context.registry.plain(),
            modules=context.graph.modules(self._nodes),
            ignore_env=project.settings.ignore_env,
            file_digests=context.metadata.reads.large_file_digests(),
            storage_options=project.settings.storage_options,
            interactive=context.prompt is not None,
            post_mortem=context.post_mortem,
        )

    def start(self, *, away: bool) -> Worker:
        context = self._context
        if context.may_fork:
            context.metadata.database.close()
        launch = Launch(context.project.root, context.project.environ, context.may_fork)
        try:
            return self._executor.start(launch) if away or self.shares_disk else LocalWorker(launch)
        except OSError as error:
            raise InfraError(f"Can't start a worker: {error}", "Ask for fewer with -j, or raise the limit.") from None

    def close(self) -> None:
        if self._executor is not self._context.executor:
            self._executor.close()


def scratch_folder(state: str, run_id: str) -> str:
    return os.path.join(state, "tmp", run_id)
