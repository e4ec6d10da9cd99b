"""The decorators and their arguments. barca reads them from source, so each returns its function unchanged."""

from __future__ import annotations

import sys

from barca_core.model.markers import Batches, Group, PartitionValues, Periods, Reference, declared

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from datetime import date, tzinfo
    from typing import Any, Literal, Protocol, TypeVar, overload

    from barca_core.model.markers import Always, Manual, Schedule

    F = TypeVar("F", bound=Callable[..., Any])
    Upstream = Callable[..., Any] | Reference
    Freshness = type[Always] | type[Manual] | Always | Manual | Schedule
    Zone = str | tzinfo
    Batch = int | Literal["all"] | Batches

    class AssetDecorator(Protocol):
        """The type of `asset`, for type checkers."""

        @overload
        def __call__(self, fn: F, /) -> F: ...

        @overload
        def __call__(
            self,
            *,
            name: str | None = None,
            inputs: Mapping[str, Upstream] = ...,
            partitions: Mapping[str, PartitionValues | Periods | Reference] = ...,
            serializer: str | None = None,
            freshness: Freshness = ...,
            timeout_seconds: float | None = None,
            retries: int = 1,
            retry_backoff: float = 0.0,
            env: Sequence[str] = (),
            weight: int = 1,
            concurrency: int | None = None,
            rate: str | None = None,
            lock: str | None = None,
            batch: Batch | None = None,
            isolation: Literal["key", "node"] | None = None,
            cutoff: bool = False,
            external: bool | None = None,
            track_reads: bool = True,
            files: Sequence[str] = (),
            max_age: str | None = None,
            lookback: int = 0,
            pin_after: int | None = None,
            description: str | None = None,
            tags: Mapping[str, str] | Sequence[str] = (),
            deterministic: bool = True,
        ) -> Callable[[F], F]: ...

    class StepDecorator(Protocol):
        """The type of `sensor` and `task`, for type checkers."""

        @overload
        def __call__(self, fn: F, /) -> F: ...

        @overload
        def __call__(
            self,
            *,
            name: str | None = None,
            inputs: Mapping[str, Upstream] = ...,
            partitions: Mapping[str, PartitionValues | Periods | Reference] = ...,
            serializer: str | None = None,
            freshness: Freshness = ...,
            timeout_seconds: float | None = None,
            retries: int = 1,
            retry_backoff: float = 0.0,
            env: Sequence[str] = (),
            weight: int = 1,
            concurrency: int | None = None,
            rate: str | None = None,
            lock: str | None = None,
            batch: Batch | None = None,
            isolation: Literal["key", "node"] | None = None,
            description: str | None = None,
            tags: Mapping[str, str] | Sequence[str] = (),
        ) -> Callable[[F], F]: ...


def unsafe(fn: F) -> F:
    """Mark a function as having side effects, for readers of the code. It changes nothing."""
    return fn


def _declare(fn: Any = None, /, **options: Any) -> Any:
    """Declare a function as a node of the graph. `barca docs assets` describes the keywords."""
    if "partitions" in options:
        caller = sys._getframe(1)
        declared.setdefault(caller.f_globals.get("__name__", ""), {})[caller.f_lineno] = options
    return unsafe if fn is None else fn


asset: AssetDecorator = _declare
"""A step whose result is cached."""
sensor: StepDecorator = _declare
"""A step that reports the version of something outside. It runs whenever it is needed."""
task: StepDecorator = _declare
"""A step that does something. It is never cached."""


def check(
    asset: Upstream,
    /,
    *,
    blocking: bool = True,
    name: str | None = None,
    inputs: Mapping[str, Upstream] | None = None,
    description: str | None = None,
    tags: Mapping[str, str] | Sequence[str] = (),
    retries: int = 1,
    timeout_seconds: float | None = None,
) -> Callable[[F], F]:
    """A test of each of an asset's results. It passes by returning None, True, or no rows."""
    return unsafe


def sink(
    path: str,
    /,
    *,
    serializer: str | None = None,
    partition_by: str | Sequence[str] | None = None,
    rows_per_file: int | None = None,
) -> Callable[[F], F]:
    """Under `@asset`: keep a copy of the result at a path or URL. A path that ends in `/` is a dataset."""
    return unsafe


def partitions(values: Iterable[Any], /) -> PartitionValues:
    """One step for each of these keys."""
    return PartitionValues(values)


def partitions_from(node: Upstream, /) -> Reference:
    """One step for each key of a partitioned node, or for each entry of the list or dict that a node returns."""
    return Reference(node)


def hourly(
    start: str | date, end: str | date | None = None, *, timezone: Zone = "UTC", current: bool = False
) -> Periods:
    """One step for each hour that has ended, and with `current`, for the running one. Its key is a `datetime`."""
    return Periods("hourly", start, end, timezone, current)


def daily(
    start: str | date, end: str | date | None = None, *, timezone: Zone = "UTC", current: bool = False
) -> Periods:
    """As `hourly`, for days. A key is a `date`."""
    return Periods("daily", start, end, timezone, current)


def weekly(
    start: str | date, end: str | date | None = None, *, timezone: Zone = "UTC", current: bool = False
) -> Periods:
    """As `hourly`, for weeks. A key is the `date` of a Monday."""
    return Periods("weekly", start, end, timezone, current)


def monthly(
    start: str | date, end: str | date | None = None, *, timezone: Zone = "UTC", current: bool = False
) -> Periods:
    """As `hourly`, for months. A key is the `date` of a first day."""
    return Periods("monthly", start, end, timezone, current)


def collect(
    node: Upstream, /, *, over: str | Sequence[str] | None = None, keys: bool = False, skip_failed: bool = False
) -> Reference:
    """As an input: the results of a partitioned node's keys, or of those along `over`, in a list sorted by key."""
    return Reference(node)


def window(
    node: Upstream,
    /,
    before: int = 0,
    after: int = 0,
    *,
    complete: bool = False,
    keys: bool = False,
    skip_failed: bool = False,
) -> Reference:
    """As an input: the results of the keys whose periods overlap the step's own, widened by so many of its periods."""
    return Reference(node)


def previous() -> Reference:
    """As an input: the node's own result for the period before, or None for the first."""
    return Reference(None)


def pick(node: Upstream, /, **keys: Any) -> Reference:
    """As an input: the result of one key, as in `pick(sales, region="emea")`."""
    return Reference(node)


def tagged(node: Upstream, tag: str, /) -> Reference:
    """As an input: the result that `barca tag` has given this name, whatever the asset would compute today."""
    return Reference(node)


def asset_ref(node_id: str, /) -> Reference:
    """A node named as "folder/file.py:function", without importing it."""
    return Reference(node_id)


def batches(groups: Iterable[Iterable[Any]], /, strict: bool = False) -> Batches:
    """Call the step once for each group of keys. A key in no group runs alone, or is an error if `strict`."""
    return Batches(groups, strict)


def batches_by(fn: Callable[[Any], Any], /, max_size: int | None = None) -> Batches:
    """Call the step once for all keys with an equal `fn(key)`."""
    return Batches(by=fn, max_size=max_size)


def group(name: str, /, *, members: Iterable[object], output: object, description: str = "") -> Group:
    """Show some nodes as one. It adds no step and changes no hash."""
    return Group(name, members, output, description)
