"""The objects that pipelines put in decorators. barca reads most of them from source, so they do very little.

Every pipeline imports this module, so it imports nothing at run time.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from datetime import datetime
    from typing import Any, Protocol

    class StepHost(Protocol):
        """What a worker does for the functions that a step can call."""

        def secret(self, name: str) -> str | None: ...

        def context(self) -> StepContext: ...

        def output_dir(self) -> str: ...

        def checkpoint_dir(self) -> str: ...


# Per module and line, the arguments that only importing can evaluate: `partitions=` and `batch=`.
declared: dict[str, dict[int, dict[str, Any]]] = {}
# Set in a worker, where `parallel` hands its branches to other workers.
run_branches: Callable[[Sequence[Callable[[], Any]]], list[Any]] | None = None
# Set in a worker.
running: StepHost | None = None
# Set in a worker, and in the children that it follows: gives a parameter's value, given its name and default.
read_param: Callable[[str, Any], Any] | None = None
# In the place of a parameter's value, or its default, where there is none.
UNSET: Any = object()


class Always:
    """Freshness: brought up to date by every command and tick that reaches it."""


class Manual:
    """Freshness: computed once, then pinned until it is named in `--refresh`."""


class Schedule:
    """Freshness: run by `barca serve` on a cron of five fields, or of six with seconds first."""

    def __init__(
        self,
        cron: str,
        /,
        *,
        max_failures: int | None = None,
        timeout_seconds: float | None = None,
        batch: int | str | None = None,
    ) -> None:
        self.cron = cron


class PartitionValues:
    """What `partitions` returns."""

    def __init__(self, values: Iterable[Any]) -> None:
        self.values = values


class Periods:
    """What `hourly`, `daily`, `weekly` and `monthly` return."""

    def __init__(self, unit: str, *arguments: Any) -> None:
        self.unit = unit
        self.arguments = arguments


class StepContext:
    """What `context` returns: which step is running, and for which stretch of time."""

    def __init__(
        self, period: tuple[datetime, datetime] | None, env: str, run_id: str, node: str, key: str | None, attempt: int
    ) -> None:
        self.period = period
        self.env = env
        self.run_id = run_id
        self.node = node
        self.key = key
        self.attempt = attempt


class Reference:
    """What stands for a node in `inputs=` or `partitions=`, such as `collect(sales)`."""

    def __init__(self, node: object) -> None:
        self.node = node


class Batches:
    """What `batches` and `batches_by` return."""

    def __init__(
        self,
        groups: Iterable[Iterable[Any]] = (),
        strict: bool = False,
        by: Callable[[Any], Any] | None = None,
        max_size: int | None = None,
    ) -> None:
        self.groups = groups
        self.strict = strict
        self.by = by
        self.max_size = max_size


class Group:
    """What `group` returns."""

    def __init__(self, name: str, members: Iterable[object], output: object, description: str) -> None:
        self.name = name
        self.members = members
        self.output = output
        self.description = description


class Failed:
    """Returned for one key by a batched step, to fail that key alone."""

    def __init__(self, reason: str = "") -> None:
        self.reason = reason


class ParallelError:
    """Stands in the results of `parallel` for a branch that raised. `error` holds the type and the message."""

    def __init__(self, error: str) -> None:
        self.error = error

    def __repr__(self) -> str:
        return f"ParallelError({self.error!r})"

    def __str__(self) -> str:
        return self.error


class BranchResultError(Exception):
    """The value of a branch of `parallel` can't be passed back to the step."""
