"""A worker that is started ahead of its run and imports the project's libraries, but none of its code."""

import os
import select
import sys
import threading
from contextlib import suppress
from typing import NamedTuple

from barca_core.model.messages import Channel
from barca_core.plugin import Executor, Launch, Worker
from barca_core.service.session import Session
from barca_server.files import changed_at
from barca_server.libraries import PreloadList


class _StartedWorker(NamedTuple):
    """A started worker, with what it was asked to import and the state of the installed packages then."""

    worker: Worker
    libraries: list[str]
    installed: list[int]


class SpareWorker:
    """Keeps one worker ready for the next run of a server or of `watch`."""

    def __init__(self) -> None:
        self._libraries = PreloadList()
        self._guard = threading.Lock()
        self._waiting: _StartedWorker | None = None

    def offer(self, session: Session) -> None:
        """Let the session's first worker be the spare one, if that is ready and still fits the project by then."""
        _ = session.graph
        if executor := _local_executor(session):
            session.executor = _SpareFirstExecutor(executor, self, session)

    def prepare(self, session: Session) -> None:
        """Start one, unless one that fits is waiting."""
        libraries, installed = self._libraries.of(session)[0], _installed(session)
        project = session.project
        with self._guard:
            if self._waiting and self._waiting[1:] != (libraries, installed):
                self._discard()
            if not self._waiting and (executor := _local_executor(session)):
                self._waiting = _StartedWorker(
                    executor.start(Launch(project.root, project.environ, may_fork=False)), libraries, installed
                )
                with suppress(ConnectionError):
                    request = "preload", libraries, project.root, session.host.registry.plain()
                    Channel(self._waiting.worker.channel).send(request)

    def take(self, session: Session) -> Worker | None:
        libraries, own = self._libraries.of(session)
        with self._guard:
            if not (waiting := self._waiting) or not _has_spoken(waiting.worker):
                return None
            with suppress(EOFError):
                tainted, imported = Channel(waiting.worker.channel).receive()
                fits = set(waiting.libraries) <= set(libraries) and waiting.installed == _installed(session)
                if fits and not tainted and own.isdisjoint(imported) and waiting.worker.poll() is None:
                    self._waiting = None
                    return waiting.worker
            self._discard()
            return None

    def close(self) -> None:
        with self._guard:
            self._discard()

    def _discard(self) -> None:
        if self._waiting:
            self._waiting.worker.close()
            self._waiting = None


class _SpareFirstExecutor:
    """An `Executor` that gives a run the spare worker first, and then those of the real executor."""

    def __init__(self, executor: Executor, spare: SpareWorker, session: Session) -> None:
        self.reuses_workers = executor.reuses_workers
        self.may_fork = getattr(executor, "may_fork", True)
        self.copies_workers = getattr(executor, "copies_workers", False)
        self._executor = executor
        self._spare = spare
        self._session: Session | None = session

    def size(self, requested: int | None) -> int:
        return self._executor.size(requested)

    def start(self, launch: Launch) -> Worker:
        session, self._session = self._session, None
        return (session and self._spare.take(session)) or self._executor.start(launch)

    def close(self) -> None:
        self._executor.close()


def _local_executor(session: Session) -> Executor | None:
    executor = session.host.registry.executor(session.project.settings.executor)
    return executor if getattr(executor, "may_start_early", False) else None


def _installed(session: Session) -> list[int]:
    """Installing or removing a package changes the time of its folder. Some libraries read `.env` on import."""
    root = session.project.root
    return [changed_at(path) for path in (*sys.path, os.path.join(root, ".env")) if os.path.abspath(path) != root]


def _has_spoken(worker: Worker) -> bool:
    poll = select.poll()
    poll.register(worker.channel, select.POLLIN)
    return bool(poll.poll(0))
