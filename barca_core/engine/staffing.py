"""Starts workers through the chosen executor, each with the same setup."""

import os
import sys
from collections.abc import Sequence
from functools import cached_property

from barca_core.engine.context import Context
from barca_core.host.interfaces import Launch, Worker
from barca_core.model.errors import InfraError
from barca_core.model.messages import Setup
from barca_core.model.nodes import Node
from barca_core.model.packing import pack


class Staffing:
    def __init__(self, context: Context, nodes: Sequence[Node], nonce: str) -> None:
        self._context = context
        self._nodes = nodes
        self._nonce = nonce
        project, registry = context.project, context.registry
        self._executor = context.executor or registry.executor(project.settings.executor)
        self.size = self._executor.size(project.settings.pool_size)
        self.capacity = project.settings.capacity or self.size
        self.reuses_workers = self._executor.reuses_workers
        # Each plugin checks its own settings as it is built, and that should not wait until a step has run.
        for name in registry.names("serializer"):
            registry.entry("serializer", name)
        for name in registry.options.keys() & registry.names("serializer"):
            registry.serializer(name)
        registry.store("local", project.state)

    @cached_property
    def setup(self) -> bytes:
        context, project = self._context, self._context.project
        setup = Setup(
            root=project.root,
            state=project.state,
            scratch=scratch_folder(project.state, self._nonce),
            nonce=self._nonce,
            environ=project.environ,
            path=[os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)],
            registry=context.registry.plain(),
            modules=context.graph.modules(self._nodes),
            ignore_env=project.settings.ignore_env,
            sightings=context.ledger.reads.large_sightings(),
            storage_options=project.settings.storage_options,
            interactive=context.prompt is not None,
            post_mortem=context.post_mortem,
        )
        return pack(("setup", *setup))

    def start(self) -> Worker:
        context = self._context
        if context.may_fork:
            context.ledger.database.close()
        try:
            return self._executor.start(Launch(context.project.root, context.project.environ, context.may_fork))
        except OSError as error:
            raise InfraError(f"Can't start a worker: {error}", "Ask for fewer with -j, or raise the limit.") from None

    def close(self) -> None:
        if self._executor is not self._context.executor:
            self._executor.close()


def scratch_folder(state: str, run_id: str) -> str:
    return os.path.join(state, "tmp", run_id)
