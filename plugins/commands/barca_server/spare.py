"""A worker that is started ahead of its run and imports the project's libraries, but none of its code."""

import os
import select
import sys
import threading
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from barca_core.model.messages import Channel
from barca_core.plugin import Launch, Worker
from barca_core.service.early_worker import EarlyFirstExecutor, early_executor, start_early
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
        if executor := early_executor(session.project, session.host.registry):
            session.executor = EarlyFirstExecutor(executor, partial(self.take, session))

    def prepare(self, session: Session) -> None:
        """Start one, unless one that fits is waiting."""
        libraries, installed = self._libraries.of(session)[0], _installed(session)
        project, registry = session.project, session.host.registry
        with self._guard:
            if self._waiting and self._waiting[1:] != (libraries, installed):
                self._discard()
            if not self._waiting and (executor := early_executor(project, registry)):
                launch = Launch(project.root, project.environ, may_fork=False)
                self._waiting = _StartedWorker(start_early(executor, launch, registry, libraries), libraries, installed)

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


def _installed(session: Session) -> list[int]:
    """Installing or removing a package changes the time of its folder. Some libraries read `.env` on import."""
    root = session.project.root
    return [changed_at(path) for path in (*sys.path, os.path.join(root, ".env")) if os.path.abspath(path) != root]


def _has_spoken(worker: Worker) -> bool:
    poll = select.poll()
    poll.register(worker.channel, select.POLLIN)
    return bool(poll.poll(0))
