"""A node's partition keys, as the coordinator holds them: labelled, sorted, and without the user's objects."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

from barca_core.model.errors import UsageError
from barca_core.model.messages import Key

if TYPE_CHECKING:
    from barca_core.values.libraries import DataLibraries

MAX_KEYS = 5_000_000


class KeyListing(NamedTuple):
    """One dimension's keys in declared order and, if they come from a dict, a version of each one's value."""

    keys: Sequence[Key]
    versions: Sequence[str] | None = None


class Keys:
    """The cross product of some dimensions, in key order. It is worked out only if more than `digest` is asked for."""

    def __init__(
        self,
        names: tuple[str, ...],
        digest: str,
        place: str,
        load: Callable[[], list[Sequence[Key]]],
        load_all: Callable[[], list[Sequence[Key]]] | None = None,
    ) -> None:
        """`load_all` is given if `--partition` narrows these keys, and has those that it leaves out too."""
        self.names = names
        self.digest = digest
        self.narrowed = load_all is not None
        self.load_all = load_all or load
        self._place = place
        self._load = load

    @cached_property
    def _columns(self) -> list[Sequence[Key]]:
        columns = self._load()
        if prod(map(len, columns)) > MAX_KEYS:
            raise too_many_keys(self._place)
        return columns

    @cached_property
    def _ordered(self) -> list[list[Key]]:
        return list(map(_sorted, self._columns))

    @cached_property
    def rows(self) -> list[tuple[Key, ...]]:
        return list(product(*self._ordered))

    @cached_property
    def labels(self) -> list[str]:
        texts = [
            [f"{name}={key if type(key) is str else key[0]}" for key in keys]
            for name, keys in zip(self.names, self._ordered, strict=True)
        ]
        labels = texts[0] if len(texts) == 1 else list(map(",".join, product(*texts)))
        if len(set(labels)) < len(labels):
            twice = Counter(labels).most_common(1)[0][0]
            raise UsageError(
                f"{self._place}: two partition keys have the label '{twice}'.",
                "List each key once. Keys are told apart by their text, so 7 and '7' clash too.",
            )
        return labels

    @cached_property
    def marks(self) -> list[str]:
        """What each key adds to a hash."""
        marks = [[repr(key if type(key) is str else key[:2]) for key in keys] for keys in self._ordered]
        return marks[0] if len(marks) == 1 else list(map(",".join, product(*marks)))

    def in_declared_order(self, rows: list[int]) -> list[int]:
        if len(rows) < 2:
            return rows
        places = [{key: place for place, key in enumerate(keys)} for keys in self._columns]
        return sorted(rows, key=lambda row: tuple(map(dict.__getitem__, places, self.rows[row])))

    def rows_in(self, other: "Keys") -> Sequence[int | None]:
        """For each row, the row of `other` that has the same keys, where `other` has only some of the dimensions."""
        if other is self:
            return range(len(self.rows))
        found = {tuple(map(text, key)): row for row, key in enumerate(other.rows)}
        places = [self.names.index(name) for name in other.names]
        return [found.get(tuple(text(key[place]) for place in places)) for key in self.rows]


# The single step of a node with no partitions.
UNPARTITIONED = Keys((), "", "", list)


def step_id(node_id: str, label: str) -> str:
    return f"{node_id}[{label}]" if label else node_id


def too_many_keys(place: str) -> UsageError:
    return UsageError(f"{place}: there are more than {MAX_KEYS:,} partition keys.", "Use fewer, coarser keys.")


def text(key: Key) -> str:
    return key if isinstance(key, str) else key[0]


def encode(value: Any, libraries: "DataLibraries | None") -> Key:
    if type(value) is str:
        return value
    if value is None or type(value) in (bool, float) or (type(value) is int and abs(value) < 2**63):
        return str(value), type(value).__name__, _order(value), value
    import pickle

    from barca_core.values.fingerprint import fingerprint

    return str(value), fingerprint(value, libraries, ordered=True), _order(value), pickle.dumps(value)


def decode(key: Key) -> Any:
    if isinstance(key, str):
        return key
    if not isinstance(key[3], bytes):
        return key[3]
    import pickle

    return pickle.loads(key[3])


def _order(value: Any) -> tuple[Any, ...]:
    """Numbers, then text, then tuples. Dates sort as their text does."""
    if isinstance(value, tuple):
        return 2, tuple(map(_order, value))
    if type(value) is int and abs(value) < 2**63:
        return 0, value, ""
    if hasattr(type(value), "__float__") and not isinstance(value, str):
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            return 1, str(value)
        if number == number:
            return 0, number, str(value)
    return 1, str(value)


def _sorted(keys: Sequence[Key]) -> list[Key]:
    if set(map(type, keys)) <= {str}:
        return sorted(keys)
    return sorted(keys, key=lambda key: (1, key) if isinstance(key, str) else key[2])
