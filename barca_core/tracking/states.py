"""The state of each kind of touch, computed alike by the worker that records it and the command that checks it.

file      a file's content              exists    whether a path is a file, a folder or missing
database  the same, with its WAL        size      a file's size
wrote     the content left behind       mtime     its size and modification time
changed   "@" and the signature left    link      where a symbolic link points
glob      the names that match          env       a variable
glob-all  the same, hidden ones too     env-like  the variables that match a pattern, in either case
"""

import os
import time
from collections.abc import Iterable, Mapping
from stat import S_ISDIR, S_ISREG

from barca_core.model.digests import digest_file, digest_of
from barca_core.model.results import FileDigest
from barca_core.project import stats

MISSING = "missing"
FOLDER = "folder"
# A device, a pipe or a socket.
SPECIAL = "special"
NO_FILE = (MISSING, FOLDER, SPECIAL)
# The state of what changed while a step was reading it. Nothing is ever found in this state.
UNSTABLE = "unstable"

VARIABLES = ("env", "env-like")
PATTERNS = ("glob", "glob-all")
DATABASES = ("database", "changed")
CONTENTS = ("file", "wrote", *DATABASES)

_WORTH_A_WAIT = 32 << 20
_WAIT_SECONDS = 0.055


def locate(root: str, name: str) -> str:
    """The absolute path for a touch's name."""
    if name.startswith("/"):
        return name
    return os.path.normpath(f"{root}/{name}") if name.startswith(".") or root == "/" else f"{root}/{name}"


def look(path: str, database: bool = False) -> tuple[str, os.stat_result | None]:
    """A file's signature and its latest stat, or else one of NO_FILE and None."""
    try:
        st = os.stat(path)
    except (OSError, ValueError):
        return MISSING, None
    if not S_ISREG(st.st_mode):
        return FOLDER if S_ISDIR(st.st_mode) else SPECIAL, None
    signature = stats.signature(st)
    if database:
        real = os.path.realpath(path) if os.path.islink(path) else path
        for suffix in ("-wal", ".wal"):
            logged, log = look(real + suffix)
            if log and log.st_size:
                return f"{signature}+{logged}", max(st, log, key=lambda one: one.st_ctime_ns)
    return signature, st


def has_log(signature: str) -> bool:
    """Whether commits wait in a WAL, so that closing the database changes its signature and not its content."""
    return "+" in signature


def variable_state(kind: str, name: str, environ: Mapping[str, str]) -> str:
    if kind == "env":
        return digest_of(name, environ[name]) if name in environ else MISSING
    from fnmatch import fnmatchcase

    found = sorted(key for key in environ if fnmatchcase(key.upper(), name))
    return digest_of(*(f"{key}={environ[key]}" for key in found)) if found else MISSING


class Disk:
    """Computes states, and hashes a file only if its signature is new."""

    def __init__(self, known: Iterable[FileDigest] = ()) -> None:
        # Digests, by path and signature.
        self.known = {(path, signature): digest for path, signature, digest in known}
        self._new: list[FileDigest] = []

    def learn(self, file_digests: Iterable[FileDigest]) -> None:
        for file_digest in file_digests:
            self.known[file_digest.path, file_digest.signature] = file_digest.digest
            self._new.append(file_digest)

    def take_file_digests(self) -> tuple[FileDigest, ...]:
        new, self._new = self._new, []
        return tuple(new)

    def state(self, kind: str, path: str) -> str:
        """The state of any kind but VARIABLES and PATTERNS."""
        if kind in CONTENTS:
            return self.content(path, kind in DATABASES)[0]
        if kind == "link":
            return os.readlink(path) if os.path.islink(path) else MISSING
        signature, st = look(path)
        if st is None:
            return signature
        return "file" if kind == "exists" else str(st.st_size) if kind == "size" else f"{st.st_size}:{st.st_mtime_ns}"

    def recall(self, path: str, signature: str) -> str | None:
        """The content that the file had when it had this signature, if that is known."""
        return signature if signature in NO_FILE else self.known.get((path, signature))

    def content(self, path: str, database: bool = False) -> tuple[str, str]:
        """A file's digest (or one of NO_FILE), and the signature that goes with it."""
        signature, st = look(path, database)
        known = self.recall(path, signature)
        if known or st is None:
            return known or signature, signature
        if st.st_size > _WORTH_A_WAIT and not stats.settled(st, time.time_ns()):
            # Or else the next command would have to hash it again.
            time.sleep(_WAIT_SECONDS)
        started = time.time_ns()
        try:
            if database:
                from barca_core.tracking.databases import digest_database

                digest = digest_database(path)
            else:
                digest = digest_file(path)
        except PermissionError:
            return "unreadable", signature
        except OSError:
            return UNSTABLE, signature
        if look(path, database)[0] != signature:
            return UNSTABLE, signature
        if stats.settled(st, started):
            self.learn([FileDigest(path, signature, digest)])
        return digest, signature
