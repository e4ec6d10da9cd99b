"""Finds the root's own path in a result, which would send another checkout into this one."""

import os
from io import BytesIO
from mmap import ACCESS_READ, mmap
from typing import Any

from barca_core.model.serializing import FormatTrait, Unfit
from barca_core.values.artifact_io import ArtifactIO, CheckedArtifact, StagedArtifact
from barca_core.values.formats import has_trait

# Of a lazy table. One with more rows and a column of text is taken to hold the path.
_MOST_ROWS_SEARCHED = 1_000_000
# No spelling of a path is longer.
_SEAM_BYTES = 6 * 4096


class RootSearch:
    """Searches a step's output files for the project's absolute path, as they pass into their archive."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._tail = b""
        self.found = False

    def read(self, chunk: bytes) -> None:
        seam, self._tail = self._tail + chunk[:_SEAM_BYTES], (self._tail + chunk[-_SEAM_BYTES:])[-_SEAM_BYTES:]
        self.found = self.found or _is_in_bytes(self._root, seam) or _is_in_bytes(self._root, chunk)


def holds_root(artifact_io: ArtifactIO, root: str, value: Any, staged: StagedArtifact) -> bool:
    if has_trait(artifact_io.registry, staged.format, FormatTrait.TABLES):
        return _is_in_table(artifact_io, os.fsencode(root), value, staged)
    with staged.open() as file:
        if isinstance(file, BytesIO):
            return _is_in_bytes(root, file.read())
        with mmap(file.fileno(), 0, access=ACCESS_READ) as data:
            return _is_in_bytes(root, data)


def _is_in_bytes(root: str, data: bytes | mmap) -> bool:
    """As UTF-8, as an array of text has it, as JSON escapes it, or in the parts that a `Path` is pickled as."""
    spellings = {root.encode("utf-32-le", "surrogatepass")}
    if not root.isascii():
        from json import dumps

        spellings.add(dumps(root)[1:-1].encode())
    # One byte is found many times faster than several.
    if data.find(b"/") >= 0 and any(data.find(spelling) >= 0 for spelling in spellings):
        return True
    longest, *parts = sorted(os.fsencode(root).split(b"/"), key=len, reverse=True)
    if data.find(longest) < 0:
        return False
    return data.find(os.fsencode(root)) >= 0 or all(data.find(part) >= 0 for part in (*parts, b"pathlib"))


def _is_in_table(artifact_io: ArtifactIO, root: bytes, value: Any, staged: StagedArtifact) -> bool:
    """Its file is compressed, so it is searched as Arrow. What can't be is taken to hold the path."""
    libraries = artifact_io.libraries
    try:
        is_lazy = libraries.is_lazy(value)
        table = _first_rows(artifact_io, staged) if is_lazy else value
        table_type = libraries.type_of(table)
        if table_type is None:
            return True
        table = table_type.to_arrow(table)
    except Unfit:
        return True
    columns = [column for column in table.columns if "string" in str(column.type) or "binary" in str(column.type)]
    if columns and is_lazy and len(table) >= _MOST_ROWS_SEARCHED:
        return True
    arrays = (getattr(chunk, "dictionary", chunk) for column in columns for chunk in column.chunks)
    return any(root in buffer.to_pybytes() for array in arrays for buffer in array.buffers() if buffer)


def _first_rows(artifact_io: ArtifactIO, staged: StagedArtifact) -> Any:
    """From what was stored, since the query must not run again."""
    from tempfile import NamedTemporaryFile

    serializer = artifact_io.serializer(staged.format)
    with staged.open() as stored:
        if path := getattr(stored, "name", ""):
            return serializer.first_rows(CheckedArtifact(path, None), _MOST_ROWS_SEARCHED)
        os.makedirs(artifact_io.scratch, exist_ok=True)
        with NamedTemporaryFile(dir=artifact_io.scratch, buffering=0) as copy:
            copy.write(stored.read())
            return serializer.first_rows(CheckedArtifact(copy.name, None), _MOST_ROWS_SEARCHED)
