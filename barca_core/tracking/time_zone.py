"""Sees the conversions to and from local time that the project's code makes."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from barca_core.tracking.recorder import Recorder
from barca_core.tracking.stack import package_of
from barca_core.tracking.wrapping import Function, replace

IsLocal = Callable[..., bool]

# Libraries whose job is to convert for their caller.
_AGENTS = ("dateutil", "arrow", "pendulum")
# These read attributes of the module `time` or the system's files, which no wrapper sees.
_LOOKUPS = ("time.tzname", "time.altzone", " time.timezone", "(time.timezone", "-time.timezone", "tzlocal")


def _always(*_args: Any, **_options: Any) -> bool:
    return True


def _lacks_zone(place: int) -> IsLocal:
    return lambda *args, **options: (args[place] if len(args) > place else options.get("tz")) is None


def _is_naive(*args: Any, **_options: Any) -> bool:
    return bool(args) and getattr(args[0], "tzinfo", None) is None


# By module and class, the functions that may convert, each with whether a call with some arguments does.
_CONVERSIONS: dict[tuple[str, str], dict[str, IsLocal]] = {
    ("time", ""): {
        **dict.fromkeys(("localtime", "mktime", "ctime"), _always),
        "asctime": lambda *args: not args,
        "strftime": lambda *args: len(args) < 2,
    },
    ("datetime", "date"): dict.fromkeys(("today", "fromtimestamp"), _always),
    ("datetime", "datetime"): {
        "now": _lacks_zone(1),
        "fromtimestamp": _lacks_zone(2),
        "timestamp": _is_naive,
        "astimezone": lambda *args, **options: _is_naive(*args) or _lacks_zone(1)(*args, **options),
    },
}


class TimeZoneTracker:
    """Records that a step has used the local time zone.

    It wraps only the functions that the project names, since a wrapper makes one several times as slow.
    """

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        # The step and the function of the latest call that was looked into. A loop's others need no look.
        self._latest: tuple[object, object] = None, None
        # Whether every step may have read the zone.
        self.is_looked_up = False

    def install(self) -> None:
        """Once the project's modules are known."""
        stack = self._recorder.stack
        self.is_looked_up = any(map(stack.mentions, _LOOKUPS))
        has_agent = any(stack.mentions(f"import {name}") or stack.mentions(f"from {name}") for name in _AGENTS)
        for (module, name), functions in _CONVERSIONS.items():
            for function, is_local in functions.items():
                is_named = has_agent or stack.mentions(function if module == "time" else f".{function}")
                if is_named and module not in (each.name for each in stack.modules.values()):
                    owner = getattr(import_module(module), name) if name else sys.modules[module]
                    replace(owner, function, partial(self._wrapper, is_local))

    def _wrapper(self, is_local: IsLocal, original: Function) -> Function:
        recorder = self._recorder

        def convert(*args: Any, **options: Any) -> Any:
            if is_local(*args, **options):
                code = sys._getframe(1).f_code
                if self._latest[0] is not recorder.step or self._latest[1] is not code:
                    self._latest = recorder.step, code
                    recorder.observe(self._note)
            return original(*args, **options)

        return convert

    def _note(self) -> None:
        caller = self._recorder.caller()
        if caller and (not caller.through or package_of(caller.through[-1]) in _AGENTS):
            self._recorder.read_time_zone()
        else:
            self._latest = None, None
