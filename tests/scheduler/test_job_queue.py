"""Which job goes next, with no process."""

from types import SimpleNamespace

import pytest

from barca_core.metadata.locks import Locks
from barca_core.project.project import find_project
from barca_core.scheduler.job_queue import JobQueue
from barca_core.scheduler.jobs import Job


@pytest.fixture
def pool(tmp_path):
    """Two pretend workers."""
    locks, workers = Locks(find_project(str(tmp_path))), []
    launcher = SimpleNamespace(size=2, capacity=2, shares_disk=True)
    queue = JobQueue(launcher, SimpleNamespace(locks=locks), None, None, workers)

    def start():
        for source, lock in queue.startable():
            workers.append(SimpleNamespace(job=source.take(2, reused=True, alone=False), working=True, lock=lock))
        return [worker.job for worker in workers]

    def finish():
        if lock := workers.pop(0).lock:
            locks.release(lock)

    yield SimpleNamespace(queue=queue, start=start, finish=finish)
    locks.close()


@pytest.mark.parametrize("needs", [{"lock": "one", "weight": 1}, {"weight": 2}], ids=["lock", "weight"])
def test_a_long_queue_is_served_in_order_without_being_walked(pool, needs):
    looks = []

    class Counted(Job):
        def __getattribute__(self, name):
            looks.append(name == "exhausted")
            return super().__getattribute__(name)

    jobs = [Counted((), **needs) for _ in range(200)]
    for job in jobs:
        pool.queue.add(job, first=False)
    for job in jobs:
        assert pool.start() == [job]
        pool.finish()
    assert pool.queue.length == 0
    assert sum(looks) <= 5 * len(jobs)


def test_a_job_that_waits_for_a_lock_lets_later_ones_pass(pool):
    holder, waiter, free = Job((), lock="one"), Job((), lock="one"), Job(())
    for job in (holder, waiter, free):
        pool.queue.add(job, first=False)
    assert pool.start() == [holder, free]
    pool.finish()
    assert pool.start() == [free, waiter]
