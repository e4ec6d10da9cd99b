"""Turns what a user wrote or returned as partition keys into a `KeyListing`."""

import builtins
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

from barca_core.cache.keys import KeyListing, encode
from barca_core.graph.graph import PURE_BUILTINS
from barca_core.model.errors import BarcaError, UsageError
from barca_core.model.keys import MAX_KEYS, too_many_keys
from barca_core.model.markers import Periods
from barca_core.model.nodes import Node

if TYPE_CHECKING:
    from barca_core.values.libraries import DataLibraries


def list_values(values: Any, node: Node, libraries: "DataLibraries | None" = None) -> KeyListing:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise UsageError(
            f"{node.place}: the partition keys from '{node.name}' are of type {type(values).__name__}.",
            'Give a list of keys, like ["emea", "apac"].',
        )
    keys = [value if type(value) is str else encode(value, libraries) for value in islice(values, MAX_KEYS + 1)]
    if len(keys) > MAX_KEYS:
        raise too_many_keys(node.place)
    return KeyListing(keys)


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

    def bounded_range(*arguments: int) -> range:
        if (numbers := range(*arguments))[MAX_KEYS * 2 :]:
            raise too_many_keys(node.place)
        return numbers

    names: dict[str, Any] = {
        "__builtins__": {name: getattr(builtins, name) for name in PURE_BUILTINS} | {"range": bounded_range}
    }
    try:
        exec(code, names)
        return list_values(names["__keys__"], node)
    except BarcaError:
        raise
    except Exception as error:
        raise UsageError(
            f"{node.place}: the partition keys of '{node.name}' raised {type(error).__name__}: {error}",
            "Correct the expression in partitions(...).",
        ) from None
