"""What steps were seen to read, and the digests of the files last looked at."""

import sys
from collections.abc import Collection, Iterable

from barca_core.metadata.database import Database
from barca_core.model.packing import pack, unpack
from barca_core.model.results import UNSTABLE, Access, AccessKind, FileDigest, Trace
from barca_core.model.tuples import NamedTuple

# The kind of a baseline's entry that lists, one a line, the nodes that went on to change a written file.
EDITORS = "editors"

_CHUNK = 900
_PATH_CODEC = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()
# Stands for a trace that was released, and then evicted by another command. It never holds.
_EVICTED = (Access(AccessKind.UNRECORDED, "the result was evicted", UNSTABLE),)


class ServedTrace(NamedTuple):
    """The trace of a result that a run has served or is checking, with the scope under which its baseline is stored."""

    node_id: str
    scope: str
    trace_id: str
    # Its accesses held at some time after this one, a `time.time_ns`. 0 until it is served.
    checked: int = 0
    # Whether the run has computed it.
    fresh: bool = False


class Reads:
    """The tables of traces, baselines and file digests."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._traces: dict[str, Trace] = {"": ()}
        # Those that were read from the table, and so can be again; and those of them that are no longer in memory.
        self._stored: set[str] = set()
        self._released: set[str] = set()
        self._baselines: dict[str, dict[str, Trace]] = {}

    def add(self, trace_id: str, trace: Trace) -> None:
        if trace_id not in self._traces:
            self._traces[trace_id] = trace
            self._database.write("INSERT OR IGNORE INTO traces VALUES (?, ?)", trace_id, pack(trace))

    def prefetch(self, trace_ids: Iterable[str]) -> None:
        if wanted := set(trace_ids).difference(self._traces):
            rows = dict(self._database.read_each("SELECT digest, packed FROM traces WHERE digest IN", wanted))
            self._traces.update(zip(rows, map(_accesses, rows.values()), strict=True))
            self._stored.update(rows)

    def release(self, trace_id: str) -> None:
        """Free a trace that is unlikely to be needed again, as a long history has many."""
        if trace_id in self._stored:
            self._traces.pop(trace_id, None)
            self._released.add(trace_id)

    def known(self, trace_id: str) -> bool:
        """A trace is removed with the last result that has it, which another command may have just evicted."""
        return trace_id in self._traces or bool(self.known_of([trace_id]))

    def known_of(self, trace_ids: Iterable[str]) -> set[str]:
        self.prefetch((wanted := set(trace_ids)) - self._released)
        return wanted - wanted.difference(self._traces, self._released)

    def traces(self, trace_ids: Collection[str]) -> list[Trace]:
        self.prefetch(trace_ids)
        return [self._traces.get(trace_id) or self.trace(trace_id) for trace_id in trace_ids]

    def trace(self, trace_id: str) -> Trace:
        if trace_id not in self._traces:
            self.prefetch([trace_id])
        return self._traces.get(trace_id, _EVICTED if trace_id in self._released else ())

    def baseline(self, scope: str, trace_id: str) -> Trace:
        return self._baselines_of(scope).get(trace_id, ())

    def set_baseline(self, scope: str, trace_id: str, accesses: Iterable[Access]) -> None:
        baseline = tuple(accesses)
        if baseline != self.baseline(scope, trace_id):
            self._baselines[scope][trace_id] = baseline
            self._database.write("INSERT OR REPLACE INTO baselines VALUES (?, ?, ?)", scope, trace_id, pack(baseline))

    def file_digests(self, paths: Iterable[str]) -> list[FileDigest]:
        names = [path.encode(*_PATH_CODEC) for path in paths]
        rows = []
        for start in range(0, len(names), _CHUNK):
            chunk = names[start : start + _CHUNK]
            rows += self._database.read(f"SELECT * FROM sightings WHERE path IN ({','.join('?' * len(chunk))})", *chunk)
        return _file_digests(rows)

    def remember(self, file_digests: Iterable[FileDigest]) -> None:
        for path, signature, digest in file_digests:
            self._database.write(
                "INSERT OR REPLACE INTO sightings VALUES (?, ?, ?)", path.encode(*_PATH_CODEC), signature, digest
            )

    def large_file_digests(self) -> list[FileDigest]:
        """Those of files of a million bytes or more. A signature starts with the size."""
        return _file_digests(self._database.read("SELECT * FROM sightings WHERE CAST(signature AS INTEGER) >= 1000000"))

    def forget_baselines(self) -> None:
        """Read them again, since another command has run steps."""
        self._baselines.clear()

    def _baselines_of(self, scope: str) -> dict[str, Trace]:
        if scope not in self._baselines:
            rows = self._database.read("SELECT trace, packed FROM baselines WHERE scope = ?", scope)
            self._baselines[scope] = {trace_id: _accesses(packed) for trace_id, packed in rows}
        return self._baselines[scope]


def _file_digests(rows: Iterable[tuple[bytes, str, str]]) -> list[FileDigest]:
    return [tuple.__new__(FileDigest, (path.decode(*_PATH_CODEC), seen, digest)) for path, seen, digest in rows]


def _accesses(packed: bytes) -> Trace:
    return tuple([tuple.__new__(Access, each) for each in unpack(packed)])
