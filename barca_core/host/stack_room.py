"""Keeps Python from mapping and unmapping memory for each call that happens to cross the end of its stack."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_WORDS = 1 << 15


def with_stack_room(function: Function) -> Function:
    """For the outermost function of a process.

    Python keeps frames in blocks of 16 kB, and frees a block as soon as it is empty. Importing pandas can do so a
    thousand times. A larger frame gets a block of twice its size, whose other half holds the frames that it calls.
    """
    function.__code__ = function.__code__.replace(co_stacksize=_WORDS)
    return function
