"""Sees what goes through Python's own file functions: by audit events, and by wrapping those that raise none."""

import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

from barca_core.tracking.names import of_descriptor
from barca_core.tracking.recorder import Recorder
from barca_core.tracking.stack import Caller, package_of, vocabulary
from barca_core.tracking.states import FOLDER, MISSING, locate, look
from barca_core.tracking.step import MAY_WRITE

_TIMES = frozenset(("st_mtime", "st_mtime_ns", "st_ctime", "st_ctime_ns", "st_birthtime", "getmtime", "getctime"))
# Functions that look around only in order to write, or whose looking is recorded as a pattern.
_NOT_READERS = frozenset(("rmtree", "makedirs", "mkdir", "glob", "rglob", "iglob", "_iglob", "select_wildcard"))


class PythonIO:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def install(self) -> None:
        recorder, dismissed = self._recorder, self._recorder.names.dismissed
        handlers: dict[str, Callable[..., None]] = {
            "open": self._open,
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
            "os.truncate": lambda path, _length: self._open(path, None, os.O_RDWR),
            "os.utime": self._touch,
        }

        def audit(event: str, args: tuple[Any, ...]) -> None:
            if event in handlers and recorder.active:
                for path in args[: 2 if event in ("os.link", "os.rename") else 1]:
                    if type(path) is not str or not path.startswith(dismissed):
                        recorder.observe(handlers[event], *args)
                        return

        sys.addaudithook(audit)
        for name in ("stat", "lstat", "access", "readlink"):
            _replace(name, self._looking(getattr(os, name), name))
        _replace("open", self._opening(os.open))

    def _looking(self, original: Callable[..., Any], name: str) -> Callable[..., Any]:
        recorder, dismissed, thread = self._recorder, self._recorder.names.dismissed, self._recorder.thread

        def wrapper(path: Any, *args: Any, **options: Any) -> Any:
            if recorder.active and not thread.busy and (type(path) is not str or not path.startswith(dismissed)):
                recorder.quietly(self._look, name, path, options.get("dir_fd"))
            return original(path, *args, **options)

        return wrapper

    def _opening(self, original: Callable[..., int]) -> Callable[..., int]:
        def wrapper(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
            if dir_fd is None:
                return original(path, flags, mode)
            # The audit event leaves the folder out.
            self._recorder.observe(lambda: self._open(_within(path, dir_fd), None, flags))
            descriptor: int = self._recorder.quietly(lambda: original(path, flags, mode, dir_fd=dir_fd))
            return descriptor

        return wrapper

    def _reader(self) -> Caller | None:
        caller = self._recorder.stack.caller()
        if caller is None or not caller.through:
            return caller
        if caller.passes("linecache") and not caller.function.startswith(("getsource", "getline")):
            return None
        for frame in caller.through:
            package = package_of(frame)
            if package in ("glob", "tempfile") or (
                package in ("os", "shutil", "pathlib") and frame.f_code.co_name in _NOT_READERS
            ):
                return None
        return caller

    def _open(self, path: object, _mode: object, flags: int) -> None:
        recorder = self._recorder
        if isinstance(path, int):
            return
        access = flags & os.O_ACCMODE
        if access == os.O_RDONLY or (access == os.O_RDWR and flags & os.O_APPEND):
            caller = self._reader()
            if caller and (name := recorder.names.of(path, caller)):
                recorder.read("file", name)
        if access == os.O_RDONLY or not (name := self._recorder.written_name(path)):
            return
        before = look(locate(recorder.root, name))[0]
        if before == FOLDER:
            return
        caller = recorder.stack.caller()
        if flags & os.O_APPEND or (caller and caller.passes("logging")):
            recorder.write(name, "append", before)
        elif flags & os.O_EXCL and before != MISSING:
            recorder.read("exists", name)
        elif flags & os.O_TRUNC or (flags & os.O_CREAT and before == MISSING):
            recorder.write(name, "whole", before)
        elif not recorder.step.made(locate(recorder.root, name)):
            recorder.open(name, MAY_WRITE)

    def _look(self, function: str, path: object, folder: int | None) -> None:
        recorder, caller = self._recorder, self._reader()
        name = recorder.names.of(_within(path, folder), caller) if caller else None
        if not caller or not name or recorder.names.leads_to_root(name):
            return
        asked = caller.function or function
        if function == "readlink" or asked in ("islink", "is_symlink"):
            recorder.read("link", name)
        elif asked == "getsize" or asked in _TIMES:
            recorder.read("size" if asked == "getsize" else "mtime", name)
        elif any(frame.f_code.co_name == "getmtime" for frame in caller.through):
            # A library that has the file in a cache, as jinja2 does, is asking whether to read it again.
            recorder.read("file", name)
        elif asked in ("stat", "lstat"):
            recorder.read(_stat_kind(caller) or "mtime", name)
        elif not (caller.passes("dotenv", "inspect", "posixpath") and recorder.is_source(name)):
            recorder.read("exists", name)

    def _list(self, path: object) -> None:
        from barca_core.tracking.patterns import escape

        recorder, caller = self._recorder, self._reader()
        folder = of_descriptor(path) if isinstance(path, int) else path or "."
        name = recorder.names.of(folder, caller) if caller else None
        if not caller or not name or "/.git/" in f"/{name}/":
            return
        if not recorder.names.leads_to_root(name):
            recorder.read("exists", name)
        recorder.read("glob-all", _join(escape(name), "*"))
        # The stat method of what scandir yields can't be wrapped.
        kind = None if caller.through else _stat_kind(caller)
        if kind and os.path.isdir(absolute := locate(recorder.root, name)):
            for entry in os.listdir(absolute):
                if entry_name := recorder.names.of(os.path.join(absolute, entry)):
                    recorder.read(kind, entry_name)

    def _glob(self, pattern: Any, recursive: bool, folder: Any, descriptor: int | None) -> None:
        from barca_core.tracking.patterns import escape

        caller = self._recorder.stack.caller()
        if caller:
            text = os.fsdecode(pattern) if recursive else os.fsdecode(pattern).replace("**", "*")
            start = os.fsdecode(_within(folder or "", descriptor))
            hidden_too = caller.through and caller.through[0].f_locals.get("include_hidden")
            read_pattern(
                self._recorder, "glob-all" if hidden_too else "glob", os.path.join(escape(start), text), caller
            )

    def _path_glob(self, folder: Any, pattern: Any) -> None:
        from barca_core.tracking.patterns import escape

        if caller := self._recorder.stack.caller():
            text = str(pattern)
            if caller.through and caller.through[0].f_locals.get("case_sensitive") is False:
                text = "/".join(part if part in ("**", "..") else "*" for part in text.split("/"))
            read_pattern(self._recorder, "glob-all", os.path.join(escape(str(folder)), text), caller)

    def _write(self, path: object, folder: int | None = None) -> None:
        if name := self._recorder.written_name(_within(path, folder)):
            self._recorder.write(name)

    def _touch(self, path: object, _times: object, _ns: object, folder: int | None) -> None:
        if (name := self._recorder.written_name(_within(path, folder))) and os.path.exists(
            locate(self._recorder.root, name)
        ):
            caller = self._recorder.stack.caller()
            self._recorder.write(name, "whole" if caller and caller.function == "touch" else "append")

    def _symlink(self, _target: object, path: object, folder: int | None) -> None:
        recorder, step = self._recorder, self._recorder.step
        if name := recorder.written_name(_within(path, folder)):
            recorder.write(name)
            if recorder.tracks:
                link = locate(recorder.root, name)
                step.at_end.append(lambda: step.reads.update({("link", name): step.disk.state("link", link)}))

    def _link(self, source: Any, target: Any, source_folder: int | None, target_folder: int | None) -> None:
        self._open(_within(source, source_folder), None, os.O_RDONLY)
        self._write(target, target_folder)

    def _rename(self, source: Any, target: Any, source_folder: int | None, target_folder: int | None) -> None:
        source, target = os.fsdecode(_within(source, source_folder)), os.fsdecode(_within(target, target_folder))
        if not os.path.lexists(source):
            self._open(source, None, os.O_RDONLY)
            return
        moved = [""]
        for top, folders, files in () if os.path.islink(source) else os.walk(source):
            moved += (f"{top}/{name}"[len(source) :] for name in (*folders, *files))
        for tail in moved:
            self._open(source + tail, None, os.O_RDONLY)
            self._write(source + tail)
            self._write(target + tail)


def read_pattern(recorder: Recorder, kind: str, pattern: str, caller: Caller | None = None) -> None:
    if name := pattern_name(recorder, pattern, caller):
        recorder.read(kind, name, lazy=True)


def pattern_name(recorder: Recorder, pattern: str, caller: Caller | None = None) -> str | None:
    from barca_core.tracking.patterns import escape, split

    folder, parts = split(pattern)
    name = recorder.names.of(folder, caller)
    return _join(escape(name), "/".join(parts)) if name and parts else None


def _join(folder: str, rest: str) -> str:
    return rest if folder == "." else os.path.join(folder, rest)


def _within(path: Any, folder: int | None) -> Any:
    if folder is None or folder < 0 or isinstance(path, int):
        return path
    return os.path.join(of_descriptor(folder), os.fsdecode(path))


def _stat_kind(caller: Caller) -> str | None:
    """Which fields of a stat the calling function names."""
    names = vocabulary(caller.user.f_code)[0] if caller.user else set()
    return "mtime" if names & _TIMES else "size" if "st_size" in names else None


def _replace(name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(os, name)
    # Pickle finds it by its module and name.
    wrapper = wraps(original)(wrapper)
    wrapper.__module__ = "os"
    setattr(os, name, wrapper)
    for supporters in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        if original in supporters:
            supporters.add(wrapper)
