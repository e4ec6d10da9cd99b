"""Notices when a step goes where Python's hooks can't follow: into compiled code or another program."""

import sys
from _thread import _count as count_threads
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Any

from barca_core.model.results import MISSING, AccessKind
from barca_core.plugin.files import NO_FILE, locate, look
from barca_core.plugin.unmocked import os
from barca_core.tracking.kernel.tracker import KernelTracker
from barca_core.tracking.names import is_direct
from barca_core.tracking.recorder import ProgramNote, Recorder

# barca's own compiled dependencies, which open no file.
_BARCAS = ("msgpack", "orjson", "tree_sitter")
# The compiled modules of the standard library that open files with no audit event. ctypes has one for its functions.
_STANDARD = ("_dbm", "_gdbm", "_tkinter")
_SUFFIXES = tuple(EXTENSION_SUFFIXES)


class NativeCodeTracker:
    """Asks for the kernel's help when it is needed. Failing that, it notes what it can, and what it can't."""

    def __init__(self, recorder: Recorder, kernel: KernelTracker) -> None:
        self._recorder, self._kernel = recorder, kernel
        # The top-level packages with compiled code that are loaded.
        self.packages: set[str] = set()
        # Those whose plugins say that they import quietly, and how many such imports are under way.
        self.quiet: set[str] = set()
        self._quiet_imports = 0
        self.handlers: dict[str, Callable[..., object]] = {
            "subprocess.Popen": lambda _program, words, folder, _env: self._start(words, folder),
            "os.posix_spawn": lambda _program, words, _env: self._start(words),
            "os.exec": lambda _program, words, _env: self._start(words),
            "os.system": lambda command: self._start([command]),
            "os.fork": kernel.require,
            "os.forkpty": kernel.require,
            "ctypes.dlsym": self._find_function,
        }

    def install(self) -> None:
        for name, module in list(sys.modules.items()):
            self.imported(name, getattr(module, "__dict__", {}).get("__file__"))

    def imported(self, module: str, path: object) -> None:
        if type(path) is str and path.endswith(_SUFFIXES) and not module.startswith(_BARCAS):
            package = module.partition(".")[0]
            if package not in sys.stdlib_module_names or package in _STANDARD:
                self._load(package)

    @contextmanager
    def importing_quietly(self) -> Iterator[None]:
        """The hundreds of calls that load such a library are made before the filter is installed, and not stopped."""
        self._quiet_imports += 1
        if self._recorder.tracks:
            self._kernel.preload()
        try:
            yield
        finally:
            self._quiet_imports -= 1
            if not self._quiet_imports or count_threads():
                self.resume()

    def resume(self) -> None:
        """A step or an import begins, and may call whatever is loaded."""
        if self.packages:
            self._kernel.require()

    def unwatched(self) -> Iterator[str]:
        """The packages that the project names, and whose reads neither the kernel nor a plugin tells of."""
        recorder = self._recorder
        if self.packages and self._kernel.obstacle and not recorder.is_filtered:
            claimed = {package for provider in recorder.registry.providers("library") for package in provider.claims}
            yield from (name for name in self.packages - claimed if recorder.stack.mentions(name))

    def _find_function(self, library: object, _name: object) -> None:
        if library is not getattr(sys.modules.get("ctypes"), "pythonapi", None):
            self._load("ctypes")

    def _load(self, package: str) -> None:
        self.packages.add(package)
        # Another thread could call it at once.
        if not (self._quiet_imports and package in self.quiet) or count_threads():
            self._kernel.require()

    def _start(self, given: Any, folder: Any = None) -> None:
        recorder, is_watched = self._recorder, self._kernel.require()
        caller = recorder.caller()
        if not caller or not is_direct(caller):
            return
        recorder.note(ProgramNote())
        words = [os.fsdecode(word) for word in ([given] if isinstance(given, str | bytes | os.PathLike) else given)]
        for variable in _variables_in(" ".join(words), recorder.environ):
            recorder.read_variable(variable)
        if not is_watched and (recorder.tracks or recorder.readers().places):
            recorder.step.unwatched.update(os.path.basename(word.split()[0]) for word in words[:1] if word.strip())
            for word in _paths_in(words):
                if name := recorder.names.of_native(os.path.join(os.fsdecode(folder or ""), word), word, True):
                    self._use_argument(name)

    def _use_argument(self, name: str) -> None:
        """Only afterwards does it show whether the program read the file or wrote it."""
        recorder = self._recorder
        before = look(locate(recorder.root, name)).signature
        if before not in NO_FILE:
            recorder.read(AccessKind.FILE, name)
        if before == MISSING or before not in NO_FILE:
            recorder.step.at_end.append(partial(self._note_if_written, name, before))

    def _note_if_written(self, name: str, before: str) -> None:
        if look(locate(self._recorder.root, name)).signature != before:
            self._recorder.write(name, before=before)


def _variables_in(command: str, environ: Container[str]) -> list[str]:
    """Those looked up, as in `$REGION` or `process.env.REGION`, and words in capitals that name one that is set."""
    import re

    looked_up = re.findall(r"\$\{?([A-Za-z_]\w*)", command)
    looked_up += re.findall(r"(?i:env(?:iron)?(?:\.get)?)[ .(\[{]['\"]?([A-Z][A-Z0-9_]+)(?![\w=])", command)
    words = re.findall(r"(?<![\w/-])[A-Z][A-Z0-9_]+(?![\w/=-])", command)
    return [*looked_up, *filter(environ.__contains__, words)]


def _paths_in(words: list[str]) -> set[str]:
    """Each word, the words of a shell's command, and the values of options."""
    import shlex

    found = set(words)
    for word in words:
        lexer = shlex.shlex(word, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            found.update(lexer)
        except ValueError:
            found.update(word.split())
    return {text for word in found for text in (word, word.partition("=")[2]) if 0 < len(text) < 1024}
