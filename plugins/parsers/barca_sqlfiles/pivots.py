"""DuckDB gives no syntax tree for a PIVOT that takes its columns from the data, so one is made to list them.

The text that this makes is only outlined, and never run.
"""

import re

import duckdb

_LIST = b" IN ('barca: the values in the data') "
_ENDS_COLUMNS = frozenset(b"using group order limit offset union intersect except ) ;".split()) | {b""}


def with_listed_pivots(source: bytes) -> bytes:
    """With an IN after each column of a `PIVOT ... ON` that has none. Every line keeps its number."""
    starts = [start for start, kind in duckdb.tokenize(source.decode()) if kind.name != "comment"]
    # By depth of brackets, how far the PIVOT there has got: to its table, a column, or that column's IN.
    stages: dict[int, str] = {}
    pieces: list[bytes] = []
    depth = copied = 0
    source += b"\n"
    for start in [*starts, len(source)]:
        word = match[0].lower() if (match := re.match(rb"\w+|.", source[start : start + 32])) else b""
        stage = stages.get(depth)
        if stage == "column" and (word == b"," or word in _ENDS_COLUMNS):
            pieces += source[copied:start], _LIST
            copied = start
        if word in (b"pivot", b"pivot_wider"):
            stages[depth] = "table"
        elif (stage == "table" and word == b"on") or (stage in ("column", "listed") and word == b","):
            stages[depth] = "column"
        elif stage == "column" and word == b"in":
            stages[depth] = "listed"
        elif word in _ENDS_COLUMNS or word == b"join":
            stages.pop(depth, None)
        depth += (word in (b"(", b"[", b"{")) - (word in (b")", b"]", b"}"))
    return b"".join([*pieces, source[copied:]])
