"""What a step leaves behind: its result, and the trace of what it read and wrote."""

from typing import Any, NamedTuple

from barca_core.model.packing import pack, unpack

# A short description of a value, such as {"type": "table", "rows": 2, "columns": [{"name": "a", "type": "int64"}]}.
Shape = dict[str, Any]


class Artifact(NamedTuple):
    """A stored value."""

    # Relative to the environment's folder: "artifacts/<node>/<run hash>.<extension>".
    path: str
    format: str
    digest: str
    size: int


class Result(NamedTuple):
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

    @property
    def artifact(self) -> Artifact:
        return Artifact(self.path, self.format, self.digest, self.size)

    def packed(self) -> bytes:
        return pack(self)

    @staticmethod
    def of(packed: bytes) -> "Result":
        return tuple.__new__(Result, unpack(packed))


class Access(NamedTuple):
    """One thing outside the code that a step depends on or is answerable for."""

    # "wrote" is a file written whole and left behind, "changed" a file changed in place. The rest are reads.
    kind: str
    # A variable's name, or a path, which is relative to the root if it lies under it.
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


class Edit(NamedTuple):
    """A file or folder that a step created, changed or removed, appends included."""

    # Absolute.
    path: str
    # Its signature, or "missing" or "folder".
    before: str
    after: str
    # "whole" (written anew or removed), "append", or "place" if the result depends on what it held before.
    how: str = "whole"
    by_sink: bool = False
    # The digest that it was left with, if the step took one.
    content: str = ""
