"""The work that waits for a worker, and the rules for what goes next: the pool's size, weights and locks."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import TYPE_CHECKING

from barca_core.metadata.locks import Lock
from barca_core.metadata.metadata import Metadata
from barca_core.model.nodes import Node
from barca_core.model.tuples import NamedTuple
from barca_core.scheduler.capacity import Capacity
from barca_core.scheduler.holders import holder_of
from barca_core.scheduler.jobs import JobSource
from barca_core.scheduler.launcher import WorkerLauncher
from barca_core.scheduler.run_log import RunLog
from barca_core.scheduler.worker_handle import WorkerHandle

if TYPE_CHECKING:
    from barca_core.scheduler.pacing import Pacer


class _QueuedSource(NamedTuple):
    """A source of jobs, with its place in the whole queue."""

    rank: int
    source: JobSource


class JobQueue:
    """First come, first served, except that work which has to wait for a lock or for capacity lets the rest pass."""

    def __init__(
        self,
        launcher: WorkerLauncher,
        metadata: Metadata,
        log: RunLog | None,
        shared: Capacity | None,
        workers: Sequence[WorkerHandle],
    ) -> None:
        """`workers` is the pool's own list, which changes as workers come and go."""
        self.length = 0
        # By lock, weight, place and limited node. When a lane's first can't start, nor can the rest, so none is walked.
        self._lanes: dict[tuple[str | None, int, bool, str], deque[_QueuedSource]] = {}
        self._added = 0
        # By node, for those with `rate=`.
        self.pacers: dict[str, Pacer] = {}
        self._launcher = launcher
        self._metadata = metadata
        self._log = log
        self.shared = shared
        self._workers = workers
        # Those that this command has held, or has said that it waits for.
        self._known_locks: set[str | None] = set()

    def add(self, source: JobSource, *, first: bool) -> None:
        if source.queued or source.exhausted:
            return
        source.queued = True
        self._added += 1
        self.length += 1
        node = source.node if source.limited else None
        if node and node.interval and node.id not in self.pacers:
            from barca_core.scheduler import pacing

            self.pacers[node.id] = pacing.Pacer(node.interval)
        # Steps that only wait get workers of their own. A cluster has no more to give.
        source.is_past_pool = bool(
            node and node.concurrency and self._launcher.may_exceed_size and not source.on_outpost
        )
        lane = self._lanes.setdefault(_needs_of(source), deque())
        if first:
            lane.appendleft(_QueuedSource(-self._added, source))
        else:
            lane.append(_QueuedSource(self._added, source))

    def startable(self) -> Iterator[tuple[JobSource, Lock | None]]:
        """Each source that may start a job now, with its lock taken. The caller starts it before it takes the next."""
        lanes, turned_away = list(self._lanes.values()), False
        while lanes:
            in_pool, load = self.usage()
            if in_pool >= self._launcher.size and not (
                lanes := [lane for lane in lanes if lane[0].source.is_past_pool]
            ):
                break
            lane = min(lanes, key=itemgetter(0))
            if not (source := lane[0].source).exhausted:
                fits = self._fits(source, load)
                if fits and self.shared and source.weight:
                    turned_away = turned_away or not self.shared.admit(self, load, source.weight)
                    fits = not turned_away
                lock = self._take_lock(source) if fits and source.lock else None
                if not fits or (source.lock and not lock):
                    lanes.remove(lane)
                    continue
                yield source, lock
                if source.limited and source.node and source.node.interval:
                    self.pacers[source.node.id].job_sent()
            if source.exhausted:
                source.queued = False
                self.length -= 1
                lane.popleft()
                if not lane:
                    lanes.remove(lane)
                    self._lanes = {needs: lane for needs, lane in self._lanes.items() if lane}
        if self.shared:
            self.shared.report(self, self.usage()[1], waiting=turned_away)

    def take_beside(self, source: JobSource, fits: Callable[[Node], bool]) -> list[JobSource]:
        """Those to bundle with the one that `startable` has just given. Every other worker is left as many."""
        count = min(source.most_bundled, (self.length - 1) // self._launcher.size)
        if not (count and source.node and fits(source.node)):
            return []
        lane = self._lanes[_needs_of(source)]
        near = (each for each in islice(lane, 1, 2 * count + 1) if each.source.most_bundled)
        taken = list(islice((each for each in near if each.source.node and fits(each.source.node)), count))
        for each in taken:
            lane.remove(each)
            each.source.queued = False
        self.length -= len(taken)
        return [each.source for each in taken]

    def usage(self) -> tuple[int, int]:
        """How many workers count towards the pool's size, and the weight of all that are working."""
        in_pool = load = 0
        for worker in self._workers:
            if (job := worker.job) and not job.branches:
                in_pool += not job.is_past_pool
                load += job.weight
        return in_pool, load

    def clear(self) -> None:
        self._lanes.clear()
        self.length = 0

    def close(self) -> None:
        if self.shared:
            self.shared.report(self, 0, waiting=False)

    def _is_within_limits(self, node: Node) -> bool:
        running = sum(1 for each in self._workers if each.job and each.job.limited and each.job.name == node.id)
        if node.concurrency and running >= node.concurrency:
            return False
        return not node.interval or self.pacers[node.id].admits_job()

    def _fits(self, source: JobSource, load: int) -> bool:
        launcher = self._launcher
        if source.weight and load and load + source.weight > launcher.capacity:
            return False
        if source.limited and source.node and not self._is_within_limits(source.node):
            return False
        if launcher.shares_disk or source.on_outpost or source.is_past_pool:
            return True
        return sum(worker.working and not worker.on_outpost for worker in self._workers) < launcher.local_size

    def _take_lock(self, source: JobSource) -> Lock | None:
        assert source.lock
        lock = self._metadata.locks.take(source.lock)
        if not lock and self._log and source.node and source.lock not in self._known_locks:
            holder = holder_of(self._metadata, source.lock, None, source.node.id, self._log.run_id)
            self._log.write(source.node.id, "stderr", f"waiting for the {source.lock}, which {holder} holds")
        self._known_locks.add(source.lock)
        return lock


def _needs_of(source: JobSource) -> tuple[str | None, int, bool, str]:
    return source.lock, source.weight, source.on_outpost, source.node.id if source.limited and source.node else ""
