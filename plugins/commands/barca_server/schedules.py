"""Fires ticks. Where a schedule stands is stored, so restarts and other servers of the project carry on from it."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from barca_core.model.errors import BarcaError, NotFound
from barca_core.model.nodes import Cron, Node
from barca_core.service.cron import count_fires, next_fire
from barca_core.service.history import UNFINISHED, RunStatus
from barca_core.service.requests import Request, command_of
from barca_core.service.serving import code_of, nodes_of, succeeded_after
from barca_core.service.session import Session
from barca_core.service.workspace import Workspace
from barca_server.database import ScheduleState, ServerDatabase
from barca_server.run_queue import RunQueue

_next_fire = lru_cache(maxsize=4096)(next_fire)


class CronTicker:
    """Queues a run, called a tick, for each node whose `Schedule` is due."""

    def __init__(
        self,
        workspace: Workspace,
        database: ServerDatabase,
        runs: RunQueue,
        timezone: str,
        clock: Callable[[], float] = time.time,
    ) -> None:
        # By node, what kept its schedule from being looked after the last time.
        self.faults: dict[str, str] = {}
        self._workspace = workspace
        self._database = database
        self._runs = runs
        self._timezone = timezone
        self._clock = clock
        self._started = clock()

    def fire_due(self, session: Session) -> float | None:
        """Returns the seconds until the next firing."""
        scheduled, dues, faults = _scheduled(session), [], {}
        for node, cron in scheduled.items():
            try:
                dues.append(self._fire_if_due(session, session.graph.nodes[node], cron))
            # Whatever is wrong with one schedule, the others must fire.
            except Exception as error:
                faults[node] = _message(error)
        self.faults = faults
        for node, state in self._absent(scheduled).items():
            if not _mistake_hiding(session, node, state):
                with self._database.transaction():
                    if self._database.schedule(node) == state:
                        self._database.set_schedule(node, state._replace(removed=True))
        return min(dues) - self._clock() if dues else None

    def entries(self, session: Session) -> list[dict[str, Any]]:
        """Every schedule, with those that a mistake in a file keeps from being read."""
        try:
            scheduled = _scheduled(session)
        except BarcaError as error:
            return [self._entry(node, state, error.message) for node, state in self._absent({}).items()]
        entries = [self._current_entry(session, session.graph.nodes[node], cron) for node, cron in scheduled.items()]
        for node, state in self._absent(scheduled).items():
            if mistake := _mistake_hiding(session, node, state):
                entries.append(self._entry(node, state, mistake))
        listed = {entry["id"] for entry in entries}
        for blocked in session.graph.blocked():
            if blocked.schedule and blocked.id not in listed:
                state = ScheduleState(blocked.schedule, self._clock(), kind=blocked.kind)
                entries.append(self._entry(blocked.id, state, session.graph.problems[blocked.problem].error().message))
        return entries

    def _current_entry(self, session: Session, node: Node, cron: Cron) -> dict[str, Any]:
        state = ScheduleState(cron.expression, self._clock(), kind=node.kind)
        try:
            state = self._up_to_date(session, node, cron, self._database.schedule(node.id))
            if session.graph.problems:
                # Raises if the tick needs one of those files.
                nodes_of(session, _tick(node, cron))
            return self._entry(node.id, state, self.faults.get(node.id))
        except Exception as error:
            return self._entry(node.id, state, _message(error))

    def _entry(self, node_id: str, state: ScheduleState, error: str | None) -> dict[str, Any]:
        state = self._with_last_status(state)
        return {
            "id": node_id,
            "kind": state.kind,
            "cron": state.cron,
            "timezone": self._timezone,
            "next_fire": None if error else self._next(state, max(state.through, self._clock())),
            "last_fire": state.last_fire and int(state.last_fire),
            "last_run_id": state.last_run_id,
            "last_status": state.last_status,
            "last_success": state.last_success and int(state.last_success),
            "failures": state.failures,
            "failing": state.failures > 0,
            "paused": state.paused,
            "missed": state.missed,
            "skipped": state.skipped,
            "error": error,
        }

    def _absent(self, scheduled: dict[str, Cron]) -> dict[str, ScheduleState]:
        """The stored schedules of this server's files that the graph no longer has."""
        stored = {node: self._database.schedule(node) for node in self._database.scheduled() if node not in scheduled}
        return {
            node: state
            for node, state in stored.items()
            if state and not state.removed and self._workspace.serves(state.file)
        }

    def _fire_if_due(self, session: Session, node: Node, cron: Cron) -> float:
        """Returns when it is next due."""
        # In this order, or another server's later `through` would look like a clock that was set back.
        stored, now, run = self._database.schedule(node.id), self._clock(), None
        state = self._up_to_date(session, node, cron, stored)
        fires = False
        if self._next(state, state.through) <= now:
            fires = not state.paused and state.last_status not in UNFINISHED
            state = self._with_counts(state, now)._replace(through=now)
        if state != stored:
            with self._database.transaction():
                # Another server may have got here first.
                if self._database.schedule(node.id) != stored:
                    return now
                if fires:
                    request = _tick(node, cron)
                    run = self._runs.accept(request, command_of(request, session.graph), timeout=cron.timeout_seconds)
                    state = state._replace(
                        last_fire=now,
                        last_run_id=run.run_id,
                        last_status=RunStatus.PENDING,
                        code=_code(session, request) if cron.max_failures else "",
                        began=time.time(),
                    )
                self._database.set_schedule(node.id, state)
        if run:
            self._runs.enqueue(run)
        return self._next(state, state.through)

    def _next(self, state: ScheduleState, after: float) -> int:
        return _next_fire(state.cron, int(after), self._timezone)

    def _with_counts(self, state: ScheduleState, now: float) -> ScheduleState:
        """With the firings since `through`, of which there is at least one, that get no tick at their own time."""
        if state.paused:
            return state
        due = count_fires(state.cron, state.through, now, self._timezone)
        if self._next(state, state.through) < self._started:
            return state._replace(missed=state.missed + due)
        if state.last_status in UNFINISHED:
            return state._replace(skipped=state.skipped + due)
        return state._replace(missed=state.missed + due - 1)

    def _up_to_date(self, session: Session, node: Node, cron: Cron, stored: ScheduleState | None) -> ScheduleState:
        """What is stored, with what has happened since."""
        now = self._clock()
        state = self._with_last_status(stored or ScheduleState("", 0))
        state = state._replace(kind=node.kind, file=node.file, max_failures=cron.max_failures, removed=False)
        if state.cron != cron.expression or (now < state.through and not self._would_only_repeat(state, now)):
            state = state._replace(cron=cron.expression, through=now)
        if state.paused and (
            _code(session, _tick(node, cron)) not in ("", state.code)
            or succeeded_after(session, node, state.last_run_id or "")
        ):
            state = state._replace(failures=0)
        return state

    def _would_only_repeat(self, state: ScheduleState, now: float) -> bool:
        """Whether the clock was set back past the last tick and no other, so that waiting costs no firing but that."""
        first = self._next(state, now)
        return first <= (state.last_fire or 0) and self._next(state, first) > state.through

    def _with_last_status(self, state: ScheduleState) -> ScheduleState:
        if state.last_run_id and state.last_status in UNFINISHED:
            status = self._database.status(state.last_run_id) or RunStatus.INTERRUPTED
            failures = state.failures + (status in (RunStatus.FAILED, RunStatus.ERROR))
            state = state._replace(last_status=status, failures=0 if status == RunStatus.SUCCESS else failures)
        return state._replace(last_success=state.last_fire) if state.last_status == RunStatus.SUCCESS else state


def _scheduled(session: Session) -> dict[str, Cron]:
    graph = session.graph
    return {node_id: cron for node_id in graph.chosen if (cron := graph.nodes[node_id].schedule)}


def _mistake_hiding(session: Session, node_id: str, state: ScheduleState) -> str | None:
    """Why the graph lacks a stored schedule: a mistake in its file or above it, or None if it was removed."""
    try:
        session.graph.find(node_id)
    except NotFound:
        return next((each.error().message for each in session.graph.problems if each.file == state.file), None)
    except BarcaError as error:
        return error.message
    return None


def _tick(node: Node, cron: Cron) -> Request:
    batch = [] if cron.batch is None else [str(cron.batch)]
    return Request("tick", [node.id], batch=batch, output="path", triggered_by="schedule")


def _code(session: Session, request: Request) -> str:
    """Empty while a mistake keeps the tick from running, which the tick itself reports."""
    with suppress(BarcaError):
        return code_of(session, request)
    return ""


def _message(error: Exception) -> str:
    return error.message if isinstance(error, BarcaError) else repr(error)
