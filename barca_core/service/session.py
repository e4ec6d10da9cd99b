"""One command's hold on a project."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from barca_core.cache.goal import Goal
from barca_core.cache.keys import KeyListing
from barca_core.cache.latest_results import adopt_moved, follow_freshness
from barca_core.graph.graph import Graph
from barca_core.graph.load import load_graph
from barca_core.host.interfaces import Executor, Launch, Worker
from barca_core.host.plugins import Host
from barca_core.metadata.metadata import Metadata
from barca_core.model.errors import BarcaError
from barca_core.model.nodes import Node
from barca_core.project import setting_types
from barca_core.project.clock import Clock
from barca_core.project.project import Project, find_project
from barca_core.project.settings import checked
from barca_core.scheduler.cancel import Cancel
from barca_core.scheduler.capacity import Capacity
from barca_core.scheduler.recorder import RunRecorder
from barca_core.scheduler.resources import RunResources
from barca_core.scheduler.run_context import RunContext

if TYPE_CHECKING:
    from barca_core.remote.remote import Remote


class Session:
    """One command's access to a project: its plugins, its graph and its metadata.db.

    Use it in a `with` block, from one thread. It reads the project once, so a later command needs a new one.
    """

    def __init__(self, project: Project, host: Host, files: Sequence[str] = (), *, may_fork: bool = False) -> None:
        self.project = project
        self.host = host
        self.files = files
        self.may_fork = may_fork
        self.cancel = Cancel()
        # See `RunResources` for these five.
        self.executor: Executor | None = None
        self.prompt: Callable[[str], str] | None = None
        self.post_mortem = False
        self.capacity: Capacity | None = None
        self.find_keys: Callable[[Node, str], KeyListing] | None = None
        # As `Request.params`.
        self.overrides: Sequence[str] | Mapping[str, Any] = ()
        # About the remote, from commands that have no run to report them in.
        self.warnings: list[dict[str, Any]] = []
        # Whether it is for running steps, which an edited source, a sensor or a task then makes likely.
        self.will_run = False
        self._early: list[Worker] = []
        self._chores: list[Callable[[], None]] = []
        self._metadata: Metadata | None = None
        self._changes_records = False
        self._run_contexts: list[RunContext] = []

    @classmethod
    def open(cls, cwd: str | None = None, env: str | None = None, files: Sequence[str] = ()) -> Self:
        project = find_project(cwd, env)
        return cls(project, host_of(project), files)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        try:
            for run_context in self._run_contexts:
                run_context.dismiss()
                run_context.close()
            while self._chores:
                self._chores.pop()()
            if self._metadata and isinstance(error, ValueError | TypeError | LookupError | AttributeError):
                from barca_core.metadata.integrity import check_records

                check_records(self._metadata.database)
        finally:
            for worker in self._early:
                worker.close()
            if self._metadata:
                self._metadata.close()

    def configure(self, **settings: Any) -> None:
        """Put flags over the settings. None leaves one as it is."""
        given = {name: value for name, value in settings.items() if value is not None}
        self.project = self.project._replace(settings=self.project.settings._replace(**given))

    def set_clock(self, as_of: str | None) -> None:
        """Decide as of this time, given as for `--as-of`."""
        if as_of is not None:
            self.configure(as_of=checked(setting_types.instant, as_of, "--as-of"))

    @cached_property
    def graph(self) -> Graph:
        project, registry = self.project, self.host.registry
        if not self.will_run:
            return load_graph(project, registry, self.files, may_fork=self.may_fork)
        return load_graph(
            project,
            registry,
            self.files,
            may_fork=self.may_fork,
            before_parsing=self._start_worker,
            defer=self._chores.append,
        )

    def project_with_params(self) -> Project:
        """It reads the parameters, which costs nothing in a project that sets none."""
        graph, settings = self.graph, self.project.settings
        if not (self.overrides or settings.params_file or settings.params or settings.envs):
            return self.project
        from barca_core.service.params import with_params

        return with_params(self.project, graph, self.overrides)

    def metadata(self, *, create: bool = False) -> Metadata:
        """Without `create`, a project that has never run reads as empty."""
        if self._metadata is None:
            self._metadata = Metadata(self.project, create=create, while_locked=self.cancel.raise_if_insisted)
        return self._metadata

    def metadata_to_change(self) -> Metadata:
        """For a command that stores something about a node without a run. Call it first."""
        self._changes_records = True
        return self.metadata(create=True)

    def remote(
        self, nodes: Callable[[], Sequence[Node]], *, stores_results: bool, recorder: RunRecorder | None = None
    ) -> "Remote | None":
        """`nodes` gives those that it may be asked about. Without `stores_results`, it is for looking only."""
        if not self.project.settings.has_remote:
            return None
        from barca_core.remote.remote import Remote

        warn = partial(self._warn, recorder)
        metadata, check_cancel = self.metadata(create=stores_results), self.cancel.raise_if_requested
        return Remote(self.project, self.host.registry, metadata, nodes(), stores_results, warn, check_cancel)

    def run_context(self, goal: Goal, recorder: RunRecorder | None = None) -> RunContext:
        """With no run, for looking only."""
        graph, registry = self.graph, self.host.registry
        cone = graph.cone(goal.involved)
        if recorder and not all(node.traits.cached for node in cone):
            self._start_worker()
        metadata = self.metadata(create=bool(recorder))
        resources = RunResources(
            self.project_with_params(),
            registry,
            graph,
            metadata,
            self.cancel,
            Clock(time.time(), self.project.settings.as_of),
            self._chores,
            may_fork=self.may_fork,
            executor=self.executor,
            prompt=self.prompt,
            post_mortem=self.post_mortem,
            capacity=self.capacity,
            find_keys=self.find_keys,
            remote=self.remote(lambda: cone, stores_results=bool(recorder), recorder=recorder),
        )
        if self.project.fallback_env:
            from barca_core.remote.fallback import FallbackCache

            hooks = partial(self._warn, recorder), self.cancel.raise_if_requested
            fallback = FallbackCache(self.project, registry, graph, metadata, resources.remote, bool(recorder), *hooks)
            resources = resources._replace(fallback=fallback)
        adopt_moved(metadata, graph, self.project.root, store=bool(recorder) or self._changes_records)
        follow_freshness(metadata, graph, store=bool(recorder))
        self._run_contexts.append(RunContext(resources, goal, cone, recorder))
        run_context = self._run_contexts[-1]
        for source in {node.tag_of[0] for node in run_context.cone if node.tag_of} if resources.remote else ():
            from barca_core.remote.tags import pull_tags

            assert resources.remote
            pull_tags(resources.remote, run_context.plan.tags, source)
        return run_context

    def _start_worker(self) -> None:
        """A step is likely to run, so a worker gets ready meanwhile."""
        if self.will_run and not (self.executor or self._run_contexts):
            from barca_core.service.early_worker import EarlyFirstExecutor, early_executor, start_early

            project, registry = self.project, self.host.registry
            # The run reports what is wrong, if it needs a worker.
            with suppress(BarcaError, OSError):
                if executor := early_executor(project, registry):
                    if self._metadata:
                        self._metadata.database.close()
                    launch = Launch(project.root, project.environ, self.may_fork)
                    self._early.append(start_early(executor, launch, registry, None))
                    self.executor = EarlyFirstExecutor(executor, self._early.pop)

    def _warn(self, recorder: RunRecorder | None, kind: str, message: str) -> None:
        if recorder:
            recorder.warn(kind, None, message)
        else:
            self.warnings.append({"kind": kind, "node": None, "message": message})


def host_of(project: Project) -> Host:
    return Host(project.settings.disable, project.settings.plugins)
