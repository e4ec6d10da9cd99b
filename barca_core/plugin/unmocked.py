"""Private copies of `os` and `time`, for code that runs in the middle of a step.

A step may replace `os.getcwd` or `time.time_ns` with a mock, which must be called by the step alone.
"""

import genericpath
import os
import time
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING

__all__ = ["os", "time"]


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


if not TYPE_CHECKING:
    os, time = _copy(os), _copy(time)
    os.path = _copy(os.path, os=os, genericpath=_copy(genericpath, os=os))
