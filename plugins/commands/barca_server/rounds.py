"""The loop of `barca watch`: look, run if there is reason to, and wait."""

import time
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Literal, NoReturn

from barca_core.model.errors import BarcaError, Cancelled
from barca_core.model.nodes import Node
from barca_core.service.call import Call
from barca_core.service.requests import Request
from barca_core.service.serving import Graph, nodes_of
from barca_core.service.session import Session
from barca_core.service.watching import Interests, has_stale, interests, meaning_of
from barca_server.changes import Changes
from barca_server.saying import say
from barca_server.spare import Spare

# A step that makes itself stale would otherwise run for ever.
_MOST_ECHOES = 3


class Rounds:
    def __init__(self, call: Call, flags: Sequence[str]) -> None:
        """`flags` are passed on to each `get` or `run`."""
        self._call = call
        self._flags = flags
        self._targets, self._files = call.targets_and_files()
        self._spare = Spare()
        self._changes = Changes()
        self._graph: Graph | None = None
        self._nodes: list[Node] = []
        # The code of the last run, or the mistake that was last shown.
        self._seen: object = None
        self._failed = False
        self._began = 0.0

    def go_round(self) -> NoReturn:
        """Until Ctrl-C."""
        with closing(self._changes) as changes, closing(self._spare):
            changes.aim(self._interests())
            echoes = 0
            while True:
                seen = self._seen
                if (status := self._look(echo=echoes > 0, code_only=echoes > _MOST_ECHOES)) == Cancelled.code:
                    raise KeyboardInterrupt
                if status is not None:
                    say("watching for changes")
                echoes = (echoes + 1 if seen == self._seen else 1) * (status is not None)
                if not changes.aim(self._interests()):
                    echoes = 0
                    while not changes.wait(anything=self._failed):
                        pass

    def _look(self, *, echo: bool, code_only: bool) -> int | None:
        """The exit status of the command, if there was reason for one. An `echo` may be the last run's own doing."""
        command: Literal["get", "run"] = "get"
        try:
            with self._open() as session:
                self._graph = graph = session.graph
                command = "run" if self._targets and graph.find(self._targets[0]).traits.acts else "get"
                request = Request(command, self._targets, partition=self._call.options["partition"])
                self._nodes = nodes_of(session, request)
                found: object = meaning_of(self._nodes)
                if found == self._seen and not self._is_due(session, request, echo, code_only):
                    return None
        except BarcaError as error:
            if (found := str(error)) == self._seen:
                return None
            self._graph = None
        self._seen, self._began = found, time.time()
        status = self._call.invoke([command, *self._call.words, "--local", *self._flags], self._lend)
        self._failed = status != 0
        return status

    def _is_due(self, session: Session, request: Request, echo: bool, code_only: bool) -> bool:
        if code_only:
            return False
        # What a failed step read is not known, so any change from outside is worth another try.
        if self._failed:
            return not echo or self._changes.interests.read_changed_since(self._began)
        return has_stale(session, request)

    def _lend(self, session: Session) -> None:
        session.may_fork = False
        if self._graph:
            session.graph = self._graph
        self._spare.offer(session)

    def _open(self) -> Session:
        return Session.open(self._call.project.cwd, self._call.project.chosen_env, self._files)

    def _interests(self) -> Interests:
        with suppress(BarcaError), self._open() as session:
            self._spare.prepare(session)
            return interests(session, self._nodes, session.graph.sources)
        with Session(self._call.project, self._call.host) as session:
            return interests(session, (), ())
