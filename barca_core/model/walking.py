"""Walks a graph of any depth, without recursion."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def reachable(starts: Iterable[T], next_to: Callable[[T], Iterable[T]]) -> set[T]:
    found = set(starts)
    waiting = list(found)
    while waiting:
        for each in next_to(waiting.pop()):
            if each not in found:
                found.add(each)
                waiting.append(each)
    return found
