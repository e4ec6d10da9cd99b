"""The start of a stored value, as text of a bounded size however large the value is."""

import json
from itertools import chain, islice
from typing import Any

from barca_core.model.serializing import ARCHIVE
from barca_core.values import archives, images
from barca_core.values.artifact_io import ArtifactIO, Reference
from barca_core.values.jsonable import plain, start_of
from barca_core.values.libraries import DataLibraries

ROWS = 50
COLUMNS = 100
_CELL_LETTERS = 200
_TEXT_LETTERS = 20_000
_DEPTH = 12


def preview(artifact_io: ArtifactIO, artifact: Reference) -> dict[str, Any]:
    """The start of the value, the first `files` of a result that holds some, and any `images` among those."""
    value = start_of(artifact_io, artifact, ROWS)
    start, contents = _start(value, artifact_io.libraries), images.contents_of(value, ROWS)
    if artifact.format == ARCHIVE:
        path = artifact_io.check(artifact).path
        start["files"] = list(islice(archives.listing(path), ROWS))
        contents = chain(contents, islice(archives.small_files(path, images.MOST_BYTES), ROWS))
    return start | ({"images": found} if (found := images.data_urls(contents)) else {})


def _start(value: Any, libraries: DataLibraries) -> dict[str, Any]:
    """Either `columns` and `rows`, or `text`. Cells are text too, as a browser would round a large integer."""
    if type(value) is list and value and all(type(row) is dict and row for row in value[:ROWS]):
        rows = value[:ROWS]
        names = list(islice(dict.fromkeys(name for row in rows for name in islice(row, COLUMNS)), COLUMNS))
        return {
            "columns": [_cut(str(name), _CELL_LETTERS) for name in names],
            "rows": [[_cell(row.get(name), libraries) for name in names] for row in rows],
        }
    return {"text": _text(_Truncator(libraries, _TEXT_LETTERS).clip(value, 0), _TEXT_LETTERS, indent=2)}


def _cell(value: Any, libraries: DataLibraries) -> str | None:
    shown = _Truncator(libraries, _CELL_LETTERS).clip(value, 0)
    return None if shown is None else _text(shown, _CELL_LETTERS, indent=None)


def _text(start: Any, letters: int, indent: int | None) -> str:
    return _cut(start if isinstance(start, str) else json.dumps(start, ensure_ascii=False, indent=indent), letters)


def _cut(text: str, letters: int) -> str:
    return text if len(text) <= letters else f"{text[:letters]}…"


class _Truncator:
    """Turns the start of a value into plain data for a preview, and stops after about so many letters."""

    def __init__(self, libraries: DataLibraries, letters: int) -> None:
        self._libraries = libraries
        self._left = letters

    def clip(self, value: Any, depth: int) -> Any:
        room, self._left = self._left, self._left - 1
        if room <= 0 or depth > _DEPTH:
            return "…"
        if isinstance(value, dict):
            first = islice(value.items(), ROWS)
            entries = {str(plain(key, self._libraries)): self.clip(item, depth + 1) for key, item in first}
            return entries | ({"…": f"{len(value) - ROWS:,} more"} if len(value) > ROWS else {})
        if self._libraries.type_of(value):
            value = self._libraries.rows(value, ROWS + 1)
            return self.clip(value[:ROWS], depth) + ["…"] * (len(value) > ROWS)
        if isinstance(value, list | tuple) or self._libraries.values_of(value).is_sequence(value):
            items = [self.clip(item, depth + 1) for item in value[:ROWS]]
            return items + ([f"… {len(value) - ROWS:,} more"] if len(value) > ROWS else [])
        value = plain(value, self._libraries)
        if type(value) is str:
            value = _cut(value, room)
            self._left -= len(value)
        return self.clip(value, depth) if type(value) in (dict, list) else value
