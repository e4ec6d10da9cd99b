"""Sees what goes through Python's own file functions: by audit events, and by wrapping those that raise none."""

import sys
from _thread import get_ident
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from barca_core.model.results import MISSING, AccessKind, WriteMode
from barca_core.plugin.files import FOLDER, locate, look
from barca_core.plugin.globs import escape
from barca_core.plugin.tracking import Afterwards, Caller, DatabaseUse, LibraryCall
from barca_core.plugin.unmocked import os
from barca_core.tracking.names import of_descriptor
from barca_core.tracking.recorder import Recorder
from barca_core.tracking.stack import package_of, passes, vocabulary

_TIMES = frozenset(("st_mtime", "st_mtime_ns", "st_ctime", "st_ctime_ns", "st_birthtime", "getmtime", "getctime"))
# Functions that look around only in order to write, or whose looking is recorded as a pattern.
_NOT_READERS = frozenset(("rmtree", "makedirs", "mkdir", "glob", "rglob", "iglob", "_iglob", "select_wildcard"))


class FileTracker:
    """Tells the recorder of the paths that Python code opens, lists, asks about and changes."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        # By thread, the descriptor of the folder that an `os.open` under way starts from.
        self._folders: dict[int, int] = {}

    def install(self) -> None:
        recorder, dismissed = self._recorder, self._recorder.names.dismissed
        handlers: dict[str, Callable[..., None]] = {
            "open": lambda path, _mode, flags: self._open(_within(path, self._folders.get(get_ident())), flags),
            "os.listdir": self._list,
            "os.scandir": self._list,
            "glob.glob/2": self._glob,
            "pathlib.Path.glob": self._path_glob,
            "pathlib.Path.rglob": lambda folder, pattern: self._path_glob(folder, f"**/{pattern}"),
            "os.remove": self._write,
            "os.rmdir": self._write,
            "os.mkdir": lambda path, _mode, folder: self._write(path, folder),
            "os.symlink": self._symlink,
            "os.link": self._link,
            "os.rename": self._rename,
            "os.truncate": lambda path, _length: self._open(path, os.O_RDWR),
            "os.utime": self._set_times,
        }

        def audit(event: str, args: tuple[Any, ...]) -> None:
            if event in handlers and recorder.active:
                for path in args[: 2 if event in ("os.link", "os.rename") else 1]:
                    if type(path) is not str or not path.startswith(dismissed):
                        recorder.observe(handlers[event], *args)
                        return

        sys.addaudithook(audit)
        for name in ("stat", "lstat", "access", "readlink"):
            recorder.wrap(sys.modules["os"], name, partial(self._look, name))
        recorder.wrap(sys.modules["os"], "open", self._open_in_folder)

    def patch_linecache(self, module: ModuleType) -> None:
        """It serves a file from its own memory, after an earlier step has made it read that."""

        def read_lines(call: LibraryCall) -> None:
            caller = self._recorder.caller()
            # Other libraries use it to show source code.
            asked = caller and caller.function in ("", "getline")
            if asked and (name := self._recorder.names.of(call.argument(0, "filename"), caller)):
                self._recorder.read(AccessKind.FILE, name)

        self._recorder.wrap(module, "getlines", read_lines)

    def _open_in_folder(self, call: LibraryCall) -> Afterwards | None:
        """The audit event of `os.open` leaves out `dir_fd`."""
        if (folder := call.options.get("dir_fd")) is None:
            return None
        self._folders[get_ident()] = folder
        return partial(self._folders.pop, get_ident())

    def _reader(self) -> Caller | None:
        caller = self._recorder.caller()
        if caller is None or not caller.through:
            return caller
        if passes(caller, "linecache") and not caller.function.startswith(("getsource", "getline")):
            return None
        for frame in caller.through:
            package = package_of(frame)
            if package in ("glob", "tempfile") or (
                package in ("os", "shutil", "pathlib") and frame.f_code.co_name in _NOT_READERS
            ):
                return None
        return caller

    def _open(self, path: object, flags: int) -> None:
        recorder = self._recorder
        if isinstance(path, int):
            return
        access = flags & os.O_ACCMODE
        if access == os.O_RDONLY or (access == os.O_RDWR and flags & os.O_APPEND):
            caller = self._reader()
            if caller and (name := recorder.names.of(path, caller)):
                recorder.read(AccessKind.FILE, name)
        if access == os.O_RDONLY or not (name := self._recorder.written_name(path)):
            return
        before = look(locate(recorder.root, name)).signature
        if before == FOLDER:
            return
        caller = recorder.caller()
        if flags & os.O_APPEND or (caller and passes(caller, "logging")):
            recorder.write(name, WriteMode.APPEND, before)
        elif flags & os.O_EXCL and before != MISSING:
            recorder.read(AccessKind.EXISTS, name)
        elif flags & os.O_TRUNC or (flags & os.O_CREAT and before == MISSING):
            recorder.write(name, WriteMode.WHOLE, before)
        elif not recorder.step.made(locate(recorder.root, name)):
            recorder.open(name, DatabaseUse.MAY_WRITE)

    def _look(self, function: str, call: LibraryCall) -> None:
        recorder, path = self._recorder, call.argument(0, "path")
        if type(path) is str and path.startswith(recorder.names.dismissed):
            return
        caller = self._reader()
        name = recorder.names.of(_within(path, call.options.get("dir_fd")), caller) if caller else None
        if not caller or not name or recorder.names.leads_to_root(name):
            return
        asked = caller.function or function
        if function == "readlink" or asked in ("islink", "is_symlink"):
            recorder.read(AccessKind.LINK, name)
        elif asked == "getsize" or asked in _TIMES:
            recorder.read(AccessKind.SIZE if asked == "getsize" else AccessKind.MTIME, name)
        elif any(frame.f_code.co_name == "getmtime" for frame in caller.through):
            # A library that has the file in a cache, as jinja2 does, is asking whether to read it again.
            recorder.read(AccessKind.FILE, name)
        elif asked in ("stat", "lstat"):
            recorder.read(_stat_kind(caller) or AccessKind.MTIME, name)
        elif not (
            passes(caller, "dotenv", "inspect", "posixpath") and locate(recorder.root, name) in recorder.stack.modules
        ):
            recorder.read(AccessKind.EXISTS, name)

    def _list(self, path: object) -> None:
        recorder, caller = self._recorder, self._reader()
        folder = of_descriptor(path) if isinstance(path, int) else path or "."
        name = recorder.names.of(folder, caller) if caller else None
        if not caller or not name or "/.git/" in f"/{name}/":
            return
        if not recorder.names.leads_to_root(name):
            recorder.read(AccessKind.EXISTS, name)
        recorder.read(AccessKind.GLOB_ALL, "*" if name == "." else os.path.join(escape(name), "*"))
        # The stat method of what scandir yields can't be wrapped.
        kind = None if caller.through else _stat_kind(caller)
        if kind and os.path.isdir(absolute := locate(recorder.root, name)):
            for entry in os.listdir(absolute):
                if entry_name := recorder.names.of(os.path.join(absolute, entry)):
                    recorder.read(kind, entry_name)

    def _glob(self, pattern: Any, recursive: bool, folder: Any, descriptor: int | None) -> None:
        caller = self._recorder.caller()
        if caller:
            text = os.fsdecode(pattern) if recursive else os.fsdecode(pattern).replace("**", "*")
            start = os.fsdecode(_within(folder or "", descriptor))
            hidden_too = caller.through and caller.through[0].f_locals.get("include_hidden")
            self._read_matches(AccessKind.GLOB_ALL if hidden_too else AccessKind.GLOB, start, text, caller)

    def _path_glob(self, folder: Any, pattern: Any) -> None:
        if caller := self._recorder.caller():
            text = str(pattern)
            if caller.through and caller.through[0].f_locals.get("case_sensitive") is False:
                text = "/".join(part if part in ("**", "..") else "*" for part in text.split("/"))
            self._read_matches(AccessKind.GLOB_ALL, str(folder), text, caller)

    def _read_matches(self, kind: str, folder: str, pattern: str, caller: Caller) -> None:
        if name := self._recorder.names.of_pattern(os.path.join(escape(folder), pattern), caller):
            self._recorder.read(kind, name, lazy=True)

    def _write(self, path: object, folder: int | None = None) -> None:
        if name := self._recorder.written_name(_within(path, folder)):
            self._recorder.write(name)

    def _set_times(self, path: object, _times: object, _ns: object, folder: int | None) -> None:
        if (name := self._recorder.written_name(_within(path, folder))) and os.path.exists(
            locate(self._recorder.root, name)
        ):
            caller = self._recorder.caller()
            self._recorder.write(name, WriteMode.WHOLE if caller and caller.function == "touch" else WriteMode.APPEND)

    def _symlink(self, _target: object, path: object, folder: int | None) -> None:
        recorder, step = self._recorder, self._recorder.step
        if name := recorder.written_name(_within(path, folder)):
            recorder.write(name)
            if recorder.tracks:
                link = locate(recorder.root, name)
                step.at_end.append(
                    lambda: step.reads.update({(AccessKind.LINK, name): step.files.state(AccessKind.LINK, link)})
                )

    def _link(self, source: Any, target: Any, source_folder: int | None, target_folder: int | None) -> None:
        self._open(_within(source, source_folder), os.O_RDONLY)
        self._write(target, target_folder)

    def _rename(self, source: Any, target: Any, source_folder: int | None, target_folder: int | None) -> None:
        source, target = os.fsdecode(_within(source, source_folder)), os.fsdecode(_within(target, target_folder))
        if not os.path.lexists(source):
            self._open(source, os.O_RDONLY)
            return
        moved = [""]
        for top, folders, files in () if os.path.islink(source) else os.walk(source):
            moved += (f"{top}/{name}"[len(source) :] for name in (*folders, *files))
        for tail in moved:
            self._open(source + tail, os.O_RDONLY)
            self._write(source + tail)
            self._write(target + tail)


def _within(path: Any, folder: int | None) -> Any:
    if folder is None or folder < 0 or isinstance(path, int):
        return path
    return os.path.join(of_descriptor(folder), os.fsdecode(path))


def _stat_kind(caller: Caller) -> str | None:
    """Which fields of a stat the calling function names."""
    names = vocabulary(caller.user.f_code)[0] if caller.user else set()
    return AccessKind.MTIME if names & _TIMES else AccessKind.SIZE if "st_size" in names else None
