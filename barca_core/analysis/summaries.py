"""Sums up what each item of a graph reaches, in one pass and at a bounded cost for each item.

Listing all that every item reaches would take time and memory in proportion to the square of the graph. So a set that
grows past `LIMIT` is replaced by `TOO_MANY`, which whoever reads it must take to mean "anything".
"""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import Any, TypeVar

T = TypeVar("T")
S = TypeVar("S")

LIMIT = 500
EMPTY: frozenset[Any] = frozenset()
TOO_MANY: frozenset[Any] = frozenset([object()])

_CHILDREN = attrgetter("children")
_DONE = 1 << 62


def bounded(items: Iterable[T]) -> frozenset[T]:
    found = frozenset(items)
    return TOO_MANY if len(found) > LIMIT else found or EMPTY


def bounded_union(sets: Iterable[frozenset[T]]) -> frozenset[T]:
    distinct = set(sets)
    return TOO_MANY if TOO_MANY in distinct else bounded(union(distinct))


def union(sets: Iterable[frozenset[T]]) -> frozenset[T]:
    distinct = set(sets)
    largest = max(distinct, key=len, default=EMPTY)
    distinct -= {largest, EMPTY}
    # Most items add nothing to what they reach, and then share its set.
    return largest if all(map(largest.issuperset, distinct)) else largest.union(*distinct)


def summarize(
    ordered: list[list[T]],
    own: Callable[[T], S],
    combine: Callable[[set[S]], S],
    children: Callable[[T], Iterable[T]] = _CHILDREN,
    anything: S | None = None,
) -> dict[T, S]:
    """For each item, the combination of `own` over it and all that it reaches. `ordered` is from `components`.

    `anything` is a summary that covers all others, and is given to a cycle of more than `LIMIT` items.
    """
    found: dict[T, S] = {}
    for members in ordered:
        pieces = set()
        for member in members:
            for child in children(member):
                if child in found:
                    pieces.add(found[child])
        if anything is not None and (len(members) > LIMIT or anything in pieces):
            summary = anything
        else:
            pieces.update(map(own, members))
            summary = combine(pieces) if len(pieces) > 1 else pieces.pop()
        for member in members:
            found[member] = summary
    return found


def components(roots: Iterable[T], children: Callable[[T], Iterable[T]] = _CHILDREN) -> list[list[T]]:
    """The strongly connected components that the roots reach, each after all those that it reaches.

    This is Tarjan's algorithm, with a stack of its own.
    """
    found: list[list[T]] = []
    low: dict[T, int] = {}
    open_: list[T] = []
    for root in roots:
        if root in low:
            continue
        low[root] = 0
        open_.append(root)
        path: list[tuple[T, int, Iterator[T]]] = [(root, 0, iter(children(root)))]
        while path:
            item, index, remaining = path[-1]
            for child in remaining:
                if child not in low:
                    low[child] = len(open_)
                    path.append((child, len(open_), iter(children(child))))
                    open_.append(child)
                    break
                if low[child] < low[item]:
                    low[item] = low[child]
            else:
                path.pop()
                if low[item] == index:
                    found.append(open_[index:])
                    del open_[index:]
                    for member in found[-1]:
                        low[member] = _DONE
                elif low[item] < low[path[-1][0]]:
                    low[path[-1][0]] = low[item]
    return found
