"""Who is behind a read: the user's code, a library at the user's request, or a library for its own purposes."""

import os
import sys
from types import CodeType, FrameType
from typing import NamedTuple

from barca_core.model.nodes import Module

# Where a value may outlive its step: a file as in `Module.path` and a line.
Place = tuple[str, int]

_USER, _LIBRARY, _MACHINERY, _BARCA, _RUNNER, _WATCH = range(6)
# Whatever is read below these is about code, not data.
_MACHINERY_MODULES = (
    *("importlib._bootstrap", "_frozen_importlib", "importlib.metadata", "importlib_metadata", "pkg_resources"),
    *("zipimport", "traceback", "warnings", "_py_warnings", "sysconfig", "ctypes.util"),
)
# These call what the user handed over, which may be a library's function.
_RUNNER_MODULES = ("barca_core.worker.steps", "barca_core.worker.branches")
_WATCH_FOLDER = os.path.dirname(__file__) + "/"


class Caller(NamedTuple):
    # The innermost frame of the user's code. A thread or a branch that runs a library's function has none.
    user: FrameType | None
    # The library frames between that and the read, innermost first.
    through: list[FrameType]

    @property
    def function(self) -> str:
        """The name of the library function that the user's code called, or "" if it made the read itself."""
        return self.through[-1].f_code.co_name if self.through else ""

    def passes(self, *modules: str) -> bool:
        return any(package_of(frame) in modules for frame in self.through)

    def mentions(self, text: str) -> bool:
        """Whether the user's code handed the library this text, or a path that starts with it."""
        if not self.through:
            return True
        values = list(self.through[-1].f_locals.values())
        values += [item for value in values if type(value) in (tuple, list) for item in value[:20]]
        return any(text in str(value) for value in values if isinstance(value, str | os.PathLike))


def vocabulary(code: CodeType) -> tuple[set[str], set[str]]:
    """The names and the strings in a function, with those of its lambdas and comprehensions."""
    codes = [code]
    for each in codes:
        codes += (constant for constant in each.co_consts if isinstance(constant, CodeType))
    constants = (c for each in codes for one in each.co_consts for c in (one if isinstance(one, tuple) else (one,)))
    names = {name for each in codes for name in (*each.co_names, *each.co_freevars)}
    return names, {constant for constant in constants if isinstance(constant, str)}


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


class Stack:
    def __init__(self, root: str) -> None:
        # By absolute path.
        self.modules: dict[str, Module] = {}
        folders = [
            os.path.dirname(os.__file__),
            *(p for p in sys.path if p.endswith(("site-packages", "dist-packages"))),
        ]
        self.installed = tuple(folder + "/" for folder in folders if not f"{root}/".startswith(folder + "/"))
        self._roles: dict[str, int] = {}
        self._recorded: dict[str, set[str]] = {}

    def is_installed(self, path: str) -> bool:
        """Whether a source file belongs to Python or to an installed package."""
        if path.startswith(self.installed) or "/site-packages/" in path:
            return True
        folders = (folder for folder in map(str, sys.path) if path.startswith(f"{folder}/"))
        return any(path[len(folder) + 1 :] in self._files_installed_in(folder) for folder in folders)

    def caller(self) -> Caller | None:
        """None if barca or Python's import machinery is at work."""
        through: list[FrameType] = []
        frame: FrameType | None = sys._getframe(1)
        while frame:
            role = self._role(frame)
            if role == _USER:
                break
            if role == _LIBRARY:
                through.append(frame)
            elif role == _RUNNER:
                return Caller(None, through)
            elif role != _WATCH and frame.f_code.co_name != "get_data":
                return None
            frame = frame.f_back
        return Caller(frame, through)

    def has_user(self) -> bool:
        frame: FrameType | None = sys._getframe(1)
        while frame and self._role(frame) != _USER:
            frame = frame.f_back
        return frame is not None

    def places(self, frame: FrameType | None) -> tuple[list[Place], bool]:
        """The places on a stack that may keep what is being read, and whether one of them is a module's import."""
        places: list[Place] = []
        importing = False
        while frame:
            file = frame.f_globals.get("__file__", "")
            if module := self.modules.get(file):
                line = frame.f_lineno or 0
                if frame.f_code.co_name == "<module>":
                    importing = True
                    places.append((module.path, line))
                else:
                    first = next((first for first, last in module.remembers if first <= line <= last), None)
                    if first:
                        places.append((module.path, first))
            frame = frame.f_back
        return places, importing

    def _role(self, frame: FrameType) -> int:
        scope = frame.f_globals
        file = scope.get("__file__") or scope.get("__name__") or ""
        role = self._roles.get(file)
        if role is None:
            role = self._roles[file] = self._classify(file, str(scope.get("__name__")))
        return role

    def _classify(self, file: str, name: str) -> int:
        if file in self.modules:
            return _USER
        if file.startswith(_WATCH_FOLDER):
            return _WATCH
        if name.startswith(_MACHINERY_MODULES):
            return _MACHINERY
        if name == "barca" or name.startswith(("barca.", "barca_")):
            return _RUNNER if name in _RUNNER_MODULES else _BARCA
        return _LIBRARY if name.partition(".")[0] in sys.stdlib_module_names or self.is_installed(file) else _USER

    def _files_installed_in(self, folder: str) -> set[str]:
        if folder not in self._recorded:
            files = self._recorded[folder] = set()
            for name in os.listdir(folder) if os.path.isdir(folder) else ():
                if name.endswith(".dist-info") and os.path.isfile(record := f"{folder}/{name}/RECORD"):
                    with open(record, encoding="utf-8", errors="replace") as lines:
                        files.update(line.partition(",")[0] for line in lines)
        return self._recorded[folder]
