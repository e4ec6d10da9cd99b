"""Which paths are worth recording, and under what name."""

import sys

from barca_core.plugin.globs import escape, split
from barca_core.plugin.tracking import Caller
from barca_core.plugin.unmocked import os
from barca_core.tracking.stack import package_of

_SYSTEM = ("/etc/", "/usr/", "/lib", "/bin/", "/sbin/", "/run/", "/var/run/", "/var/cache/", "/var/db/", "/nix/")
_MACOS = ("/System/", "/Library/", "/Applications/", "/opt/homebrew/", "/private/etc/", "/private/var/db/")
_CACHE_VARIABLES = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR", "HF_HOME", "NUMBA_CACHE_DIR")
_CREDENTIAL_VARIABLES = (
    *("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "KUBECONFIG", "NETRC"),
    *("GOOGLE_APPLICATION_CREDENTIALS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"),
)
# These only ever open what they are asked to.
_OBEDIENT = frozenset(("pathlib", "os", "genericpath", "posixpath", "glob", "shutil", "gzip", "codecs", "configparser"))


class PathNames:
    """Gives a path the name that it has in a trace, or none if it is Python's, a library's or barca's own."""

    def __init__(self, root: str, installed: tuple[str, ...]) -> None:
        self.root = root
        self._prefix = os.path.join(root, "")
        # A test that is cheap enough to make on every event.
        self.dismissed = (self._prefix + ".barca/", "/proc/", "/sys/", "/dev/fd/", "/dev/std", *installed)
        # The names of the files and folders in which libraries keep their own records.
        self.records: set[str] = set()
        home = os.path.expanduser("~").rstrip("/")
        chosen = (os.environ.get(variable) for variable in (*_CACHE_VARIABLES, *_CREDENTIAL_VARIABLES))
        pythons = (prefix + "/" for prefix in (sys.prefix, sys.base_prefix))
        self._libraries_own = (*_SYSTEM, *_MACOS, f"{home}/.", f"{home}/Library/", *pythons, *filter(None, chosen))

    def of(self, given: object, caller: Caller | None = None) -> str | None:
        """An access's name for a path, or None if it is not recorded. With no caller, the user's code gave the path."""
        if not isinstance(given, str | bytes | os.PathLike):
            return None
        text = os.fsdecode(given)
        if not text or "\0" in text:
            return None
        try:
            path = _absolute(text)
            if not path.startswith(self._prefix):
                folder, base = os.path.split(path)
                real = os.path.join(os.path.realpath(folder), base)
                path = real if real.startswith(self._prefix) else path
        except FileNotFoundError:
            # The current folder has been deleted.
            return None
        if f"{path}/".startswith(self.dismissed) or "/__pycache__" in path or "/share/zoneinfo" in path:
            return None
        if path.startswith(self._prefix) or path == self.root:
            return path[len(self._prefix) :] or "."
        if caller and path.startswith(self._libraries_own) and not _asked_for(path, caller):
            return None
        # What lies beside one checkout lies beside another.
        return os.path.relpath(path, self.root) if text.startswith("..") else path

    def of_pattern(self, pattern: str, caller: Caller | None = None) -> str | None:
        folder, parts = split(pattern)
        if not parts or not (name := self.of(folder, caller)):
            return None
        return os.path.join("" if name == "." else escape(name), *parts)

    def is_ignored(self, name: str) -> bool:
        """Whether a path that has a name is neither a read nor an output."""
        return any(f"{name}/".startswith(f"{folder}/") for folder in self.records)

    def leads_to_root(self, name: str) -> bool:
        return name == "." or self._prefix.startswith(os.path.join(name, ""))


def _absolute(text: str) -> str:
    if ".." in text:
        # ".." leads out of a link's target, not back to where the link is.
        before, up, after = f"/{text}/".rpartition("/../")
        if up:
            text = os.path.join(os.path.realpath(f"{before}/.."[1:]), after)
    return os.path.abspath(text)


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
