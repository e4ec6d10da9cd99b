"""Finds the paths in a query."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from barca_core.plugin.unmocked import os

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/
    |(?P<text>'[^']*(?:''[^']*)*'|\$(?P<tag>[^\W\d]*)\$.*?\$(?P=tag)\$)
    |(?P<quoted>"[^"]*(?:""[^"]*)*")
    |(?P<parameter>\?\d*|\$\w+)
    |(?P<word>[^\W\d]\w*(?:\.\w+)*)
    |(?P<mark>\|\||[()\[\],;=])
    |(?P<other>\d[\w.]*|[-+*/%<>!:^&|~@]+|\S)""",
    re.VERBOSE | re.DOTALL,
)
_READER = re.compile(r"read_\w+|\w+_scan|parquet_\w+|sniff_csv|st_read\w*|glob|import_database")
_FILE_NAME = re.compile(r"[^\n]{1,1000}\.[A-Za-z]\w{0,9}")
_DATA_FILE = re.compile(
    r".+\.(csv|tsv|parquet|json|jsonl|ndjson|xlsx|txt|arrow|avro|db|duckdb)(\.gz|\.zst)?(\?.*)?", re.I
)


# Gives the texts that an expression comes to, or None if that can't be found out.
Evaluate = Callable[[str], list[str] | None]


class PathUse(Enum):
    """What a query does with a path. What it reads or lists may be a glob."""

    READ = auto()
    LIST = auto()
    WRITE = auto()
    ATTACH = auto()


class QueryToken(NamedTuple):
    """A piece of a query. A parameter has become the text or texts that are bound to it."""

    # A group of _TOKEN.
    kind: str
    value: str
    # As it could be written in another query.
    sql: str


_END = QueryToken("mark", ";", ";")


def words(sql: str) -> set[str]:
    return set(re.findall(r"\w+", sql.lower()))


def paths_in(sql: str, parameters: Any, evaluate: Evaluate) -> Iterator[tuple[PathUse, str]]:
    statement: list[QueryToken] = []
    for token in (*_tokens(sql, parameters), _END):
        if token != _END:
            statement.append(token)
        elif statement:
            yield from _paths(_joined(statement), evaluate)
            statement = []


def files_named_in(sql: str, parameters: Any) -> Iterator[str]:
    """Every text that is the path of a file, for a query whose macros may read their arguments."""
    return (token.value for token in _tokens(sql, parameters) if token.kind == "text" and os.path.isfile(token.value))


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def _tokens(sql: str, parameters: Any) -> Iterator[QueryToken]:
    position = 0
    for match in _TOKEN.finditer(sql):
        kind, text = match.lastgroup, match[0]
        if kind == "parameter":
            position += 1
            value = _bound(parameters, text[1:] or str(position))
            for each in value if isinstance(value, list | tuple) else (value,):
                if isinstance(each, str | os.PathLike):
                    yield QueryToken("text", str(each), literal(each))
            if not isinstance(value, str | os.PathLike):
                yield QueryToken("other", text, str(value) if isinstance(value, int) else text)
        elif kind in ("text", "quoted"):
            edge = len(match["tag"]) + 2 if text[0] == "$" else 1
            value = text[edge:-edge] if text[0] == "$" else text[1:-1].replace(text[0] * 2, text[0])
            yield QueryToken(kind, value, text)
        elif kind:
            yield QueryToken(kind, text, text)


def _bound(parameters: Any, name: str) -> object:
    if isinstance(parameters, Mapping):
        return parameters.get(name)
    if isinstance(parameters, Sequence) and name.isdigit() and 0 < int(name) <= len(parameters):
        return parameters[int(name) - 1]
    return None


def _joined(tokens: list[QueryToken]) -> list[QueryToken]:
    """With `'a' || 'b'` as one text."""
    joined: list[QueryToken] = []
    for token in tokens:
        if token.kind == "text" and len(joined) > 1 and joined[-1].sql == "||" and joined[-2].kind == "text":
            joined[-2:] = [QueryToken("text", text := joined[-2].value + token.value, literal(text))]
        else:
            joined.append(token)
    return joined


def _paths(tokens: list[QueryToken], evaluate: Evaluate) -> Iterator[tuple[PathUse, str]]:
    verb = tokens[0].value.lower()
    previous = ""
    # The function whose first argument this is, and the depth of brackets inside that argument.
    reader, depth = "", 0
    pieces: list[QueryToken] = []
    for token in tokens:
        kind, value, _ = token
        if reader:
            depth += (value in "([") - (value in ")]") if kind == "mark" else 0
            if depth < 0 or (depth == 0 and (kind, value) == ("mark", ",")):
                yield from _uses(reader, _argument(pieces, evaluate), evaluate)
                reader = ""
            else:
                pieces.append(token)
        elif (kind, value) == ("mark", "(") and (previous == "query" or _READER.fullmatch(previous)):
            reader, depth, pieces = previous, 0, []
        elif kind in ("text", "quoted", "word") and (use := _use(verb, previous, kind, value)):
            yield use, value
        previous = value.lower() if kind in ("word", "mark") else ""


def _uses(function: str, texts: list[str], evaluate: Evaluate) -> Iterator[tuple[PathUse, str]]:
    for text in texts:
        if function == "query":
            yield from paths_in(text, None, evaluate)
        else:
            yield PathUse.LIST if function == "glob" else PathUse.READ, text


def _argument(pieces: list[QueryToken], evaluate: Evaluate) -> list[str]:
    """The paths in a reader's first argument. A part that can't be computed beforehand could be anything."""
    texts = [piece.value for piece in pieces if piece.kind in ("text", "quoted")]
    others = {piece.value.lower() for piece in pieces if piece.kind == "word" or piece.sql == "||"}
    if others and (found := evaluate(" ".join(piece.sql for piece in pieces))) is not None:
        return found
    if others.isdisjoint(("||", "concat", "format", "printf")):
        return texts
    if not texts:
        return []
    start = re.split(r"[{%]", texts[0])[0]
    ending = os.path.splitext(texts[-1])[1] or (texts[-1] if texts[-1].startswith(".") else "")
    return [f"{os.path.dirname(start) or '.'}/**/*{ending}"] if "/" in start or ending else []


def _use(verb: str, previous: str, kind: str, value: str) -> PathUse | None:
    if kind == "text":
        if verb == "attach" and previous in ("attach", "database", "exists", "replace"):
            return PathUse.ATTACH
        if (verb, previous) in (("copy", "to"), ("export", "database")):
            return PathUse.WRITE
        if (verb, previous) in (("copy", "from"), ("import", "database")):
            return PathUse.READ
    if previous in ("from", "join", "describe", "summarize", "pivot", "unpivot", "table") and _DATA_FILE.fullmatch(
        value
    ):
        return PathUse.READ
    # Such as the second table of a FROM, or a variable that a reader is given later.
    if verb == "insert" or not (_FILE_NAME if kind == "text" else _DATA_FILE).fullmatch(value):
        return None
    return PathUse.READ if os.path.isfile(value) or (_DATA_FILE.fullmatch(value) and "*" in value) else None
