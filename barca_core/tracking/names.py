"""Which paths are worth recording, and under what name."""

import sys
from collections.abc import Sequence
from functools import cached_property

from barca_core.model.results import AccessKind
from barca_core.plugin.files import locate
from barca_core.plugin.globs import Glob, escape, split
from barca_core.plugin.tracking import Caller
from barca_core.plugin.unmocked import os
from barca_core.tracking.links import MadeLinks, absolute
from barca_core.tracking.stack import CallStack, package_of

_SYSTEM = (
    "/etc/",
    "/usr/",
    "/lib",
    "/bin/",
    "/sbin/",
    "/run/",
    "/var/run/",
    "/var/cache/",
    "/var/db/",
    "/snap/",
    "/nix/",
    "/dev/",
    # Where every Java program keeps its counters, and looks at those of the others.
    "/tmp/hsperfdata_",
)
_MACOS = ("/System/", "/Library/", "/Applications/", "/opt/homebrew/", "/private/etc/", "/private/var/db/")
_CACHE_VARIABLES = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR", "HF_HOME", "NUMBA_CACHE_DIR")
_CREDENTIAL_VARIABLES = (
    *("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "KUBECONFIG", "NETRC"),
    *("GOOGLE_APPLICATION_CREDENTIALS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"),
)
# These only ever open what they are asked to.
_OBEDIENT = frozenset(("pathlib", "os", "genericpath", "posixpath", "glob", "shutil", "gzip", "codecs", "configparser"))
# Libraries through which the project's code runs programs or asks git, which is as if it did so itself.
_GO_BETWEENS = frozenset(("git", "pygit2", "dulwich", "sh", "plumbum", "invoke", "pexpect"))
_PROGRAM_FOLDERS = ("bin", "sbin", "libexec")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


class PathNames:
    """Gives a path the name that it has in a trace, or none if it is Python's, a library's or barca's own."""

    def __init__(self, root: str, stack: CallStack) -> None:
        self.root, self._stack = root, stack
        self._prefix = os.path.join(root, "")
        state = {self._prefix + ".barca", os.path.realpath(self._prefix + ".barca"), sys.pycache_prefix}
        ours = [folder + "/" for folder in state if folder and not self._prefix.startswith(folder + "/")]
        # A test that is cheap enough to make on every event.
        self.dismissed = (*ours, "/proc/", "/sys/", "/dev/fd/", "/dev/std", *stack.installed)
        # The names of the files and folders in which libraries keep their own records.
        self.records: set[str] = set()
        self.links = MadeLinks()
        self._ignored: list[Glob] = []
        self._home = home = os.path.expanduser("~").rstrip("/")
        chosen = [*filter(None, map(os.environ.get, (*_CACHE_VARIABLES, *_CREDENTIAL_VARIABLES)))]
        pythons = [prefix + "/" for prefix in (sys.prefix, sys.base_prefix)]
        self._libraries_own = (*_SYSTEM, *_MACOS, f"{home}/.", f"{home}/Library/", *pythons, *chosen)
        self._never_data = (f"{home}/.cache/", f"{home}/Library/Caches/", *pythons, *chosen)
        self._named: dict[str, bool] = {}
        self._programs: set[str] = set()
        self._environments: dict[str, bool] = {"/": False, root: False}

    def ignore(self, patterns: Sequence[str]) -> None:
        texts = (os.path.expanduser(pattern) + tail for pattern in patterns for tail in ("", "/**"))
        self._ignored = [Glob(self.root, AccessKind.GLOB_ALL, text) for text in texts]

    def add_program(self, path: str) -> None:
        """A program in `x/bin` has its own files below `x`, unless that folder is the user's or holds the project."""
        if path not in self._programs:
            self._programs.add(path)
            top, folder = os.path.split(os.path.dirname(path))
            holds_more = any(f"{each}/".startswith(os.path.join(top, "")) for each in (self.root, self._home, "/tmp"))
            if folder in _PROGRAM_FOLDERS and not holds_more:
                self._libraries_own += (top + "/",)

    def of(self, given: object, caller: Caller | None = None, *, itself: bool = False) -> str | None:
        """An access's name for a path, or None if it is not recorded. With no caller, the user's code gave the path.

        A link that the step has made stands for its target, unless the access is to the link `itself`.
        """
        if type(given) is not str and not isinstance(given, str | bytes | os.PathLike):
            return None
        text = given if type(given) is str else os.fsdecode(given)
        if not (path := self._path_of(text)):
            return None
        if caller and caller.through:
            if in_git_folder(path) and not is_direct(caller):
                return None
            is_source = path in self._stack.modules and not is_direct(caller)
            if (is_source or self._is_librarys(path)) and not _asked_for(path, caller):
                return None
        if self.links and (target := self.links.follow(path, to_end=not itself)) != path:
            return self._name(target, "") if self._path_of(target) else None
        return self._name(path, text)

    def of_native(self, target: str, spelling: str, exists: bool, *, itself: bool = False) -> str | None:
        """As `of`, where no frame shows who asked. The project must name a file of the system's for that to count."""
        if self.links:
            target = self.links.follow(absolute(target), to_end=not itself)
        if not (path := self._path_of(target)) or self._is_barcas(path):
            return None
        folder, base = os.path.split(path)
        if self._is_librarys(path):
            mentions = self._stack.mentions
            if self._in_environment(path) or not (
                "." in base[1:] and mentions(base) and mentions(folder.split("/")[-1])
            ):
                return None
        elif not exists and not path.startswith(self._prefix) and folder in self._search_path:
            return None
        return self._name(path, spelling)

    def of_pattern(self, pattern: str, caller: Caller | None = None) -> str | None:
        folder, parts = split(pattern)
        if not parts or not (name := self.of(folder, caller)):
            return None
        return os.path.join("" if name == "." else escape(name), *parts)

    def through_links(self, name: str) -> str:
        path = locate(self.root, name)
        return name if self.links.follow(path, to_end=True) == path else self.of(path) or name

    def is_ignored(self, name: str) -> bool:
        """Whether a path that has a name is neither a read nor an output."""
        if self.records and any(f"{name}/".startswith(f"{folder}/") for folder in self.records):
            return True
        return bool(self._ignored) and any(each.member(locate(self.root, name), "a file") for each in self._ignored)

    def leads_to_root(self, name: str) -> bool:
        """Or to Python. Libraries ask about each folder on the way when they resolve a path."""
        ends = self.root, sys.prefix, sys.base_prefix, self._home
        return name == "." or any(f"{end}/".startswith(os.path.join(name, "")) for end in ends)

    @cached_property
    def _search_path(self) -> set[str]:
        return {folder.rstrip("/") for folder in os.fsdecode(vars(os.environ)["_data"].get(b"PATH", b"")).split(":")}

    def _path_of(self, text: str) -> str | None:
        if not text or "\0" in text:
            return None
        try:
            path = absolute(text)
            if not path.startswith(self._prefix):
                folder, base = os.path.split(path)
                real = os.path.join(os.path.realpath(folder), base)
                path = real if real.startswith(self._prefix) else path
        except FileNotFoundError:
            # The current folder has been deleted.
            return None
        is_dismissed = f"{path}/".startswith(self.dismissed) or "/__pycache__" in path or "/share/zoneinfo" in path
        return None if is_dismissed else path

    def _name(self, path: str, spelling: str) -> str | None:
        if path.startswith(self._prefix) or path == self.root:
            name = path[len(self._prefix) :] or "."
        else:
            # What lies beside one checkout lies beside another.
            name = os.path.relpath(path, self.root) if spelling.startswith("..") else path
        return None if self._ignored and self.is_ignored(name) else name

    def _is_librarys(self, path: str) -> bool:
        is_outside = not f"{path}/".startswith(self._prefix)
        is_systems = is_outside and (f"{path}/".startswith(self._libraries_own) or "/lib/python3" in path)
        return (is_systems and not self._in_named_folder(path)) or self._in_environment(path)

    def _in_named_folder(self, path: str) -> bool:
        """Whether the project's source spells a folder that it is or lies in, other than a cache or a program's."""
        if path not in self._named:
            folder, base = os.path.split(path)
            if folder in ("/", self._home) or f"{path}/".startswith(self._never_data):
                return False
            is_named = self._spells(os.path.basename(folder), base) and os.path.isdir(path)
            is_data = is_named and base not in _PROGRAM_FOLDERS and not os.path.isdir(f"{path}/bin")
            self._named[path] = is_data or self._in_named_folder(folder)
        return self._named[path]

    def _spells(self, parent: str, base: str) -> bool:
        """As the end of a path, or as two strings that follow each other."""
        if not (self._stack.mentions(base) and self._stack.mentions(parent)):
            return False
        import re

        ending = re.escape(parent) + r"""(/|["']\s*[/,]\s*["'])""" + re.escape(base) + r"""(/?["'\s]|/[*{])"""
        return any(re.search(os.fsencode(ending), module.source) for module in self._stack.modules.values())

    def _in_environment(self, path: str) -> bool:
        """Whether it lies in a virtual environment, this one or another."""
        folder = os.path.dirname(path)
        if folder not in self._environments:
            is_one = not self._prefix.startswith(folder + "/") and any(
                os.path.exists(f"{folder}/{mark}") for mark in _ENVIRONMENT_MARKS
            )
            self._environments[folder] = is_one or self._in_environment(folder)
        return self._environments[folder]

    def _is_barcas(self, path: str) -> bool:
        """A child imports barca too, which may be installed from a checkout."""
        if "barca" not in path:
            return False
        folders = (folder + "/" for folder in sys.path if isinstance(folder, str) and folder != self.root)
        tops = {path[len(each) :].partition("/")[0] for each in folders if path.startswith(each)}
        return any(top in self._stack.own_packages or top.endswith((".dist-info", ".egg-info")) for top in tops)


def in_git_folder(path: str) -> bool:
    return "/.git/" in f"/{path}/"


def is_direct(caller: Caller) -> bool:
    """Whether the user's code is behind it with no library between that has purposes of its own."""
    packages = [package for package in map(package_of, caller.through) if package not in sys.stdlib_module_names]
    return not packages or packages[-1] in _GO_BETWEENS


def _asked_for(path: str, caller: Caller) -> bool:
    """Whether the user's code opened the path itself, or handed a library its last part."""
    if set(map(package_of, caller.through)) <= _OBEDIENT:
        return True
    values = list(caller.through[-1].f_locals.values()) if caller.user else []
    values += [item for value in values if type(value) in (tuple, list) for item in value[:20]]
    return any(os.path.basename(path) in str(value) for value in values if isinstance(value, str | os.PathLike))


def of_descriptor(descriptor: int) -> str:
    """The path of an open folder, or "" if it has none."""
    try:
        if sys.platform == "darwin":
            import fcntl

            return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
        return os.readlink(f"/proc/self/fd/{descriptor}")
    except OSError:
        return ""
