"""Some calls of one node's function, sent to a worker together. It knows which call each outcome or crash is of."""

import time
from typing import TYPE_CHECKING, Any

from barca_core.cache.keys import step_id
from barca_core.model.messages import Answer, Fault, Outcome
from barca_core.scheduler.jobs import Job

if TYPE_CHECKING:
    from barca_core.scheduler.work import Work


class StepsJob(Job):
    def __init__(self, work: "Work", calls: list[list[int]], request: tuple[Any, ...]) -> None:
        super().__init__(request, self._finish, work.own, weight=work.weight, lock=work.lock)
        self.timeout = work.own.timeout_seconds
        self.away = work.away
        self._work = work
        self._calls = calls
        # The call in progress, and how many of its rows have reported.
        self._call = self._reported = 0
        self._retries: dict[int, list[int]] = {}
        self._seconds = 0.0
        self._started = time.monotonic()

    def speaker(self, row: int | None) -> str:
        call = self._calls[min(self._call, len(self._calls) - 1)]
        if len(call) > 1:
            return self.name
        labels = self._work.labels
        return step_id(self.name, labels[call[0] if row is None or row >= len(labels) else row])

    def report(self, outcome: Outcome) -> None:
        self._seconds += outcome.seconds
        take = self._work.take_from_away if self.away else self._work.take_outcome
        self._advance(outcome.row, take(outcome))

    def seconds_left(self) -> float:
        return (len(self._calls) - self._call - 1) * self._work.pace

    def _advance(self, row: int, retry: bool) -> None:
        if retry:
            self._retries.setdefault(self._call, []).append(row)
        self._reported += 1
        if self._reported == len(self._calls[self._call]):
            self._call, self._reported = self._call + 1, 0

    def _finish(self, answer: Answer) -> None:
        if answer.fault and self._call < len(self._calls):
            # Outcomes are sent one by one, so the first call without one is the call that ended the worker.
            seconds = max(time.monotonic() - self._started - self._seconds, 0)
            for row in self._calls[self._call][self._reported :]:
                self._advance(row, self._work.take_fault(row, Fault(*answer.fault), seconds))
        self._work.take_back(self._calls[self._call :], list(self._retries.values()), self._call, self._seconds)
