"""`rate=`: keeps the starts of a node's steps apart.

A job may need any time to import its code and load its inputs. So its worker asks for its turn just before it calls the
function, and the next turn is counted from when that worker says that it has begun.
"""

import time
from collections import deque

from barca_core.model.messages import TURN
from barca_core.scheduler.worker_handle import WorkerHandle


class Pacer:
    """Gives the steps of one node their turns."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._waiting: deque[WorkerHandle] = deque()
        # The worker that has its turn, and has not yet begun.
        self._starting: WorkerHandle | None = None
        self._next_turn = self._next_job = 0.0

    def admits_job(self) -> bool:
        """Jobs go out no faster than turns do, so that they leave the workers to other nodes meanwhile."""
        return not self._waiting and time.monotonic() >= self._next_job

    def job_sent(self) -> None:
        self._next_job = time.monotonic() + self._interval

    def ask(self, worker: WorkerHandle) -> None:
        worker.deadline = None
        self._waiting.append(worker)

    def passed(self, worker: WorkerHandle) -> None:
        """The worker has begun its step, or never will."""
        if worker is self._starting:
            self._starting, self._next_turn = None, time.monotonic() + self._interval
        elif worker in self._waiting:
            self._waiting.remove(worker)

    def advance(self) -> float:
        """Give a turn if one is due. Returns the seconds until a turn or a job next may be."""
        now = time.monotonic()
        if self._waiting and not self._starting and now >= self._next_turn:
            self._starting = self._waiting.popleft()
            self._starting.send((TURN,))
        return min((due - now for due in (self._next_turn, self._next_job) if due > now), default=float("inf"))

    def stop(self) -> None:
        """The workers have been told to leave, and those that wait must not go on waiting."""
        while self._waiting:
            self._waiting.popleft().send((TURN,))
