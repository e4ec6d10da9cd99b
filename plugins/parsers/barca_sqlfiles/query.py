"""The records that pass between the parts of this plugin."""

import json
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple

_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
# What stands for the dot of `$train.lr` in the text that DuckDB gets.
DOT = "__dot__"


class Outline(NamedTuple):
    """What a query means and what it needs."""

    digest: str
    # The folded names of the nodes that it reads, and its `$name`s, each with a line where it stands.
    tables: dict[str, int]
    parameters: dict[str, int]
    # Whether U+FFFD is part of its meaning, which is what bytes that are not UTF-8 become.
    has_odd_bytes: bool
    # Whether it is sure to leave DuckDB as it found it.
    only_reads: bool
    # The text to run, if it is not the file's.
    rewritten: str


class Query(NamedTuple):
    """What a worker needs to run a SQL file. It travels as the node's payload."""

    # The whole file, so that DuckDB's line numbers are the file's.
    text: str
    line: int
    # By input, the name that the query knows it by.
    views: dict[str, str]
    parameters: dict[str, int]
    only_reads: bool

    def packed(self) -> bytes:
        return json.dumps(self).encode()

    @staticmethod
    def of(payload: bytes) -> "Query":
        return Query(*json.loads(payload))


def folded(name: str) -> str:
    """DuckDB ignores the case of ASCII letters only."""
    return name.translate(_LOWER)
