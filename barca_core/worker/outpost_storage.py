"""What a worker with no checkout needs: the packages that were hashed, its inputs, and a way out for its results."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from os import environ
from typing import Any

from barca_core.analysis.disk import Disk
from barca_core.analysis.packages import Packages
from barca_core.cache.artifacts import read_intact
from barca_core.host.registry import Registry
from barca_core.model.results import Result
from barca_core.remote.address import RemoteAddress
from barca_core.remote.blobs import INLINE_BYTES, RemoteBlobs, Transfer, write_artifact

_DOWNLOADS = 8


class Unavailable(Exception):
    """Why a step can't be run, or trusted, on this machine."""


class OutpostStorage:
    """An outpost's artifacts, with the remote that it exchanges the large ones through."""

    def __init__(self, registry: Any, address: Any, state: str) -> None:
        self._registry = Registry.of(registry)
        self._address = RemoteAddress(*address)
        self._state = state
        self._packages = Packages(Disk(state, {}), [entry for entry in sys.path if entry.startswith("/")])
        self._versions = {"Python": f"{sys.version_info[0]}.{sys.version_info[1]}"}
        # By path, the digest of each artifact that is here.
        self._here: dict[str, str] = {}

    def require(self, versions: Mapping[str, str]) -> None:
        for name, version in versions.items():
            if name not in self._versions:
                found = self._packages.distribution(name)
                self._versions[name] = found.version if found else "none"
            if self._versions[name] != version:
                raise Unavailable(f"it needs {name} {version}, and a worker has {self._versions[name]}")

    def bring(self, inputs: Sequence[tuple[bytes, bytes | None]]) -> None:
        """Each is a packed result, with its artifact if that is small."""
        every = [(Result.of(packed), data) for packed, data in inputs]
        new = [(result, data) for result, data in every if self._here.get(result.path) != result.digest]
        with self._explained():
            brought = [write_artifact(self._state, result, data) for result, data in new if data is not None]
            if large := [result for result, data in new if data is None]:
                blobs = self._blobs
                with ThreadPoolExecutor(_DOWNLOADS) as pool:
                    brought += pool.map(lambda result: blobs.download(self._state, result), large)
        if Transfer.FAILED in brought:
            raise Unavailable(f"a worker found one of its inputs missing or damaged in {self._address.shown}")
        self._here.update((result.path, result.digest) for result, _ in new)

    def export(self, packed: bytes) -> bytes | None:
        """A small artifact is returned, and a large one uploaded."""
        result = Result.of(packed)
        with self._explained():
            data = read_intact(self._state, result) if result.size <= INLINE_BYTES else None
            stored = data is not None or self._blobs.upload(self._state, result) is Transfer.DONE
        if not stored:
            raise Unavailable("its result was damaged on the worker")
        self._here[result.path] = result.digest
        return data

    @cached_property
    def _blobs(self) -> RemoteBlobs:
        return RemoteBlobs(self._address.open(self._registry), self._address.env)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = self._address.redact(" ".join(str(error).split()), environ)
            raise Unavailable(f"a worker can't use the remote {self._address.shown}: {cause}") from None
