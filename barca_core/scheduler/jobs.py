"""What the crew hands to workers."""

from collections.abc import Callable
from typing import Any, Protocol

from barca_core.model.messages import Answer, Outcome
from barca_core.model.nodes import Node


class Demand(Protocol):
    """A source of jobs that all need the same of a worker."""

    # Whose code the jobs import, if any.
    node: Node | None
    weight: int
    lock: str | None
    # Whether the jobs are for workers that share no disk with the command.
    away: bool

    @property
    def wants_worker(self) -> bool: ...

    def take(self, workers: int, reused: bool) -> "Job":
        """Its next job, given how many workers share the work and whether one may run several steps."""

    @property
    def exhausted(self) -> bool: ...


class Job:
    """One request with one answer. It is its own demand."""

    def __init__(
        self,
        request: tuple[Any, ...],
        finish: Callable[[Answer], None],
        node: Node | None = None,
        *,
        name: str = "",
        weight: int = 0,
        lock: str | None = None,
    ) -> None:
        self.request = request
        # Called once. If the worker died, the answer holds a fault that says how.
        self.finish = finish
        self.node = node
        self.name = name or (node.id if node else "barca")
        self.weight = weight
        self.lock = lock
        self.away = False
        self.timeout: float | None = None
        self.exhausted = False
        # The branches that it is waiting for.
        self.children: list[Job] = []

    @property
    def wants_worker(self) -> bool:
        return not self.exhausted

    def take(self, workers: int, reused: bool) -> "Job":
        self.exhausted = True
        return self

    def speaker(self, row: int | None) -> str:
        """The step that printed, given the last tag in its output."""
        return self.name

    def report(self, outcome: Outcome) -> None:
        """Only jobs of steps have outcomes."""

    def seconds_left(self) -> float:
        """An estimate, or 0 if there is none."""
        return 0.0
