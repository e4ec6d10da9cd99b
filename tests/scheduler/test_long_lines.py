"""Many nodes that wait for one lock, or for room."""

from types import SimpleNamespace

import pytest

from barca_core.metadata.locks import Locks
from barca_core.project.project import find_project
from barca_core.scheduler.jobs import Job
from barca_core.scheduler.line import Line


@pytest.mark.parametrize("needs", [{"lock": "one", "weight": 1}, {"weight": 2}], ids=["lock", "weight"])
def test_a_long_line_is_served_in_order_without_being_walked(tmp_path, needs):
    asked, started, seats = [], [], []

    class Counted(Job):
        @property
        def wants_worker(self):
            asked.append(self)
            return super().wants_worker

    def start(demand, lock):
        seats.append(SimpleNamespace(job=demand.take(2, True), working=True, lock=lock))
        started.append(demand)

    locks = Locks(find_project(str(tmp_path)))
    line = Line(SimpleNamespace(size=2, capacity=2, shares_disk=True), locks, print, None, seats)
    jobs = [Counted((), print, **needs) for _ in range(200)]
    for job in jobs:
        line.join(job, first=False)
    while line.length:
        line.admit(start)
        assert len(seats) == 1
        if lock := seats.pop().lock:
            locks.release(lock)
    locks.close()
    assert started == jobs
    assert len(asked) <= 2 * len(jobs)
