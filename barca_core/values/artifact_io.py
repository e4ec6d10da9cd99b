"""Turns values into artifacts and back."""

import io
import os
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from types import AsyncGeneratorType, GeneratorType
from typing import Any, BinaryIO, cast

from barca_core.host.interfaces import Store
from barca_core.host.registry import Registry
from barca_core.host.serializers import Serializer
from barca_core.model.digests import digest, digest_file
from barca_core.model.errors import BarcaError
from barca_core.model.nodes import Reader
from barca_core.model.results import Shape
from barca_core.model.serializing import Unfit
from barca_core.project.stats import settled, signature
from barca_core.values.claims import is_claimed
from barca_core.values.collector import born_old, paused
from barca_core.values.conversion import collected, convert, is_lazy, library_of, require
from barca_core.values.errors import Lost, Unstorable, type_name
from barca_core.values.shapes import parquet_shape, shape_of
from barca_core.values.small_files import read_one, read_together
from barca_core.values.spool import SMALL, Spool

# An Artifact, or any tuple that starts like one.
Reference = tuple[Any, ...]
_FILES_AHEAD = 48


class Staged:
    """A serialized value that has no name yet. End it with `keep` or `discard`."""

    __slots__ = ("_artifact_io", "_spool", "digest", "extension", "format", "shape", "size")
    shape: Shape

    def __init__(self, artifact_io: "ArtifactIO", spool: Spool, format: str, extension: str) -> None:
        self._artifact_io = artifact_io
        self._spool = spool
        self.format = format
        self.extension = extension
        self.digest = spool.finish()
        self.size = spool.size

    def open(self) -> BinaryIO:
        return open(self._spool.path, "rb") if self._spool.path else io.BytesIO(self._spool.data)

    def keep(self, name: str) -> None:
        if not self._spool.path:
            self._artifact_io.store.write(name, self._spool.data)
            return
        try:
            self._artifact_io.adopt(name, self._spool.path, self.digest)
        finally:
            self.discard()

    def move(self, path: str) -> None:
        """Make it a file in the scratch folder, in place of a blob."""
        if self._spool.path:
            os.replace(self._spool.path, path)
        else:
            with open(path, "wb") as file:
                file.write(self._spool.data)

    def discard(self) -> None:
        self._spool.discard()


class Checked:
    """An artifact's file, whose digest has been checked."""

    __slots__ = ("_data", "path")

    def __init__(self, path: str, data: bytes | None) -> None:
        self.path = path
        self._data = data

    def read(self) -> bytes:
        if self._data is not None:
            return self._data
        with open(self.path, "rb", buffering=0) as file:
            return file.read()


class ArtifactIO:
    def __init__(self, registry: Registry, store: Store, folder: str, scratch: str) -> None:
        """The blobs of `store` are the files under `folder`, and `scratch` is on the same disk."""
        self.registry = registry
        self.store = store
        self._prefix = os.path.join(os.path.abspath(folder), "")
        self.scratch = os.path.abspath(scratch)
        # For each large file, a signature and the digest that it had then.
        self._known: dict[str, tuple[str, str]] = {}
        self._ahead: dict[str, bytes] = {}
        self._offers: dict[type, list[str]] = {}

    def stage(self, value: Any, serializer: str | None = None) -> Staged:
        """Write `value` in the named format, or else in the first that gives it back exactly."""
        offers = self._offers.get(type(value)) or self._offers_for(value)
        why = "no serializer claims its type"
        for name in (serializer,) if serializer else offers:
            # Only a format made for queries may see one: pickle would store the query and not its rows.
            if is_lazy(value) and not self._claims(name, type(value)):
                value = collected(value)
            try:
                return self._write(value, name, serializer is not None)
            except Unfit as unfit:
                why = str(unfit) or "the format does not fit it"
        if serializer:
            raise Unstorable(f"A value of type {type_name(value)} can't be stored as {serializer}: {why}.")
        raise Unstorable(f"A value of type {type_name(value)} can't be stored: {why}. Return plain data instead.")

    def adopt(self, name: str, source: str, content: str) -> None:
        """Move a large file into the store and note its digest, so that reading it back needs no hashing."""
        # Any later write then changes the signature, even one in the same tick of the file system's clock.
        earlier = (written := os.stat(source)).st_mtime_ns - 1000
        os.utime(source, ns=(earlier, earlier))
        self.store.upload(name, source, move=True)
        if (stat := os.stat(self._prefix + name)).st_ino == written.st_ino:
            self._known[self._prefix + name] = signature(stat), content

    def check(self, artifact: Reference) -> Checked:
        """The artifact's file, if it holds the bytes that were written."""
        path, size = self._prefix + artifact[0], artifact[3]
        try:
            data = (self._ahead.get(path) or read_one(path, size)) if size <= SMALL else None
            found = self._digest_large(path) if data is None else digest(data)
        except (FileNotFoundError, NotADirectoryError):
            raise Lost(f"{artifact[0]} is missing") from None
        except (IsADirectoryError, PermissionError) as error:
            raise Lost(f"{artifact[0]} can't be read: {error.strerror}") from None
        if found != artifact[2]:
            raise Lost(f"{artifact[0]} is damaged")
        return Checked(path, data)

    def read(self, artifact: Reference) -> bytes:
        return self.check(artifact).read()

    def load(self, artifact: Reference, reader: Reader = "") -> Any:
        """The value, with a table converted to what `reader` asks for."""
        value = self.restore(artifact, reader)
        return convert(value, reader) if library_of(value) else value

    def restore(self, artifact: Reference, reader: Reader) -> Any:
        """The value as its serializer gives it back, for which `reader` is only a wish."""
        stored = self.check(artifact)
        serializer = self._serializer(artifact)
        if reader:
            require(reader)
        try:
            if artifact[3] <= SMALL or artifact[1] == "parquet":
                return serializer.load(stored, reader)
            with born_old():
                return serializer.load(stored, reader)
        except (MemoryError, BarcaError):
            raise
        except Exception as error:
            if isinstance(error, ModuleNotFoundError) and error.name == "pandas" and artifact[1] != "pickle":
                require("")
            raise Lost(f"{artifact[0]} can't be loaded: {type(error).__name__}: {error}") from None

    def load_many(self, artifacts: Iterable[Reference], reader: Reader = "") -> list[Any]:
        return each(lambda artifact: self.load(artifact, reader), self._reading_ahead(artifacts))

    def _reading_ahead(self, artifacts: Iterable[Reference]) -> Iterator[Reference]:
        rest = iter(artifacts)
        try:
            while chunk := list(islice(rest, _FILES_AHEAD)):
                self._ahead = read_together([(self._prefix + each[0], each[3]) for each in chunk if each[3] <= SMALL])
                yield from chunk
        finally:
            self._ahead = {}

    def _digest_large(self, path: str) -> str:
        """Hashed once, though every key of a node may load it."""
        began, stat = time.time_ns(), os.stat(path)
        seen, found = self._known.get(path, ("", ""))
        if seen != signature(stat):
            found = digest_file(path)
            if settled(stat, began):
                self._known[path] = signature(stat), found
        return found

    def _serializer(self, artifact: Reference) -> Serializer:
        try:
            return self.registry.serializer(artifact[1])
        except BarcaError:
            # One that is there but set up wrongly is the user's to fix.
            if artifact[1] in self.registry.names("serializer"):
                raise
            raise Lost(f"{artifact[0]} was written by the serializer '{artifact[1]}', which is gone") from None

    def _claims(self, name: str, kind: type) -> bool:
        return any(is_claimed(kind, claim) for claim in self.registry.entry("serializer", name).provider.claims)

    def _offers_for(self, value: Any) -> list[str]:
        if isinstance(value, GeneratorType | AsyncGeneratorType):
            raise Unstorable("A generator can't be stored, as it can be read only once. Return a list instead.")
        kind = type(value)
        self._offers[kind] = [
            provider.name
            for provider in self.registry.providers("serializer")
            if any(claim == "*" or is_claimed(kind, claim) for claim in provider.claims)
        ]
        return self._offers[kind]

    def _write(self, value: Any, name: str, forced: bool) -> Staged:
        serializer = self.registry.serializer(name)
        spool = Spool(self.scratch)
        try:
            serializer.dump(value, cast("BinaryIO", spool), forced=forced)
            staged = Staged(self, spool, name, serializer.extension)
            if name == "parquet":
                with staged.open() as file:
                    staged.shape = parquet_shape(file)
            else:
                staged.shape = shape_of(value)
            return staged
        except BaseException:
            spool.discard()
            if spool.fault:
                raise spool.fault from None
            raise


def each(load: Callable[[Reference], Any], artifacts: Iterable[Reference]) -> list[Any]:
    """Load them all, or raise one Lost for all that are."""
    values, lost, reason = [], [], ""
    with paused():
        for index, artifact in enumerate(artifacts):
            try:
                values.append(load(artifact))
            except Lost as error:
                lost.append(index)
                reason = reason or error.reason
    if lost:
        raise Lost(reason, lost)
    return values
