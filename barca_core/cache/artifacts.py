"""The files that hold results: where they are, and whether they still hold what was stored."""

import os
from collections.abc import Callable, Iterable

from barca_core.cache.remote_cache import RemoteCache
from barca_core.model.digests import digest
from barca_core.model.results import Artifact, Result

# Below this, reading an artifact costs less than keeping its signature.
_SMALL_BYTES = 1_000_000
UNUSABLE = "it is missing or damaged"


class Artifacts:
    """Finds and checks the artifacts of one environment, and has the remote supply those that it lacks."""

    def __init__(self, state: str, remote: RemoteCache | None, digest_of_file: Callable[[str], str | None]) -> None:
        self._state = state
        self._remote = remote
        self._digest_of_file = digest_of_file

    def fetch(self, results: Iterable[bytes]) -> None:
        """Download, side by side, those of these that only the remote has."""
        if self._remote:
            self._remote.fetch(results)

    def intact(self, packed: bytes) -> bool:
        """Whether it is here now or, for a command that only looks, could be."""
        if self.is_intact_here(Result.of(packed)):
            return True
        if self._remote and not self._remote.stores_results:
            return bool(self._remote.holds([packed]))
        return bool(self._remote and self._remote.fetch([packed], damaged=True))

    def read(self, result: Result) -> bytes | None:
        """As `read_intact`, with the remote's copy in place of a bad one."""
        data = read_intact(self._state, result)
        if data is None and self._remote and self._remote.fetch([result.packed()], damaged=True):
            return read_intact(self._state, result)
        return data

    def missing(self, results: list[bytes]) -> set[bytes]:
        """Those that are neither here nor on the remote, as far as can be told without reading any."""
        if len(results) == 1:
            absent = set() if is_here(self._state, Result.of(results[0])) else set(results)
        else:
            paths = [path_of(self._state, Result.of(result)) for result in results]
            folders = filter(os.path.isdir, {path.rpartition("/")[0] for path in paths})
            present = {f"{folder}/{name}" for folder in folders for name in os.listdir(folder)}
            absent = {result for result, path in zip(results, paths, strict=True) if path not in present}
        return absent - self._remote.holds(absent) if absent and self._remote else absent

    def is_intact_here(self, result: Result) -> bool:
        if result.size < _SMALL_BYTES:
            return read_intact(self._state, result) is not None
        return self._digest_of_file(path_of(self._state, result)) == result.digest


def path_of(state: str, stored: Result | Artifact) -> str:
    return f"{state}/{stored.path}"


def read_intact(state: str, result: Result) -> bytes | None:
    """The artifact's bytes, or None if it is missing or damaged."""
    try:
        with open(path_of(state, result), "rb", buffering=0) as file:
            data = file.read()
    except OSError:
        return None
    return data if digest(data) == result.digest else None


def is_here(state: str, result: Result) -> bool:
    """By its size alone."""
    try:
        return os.stat(path_of(state, result)).st_size == result.size
    except OSError:
        return False
