"""A worker that is started ahead of its run, so that it gets ready while the coordinator does something else."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from barca_core.host.interfaces import Executor, Launch, Worker
from barca_core.host.registry import Registry
from barca_core.model.messages import Channel
from barca_core.project.project import Project
from barca_core.worker.process import search_path


def early_executor(project: Project, registry: Registry) -> Executor | None:
    """The project's executor, if it lets a worker be started before there is a job."""
    name = project.settings.executor
    return registry.executor(name) if getattr(registry.load("executor", name), "may_start_early", False) else None


def start_early(executor: Executor, launch: Launch, registry: Registry, libraries: Sequence[str] | None) -> Worker:
    """Given `libraries`, it imports them, and answers with all that it then holds."""
    worker = executor.start(launch)
    with suppress(ConnectionError):
        Channel(worker.channel).send(
            ("preload", libraries, launch.root, launch.environ, search_path(), registry.plain())
        )
    return worker


class EarlyFirstExecutor:
    """Wraps an `Executor` so that a run's first worker is one that was started ahead of it, if `take` has one."""

    def __init__(self, executor: Executor, take: Callable[[], Worker | None]) -> None:
        self.reuses_workers, self.size, self.close = executor.reuses_workers, executor.size, executor.close
        self._executor = executor
        self._take = [take]

    @property
    def has_early_worker(self) -> bool:
        return bool(self._take)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._executor, name)

    def start(self, launch: Launch) -> Worker:
        return (self._take.pop()() if self._take else None) or self._executor.start(launch)
