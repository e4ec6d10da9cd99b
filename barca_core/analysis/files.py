"""The facts and the code of each source file, scanned only when its content is new."""

import marshal
import os
import re
from collections.abc import Iterable

from barca_core.analysis.disk import Disk
from barca_core.analysis.facts import FileFacts
from barca_core.model.tuples import NamedTuple

# Below this, a second process costs more than it saves.
_FORK_BYTES = 60_000
_DECLARES = rb"(?m)(?:from|import|,)[ \t\\\r\n]+barca\b|^[ \t]*@[ \t]*(?:\w+\.)*(?:asset|sensor|task)\b"

# The digest of the content, whether it may declare nodes, and, once it is scanned, its facts, content and code.
Entry = tuple[str, bool, bytes, bytes, bytes]


def may_declare(source: bytes) -> bool:
    """A quick test that every pipeline file passes: it seems to import barca, or to use one of its decorators."""
    return bool((b"barca" in source or b"@" in source) and re.search(_DECLARES, source))


class ScannedFile(NamedTuple):
    """A Python file that has been scanned."""

    digest: str
    may_declare: bool
    facts: FileFacts
    source: bytes
    code: bytes


class ScannedFiles:
    """The Python files that have been read, by path. `earlier` is `entries` as an earlier command left it."""

    def __init__(self, disk: Disk, earlier: dict[str, Entry], may_fork: bool) -> None:
        self.disk = disk
        self.entries: dict[str, Entry] = {}
        self._earlier = earlier
        self._may_fork = may_fork
        self._unscanned: dict[str, bytes] = {}
        self._unreadable: dict[str, str] = {}
        self._fresh: dict[str, FileFacts] = {}

    def may_declare(self, path: str) -> bool:
        return self._entry(path)[1]

    def get(self, path: str) -> ScannedFile:
        if not self._entry(path)[2]:
            self.prepare([path])
        digest, may_declare, packed, source, code = self.entries[path]
        facts = self._fresh.pop(path) if path in self._fresh else FileFacts.of(marshal.loads(packed))
        return ScannedFile(digest, may_declare, facts, source, code)

    def prepare(self, paths: Iterable[str]) -> None:
        """Scan those that need it, on two cores if that pays."""
        needed = [path for path in dict.fromkeys(paths) if not self._entry(path)[2]]
        for path in needed:
            if path not in self._unscanned:
                self._read(path)
        sizes = [len(self._unscanned[path]) for path in needed]
        if self._may_fork and sum(sizes) - max(sizes, default=0) > _FORK_BYTES and (os.cpu_count() or 1) > 1:
            self._share(sorted(needed, key=lambda path: -len(self._unscanned[path])))
        for path in needed:
            if not self.entries[path][2]:
                self._scan(path)

    def _entry(self, path: str) -> Entry:
        if path not in self.entries:
            earlier = self._earlier.get(path)
            if earlier and earlier[0] and earlier[0] == self.disk.digest(path):
                self.entries[path] = earlier
            else:
                self._read(path)
        return self.entries[path]

    def _read(self, path: str) -> None:
        try:
            source = self.disk.read(path)
        except OSError as error:
            source = b""
            self._unreadable[path] = f"the file can't be read: {error.strerror}"
        self._unscanned[path] = source
        self.entries[path] = self.disk.stamps[path][1], may_declare(source), b"", b"", b""

    def _scan(self, path: str) -> None:
        from barca_core.analysis.scan import broken, scan

        digest, may_declare = self.entries[path][:2]
        source = self._unscanned.pop(path)
        if path in self._unreadable:
            facts, code = broken(path, 1, self._unreadable[path])
        else:
            facts, code = scan(path, source, may_declare)
        self._fresh[path] = facts
        self.entries[path] = digest, may_declare, marshal.dumps(facts.plain()), source, code

    def _share(self, paths: list[str]) -> None:
        """Whatever the other process fails to deliver is left for the caller to scan."""
        import barca_core.analysis.scan  # noqa: F401  Imported once, not in each process.

        reading, writing = os.pipe()
        with open(reading, "rb") as results:
            try:
                child = os.fork()
            except OSError:
                os.close(writing)
                return
            if not child:
                try:
                    results.close()
                    for path in paths[1::2]:
                        self._scan(path)
                    with open(writing, "wb") as output:
                        output.write(marshal.dumps({path: self.entries[path] for path in paths[1::2]}))
                    os._exit(0)
                finally:
                    os._exit(1)
            os.close(writing)
            for path in paths[::2]:
                self._scan(path)
            delivered = results.read()
        if os.waitpid(child, 0)[1] == 0:
            self.entries.update(marshal.loads(delivered))
