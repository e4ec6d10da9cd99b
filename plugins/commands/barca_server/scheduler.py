"""Fires ticks. Where a schedule stands is stored, so restarts and other servers of the project carry on from it."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from barca_core.model.errors import BarcaError
from barca_core.model.nodes import Cron, Node
from barca_core.service.cron import next_fire
from barca_core.service.requests import Request, command_of
from barca_core.service.serving import code_of, succeeded_by_hand
from barca_core.service.session import Session
from barca_server.runs import Runs
from barca_server.state import State

_next_fire = lru_cache(maxsize=4096)(next_fire)


class Standing(NamedTuple):
    cron: str
    # Every firing up to this moment has been dealt with.
    through: float
    last_fire: float | None = None
    last_run_id: str | None = None
    last_status: str | None = None
    # Ticks that failed in a row.
    failures: int = 0
    # Of the last tick: the code that it ran, and when it began on the real clock, which history keeps.
    code: str = ""
    began: float = 0


class Scheduler:
    def __init__(self, state: State, runs: Runs, timezone: str, clock: Callable[[], float] = time.time) -> None:
        self._state = state
        self._runs = runs
        self._timezone = timezone
        self._clock = clock

    def fire_due(self, session: Session) -> float | None:
        """Returns the seconds until the next firing."""
        dues = [self._attend(session, node, cron) for node, cron in _scheduled(session)]
        return min(dues) - self._clock() if dues else None

    def entries(self, session: Session) -> list[dict[str, Any]]:
        entries = []
        for node, cron in _scheduled(session):
            standing = self._standing(session, node, cron)[1]
            entries.append(
                {
                    "id": node.id,
                    "kind": node.kind,
                    "cron": cron.expression,
                    "timezone": self._timezone,
                    "next_fire": _next_fire(cron.expression, int(self._clock()), self._timezone),
                    "last_fire": standing.last_fire and int(standing.last_fire),
                    "last_run_id": standing.last_run_id,
                    "last_status": standing.last_status,
                    "failures": standing.failures,
                    "failing": standing.failures > 0,
                    "paused": _is_paused(cron, standing),
                }
            )
        return entries

    def _attend(self, session: Session, node: Node, cron: Cron) -> float:
        now, job = self._clock(), None
        stored, standing = self._standing(session, node, cron)
        due = self._due(standing) <= now
        if due or standing != stored:
            with self._state.transaction():
                # Another server may have got here first.
                if self._stored(node) != stored:
                    return now
                if due and not _is_paused(cron, standing) and standing.last_status not in ("pending", "running"):
                    request = _tick(node, cron)
                    job = self._runs.accept(request, command_of(request, session.graph), timeout=cron.timeout_seconds)
                    standing = standing._replace(
                        last_fire=now,
                        last_run_id=job.run_id,
                        last_status="pending",
                        code=_code(session, request) if cron.max_failures else "",
                        began=time.time(),
                    )
                standing = standing._replace(through=now) if due else standing
                self._state.set_standing(node.id, standing._asdict())
        if job:
            self._runs.enqueue(job)
        return self._due(standing)

    def _due(self, standing: Standing) -> int:
        return _next_fire(standing.cron, int(standing.through), self._timezone)

    def _stored(self, node: Node) -> Standing | None:
        plain = self._state.standing(node.id)
        return Standing(**plain) if plain else None

    def _standing(self, session: Session, node: Node, cron: Cron) -> tuple[Standing | None, Standing]:
        """As it is stored, and with what has happened since."""
        stored = self._stored(node)
        standing = stored or Standing("", 0)
        if standing.cron != cron.expression:
            standing = standing._replace(cron=cron.expression, through=self._clock())
        if standing.last_run_id and standing.last_status in ("pending", "running"):
            status = self._state.status(standing.last_run_id) or "interrupted"
            failures = 0 if status == "success" else standing.failures + (status in ("failed", "error"))
            standing = standing._replace(last_status=status, failures=failures)
        if _is_paused(cron, standing) and (
            _code(session, _tick(node, cron)) not in ("", standing.code)
            or succeeded_by_hand(session, node, standing.began)
        ):
            standing = standing._replace(failures=0)
        return stored, standing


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


def _is_paused(cron: Cron, standing: Standing) -> bool:
    return cron.max_failures is not None and standing.failures >= cron.max_failures
