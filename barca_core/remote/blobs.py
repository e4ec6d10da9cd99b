"""One environment's part of a remote store, and the moving of artifacts to and from it."""

import os
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto

from barca_core.cache.artifacts import path_of
from barca_core.host.interfaces import Store
from barca_core.model.digests import digest, digest_file
from barca_core.model.results import Result

# An artifact of up to this size may travel inside its record, since a request costs far more than its bytes do.
INLINE_BYTES = 8192
ARTIFACTS = "artifacts"


class Transfer(Enum):
    """How the copying of an artifact ended."""

    DONE = auto()
    # As when it is missing or damaged at the source.
    FAILED = auto()


class RemoteBlobs:
    """One environment's blobs in a remote store. Each method blocks until its request ends."""

    def __init__(self, store: Store, env: str) -> None:
        self._store = store
        self._env = env

    def names(self, folder: str) -> list[str]:
        return [name.removeprefix(f"{self._env}/") for name in self._store.names(f"{self._env}/{folder}")]

    def read(self, name: str) -> bytes | None:
        try:
            return self._store.read(f"{self._env}/{name}")
        except FileNotFoundError:
            return None

    def write(self, name: str, data: bytes) -> None:
        self._store.write(f"{self._env}/{name}", data)

    def delete(self, name: str) -> None:
        self._store.delete(f"{self._env}/{name}")

    def upload(self, state: str, result: Result) -> Transfer:
        path = path_of(state, result)
        if not os.path.isfile(path) or digest_file(path) != result.digest:
            return Transfer.FAILED
        self._store.upload(f"{self._env}/{artifact_name(result.digest)}", path)
        return Transfer.DONE

    def download(self, state: str, result: Result) -> Transfer:
        name = f"{self._env}/{artifact_name(result.digest)}"
        try:
            return _place(state, result, lambda draft: self._store.download(name, draft))
        except FileNotFoundError:
            return Transfer.FAILED


def artifact_name(digest: str) -> str:
    return f"{ARTIFACTS}/{digest[:2]}/{digest}"


def write_artifact(state: str, result: Result, data: bytes) -> Transfer:
    """Store these bytes as the result's artifact, if that is what they are."""

    def fill(draft: str) -> None:
        with open(draft, "wb") as file:
            file.write(data)

    return _place(state, result, fill, digest(data))


def copy_artifact(source: str, state: str, result: Result) -> Transfer:
    """From another environment's folder."""
    from shutil import copyfile

    try:
        return _place(state, result, lambda draft: copyfile(path_of(source, result), draft))
    except FileNotFoundError:
        return Transfer.FAILED


def remove_replaced(state: str, result: Result) -> None:
    """Results of one run hash share a path, and an earlier one's file must not pass for this one's."""
    with suppress(FileNotFoundError):
        os.unlink(path_of(state, result))


def _place(state: str, result: Result, fill: Callable[[str], object], known_digest: str = "") -> Transfer:
    path = path_of(state, result)
    draft = f"{path}.{os.urandom(4).hex()}.draft"
    if not os.path.isdir(folder := os.path.dirname(path)):
        os.makedirs(folder, exist_ok=True)
    try:
        fill(draft)
        if (known_digest or digest_file(draft)) != result.digest:
            return Transfer.FAILED
        os.replace(draft, path)
        return Transfer.DONE
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
