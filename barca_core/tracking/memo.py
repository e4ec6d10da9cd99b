"""Keeps the reads of each `lru_cache` call with its value, so that a step inherits only those of its own calls."""

import functools
from collections.abc import Callable
from itertools import count
from types import FunctionType
from typing import Any

from barca_core.tracking.recorder import Recorder
from barca_core.tracking.stack import Place, vocabulary


def install(recorder: Recorder) -> None:
    original: Any = functools._lru_cache_wrapper
    numbers = count(1)

    def make(function: Callable[..., Any], *settings: Any) -> Any:
        if not _is_plain_helper(function, recorder):
            return original(function, *settings)

        # `Stack.places` finds this frame by its name, and reads `place` from it.
        def compute(*args: Any, **options: Any) -> tuple[Any, Place]:
            place = ("", next(numbers))
            return function(*args, **options), place

        cached: Any = original(compute, *settings)
        held, clear = recorder.held, cached.cache_clear

        def helper(*args: Any, **options: Any) -> Any:
            value, place = cached(*args, **options)
            if place in held:
                recorder.observe(recorder.replay, (place,))
            recorder.lend(value, clear)
            return value

        vars(helper).update(cache_info=cached.cache_info, cache_clear=clear)
        return helper

    vars(functools)["_lru_cache_wrapper"] = make


def _is_plain_helper(function: object, recorder: Recorder) -> bool:
    if not isinstance(function, FunctionType) or function.__code__.co_filename not in recorder.stack.modules:
        return False
    code = function.__code__
    # A recursive function would pay for the two extra frames in depth and in speed.
    return code.co_name not in vocabulary(code)[0]
