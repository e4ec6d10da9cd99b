"""The states of paths, computed alike by the worker that records one and the command that checks it."""

from collections.abc import Callable, Iterable, Sequence
from stat import S_ISDIR, S_ISREG

from barca_core.model.digests import LENGTH, new_hasher
from barca_core.model.results import MISSING, UNSTABLE, AccessKind, FileDigest
from barca_core.model.tuples import NamedTuple
from barca_core.plugin.unmocked import UNWATCHED, os, time
from barca_core.project import stats

FOLDER = "folder"
# A device, a pipe or a socket.
SPECIAL = "special"
NO_FILE = (MISSING, FOLDER, SPECIAL)

_BLOCK_BYTES = 1 << 16
_WORTH_A_WAIT = 32 << 20
_WAIT_SECONDS = 0.055


class FileStat(NamedTuple):
    """What one look at a path shows."""

    # For anything but a file, one of NO_FILE.
    signature: str
    stat: os.stat_result | None = None


class Content(NamedTuple):
    """A file's digest, or one of NO_FILE, and the signature that goes with it."""

    digest: str
    signature: str


def locate(root: str, name: str) -> str:
    """The absolute path for an access's name."""
    if name.startswith("/"):
        return name
    return os.path.normpath(f"{root}/{name}") if name.startswith(".") or root == "/" else f"{root}/{name}"


def look(path: str, database: bool = False) -> FileStat:
    """A database's signature covers its write-ahead log, and its stat is that of the newer of the two."""
    try:
        st = os.stat(path)
    except (OSError, ValueError):
        return FileStat(MISSING)
    if not S_ISREG(st.st_mode):
        return FileStat(FOLDER if S_ISDIR(st.st_mode) else SPECIAL)
    signature = stats.signature(st)
    if database:
        real = os.path.realpath(path) if os.path.islink(path) else path
        for suffix in ("-wal", ".wal"):
            logged, log = look(real + suffix)
            if log and log.st_size:
                return FileStat(f"{signature}+{logged}", max(st, log, key=lambda one: one.st_ctime_ns))
    return FileStat(signature, st)


def mode_state(mode: int) -> str:
    """Only the owner's permissions, since the others differ from one checkout to the next."""
    return "".join(letter if mode & bit else "-" for letter, bit in (("r", 0o400), ("w", 0o200), ("x", 0o100)))


def has_log(signature: str) -> bool:
    """Whether commits wait in a WAL, so that closing the database changes its signature and not its content."""
    return "+" in signature


class FileStates:
    """Computes the states of absolute paths, and hashes a file only if its signature is new.

    `stored` gives the digests that earlier commands took of some paths.
    """

    def __init__(self, stored: Callable[[set[str]], Iterable[FileDigest]] | None = None) -> None:
        # Digests, by path and signature.
        self.known: dict[tuple[str, str], str] = {}
        self._stored = stored
        self._asked: set[str] = set()
        self._new: list[FileDigest] = []

    def prefetch(self, paths: Iterable[str]) -> None:
        """Ask for the stored digests of many files at once."""
        if self._stored and (new := set(paths) - self._asked):
            self._asked |= new
            self.know(self._stored(new))

    def forget(self) -> None:
        """Ask again for stored digests, since another command has added some."""
        self._asked.clear()

    def know(self, file_digests: Iterable[FileDigest]) -> None:
        """Take in digests that are stored already."""
        for path, signature, digest in file_digests:
            self.known[path, signature] = digest

    def learn(self, *file_digests: FileDigest) -> None:
        """Take in digests that are yet to be stored, by whoever calls `take_file_digests`."""
        self.know(file_digests)
        self._new += file_digests

    def take_file_digests(self) -> tuple[FileDigest, ...]:
        new, self._new = self._new, []
        return tuple(new)

    def state(self, kind: str, path: str) -> str:
        """The state of any kind of access to one path."""
        if kind in AccessKind.CONTENTS:
            return self.content(path, kind in AccessKind.DATABASES).digest
        if kind == AccessKind.LINK:
            return os.readlink(path) if os.path.islink(path) else MISSING
        signature, st = look(path)
        if st is None:
            return signature
        if kind == AccessKind.EXISTS:
            return "file"
        if kind == AccessKind.MODE:
            return mode_state(st.st_mode)
        return str(st.st_size) if kind == AccessKind.SIZE else f"{st.st_size}:{st.st_mtime_ns}"

    def states(self, kind: str, paths: Sequence[str]) -> list[str]:
        if kind not in AccessKind.CONTENTS:
            return [self.state(kind, path) for path in paths]
        self.prefetch(paths)
        known, database = self.known.get, kind in AccessKind.DATABASES
        return [known((path, look(path, database)[0])) or self.content(path, database).digest for path in paths]

    def recall(self, path: str, signature: str) -> str | None:
        """The digest that the file had when it had this signature, if that is known."""
        if signature in NO_FILE:
            return signature
        if self._stored and (path, signature) not in self.known:
            self.prefetch((path,))
        return self.known.get((path, signature))

    def content(self, path: str, database: bool = False) -> Content:
        signature, st = look(path, database)
        known = self.recall(path, signature)
        if known or st is None:
            return Content(known or signature, signature)
        if st.st_size > _WORTH_A_WAIT and not stats.settled(st, time.time_ns()):
            # Or else the next command would have to hash it again.
            time.sleep(_WAIT_SECONDS)
        started = time.time_ns()
        try:
            digest = _digest(path, st.st_size, database)
        except PermissionError:
            return Content("unreadable", signature)
        except OSError:
            return Content(UNSTABLE, signature)
        if look(path, database).signature != signature:
            return Content(UNSTABLE, signature)
        if stats.settled(st, started):
            self.known[path, signature] = digest
            self._new.append(FileDigest(path, signature, digest))
        return Content(digest, signature)


def _digest(path: str, size: int, database: bool) -> str:
    if database:
        from barca_core.plugin.database_digest import digest_database

        return digest_database(path)
    # Not `open`, which a step may have mocked.
    descriptor = os.open(path if path[0] == "/" else os.path.abspath(path), os.O_RDONLY, dir_fd=UNWATCHED)
    try:
        # `hashlib.file_digest` first clears a buffer, which takes longer than hashing a small file.
        hasher = new_hasher(block := os.read(descriptor, _BLOCK_BYTES))
        # Some file systems misstate sizes, so only one that agrees with a short read spares the search for the end.
        if not len(block) == size < _BLOCK_BYTES:
            while block := os.read(descriptor, _BLOCK_BYTES):
                hasher.update(block)
        return hasher.hexdigest()[:LENGTH]
    finally:
        os.close(descriptor)
