"""What a step leaves behind: its result, and the trace of what it read and wrote."""

from collections.abc import Iterator, Sequence
from itertools import chain, starmap
from typing import Any

from barca_core.model.packing import pack, unpack, unpack_each
from barca_core.model.tuples import NamedTuple

# A short description of a value, such as {"type": "table", "rows": 2, "columns": [{"name": "a", "type": "int64"}]}.
Shape = dict[str, Any]
_RUN = 256


class Artifact(NamedTuple):
    """A stored value."""

    # Relative to the environment's folder: "artifacts/<node>/<run hash>.<extension>".
    path: str
    format: str
    digest: str
    size: int

    @staticmethod
    def of_each(results: Sequence[bytes]) -> "Iterator[Artifact]":
        """From packed Results, in half the time that unpacking each would take."""
        new, runs = tuple.__new__, (results[start : start + _RUN] for start in range(0, len(results), _RUN))
        return chain.from_iterable([new(Artifact, fields[:4]) for fields in unpack_each(run)] for run in runs)


class Result(NamedTuple):
    """What one step gave: its stored value, and the hashes that say when that may be served."""

    # The fields of its Artifact.
    path: str
    format: str
    digest: str
    size: int
    # The digest of all that is known before running. Several results can share one, each with its own reads.
    cache_key: str
    run_hash: str
    # What consumers hash.
    data_version: str
    # Empty until a refresh or a change in place sets it apart from earlier results of the same run hash.
    refresh_id: str
    # The digest of its Trace, or "" if that is empty.
    trace: str
    shape: Shape
    # Whether the stored value names a class or function of the project, as a pickle may.
    names_code: bool = False
    # When it was computed, in seconds since 1970 or 0 if that is not known, and the `--as-of` of its command.
    at: float = 0.0
    as_of: float | None = None

    @property
    def dated(self) -> float:
        return self.at if self.as_of is None else self.as_of

    @property
    def artifact(self) -> Artifact:
        return Artifact(self.path, self.format, self.digest, self.size)

    def packed(self) -> bytes:
        return pack(self)

    @staticmethod
    def of(packed: bytes) -> "Result":
        """Those that an earlier version stored lack the last fields."""
        fields = unpack(packed)
        return tuple.__new__(Result, fields) if len(fields) == _RESULT_FIELDS else Result(*fields)


_RESULT_FIELDS = len(Result._fields)


class AccessKind:
    """The kinds of access that barca's own recorder notes, as they are stored. Plugins add others."""

    # A file's content, and the same with the commits in its write-ahead log.
    FILE, DATABASE = "file", "database"
    # The content of a file written whole and left behind, and "@" with the signature of one changed in place.
    WROTE, CHANGED = "wrote", "changed"
    # Whether a path is a file, a folder or missing; a file's size; that and its modification time; a link's target.
    EXISTS, SIZE, MTIME, LINK = "exists", "size", "mtime", "link"
    # What a file's owner may do with it.
    MODE = "mode"
    # The names that match a pattern, without hidden ones and with them.
    GLOB, GLOB_ALL = "glob", "glob-all"
    # A variable, and all those that match a pattern in either case.
    VARIABLE, VARIABLES_LIKE = "env", "env-like"
    # The local time zone, and a "host:port" that the step connected to.
    ZONE, SERVICE = "zone", "service"
    # The root's own path, which the result contains.
    ROOT = "root"
    # The step stands for something that it wrote elsewhere. The name says why that is thought so.
    EXTERNAL, URL_WRITTEN = "external", "url-written"
    # The value holds the path of this file or of its folder. The step wrote it or, for a pin, may be handing it on.
    RETURNED = "returned"
    # The tables that it used in its databases, as `table_use_text`.
    TABLES = "tables"
    # A parameter's value as JSON. With a default, "name=default" is recorded too, or alone if nothing sets it.
    PARAM, DEFAULTED_PARAM = "param", "defaulted-param"
    # Recording failed, with the error as the name.
    UNRECORDED = "unrecorded"

    DATABASES = frozenset((DATABASE, CHANGED))
    CONTENTS = DATABASES | {FILE, WROTE}
    PATTERNS = frozenset((GLOB, GLOB_ALL))
    # All whose names are paths or patterns of paths.
    PATHS = CONTENTS | PATTERNS | {EXISTS, SIZE, MTIME, LINK, MODE}
    # Any of these makes a step external.
    EXTERNALS = frozenset((EXTERNAL, URL_WRITTEN, CHANGED))
    VARIABLES = frozenset((VARIABLE, VARIABLES_LIKE))
    PARAMS = frozenset((PARAM, DEFAULTED_PARAM))


# The state of what is not there.
MISSING = "missing"
# The state of what changed while a step was reading it. Nothing is ever found in this state.
# A database's has "@" after it, and the signature that the file had at first.
UNSTABLE = "unstable"


class Access(NamedTuple):
    """One thing outside the code that a step depends on or is answerable for."""

    # An AccessKind, or a plugin's.
    kind: str
    # A path is relative to the root if it lies under it.
    name: str
    # What the step saw or, for "wrote" and "changed", what it left.
    state: str


# Sorted, and the same on every machine that would give the same result.
Trace = tuple[Access, ...]


class FileDigest(NamedTuple):
    """A file's digest, which holds for as long as its stat signature does."""

    path: str
    signature: str
    digest: str


class WriteMode:
    """The ways in which a step can change a file."""

    # Written anew, or removed.
    WHOLE = "whole"
    APPEND = "append"
    # So that the result depends on what it held before.
    IN_PLACE = "place"


class FileChange(NamedTuple):
    """A file or folder that a step created, changed or removed, appends included."""

    # Absolute.
    path: str
    # Its signature, or "missing" or "folder".
    before: str
    after: str
    mode: str = WriteMode.WHOLE
    by_sink: bool = False
    # The digest that it was left with, if the step took one.
    content: str = ""
    # The tables that the step used, as `table_use_text`, or "" if that isn't known.
    tables: str = ""


class Report(NamedTuple):
    """What a worker saw one step or sink do."""

    trace: Trace = ()
    changes: tuple[FileChange, ...] = ()
    file_digests: tuple[FileDigest, ...] = ()
    # If the step ran code whose reads could not be seen: which, and why.
    unwatched: str = ""
    # When it ran, as `time.time_ns`, if it has read or changed anything.
    began: int = 0
    ended: int = 0

    @staticmethod
    def of(sent: Any) -> "Report":
        """From the plain tuples that a channel delivers."""
        trace, changes, file_digests, *rest = sent
        return Report(
            tuple(starmap(Access, trace)),
            tuple(starmap(FileChange, changes)),
            tuple(starmap(FileDigest, file_digests)),
            *rest,
        )
