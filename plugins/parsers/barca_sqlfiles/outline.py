"""What barca needs to know of a query, from the syntax tree that DuckDB's own parser makes of it."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import duckdb

from barca_core.plugin.parsers import Invalid, digest_of
from barca_sqlfiles.pivots import with_listed_pivots
from barca_sqlfiles.query import DOT, Outline, folded

_PLACES = ("query_location", "query_location_length")
# Lists of expressions whose text becomes a column's name, unless they have an alias.
_NAMING = ("select_list", "aggregates", "pivots")
# Keywords that the tree has as columns.
_CLOCKS = ("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp")
# Any other table function may do anything, as `enable_logging` and `dbgen` do.
_READING = re.compile(r"read_(csv|json|ndjson|parquet|text|blob)\w*|range|generate_series|unnest|glob")
# A last part with brackets after it is a call, as in `$name.upper()`.
_DOTTED = re.compile(rb"\$[\w\x80-\xff]++(?:\.[\w\x80-\xff]++(?!\s*\())+")
_ONE_QUERY = "Write one SELECT, FROM, WITH or PIVOT. barca stores its rows, and a @sink exports them."


class _Branch(NamedTuple):
    """A node of a query's syntax tree, with what surrounds it."""

    fields: dict[str, Any]
    # The folded names of the CTEs in scope.
    ctes: frozenset[str]
    names_a_column: bool


class QueryReader:
    """Outlines queries. Close it before anything forks, since its connection has threads."""

    def __init__(self) -> None:
        self._connection = duckdb.connect(config={"threads": 1})

    def close(self) -> None:
        self._connection.close()

    def outline(self, text: str, line: int) -> Outline:
        """`text` is the whole file, in which the query starts at `line`. Raises `Invalid`."""
        if "\0" in text:
            raise Invalid(
                text.count("\n", 0, text.index("\0")) + 1, "the file holds a NUL character.", "Save it as UTF-8 text."
            )
        try:
            runnable = _with_plain_names(text)
            statement, source = self._statement(runnable.encode(), line)
            tables: dict[str, int] = {}
            parameters: dict[str, int] = {}
            only_reads = True
            for branch in _branches(statement):
                only_reads = only_reads and _only_reads(branch.fields)
                fields, position = branch.fields, branch.fields.get("query_location", len(source))
                where = source.count(b"\n", 0, position) + 1 if position < len(source) else line
                if fields.get("type") == "BASE_TABLE" and not re.match(rb"[eE]?'|\$\w*\$", source[position:][:64]):
                    if name := _node_name(branch, where):
                        tables[name] = min(where, tables.get(name, where))
                    _fold_case(branch, "table_name")
                elif fields.get("class") == "PARAMETER":
                    if fields["identifier"].isdecimal():
                        raise Invalid(where, "a parameter has no name.", "Write $name in place of ? or $1.")
                    parameters.setdefault(fields["identifier"], where)
                elif fields.get("class") == "TYPE":
                    _fold_case(branch, "type_name")
                elif fields.get("class") == "COLUMN_REF" and folded(".".join(fields["column_names"])) in _CLOCKS:
                    _fold_case(branch, "column_names")
                for key in _PLACES:
                    fields.pop(key, None)
            meaning = json.dumps(statement)
        except RecursionError:
            raise Invalid(line, "the query is nested too deeply.", "Split it into several files.") from None
        runnable = _without_terminator(runnable)
        rewritten = "" if runnable == text else runnable
        return Outline(digest_of("sql", meaning), tables, parameters, "\\ufffd" in meaning, only_reads, rewritten)

    def _statement(self, source: bytes, line: int) -> tuple[dict[str, Any], bytes]:
        """The tree, and the text that its positions are in."""
        tree = self._tree(source)
        if tree["error"] and tree["error_type"] == "parser":
            where = source.rstrip().count(b"\n", 0, int(tree["position"])) + 1 if "position" in tree else line
            raise Invalid(
                where, f"{tree['error_message'].rstrip('.!')}.", "Correct the query. Its dialect is DuckDB's."
            )
        if tree["error"]:
            tree = self._tree(source := with_listed_pivots(source))
        if tree["error"]:
            detail = "" if "serialize" in tree["error_message"] else f" ({tree['error_message']})"
            raise Invalid(line, f"this is not a query that barca can read{detail}.", _ONE_QUERY)
        if len(statements := tree["statements"]) != 1:
            raise Invalid(line, f"the file holds {len(statements) or 'no'} queries.", _ONE_QUERY)
        return statements[0], source

    def _tree(self, source: bytes) -> Any:
        # Binding a parameter would import pandas, which takes longer than parsing hundreds of files.
        literal = source.decode().replace("'", "''")
        return json.loads(self._connection.execute(f"SELECT json_serialize_sql('{literal}')").fetchall()[0][0])


def _with_plain_names(text: str) -> str:
    """DuckDB would take `$train.lr` for a field of `$train`, and the query would depend on all of that table."""
    if not _DOTTED.search(source := text.encode()):
        return text
    starts = {start for start, kind in duckdb.tokenize(text) if kind.name == "operator"}
    dot = DOT.encode()
    return _DOTTED.sub(lambda name: name[0].replace(b".", dot) if name.start() in starts else name[0], source).decode()


def _without_terminator(text: str) -> str:
    """DuckDB puts a relation's text in brackets, and leaves a semicolon in it if a comment follows."""
    source = text.encode()
    for start, kind in reversed(duckdb.tokenize(text) if ";" in text else []):
        if source.startswith(b";", start):
            source = source[:start]
        elif kind.name != "comment":
            break
    return source.decode()


def _branches(statement: dict[str, Any]) -> Iterator[_Branch]:
    waiting = [_Branch(statement, frozenset(), False)]
    while waiting:
        yield (branch := waiting.pop())
        fields, ctes, names_a_column = branch
        # Each CTE sees those before it, and the rest of the query sees them all.
        for entry in fields.get("cte_map", {}).get("map", ()):
            waiting.append(_Branch(entry["value"], ctes, names_a_column))
            ctes |= {folded(entry["key"])}
        for key, value in fields.items():
            if key != "cte_map" and isinstance(value, dict | list):
                # A recursive CTE sees itself only after its UNION.
                inner = (
                    ctes | {folded(fields["cte_name"])} if "cte_name" in fields and key in ("right", "child") else ctes
                )
                for child in _objects(value):
                    waiting.append(_Branch(child, inner, names_a_column or (key in _NAMING and not child.get("alias"))))


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _objects(item)


def _only_reads(fields: dict[str, Any]) -> bool:
    if fields.get("type") == "TABLE_FUNCTION":
        return bool(_READING.fullmatch(folded(fields["function"].get("function_name", ""))))
    return folded(fields.get("function_name", "")) != "setseed"


def _node_name(branch: _Branch, line: int) -> str | None:
    """The folded name of the node that a table stands for, or None for a CTE."""
    fields = branch.fields
    name, schema = folded(fields["table_name"]), fields.get("schema_name", "")
    if name in branch.ctes and folded(schema) in ("", "recurring"):
        return None
    if schema or fields.get("catalog_name"):
        written = ".".join(filter(None, (fields.get("catalog_name"), schema, fields["table_name"])))
        remedy = (
            f"Name a node alone, as in FROM {fields['table_name']}, or quote a file's path, as in FROM '{written}'."
        )
        raise Invalid(line, f"'{written}' names a schema, and nodes have none.", remedy)
    return name


def _fold_case(branch: _Branch, key: str) -> None:
    """Take the letter case of a name out of the digest, unless it could show in the result."""
    if not branch.names_a_column:
        branch.fields[key] = folded(repr(branch.fields[key]))
        if "qualified_name" in branch.fields:
            branch.fields["qualified_name"] = folded(repr(branch.fields["qualified_name"]))
