"""Looks through a large value for what JSON would change, and for lists and dicts that something else refers to.

Each pass over the items runs in C, and the items are sorted into columns, which mostly hold one type.
"""

import gc
from itertools import chain
from math import isfinite
from sys import getrefcount
from typing import Any

from barca_core.plugin import Unfit

INEXACT = "JSON would not give it back exactly"
_CONTAINERS = frozenset((list, dict))
_PLAIN = _CONTAINERS | {str, int, float, bool, type(None)}
_AT_ONCE = 1024
_MOST_COLUMNS = 256


def _most_references(containers: list[Any]) -> int:
    return max(map(getrefcount, containers))


def _references_when_unshared() -> int:
    parent: list[Any] = [[]]
    return _most_references(parent[:])


_UNSHARED = _references_when_unshared()


class ValueSurvey:
    """Walks a value to see that JSON holds it exactly, and whether any list or dict in it is shared.

    It raises Unfit for the types and floats that JSON lacks. orjson itself refuses odd keys, integers and cycles.
    """

    def __init__(self) -> None:
        # The ids of every group of lists and dicts in which one was shared.
        self._seen: set[int] = set()

    @property
    def is_tree(self) -> bool:
        """Whether each list and dict inside the value is referred to only by the one that holds it."""
        return not self._seen

    def add_value(self, value: Any) -> None:
        if _containers_among([value], 1):
            self._descend(_containers_among(_items_of([value]), 1))

    def add_run(self, value: list[Any], run: slice) -> None:
        """Part of a long list, which is then in the processor's cache for whatever comes next."""
        self._descend(_containers_among(value[run], 1))

    def _descend(self, groups: list[list[Any]]) -> None:
        while groups:
            groups += self._below(groups.pop())

    def _below(self, containers: list[Any]) -> list[list[Any]]:
        if _most_references(containers) == _UNSHARED:
            return _containers_among(gc.get_referents(*containers), len(containers))
        new = {id(each): each for each in containers if id(each) not in self._seen}
        self._seen.update(new)
        # The collector's view won't do here: from Python 3.13 it leaves out what is in a live object's `vars()`.
        return _containers_among(_items_of(list(new.values())), len(new)) if new else []


def _items_of(containers: list[Any]) -> list[Any]:
    return list(chain.from_iterable([each.values() if type(each) is dict else each for each in containers]))


def _containers_among(items: list[Any], rows: int) -> list[list[Any]]:
    """In groups. `items` are those of so many lists or dicts."""
    width, uneven = divmod(len(items), rows)
    by_column = not uneven and 1 < width <= min(rows, _MOST_COLUMNS)
    groups = []
    for column in [items[start::width] for start in range(width)] if by_column else [items]:
        kinds = set(map(type, column))
        if not kinds <= _PLAIN:
            raise Unfit(INEXACT)
        if float in kinds:
            floats = column if len(kinds) == 1 else [each for each in column if type(each) is float]
            if not isfinite(sum(floats)) and not all(map(isfinite, floats)):
                raise Unfit(INEXACT)
        if not kinds.isdisjoint(_CONTAINERS):
            inner = column if kinds <= _CONTAINERS else [each for each in column if type(each) in _CONTAINERS]
            groups += [inner[start : start + _AT_ONCE] for start in range(0, len(inner), _AT_ONCE)]
    return groups
