"""What a step can leave behind in Python's own modules. One that is not listed here may hold anything."""

import io
import os
import sys
from typing import Any

from barca_core.plugin.state import UNKNOWN, LibraryState, RandomGenerator
from barca_core.worker.isolation.generators import PythonGenerator


class _Stateless(LibraryState):
    """A module that keeps nothing between calls but what `ProcessState` holds, and what these names change."""

    vouched = True

    def __init__(self, stateful_names: str = "") -> None:
        self.stateful_names = frozenset(stateful_names.split())

    def content(self, value: Any) -> object:
        if isinstance(value, io.StringIO | io.BytesIO):
            return value.closed or (value.tell(), value.getvalue())
        if isinstance(value, io.IOBase):
            return value.closed or not (value.readable() and value.seekable()) or value.tell()
        return bytes(value) if type(value) is bytearray else None if value is os.environ else UNKNOWN


class _Random(_Stateless):
    """`random`, whose generators are put back."""

    def content(self, value: Any) -> object:
        return None

    def generator(self, value: Any) -> RandomGenerator | None:
        random = sys.modules["random"]
        return None if isinstance(value, random.SystemRandom) else PythonGenerator(value)

    def global_generators(self) -> dict[str, RandomGenerator]:
        return {"random": PythonGenerator(sys.modules["random"].random.__self__)}


class _MappedMemory(_Stateless):
    """`mmap`. A large map is not compared, like a library's own object."""

    def content(self, value: Any) -> object:
        return value.closed or ((value.tell(), value[:]) if len(value) <= 1 << 20 else UNKNOWN)


class _ContextVariables(LibraryState):
    """`contextvars`. A variable's value is kept with the thread, and is the project's all the same."""

    def content(self, value: Any) -> object:
        return [value.get(self)] if type(value).__name__ == "ContextVar" else UNKNOWN


class _Logging(_Stateless):
    """`logging`, whose loggers are all compared."""

    def settings(self) -> object:
        root = sys.modules["logging"].root
        loggers = [root, *root.manager.loggerDict.values()]
        return root.manager.disable, [
            (each, each.level, each.propagate, each.disabled, [*each.filters], [*map(_handler_settings, each.handlers)])
            for each in loggers
            if hasattr(each, "level")
            and (each.level or each.handlers or each.filters or each.disabled or not each.propagate)
        ]

    def held(self) -> list[object]:
        root = sys.modules["logging"].root
        loggers = [each for each in (root, *root.manager.loggerDict.values()) if hasattr(each, "level")]
        handlers = [handler for each in loggers for handler in each.handlers]
        filters = [test for each in (*loggers, *handlers) for test in each.filters]
        parts = [*handlers, *filters, *(each.formatter for each in handlers)]
        buffers = [each.stream for each in handlers if isinstance(vars(each).get("stream"), io.StringIO)]
        return [each for each in parts if type(each).__module__ != "logging"] + buffers

    def content(self, value: Any) -> object:
        return None if isinstance(value, sys.modules["logging"].Logger) else UNKNOWN


def _handler_settings(handler: Any) -> object:
    return vars(handler).copy(), [*handler.filters], handler.formatter and vars(handler.formatter).copy()


_PURE = """
abc base64 binascii bisect builtins bz2 cmath collections contextlib copy dataclasses datetime enum errno fnmatch
fractions functools glob gzip hashlib heapq hmac io itertools json lzma math numbers operator pathlib pprint re reprlib
stat statistics string struct textwrap types typing unicodedata uuid zlib
"""
_OS = _Stateless(
    "dup2 fork nice putenv register_at_fork sched_setaffinity sched_setparam sched_setscheduler setegid seteuid setgid "
    "setgroups setpgid setpriority setregid setreuid setsid setuid unsetenv"
)
STATES: dict[str, LibraryState] = {
    **dict.fromkeys(_PURE.split(), _Stateless()),
    **dict.fromkeys(("os", "posix", "posixpath", "genericpath"), _OS),
    "csv": _Stateless("field_size_limit register_dialect unregister_dialect"),
    "shutil": _Stateless("register_archive_format register_unpack_format"),
    "time": _Stateless("tzset"),
    "random": _Random(),
    "contextvars": _ContextVariables(),
    "mmap": _MappedMemory(),
    "logging": _Logging("addLevelName captureWarnings config setLogRecordFactory setLoggerClass"),
    # Its functions only mark others, or hand work to other processes.
    "barca": _Stateless(),
    "barca_core": _Stateless(),
}
