"""The start of a stored value, as text of a bounded size however large the value is."""

import json
from itertools import islice
from typing import Any

from barca_core.values.artifact_io import ArtifactIO, Reference
from barca_core.values.conversion import library_of
from barca_core.values.jsonable import plain, sample

ROWS = 50
COLUMNS = 100
_CELL_LETTERS = 200
_TEXT_LETTERS = 20_000
_DEPTH = 12


def preview(artifact_io: ArtifactIO, artifact: Reference) -> dict[str, Any]:
    """Either `columns` and `rows`, or `text`. Cells are text too, as a browser would round a large integer."""
    value = sample(artifact_io, artifact, ROWS) if artifact[1] == "parquet" else artifact_io.restore(artifact, "")
    if library_of(value):
        value = plain(value[:ROWS])
    if type(value) is list and value and all(type(row) is dict and row for row in value[:ROWS]):
        rows = value[:ROWS]
        names = list(islice(dict.fromkeys(name for row in rows for name in islice(row, COLUMNS)), COLUMNS))
        return {
            "columns": [_cut(str(name), _CELL_LETTERS) for name in names],
            "rows": [[_cell(row.get(name)) for name in names] for row in rows],
        }
    return {"text": _text(value, _TEXT_LETTERS, indent=2)}


def _cell(value: Any) -> str | None:
    return None if value is None else _text(value, _CELL_LETTERS, indent=None)


def _text(value: Any, letters: int, indent: int | None) -> str:
    start = _Clipper(letters).clip(value, 0)
    return _cut(start if isinstance(start, str) else json.dumps(start, ensure_ascii=False, indent=indent), letters)


def _cut(text: str, letters: int) -> str:
    return text if len(text) <= letters else f"{text[:letters]}…"


class _Clipper:
    """Makes plain only as much of a value as the letters can show."""

    def __init__(self, letters: int) -> None:
        self._left = letters

    def clip(self, value: Any, depth: int) -> Any:
        room, self._left = self._left, self._left - 1
        if room <= 0 or depth > _DEPTH:
            return "…"
        if isinstance(value, dict):
            entries = {str(plain(key)): self.clip(item, depth + 1) for key, item in islice(value.items(), ROWS)}
            return entries | ({"…": f"{len(value) - ROWS:,} more"} if len(value) > ROWS else {})
        if library_of(value):
            value = plain(value[: ROWS + 1])
            return self.clip(value[:ROWS], depth) + ["…"] * (len(value) > ROWS)
        if isinstance(value, list | tuple) or (type(value).__name__ == "ndarray" and value.ndim):
            items = [self.clip(item, depth + 1) for item in value[:ROWS]]
            return items + ([f"… {len(value) - ROWS:,} more"] if len(value) > ROWS else [])
        value = plain(value)
        if type(value) is str:
            value = _cut(value, room)
            self._left -= len(value)
        return self.clip(value, depth) if type(value) in (dict, list) else value
