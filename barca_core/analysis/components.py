"""The strongly connected components of a graph, by Tarjan's algorithm with a stack of its own."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, Self, TypeVar

_DONE = 1 << 62


class Linked(Protocol):
    @property
    def children(self) -> Sequence[Self]: ...


T = TypeVar("T", bound=Linked)


def components(roots: Iterable[T]) -> list[list[T]]:
    """Every component that the roots reach, each after all those that it reaches."""
    found: list[list[T]] = []
    low: dict[T, int] = {}
    open_: list[T] = []
    for root in roots:
        if root in low:
            continue
        low[root] = 0
        open_.append(root)
        path: list[tuple[T, int, Iterator[T]]] = [(root, 0, iter(root.children))]
        while path:
            item, index, children = path[-1]
            for child in children:
                if child not in low:
                    low[child] = len(open_)
                    path.append((child, len(open_), iter(child.children)))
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


def set_bits(mask: int) -> Iterator[int]:
    digits = f"{mask:b}"[::-1]
    index = digits.find("1")
    while index >= 0:
        yield index
        index = digits.find("1", index + 1)
