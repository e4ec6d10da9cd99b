"""Turns what a user wrote or returned as partition keys into a `KeyListing`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from barca_core.analysis.evaluation import OverBudget, evaluate, length_of
from barca_core.cache.keys import KeyListing, encode
from barca_core.model.errors import BarcaError, UsageError
from barca_core.model.keys import MAX_KEYS, Key, too_many_keys
from barca_core.model.markers import Periods
from barca_core.model.nodes import Node

if TYPE_CHECKING:
    from barca_core.values.libraries import DataLibraries


class _NumberKeys(Sequence[Key]):
    """The keys of a `range`. They are built on first use, which comes after a node's dimensions have been counted."""

    def __init__(self, numbers: range) -> None:
        self._numbers = numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._keys)

    def __getitem__(self, place: Any) -> Any:
        return self._keys[place]

    @cached_property
    def _keys(self) -> list[Key]:
        return [encode(number, None) for number in self._numbers]


def list_values(values: Any, node: Node, libraries: "DataLibraries | None" = None) -> KeyListing:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise UsageError(
            f"{node.place}: the partition keys from '{node.name}' are of type {type(values).__name__}.",
            'Give a list of keys, like ["emea", "apac"].',
        )
    if (length_of(values) or 0) > MAX_KEYS or len(listed := list(islice(values, MAX_KEYS + 1))) > MAX_KEYS:
        raise too_many_keys(node.place)
    return KeyListing([value if type(value) is str else encode(value, libraries) for value in listed])


def list_periods(declared: Periods, node: Node) -> KeyListing:
    from barca_core.model.periods import time_range, time_remedy

    try:
        return KeyListing((), range=time_range(*declared.arguments))
    except ValueError as error:
        message = f"{node.place}: {declared.unit}(...) is not valid: {error}."
        raise UsageError(message, time_remedy(declared.unit)) from None


def list_result(value: Any, node: Node, libraries: "DataLibraries | None" = None) -> KeyListing:
    """The keys that `partitions_from(node)` gives."""
    if libraries and libraries.type_of(value):
        raise UsageError(
            f"{node.place}: '{node.name}' returned a table, and partitions_from needs a list or a dict.",
            "Return the column that holds the keys, as a list.",
        )
    listing = list_values(value, node, libraries)
    if not isinstance(value, Mapping):
        return listing
    from barca_core.values.fingerprint import fingerprint, fingerprints

    if node.traits.observes:
        return KeyListing(listing.keys, fingerprints(value.values(), libraries))
    if node.cutoff:
        return KeyListing(listing.keys, [fingerprint(item, libraries, ordered=True) for item in value.values()])
    return KeyListing(listing.keys, ())


def list_pure(code: str, node: Node) -> KeyListing:
    """Evaluate an expression that reaches only literals and pure builtins, which needs no import."""
    try:
        values = evaluate(code)
        if type(values) is range and len(values) <= MAX_KEYS:
            return KeyListing(_NumberKeys(values))
        return list_values(values, node)
    except OverBudget as error:
        raise UsageError(
            f"{node.place}: the expression in partitions(...) {error}. The limit is {MAX_KEYS:,} partition keys.",
            "Use fewer, coarser keys.",
        ) from None
    except (BarcaError, MemoryError):
        raise
    except Exception as error:
        raise UsageError(
            f"{node.place}: the partition keys of '{node.name}' raised {type(error).__name__}: {error}",
            "Correct the expression in partitions(...).",
        ) from None
