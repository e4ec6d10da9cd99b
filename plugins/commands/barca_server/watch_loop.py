"""The loop of `barca watch`: look, run if there is reason to, and wait."""

import time
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Literal, NoReturn

from barca_core.model.errors import BarcaError, Cancelled
from barca_core.model.nodes import Node
from barca_core.service.call import Call
from barca_core.service.requests import Request
from barca_core.service.serving import nodes_of
from barca_core.service.session import Session
from barca_core.service.watching import WatchedPaths, has_stale, interests, meaning_of
from barca_server.console import print_status
from barca_server.file_watcher import FileWatcher
from barca_server.spare import SpareWorker

# Runs in a row with no change from outside. A step that makes itself stale would otherwise run for ever.
_MOST_RERUNS = 3


class WatchLoop:
    """Runs a target again whenever a change to its code or its files makes it stale."""

    def __init__(self, call: Call, flags: Sequence[str]) -> None:
        """`flags` are passed on to each `get` or `run`."""
        self._call = call
        self._flags = flags
        self._targets, self._files = call.targets_and_files()
        self._spare = SpareWorker()
        self._watcher = FileWatcher()
        # The session that last read the project, unless that failed. The run uses its graph.
        self._reading: Session | None = None
        self._nodes: list[Node] = []
        # The code of the last run, or the mistake that was last shown.
        self._seen: object = None
        self._failed = False
        self._began = 0.0

    def run_forever(self) -> NoReturn:
        """Until Ctrl-C."""
        with closing(self._watcher) as watcher, closing(self._spare):
            watcher.watch(self._interests())
            # The first look covers all that came before it.
            watcher.has_changed(any_file=False)
            reruns = 0
            while True:
                seen = self._seen
                if (status := self._run_if_due(rerun=reruns > 0, code_only=reruns > _MOST_RERUNS)) == Cancelled.code:
                    raise KeyboardInterrupt
                if status is not None:
                    print_status("watching for changes")
                reruns = (reruns + 1 if seen == self._seen else 1) * (status is not None)
                watcher.watch(self._interests())
                if not watcher.has_changed(any_file=False):
                    reruns = 0
                    while not watcher.has_changed(any_file=self._failed):
                        pass

    def _run_if_due(self, *, rerun: bool, code_only: bool) -> int | None:
        """The exit status of the command, if there was reason for one. A `rerun` may be the last run's own doing."""
        command: Literal["get", "run"] = "get"
        try:
            with self._open() as session:
                graph, self._reading = session.graph, session
                first = list(map(graph.find, graph.expand(self._targets[:1])))
                command = "run" if first and all(node.traits.acts for node in first) else "get"
                options = self._call.options
                request = Request(command, self._targets, partition=options["partition"], params=options["set"])
                self._nodes = nodes_of(session, request)
                found: object = meaning_of(self._nodes)
                if found == self._seen and not self._is_due(session, request, rerun, code_only):
                    return None
        except BarcaError as error:
            if (found := str(error)) == self._seen:
                return None
            self._reading = None
        self._seen, self._began = found, time.time()
        status = self._call.invoke([command, *self._call.words, "--local", *self._flags], self._prepare_session)
        self._failed = status != 0
        return status

    def _is_due(self, session: Session, request: Request, rerun: bool, code_only: bool) -> bool:
        if code_only:
            return False
        # What a failed step read is not known, so any change from outside is worth another try.
        if self._failed:
            return not rerun or self._watcher.interests.read_changed_since(self._began)
        return has_stale(session, request)

    def _prepare_session(self, session: Session) -> None:
        session.may_fork = False
        if self._reading:
            session.graph = self._reading.graph
        self._spare.offer(session)

    def _open(self) -> Session:
        return Session.open(self._call.project.cwd, self._call.project.chosen_env, self._files)

    def _interests(self) -> WatchedPaths:
        with suppress(BarcaError), self._open() as session:
            self._spare.prepare(session)
            return interests(session, self._nodes, session.graph.sources)
        with Session(self._call.project, self._call.host) as session:
            return interests(session, (), ())
