"""Private copies of `os` and `time`, for code that runs in the middle of a step.

A step may replace `os.getcwd` or `time.time_ns` with a mock, which must be called by the step alone.
"""

import genericpath
import os
import sys
import time
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

__all__ = ["UNWATCHED", "os", "time"]

# A `dir_fd` for an absolute path, which needs none. The kernel lets a call that has it through, unseen and at no cost.
UNWATCHED = 0x7BA2CA00 if sys.platform == "linux" else None


def _copy(module: ModuleType, **replaced: ModuleType) -> ModuleType:
    copy = ModuleType(module.__name__)
    scope = vars(copy)
    scope.update(vars(module), **replaced)
    for name, value in vars(module).items():
        if type(value) is FunctionType:
            if value.__globals__ is vars(module):
                scope[name] = FunctionType(value.__code__, scope, name, value.__defaults__, value.__closure__)
                scope[name].__kwdefaults__ = value.__kwdefaults__
            elif value.__module__ in replaced:
                scope[name] = getattr(replaced[value.__module__], name)
    return copy


def _unwatched(look: Callable[..., Any]) -> Callable[..., Any]:
    def look_unwatched(path: Any, **options: Any) -> Any:
        if type(path) is not str or not path:
            return look(path, **options)
        whole = path if path[0] == "/" else f"{os.getcwd()}/{path}"
        return look(whole, dir_fd=UNWATCHED, **options) if options else look(whole, dir_fd=UNWATCHED)

    return look_unwatched


if not TYPE_CHECKING:
    os, time = _copy(os), _copy(time)
    if UNWATCHED:
        os.stat, os.lstat, os.readlink = map(_unwatched, (os.stat, os.lstat, os.readlink))
    os.path = _copy(os.path, os=os, genericpath=_copy(genericpath, os=os))
