"""Module-level values as they were before a step, to compare with afterwards."""

from collections.abc import Callable, Container, Iterable, Mapping
from enum import IntEnum
from operator import is_
from typing import Any

_ABSENT = object()


class Difference(IntEnum):
    """What has happened to the values of a snapshot."""

    NONE = 0
    # Memos have given values to names or keys that had none.
    FILLED = 1
    CHANGED = 2


class Snapshot:
    """Shallow copies of many containers, whose items are compared by identity. A nested one has a copy of its own."""

    def __init__(self) -> None:
        # How much there is to compare, in items.
        self.size = 0
        self._mappings: list[tuple[Callable[[], Mapping[Any, Any]], dict[Any, Any]]] = []
        self._sequences: list[tuple[Any, list[Any]]] = []
        self._contents: list[tuple[Callable[[], object], object]] = []

    def add_mapping(self, read: Callable[[], Mapping[Any, Any]]) -> Iterable[Any]:
        self._mappings.append((read, saved := dict(read().items())))
        self.size += len(saved) + 1
        return *saved, *saved.values()

    def add_sequence(self, sequence: Any) -> Iterable[Any]:
        self._sequences.append((sequence, saved := list(sequence)))
        self.size += len(saved) + 1
        return saved

    def add_content(self, read: Callable[[], object], size: int = 1) -> None:
        """For what `==` compares."""
        self._contents.append((read, read()))
        self.size += size

    def include(self, other: "Snapshot") -> None:
        self._mappings += other._mappings
        self._sequences += other._sequences
        self._contents += other._contents

    def compare(self, filled: Container[int], kept: list[int]) -> Difference:
        """`filled` has the ids of the values that memos have made. Those found in a mapping are added to `kept`."""
        try:
            if any(read() != saved for read, saved in self._contents):
                return Difference.CHANGED
        except Exception:
            return Difference.CHANGED
        if not all(len(now) == len(saved) and all(map(is_, now, saved)) for now, saved in self._sequences):
            return Difference.CHANGED
        change = Difference.NONE
        for read, saved in self._mappings:
            now = read()
            if len(now) != len(saved) or not all(map(is_, now.values(), saved.values())) or list(now) != list(saved):
                change = max(change, _difference(now, saved, filled, kept))
        return change


def _difference(now: Mapping[Any, Any], saved: dict[Any, Any], filled: Container[int], kept: list[int]) -> Difference:
    if list(now)[: len(saved)] != list(saved):
        return Difference.CHANGED
    # Python keeps notes of its own under such names, as when it pickles an instance or shows a warning.
    new = {key: value for key, value in now.items() if value is not saved.get(key, _ABSENT) and not _is_dunder(key)}
    if any(saved.get(key) is not None or id(value) not in filled for key, value in new.items()):
        return Difference.CHANGED
    kept += map(id, new.values())
    saved.update(now)
    return Difference.FILLED if new else Difference.NONE


def _is_dunder(key: object) -> bool:
    return type(key) is str and key.startswith("__") and key.endswith("__")
