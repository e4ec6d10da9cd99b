"""The tables that some SQL may read and write. Any of its words may be one that it reads."""

import re

_ANY = "*"
_WORD = re.compile(r"[^\W\d]\w*")
_QUOTED = re.compile(r"""["]([^"]+)"|\bfrom\s+'([^']+)'""", re.I)
_NAME = r"""(?:\w+|"[^"]+")"""
_COMMENT_OR_TEXT = re.compile(r"""("[^"]*")|--[^\n]*|/\*.*?\*/|'(?:[^']|'')*'""", re.S)
_WRITE = re.compile(
    rf"""(?:(?:create|drop)\s+(?:or\s+replace\s+)?(?:temp\w*\s+)?(?:table|view)(?:\s+if\s+(?:not\s+)?exists)?
    |insert\s+(?:or\s+\w+\s+)?into|delete\s+from|update|merge\s+into|truncate(?:\s+table)?|copy(?=\s+\S+\s+from\s))
    \s+(?:{_NAME}\.)*({_NAME})(?![\w.])""",
    re.I | re.X,
)
# These change no table's rows, unless they hold another statement.
_HARMLESS = re.compile(
    r"""$|\(|(?:select|from|with|values|pivot|unpivot|summarize|describe|show|set|reset|use|attach|detach|install|load
    |begin|commit|rollback|checkpoint|analyze|copy(?=\s*\()|create\s+(?:schema|secret|(?:unique\s+)?index))(?!\w)""",
    re.I | re.X,
)
_HAS_OTHERS = re.compile(r"\b(?:insert\s+(?:or|into)|update\s+\S+\s+set|delete\s+from|merge\s+into|cascade)\b", re.I)
# The catalogue, and table functions other than those that are known to take their rows from elsewhere.
_READS_ANY = re.compile(
    r"""\b(?:information_schema|pg_\w+|duckdb_\w+|sqlite_\w+|pragma\w*|show|export|call|execute|copy\s+from)\b
    |\b(?:from|join)\s+(?!read_|range\b|generate_series\b|unnest\b|glob\b|lateral\b|values\b)[\w.]+\s*\(""",
    re.I | re.X,
)


def tables_read(sql: str) -> list[str]:
    return [_ANY] if _READS_ANY.search(sql) else [*_WORD.findall(sql), *map("".join, _QUOTED.findall(sql))]


def tables_written(sql: str) -> list[str]:
    names = []
    for statement in map(
        str.strip,
        _COMMENT_OR_TEXT.sub(lambda found: found[1] or (" ''" if found[0][0] == "'" else " "), sql).split(";"),
    ):
        if (write := _WRITE.match(statement)) and not _HAS_OTHERS.search(statement, write.end()):
            names.append(write[1].strip('"'))
        elif not _HARMLESS.match(statement) or _HAS_OTHERS.search(statement):
            names.append(_ANY)
    return names
