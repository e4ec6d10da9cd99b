"""Fires ticks. Where a schedule stands is stored, so restarts and other servers of the project carry on from it."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from barca_core.model.errors import BarcaError
from barca_core.model.nodes import Cron, Node
from barca_core.service.cron import next_fire
from barca_core.service.history import UNFINISHED, RunStatus
from barca_core.service.requests import Request, command_of
from barca_core.service.serving import code_of, succeeded_by_hand
from barca_core.service.session import Session
from barca_server.database import ScheduleState, ServerDatabase
from barca_server.run_queue import RunQueue

_next_fire = lru_cache(maxsize=4096)(next_fire)


class CronTicker:
    """Queues a run, called a tick, for each node whose `Schedule` is due."""

    def __init__(
        self, database: ServerDatabase, runs: RunQueue, timezone: str, clock: Callable[[], float] = time.time
    ) -> None:
        self._database = database
        self._runs = runs
        self._timezone = timezone
        self._clock = clock

    def fire_due(self, session: Session) -> float | None:
        """Returns the seconds until the next firing."""
        dues = [self._fire_if_due(session, node, cron) for node, cron in _scheduled(session)]
        return min(dues) - self._clock() if dues else None

    def entries(self, session: Session) -> list[dict[str, Any]]:
        entries = []
        for node, cron in _scheduled(session):
            state = self._up_to_date(session, node, cron, self._database.schedule(node.id))
            entries.append(
                {
                    "id": node.id,
                    "kind": node.kind,
                    "cron": cron.expression,
                    "timezone": self._timezone,
                    "next_fire": _next_fire(cron.expression, int(self._clock()), self._timezone),
                    "last_fire": state.last_fire and int(state.last_fire),
                    "last_run_id": state.last_run_id,
                    "last_status": state.last_status,
                    "failures": state.failures,
                    "failing": state.failures > 0,
                    "paused": _is_paused(cron, state),
                }
            )
        return entries

    def _fire_if_due(self, session: Session, node: Node, cron: Cron) -> float:
        now, run = self._clock(), None
        stored = self._database.schedule(node.id)
        state = self._up_to_date(session, node, cron, stored)
        due = self._due(state) <= now
        if due or state != stored:
            with self._database.transaction():
                # Another server may have got here first.
                if self._database.schedule(node.id) != stored:
                    return now
                if due and not _is_paused(cron, state) and state.last_status not in UNFINISHED:
                    request = _tick(node, cron)
                    run = self._runs.accept(request, command_of(request, session.graph), timeout=cron.timeout_seconds)
                    state = state._replace(
                        last_fire=now,
                        last_run_id=run.run_id,
                        last_status=RunStatus.PENDING,
                        code=_code(session, request) if cron.max_failures else "",
                        began=time.time(),
                    )
                state = state._replace(through=now) if due else state
                self._database.set_schedule(node.id, state)
        if run:
            self._runs.enqueue(run)
        return self._due(state)

    def _due(self, state: ScheduleState) -> int:
        return _next_fire(state.cron, int(state.through), self._timezone)

    def _up_to_date(self, session: Session, node: Node, cron: Cron, stored: ScheduleState | None) -> ScheduleState:
        """What is stored, with what has happened since."""
        state = stored or ScheduleState("", 0)
        if state.cron != cron.expression:
            state = state._replace(cron=cron.expression, through=self._clock())
        if state.last_run_id and state.last_status in UNFINISHED:
            status = self._database.status(state.last_run_id) or RunStatus.INTERRUPTED
            failures = (
                0 if status == RunStatus.SUCCESS else state.failures + (status in (RunStatus.FAILED, RunStatus.ERROR))
            )
            state = state._replace(last_status=status, failures=failures)
        if _is_paused(cron, state) and (
            _code(session, _tick(node, cron)) not in ("", state.code) or succeeded_by_hand(session, node, state.began)
        ):
            state = state._replace(failures=0)
        return state


def _scheduled(session: Session) -> list[tuple[Node, Cron]]:
    graph = session.graph
    return [(node, node.schedule) for node in map(graph.nodes.__getitem__, graph.chosen) if node.schedule]


def _tick(node: Node, cron: Cron) -> Request:
    batch = [] if cron.batch is None else [str(cron.batch)]
    return Request("tick", [node.id], batch=batch, output="path", triggered_by="schedule")


def _code(session: Session, request: Request) -> str:
    """Empty while a mistake keeps the tick from running, which the tick itself reports."""
    with suppress(BarcaError):
        return code_of(session, request)
    return ""


def _is_paused(cron: Cron, state: ScheduleState) -> bool:
    return cron.max_failures is not None and state.failures >= cron.max_failures
