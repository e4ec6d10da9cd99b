"""Bundles: the steps of several nodes that are ready together, in one message to a worker.

Like a line, a bundle spares tiny steps their round trips. A step may turn out slow, and must then hold up no other.
So the worker starts none after the bundle's time is up, and the scheduler queues the rest again.
"""

import time
from collections import deque
from collections.abc import Sequence

from barca_core.model.messages import BUNDLE
from barca_core.scheduler.jobs import Job

_SECONDS = 0.05


class Bundle:
    """Jobs of one step each, which a worker does in turn."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        line = [job.node for job in jobs if job.node]
        for place, job in enumerate(jobs):
            job.line, job.place = line, place
        # Those that the worker has not gone on to.
        self.waiting = deque(jobs[1:])
        self._until = time.monotonic() + _SECONDS
        self.request = BUNDLE, self._until, [job.request for job in jobs]

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() > self._until
