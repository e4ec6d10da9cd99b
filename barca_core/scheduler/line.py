"""The work that waits for a worker, and the rules for who goes next: pool size, weights and locks."""

from collections import deque
from collections.abc import Callable, Sequence

from barca_core.metadata.locks import Lock, Locks
from barca_core.model.nodes import Node
from barca_core.scheduler.capacity import Capacity
from barca_core.scheduler.jobs import Demand
from barca_core.scheduler.launcher import WorkerLauncher
from barca_core.scheduler.run_log import RunLog
from barca_core.scheduler.seat import Seat

# What can hold a demand up: its lock, its weight and where it runs.
Needs = tuple[str | None, int, bool]
# A demand's rank in the whole line, and the demand.
Place = tuple[int, Demand]


class Line:
    def __init__(
        self, staffing: WorkerLauncher, locks: Locks, log: RunLog | None, shared: Capacity | None, seats: Sequence[Seat]
    ) -> None:
        """`seats` is the crew's own list, which changes as workers come and go."""
        self.length = 0
        # When the first of a queue can't start, nor can the rest, so a long line is never walked.
        self._queues: dict[Needs, deque[Place]] = {}
        self._joined = 0
        # Whether the capacity that it shares with other runs has just turned a demand away.
        self._held_up = False
        self._staffing = staffing
        self._locks = locks
        self._log = log
        self._shared = shared
        self._seats = seats
        # Those that this command has held, or has said that it waits for.
        self._known_locks: set[str | None] = set()

    def join(self, demand: Demand, *, first: bool) -> None:
        self._joined += 1
        queue = self._queues.setdefault((demand.lock, demand.weight, demand.away), deque())
        if first:
            queue.appendleft((-self._joined, demand))
        else:
            queue.append((self._joined, demand))
        self.length += 1

    def admit(self, start: Callable[[Demand, Lock | None], None]) -> None:
        """Start every job that may start now. A demand that may not keeps its place, and later ones pass it."""
        moving = list(self._queues.values())
        resting: list[tuple[deque[Place], Place]] = []
        self._held_up = False
        while moving and len(weights := self._weights()) < self._staffing.size:
            moving.sort(key=lambda queue: queue[0][0])
            queue = moving[0]
            demand = queue[0][1]
            wanted = demand.wants_worker
            if wanted and not self._try(demand, sum(weights), start):
                del moving[0]
                continue
            if demand.exhausted:
                queue.popleft()
                self.length -= 1
            elif not wanted:
                resting.append((queue, queue.popleft()))
            if not queue:
                del moving[0]
        for queue, place in reversed(resting):
            queue.appendleft(place)
        self._queues = {needs: queue for needs, queue in self._queues.items() if queue}
        if self._shared:
            self._shared.report(self, sum(self._weights()), waiting=self._held_up)

    def clear(self) -> None:
        self._queues.clear()
        self.length = 0

    def close(self) -> None:
        if self._shared:
            self._shared.report(self, 0, waiting=False)

    def _try(self, demand: Demand, load: int, start: Callable[[Demand, Lock | None], None]) -> bool:
        if not self._fits(demand, load):
            return False
        if self._shared and demand.weight:
            self._held_up = self._held_up or not self._shared.admit(self, load, demand.weight)
            if self._held_up:
                return False
        lock = self._locks.take(demand.lock) if demand.lock else None
        if demand.lock and not lock:
            self._mention_wait(demand.lock, demand.node)
            return False
        self._known_locks.add(demand.lock)
        start(demand, lock)
        return True

    def _weights(self) -> list[int]:
        return [seat.job.weight for seat in self._seats if seat.job and seat.working]

    def _fits(self, demand: Demand, load: int) -> bool:
        staffing = self._staffing
        if demand.weight and load and load + demand.weight > staffing.capacity:
            return False
        if staffing.shares_disk or demand.away:
            return True
        return sum(seat.working and not seat.away for seat in self._seats) < staffing.size_here

    def _mention_wait(self, lock: str, node: Node | None) -> None:
        if self._log and node and lock not in self._known_locks:
            self._known_locks.add(lock)
            self._log.write(node.id, "stderr", f"waiting for the {lock}, which another command holds")
