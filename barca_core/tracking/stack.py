"""Who is behind a read: the user's code, a library at the user's request, or a library for its own purposes."""

import sys
from collections.abc import Iterable
from io import FileIO
from types import CodeType, FrameType

from barca_core.model.nodes import Module
from barca_core.model.tuples import NamedTuple
from barca_core.plugin.tracking import Caller
from barca_core.plugin.unmocked import os

_USER, _LIBRARY, _MACHINERY, _BARCA, _RUNNER, _TRACKING = range(6)
# Whatever is read below these is about code, not data.
_MACHINERY_MODULES = (
    *("importlib._bootstrap", "_frozen_importlib", "importlib.metadata", "importlib_metadata", "pkg_resources"),
    *("zipimport", "traceback", "warnings", "_py_warnings", "sysconfig", "ctypes.util"),
)
# These call what the user handed over, which may be a library's function.
_RUNNER_MODULES = ("barca_core.worker.steps", "barca_core.worker.branches")
_TRACKING_FOLDER = os.path.dirname(__file__) + "/"
# No code of the project's calls into it, so a search for such frames can end there.
_STEPS_FILE = os.path.normpath(f"{_TRACKING_FOLDER}../worker/steps.py")
# The name of a frame that stands for a cache around a library's function, on the line that made it.
CACHED_CALL = "<cached>"


class Place(NamedTuple):
    """A line whose reads later steps inherit, since its value outlives a step: one that runs at import, or a memo."""

    # As in `Module.path`.
    file: str
    line: int


def passes(caller: Caller, *packages: str) -> bool:
    return any(package_of(frame) in packages for frame in caller.through)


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


class CallStack:
    """Tells from the frames of a thread whose code is running."""

    def __init__(self, root: str, plugins: Iterable[str]) -> None:
        """`plugins` are the top-level packages of all providers. Those named like the built-in ones count as ours."""
        self.own_packages = {"barca", "barca_core", *(name for name in plugins if name.startswith("barca_"))}
        # By absolute path.
        self.modules: dict[str, Module] = {}
        self._sources = b""
        folders = [
            os.path.dirname(os.__file__),
            *(p for p in sys.path if p.endswith(("site-packages", "dist-packages"))),
        ]
        self.installed = tuple(folder + "/" for folder in folders if not f"{root}/".startswith(folder + "/"))
        # The package of the step's `Node.runner`. It reads on the user's behalf, whatever it is called.
        self.runner_package = ""
        # The modules of plugins that report to the recorder.
        self.tracking_parts: set[str] = set()
        self._roles: dict[str, int] = {}
        self._recorded: dict[str, set[str]] = {}

    def know(self, modules: dict[str, Module]) -> None:
        self.modules, self._sources = modules, b"\0".join([module.source for module in modules.values()])

    def is_installed(self, path: str) -> bool:
        """Whether a source file belongs to Python or to an installed package."""
        if path.startswith(self.installed) or "/site-packages/" in path:
            return True
        folders = (folder for folder in map(str, sys.path) if path.startswith(f"{folder}/"))
        return any(path[len(folder) + 1 :] in self._files_installed_in(folder) for folder in folders)

    def is_users(self, module: str, path: str) -> bool:
        return not (self._is_barcas(module) or self.is_installed(path))

    def mentions(self, word: str) -> bool:
        """Whether the project's source has this text anywhere."""
        return os.fsencode(word) in self._sources

    def caller(self, frame: FrameType | None) -> Caller | None:
        """None if barca or Python's import machinery is at work."""
        through: list[FrameType] = []
        while frame:
            role = self._role(frame)
            if role == _USER:
                break
            if role == _LIBRARY or (role == _BARCA and package_of(frame) == self.runner_package):
                through.append(frame)
            elif role == _RUNNER:
                return Caller(None, through)
            elif role != _TRACKING and frame.f_code.co_name != "get_data":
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
                    places.append(Place(module.path, line))
                else:
                    first = next((first for first, last in module.remembers if first <= line <= last), None)
                    if first or frame.f_code.co_name == CACHED_CALL:
                        places.append(Place(module.path, first or line))
            elif file == _STEPS_FILE:
                break
            frame = frame.f_back
        return places, importing

    def _is_barcas(self, module: str) -> bool:
        return module.partition(".")[0] in self.own_packages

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
        # A library calls back into its plugin's part, too.
        if (
            file.startswith(_TRACKING_FOLDER)
            or name in self.tracking_parts
            or (self._is_barcas(name) and name.endswith(".tracking"))
        ):
            return _TRACKING
        if name.startswith(_MACHINERY_MODULES):
            return _MACHINERY
        if self._is_barcas(name):
            return _RUNNER if name in _RUNNER_MODULES else _BARCA
        return _LIBRARY if name.partition(".")[0] in sys.stdlib_module_names or self.is_installed(file) else _USER

    def _files_installed_in(self, folder: str) -> set[str]:
        if folder not in self._recorded:
            files = self._recorded[folder] = set()
            for name in os.listdir(folder) if os.path.isdir(folder) else ():
                if name.endswith(".dist-info") and os.path.isfile(record := f"{folder}/{name}/RECORD"):
                    with FileIO(record) as file:
                        files.update(line.partition(",")[0] for line in os.fsdecode(file.readall()).splitlines())
        return self._recorded[folder]
