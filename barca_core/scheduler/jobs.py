"""What the pool hands to workers."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from barca_core.model.messages import Answer, Outcome
from barca_core.model.nodes import Node


class JobSource(Protocol):
    """An entry in the job queue: it gives one job after another, which all need the same of a worker."""

    weight: int
    lock: str | None
    # Whether its jobs are for workers that share no disk with the command.
    on_outpost: bool
    # Whether it is in the queue, which keeps this up to date.
    queued: bool
    # Whether its jobs take no place in the pool, which the queue says too.
    is_past_pool: bool
    # Whether its jobs are steps under `concurrency=` or `rate=`.
    limited: bool
    # How many other nodes' steps may go to a worker together with its one step.
    most_bundled: int

    @property
    def node(self) -> Node | None:
        """Whose code its jobs import, if any."""

    @property
    def exhausted(self) -> bool: ...

    def take(self, workers: int, *, reused: bool, alone: bool) -> "Job":
        """Its next job, given how many workers share the work and whether one may run several steps."""


class Job:
    """One request to one worker, with one answer. It is its own `JobSource`."""

    on_outpost = queued = exhausted = limited = is_past_pool = False
    # Whether it writes a sink.
    exports = False
    # Whether the worker may keep its process for the node's later jobs.
    may_park = False
    timeout: float | None = None
    # If the worker died, this holds a fault that says how.
    answer: Answer | None = None
    # For `parallel`: the job that this is a branch of, and the branches that it is waiting for.
    parent: "Job | None" = None
    branches: "Sequence[Job]" = ()
    unanswered = 0
    most_bundled = 0
    # The line or bundle that it is part of, its place there, and what FOLLOWS said once the worker has gone on.
    line: Sequence[Node] = ()
    place = 0
    next_key: str | None = None

    def __init__(
        self, request: tuple[Any, ...], node: Node | None = None, *, weight: int = 0, lock: str | None = None
    ) -> None:
        self.request = request
        self.node = node
        self.name = node.id if node else "barca"
        self.weight = weight
        self.lock = lock

    def take(self, workers: int, *, reused: bool, alone: bool) -> "Job":
        self.exhausted = True
        return self

    def inputs(self) -> Iterable[bytes]:
        """The results that it loads."""
        return ()

    def step_of(self, row: int | None) -> str:
        """The step that printed, given the last tag in its output."""
        return self.name

    def advance(self, outcome: Outcome) -> None:
        """One of its steps has ended. Only jobs of steps have any."""

    def seconds_left(self) -> float:
        """An estimate, or 0 if there is none."""
        return 0.0
