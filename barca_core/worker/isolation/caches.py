"""Makes a memo like any other of a cache around a library's function, as in `functools.cache(pandas.read_csv)`.

Its calls pass through no code of the project's, so nothing would show what it reads or returns as it is filled. The
cache is given a function in between, which counts as written on the line that made the cache.
"""

import functools
import sys
from collections.abc import Container
from types import FrameType, FunctionType, MethodType
from typing import Any

from barca_core.tracking.stack import CACHED_CALL
from barca_core.tracking.wrapping import Function, replace
from barca_core.worker.isolation.fills import MemoFills

_BETWEEN = """
def around(function):
    def cached(*args, **options):
        with PLACEHOLDER.filling():
            return PLACEHOLDER.returned(function(*args, **options))
    return cached
"""


def watch_caches(project: Container[str], fills: MemoFills) -> None:
    def decorate(decorator: Function, frame: FrameType, function: Any) -> Any:
        if _home(function) in project:
            return decorator(function)
        cache = decorator(functools.update_wrapper(_between(function, frame, fills), function))
        cache.__wrapped__ = function
        return cache

    def watching(original: Function) -> Function:
        def lru_cache(maxsize: Any = 128, typed: bool = False) -> Any:
            frame = sys._getframe(1)
            if frame.f_globals is vars(functools) and frame.f_back:
                frame = frame.f_back
            if frame.f_globals.get("__name__", "") not in project:
                return original(maxsize, typed)
            if callable(maxsize):
                return decorate(original(typed=typed), frame, maxsize)
            return functools.partial(decorate, original(maxsize, typed), frame)

        return lru_cache

    replace(functools, "lru_cache", watching)


def _home(function: Any) -> str:
    while isinstance(function, MethodType | functools.partial):
        function = function.__func__ if isinstance(function, MethodType) else function.func
    return str(function.__globals__.get("__name__")) if type(function) is FunctionType else ""


def _between(function: Function, frame: FrameType, fills: MemoFills) -> Function:
    from barca_core.worker.isolation.memos import PLACEHOLDER, compile_at

    scope: dict[str, Any] = {}
    source = _BETWEEN.replace("PLACEHOLDER", repr(PLACEHOLDER))
    exec(compile_at(source, frame.f_code.co_filename, frame.f_lineno), frame.f_globals, scope)
    cached: Function = scope["around"](function)
    constants = tuple(fills if each == PLACEHOLDER else each for each in cached.__code__.co_consts)
    cached.__code__ = cached.__code__.replace(co_name=CACHED_CALL, co_consts=constants)
    return cached
