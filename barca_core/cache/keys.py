"""A node's partition keys, as the coordinator holds them: labelled, sorted, and without the user's objects."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from itertools import count, product, repeat
from math import prod
from typing import TYPE_CHECKING, Any, TypeVar

from barca_core.model.errors import UsageError
from barca_core.model.keys import MAX_KEYS, Key, Period, too_many_keys
from barca_core.model.tuples import NamedTuple

if TYPE_CHECKING:
    from barca_core.cache.timelines import Timeline
    from barca_core.values.libraries import DataLibraries

T = TypeVar("T")


class KeyListing(NamedTuple):
    """One dimension's keys in declared order and, if they come from a dict, a version of each one's value."""

    keys: Sequence[Key]
    versions: Sequence[str] | None = None
    # For a time dimension, the fields of its `TimeRange` in place of keys.
    range: Sequence[Any] = ()


class Slice(NamedTuple):
    """Some of a node's keys: those with one of these texts in each named dimension, and a period in these spans."""

    texts: Mapping[str, frozenset[str]] = {}
    # Each a start and an end. None stands for all time.
    spans: tuple[Any, ...] | None = None

    def __str__(self) -> str:
        return repr(([(name, sorted(self.texts[name])) for name in sorted(self.texts)], self.spans))


ALL_KEYS: Sequence[Slice] = (Slice(),)


class Keys:
    """The cross product of some dimensions, in key order. It is worked out only if more than `digest` is asked for."""

    def __init__(
        self,
        columns: Mapping[str, Callable[[], Sequence[Key]]],
        digest: str,
        place: str,
        slices: Sequence[Slice] = ALL_KEYS,
        timeline: "Timeline | None" = None,
        time_name: str = "",
    ) -> None:
        """`columns` gives all keys of each dimension. Only those that lie in one of the slices are kept."""
        self.names = tuple(columns)
        self.digest = digest
        self.narrowed = slices is not ALL_KEYS
        # Those of its time dimension, if it has one.
        self.timeline, self.time_name = timeline, time_name
        self._place = place
        self._loaders = columns
        self._slices = slices

    def load_all(self) -> list[Sequence[Key]]:
        """Each dimension's keys, with those that the slices leave out."""
        return [load() for load in self._loaders.values()]

    @cached_property
    def _columns(self) -> list[Sequence[Key]]:
        columns = [self._column(name) for name in self.names]
        if prod(map(len, columns)) > MAX_KEYS:
            raise too_many_keys(self._place)
        return columns

    def _column(self, name: str) -> Sequence[Key]:
        slices = self._slices
        if self.timeline and name == self.time_name and all(each.spans is not None for each in slices):
            return self.timeline.keys([span for each in slices for span in each.spans or ()])
        if all(name in each.texts for each in slices):
            wanted = set().union(*(each.texts[name] for each in slices))
            return [key for key in self._loaders[name]() if text(key) in wanted]
        return self._loaders[name]()

    @cached_property
    def _ordered(self) -> list[Sequence[Key]]:
        return [
            keys if name == self.time_name else _sorted(keys)
            for name, keys in zip(self.names, self._columns, strict=True)
        ]

    @cached_property
    def _kept(self) -> list[int] | None:
        """The places in the cross product that lie in a slice, unless all do."""
        return sorted(self._places_in(self._slices)) if len(self._slices) > 1 and len(self.names) > 1 else None

    def _places_in(self, slices: Sequence[Slice]) -> set[int]:
        by_text = [{text(key): place for place, key in enumerate(keys)} for keys in self._ordered]
        found: set[int] = set()
        for texts, spans in slices:
            places = [0]
            for name, keys, known in zip(self.names, self._ordered, by_text, strict=True):
                own: Collection[int] = range(len(keys))
                if name in texts:
                    own = [known[each] for each in texts[name] if each in known]
                elif name == self.time_name and spans is not None:
                    own = [place for span in spans for place in _overlapping(keys, *span)]
                places = [before * len(keys) + place for before in places for place in own]
            found.update(places)
        return found

    def _only_kept(self, items: list[T]) -> list[T]:
        return items if self._kept is None else [items[place] for place in self._kept]

    @cached_property
    def rows(self) -> list[tuple[Key, ...]]:
        return self._only_kept(list(product(*self._ordered)))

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
        return self._only_kept(labels)

    @cached_property
    def marks(self) -> list[str]:
        """What each key adds to a hash."""
        marks = [[repr(key if type(key) is str else key[:2]) for key in keys] for keys in self._ordered]
        return self._only_kept(marks[0] if len(marks) == 1 else list(map(",".join, product(*marks))))

    @cached_property
    def periods(self) -> list[Period]:
        """Each row's, if there is a time dimension."""
        place = self.names.index(self.time_name)
        return [key[place][3] for key in self.rows]  # type: ignore[misc]

    def rows_within(self, slices: Sequence[Slice]) -> list[int]:
        places = self._places_in(slices)
        return [row for row, place in enumerate(self._kept or range(len(self.rows))) if place in places]

    def ranges(self, rows: Sequence[int]) -> list[str]:
        """The periods of these rows as `--partition` takes them, such as "day=2025-03-01..2025-03-09"."""
        place = self.names.index(self.time_name)
        runs: list[list[Any]] = []
        for period, key in sorted({self.periods[row]: self.rows[row][place] for row in rows}.items()):
            if runs and runs[-1][-1][3][1] == period[0]:
                runs[-1][1:] = [key]
            else:
                runs.append([key])
        return [f"{self.time_name}={'..'.join(map(text, ends))}" for ends in runs]

    def in_running_order(self, rows: list[int]) -> list[int]:
        """The newest first, and otherwise as declared."""
        if len(rows) < 2:
            return rows
        if self.timeline:
            starts = [period[0] for period in map(self.periods.__getitem__, rows)]
            return [row for _, row in sorted(zip(starts, rows, strict=True), key=lambda pair: (-pair[0], pair[1]))]
        return sorted(rows, key=self._declared_places.__getitem__)

    def equals_apart(self, rows: list[int]) -> list[list[int]]:
        """The rows in key order if they have periods, in groups where no two keys are equal, as `1` and `1.0` are."""
        groups: list[list[int]] = []
        seen: Counter[tuple[object, ...]] = Counter()
        for row in sorted(rows) if self.timeline else rows:
            alike = tuple(key if type(key) is str else key[4] for key in self.rows[row])
            groups += [[]] if seen[alike] == len(groups) else []
            groups[seen[alike]].append(row)
            seen[alike] += 1
        return groups

    @cached_property
    def _declared_places(self) -> list[tuple[int, ...]]:
        """For each row, those of its keys."""
        columns = zip(self._columns, self._ordered, strict=True)
        places = [map(dict(zip(declared, count())).__getitem__, ordered) for declared, ordered in columns]
        return self._only_kept(list(product(*places)))

    def texts_in(self, names: Sequence[str], fixed: Mapping[str, str] = {}) -> Iterator[tuple[str, ...]]:
        """For each row, its texts in these dimensions. Those of `fixed` stand in for its own."""
        rows = len(self.rows)
        columns = [repeat(fixed[name], rows) if name in fixed else self._texts(name) for name in names]
        return zip(*columns, strict=True) if columns else repeat((), rows)

    def _texts(self, name: str) -> list[str]:
        place = self.names.index(name)
        return [text(key[place]) for key in self.rows]

    def rows_in(self, other: "Keys", fixed: Mapping[str, str] = {}) -> Sequence[int | None]:
        """For each row, the row of `other` that has the same keys, where `other` has only some of the dimensions."""
        if other is self and not fixed:
            return range(len(self.labels))
        found = {texts: row for row, texts in enumerate(other.texts_in(other.names))}
        return list(map(found.get, self.texts_in(other.names, fixed)))


# The single step of a node with no partitions.
UNPARTITIONED = Keys({}, "", "")


def step_id(node_id: str, label: str) -> str:
    return f"{node_id}[{label}]" if label else node_id


def without_file(step: str) -> str:
    """Of "models/sales.sql:sales[day=1]", all after the colon. An id that names no file is left as it is."""
    return re.sub(r"^.*?\.[a-z]+:", "", step, count=1)


def period_of(key: Key) -> Period | None:
    return key[3] if type(key) is tuple and type(key[3]) is tuple else None


def _overlapping(keys: Sequence[Any], start: float, end: float) -> range:
    """The places of those keys of a time dimension whose periods share some time with a span."""
    return range(
        bisect_right(keys, start, key=lambda key: key[3][1]), bisect_left(keys, end, key=lambda key: key[3][0])
    )


def text(key: Key) -> str:
    return key if isinstance(key, str) else key[0]


def encode(value: Any, libraries: "DataLibraries | None") -> Key:
    if type(value) is str:
        return value
    if value is None or type(value) in (bool, float) or (type(value) is int and abs(value) < 2**63):
        return str(value), type(value).__name__, _order(value), value, hash(value)
    import pickle

    from barca_core.values.fingerprint import fingerprint

    try:
        alike = hash(value)
    except TypeError:
        alike = id(value)
    return str(value), fingerprint(value, libraries, ordered=True), _order(value), pickle.dumps(value), alike


def decode(key: Key) -> Any:
    if isinstance(key, str):
        return key
    if period_of(key):
        from barca_core.model.periods import key_value

        return key_value(key[0])
    if not isinstance(key[3], bytes):
        return key[3]
    import pickle

    return pickle.loads(key[3])


def _order(value: Any) -> tuple[Any, ...]:
    """Numbers, then text, then tuples. Dates sort as their text does, in UTC if they have a zone."""
    if isinstance(value, datetime) and value.tzinfo:
        return 1, str(value.astimezone(UTC))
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
