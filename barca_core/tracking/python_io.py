"""Sees what goes through Python's own file functions: by audit events, and by wrapping those that raise none."""

import sys
from _thread import get_ident
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

from barca_core.model.results import MISSING, AccessKind, WriteMode
from barca_core.plugin.files import FOLDER, locate, look
from barca_core.plugin.globs import escape
from barca_core.plugin.tracking import Afterwards, Caller, DatabaseUse, LibraryCall
from barca_core.plugin.unmocked import UNWATCHED, os
from barca_core.tracking.accesses import Write
from barca_core.tracking.kernel.events import Operation, operation_of_open
from barca_core.tracking.kernel.tracker import KernelTracker
from barca_core.tracking.libraries import expand
from barca_core.tracking.links import target_of
from barca_core.tracking.names import is_direct, of_descriptor
from barca_core.tracking.recorder import Recorder
from barca_core.tracking.stack import package_of, passes, vocabulary
from barca_core.tracking.wrapping import Function, replace

_TIMES = frozenset(("st_mtime", "st_mtime_ns", "st_ctime", "st_ctime_ns", "st_birthtime", "getmtime", "getctime"))
# Functions that look around only in order to write, or whose looking is recorded as a pattern.
_NOT_READERS = frozenset(("rmtree", "makedirs", "mkdir", "glob", "rglob", "iglob", "_iglob", "select_wildcard"))


class FileTracker:
    """Tells the recorder of the paths that Python code opens, lists, asks about and changes."""

    def __init__(self, recorder: Recorder, kernel: KernelTracker) -> None:
        self._recorder, self._kernel = recorder, kernel
        # By thread, the descriptor of the folder that an `os.open` under way starts from.
        self._folders: dict[int, int] = {}

    def install(self, others: Mapping[str, Callable[..., object]], imported: Callable[[str, object], None]) -> None:
        """One audit hook serves the handlers of `others` too, since each hook slows every event."""
        recorder, dismissed = self._recorder, self._recorder.names.dismissed
        handlers: dict[str, Callable[..., object]] = {
            **others,
            "open": lambda path, _mode, flags: self._open(_within(path, self._folders.get(get_ident())), flags),
            "os.listdir": self._list,
            "os.scandir": self._scan,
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

        def hear(event: str, args: tuple[Any, ...]) -> None:
            if event == "import":
                if args[1]:
                    imported(args[0], args[1])
            elif event in others:
                recorder.observe(handlers[event], *args)
            elif event != "open" or type(args[0]) is not int:
                for path in args[: 2 if event in ("os.link", "os.rename", "os.symlink") else 1]:
                    if type(path) is not str or not path.startswith(dismissed):
                        recorder.observe(handlers[event], *args)
                        if recorder.is_filtered:
                            self._claim(event, args)
                        return

        wanted = {"import", *handlers}

        def audit(event: str, args: tuple[Any, ...]) -> None:
            """Python calls this for every `id()`, and barca opens a file or two for every step."""
            if event in wanted and not (event == "open" and type(args[0]) is str and args[0].startswith(dismissed)):
                hear(event, args)

        sys.addaudithook(audit)
        for name in ("stat", "lstat", "access", "readlink"):
            replace(sys.modules["os"], name, partial(self._looking, name))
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

    def _claim(self, event: str, args: tuple[Any, ...]) -> None:
        claim, path = self._recorder.claim, args[0]
        if event == "open":
            claim(operation_of_open(args[2]), path)
        elif event in ("os.listdir", "os.scandir"):
            with suppress(OSError, TypeError, ValueError):
                claim(Operation.READ, path or ".")
                claim(
                    Operation.LIST,
                    of_descriptor(path) if isinstance(path, int) else os.path.realpath(os.fsdecode(path or ".")),
                )
        elif event == "os.truncate":
            claim(Operation.UPDATE, path)
        elif event.startswith("os.") and event != "os.utime":
            claim(Operation.CHANGE, args[1] if event == "os.symlink" else path)

    def _looking(self, function: str, original: Function) -> Function:
        recorder = self._recorder

        def look_at(*args: Any, **options: Any) -> Any:
            path = args[0] if args else options.get("path")
            if type(path) is not str or not path.startswith(recorder.names.dismissed):
                recorder.observe(self._look, function, LibraryCall(args, options))
                if recorder.is_filtered:
                    recorder.claim(Operation.LOOK, path)
            elif recorder.is_filtered and not options:
                options["dir_fd"] = UNWATCHED
            return original(*args, **options)

        return look_at

    def _open_in_folder(self, call: LibraryCall) -> Afterwards | None:
        """The audit event of `os.open` leaves out `dir_fd`."""
        if (folder := call.options.get("dir_fd")) in (None, UNWATCHED):
            return None
        self._folders[get_ident()] = folder
        return partial(self._folders.pop, get_ident())

    def _reader(self) -> Caller | None:
        caller = self._recorder.caller()
        if caller is None or not caller.through:
            return caller
        for frame in caller.through:
            package = package_of(frame)
            if package == "linecache" and not caller.function.startswith(("getsource", "getline")):
                return None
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
        elif not recorder.step.wrote_whole(locate(recorder.root, name)):
            recorder.open(name, DatabaseUse.MAY_WRITE)

    def _look(self, function: str, call: LibraryCall) -> None:
        recorder, path = self._recorder, call.argument(0, "path")
        caller = self._reader()
        name = recorder.names.of(_within(path, call.options.get("dir_fd")), caller) if caller else None
        if not caller or not name or recorder.names.leads_to_root(name):
            return
        if name.startswith("/") and not is_direct(caller) and os.path.isdir(name):
            # A library is resolving a path, and whatever it then reads there counts for itself.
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
            for kind in _stat_kinds(caller) or (AccessKind.MTIME,):
                recorder.read(kind, name)
        elif function == "access" and call.argument(1, "mode"):
            recorder.read(AccessKind.MODE, name)
        elif not (
            passes(caller, "dotenv", "inspect", "posixpath") and locate(recorder.root, name) in recorder.stack.modules
        ):
            recorder.read(AccessKind.EXISTS, name)

    def _scan(self, path: object) -> None:
        """The entries may be handed to any code, and only the kernel sees them asked for their size."""
        if (caller := self._recorder.caller()) and not caller.through:
            self._kernel.require()
        self._list(path)

    def _list(self, path: Any) -> None:
        recorder, caller = self._recorder, self._reader()
        folder = of_descriptor(path) if isinstance(path, int) else path or "."
        name = recorder.names.of(folder, caller) if caller else None
        if not caller or not name or "/.git/" in f"/{name}/":
            return
        if not recorder.names.leads_to_root(name):
            recorder.read(AccessKind.EXISTS, name)
        recorder.read(AccessKind.GLOB_ALL, "*" if name == "." else os.path.join(escape(name), "*"))
        # The stat method of what scandir yields can't be wrapped.
        kinds = [] if caller.through else _stat_kinds(caller)
        if kinds and os.path.isdir(absolute := locate(recorder.root, name)):
            for entry in os.listdir(absolute):
                if entry_name := recorder.names.of(os.path.join(absolute, entry)):
                    for kind in kinds:
                        recorder.read(kind, entry_name)
                    recorder.claim(Operation.LOOK, os.path.join(os.fsdecode(folder), entry))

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

    def _write(self, path: object, folder: int | None = None, target: str = "") -> None:
        if name := self._recorder.written_name(_within(path, folder), itself=True):
            self._recorder.write(name, target=target)

    def _set_times(self, path: object, _times: object, _ns: object, folder: int | None) -> None:
        recorder = self._recorder
        name, caller = recorder.written_name(_within(path, folder)), recorder.caller()
        if name and (before := look(locate(recorder.root, name)).signature) != MISSING:
            mode = WriteMode.WHOLE if caller and caller.function == "touch" else WriteMode.APPEND
            recorder.note(Write(name, mode, before, recorder.readers().own, keeps=True))

    def _symlink(self, target: Any, path: Any, folder: int | None) -> None:
        recorder, step, path = self._recorder, self._recorder.step, os.fsdecode(_within(path, folder))
        # The call fails if something is there.
        if not (target := target_of(path) if os.path.lexists(path) else os.fsdecode(target)):
            return
        if os.path.abspath(path).startswith(recorder.names.dismissed):
            self._read_whole(os.path.join(os.path.dirname(path), target))
        elif name := recorder.written_name(path, itself=True):
            recorder.write(name, target=target)
            if recorder.tracks:
                link = locate(recorder.root, name)
                step.at_end.append(
                    lambda: step.reads.update({(AccessKind.LINK, name): step.files.state(AccessKind.LINK, link)})
                )

    def _read_whole(self, path: str) -> None:
        """For the target of a link that lies where no read is seen, as in `output_dir()`."""
        recorder = self._recorder
        if (caller := recorder.caller()) and recorder.names.of(path, caller):
            for kind, name in expand(recorder.names, path, globs=False, kind=AccessKind.GLOB_ALL):
                recorder.read(kind, name)

    def _link(self, source: Any, target: Any, source_folder: int | None, target_folder: int | None) -> None:
        self._open(_within(source, source_folder), os.O_RDONLY)
        if not os.path.lexists(_within(target, target_folder)):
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
            self._write(target + tail, target=target_of(source + tail))


def _within(path: Any, folder: int | None) -> Any:
    if folder is None or folder < 0 or isinstance(path, int):
        return path
    return os.path.join(of_descriptor(folder), os.fsdecode(path))


def _stat_kinds(caller: Caller) -> list[str]:
    """Which fields of a stat the calling function names."""
    names = vocabulary(caller.user.f_code)[0] if caller.user else set()
    kinds = [AccessKind.MTIME] if names & _TIMES else [AccessKind.SIZE] if "st_size" in names else []
    return [*kinds, AccessKind.MODE] if "st_mode" in names else kinds
