"""Finds the decorators in a SQL file's opening comments."""

import re
from codeop import compile_command
from typing import NamedTuple

_OPENING = re.compile(r"(?:\s+|--[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/|\n", re.DOTALL)
_DECLARES = re.compile(r"@asset(?![\w-])|@check\s*\(")
# Anything else after an @, such as `@author Ada`, is prose.
_DECORATOR = re.compile(r"@asset(?![\w-])|@[\w.]+\(|@(?:sink|check)\s*\(")


class Header(NamedTuple):
    """The opening comments of a file that declares a node."""

    # The decorators as Python, from `line` on. Prose between them has become empty lines.
    decorators: str
    line: int
    # Where the query starts.
    query_line: int


def read_header(text: str) -> Header | None:
    """None if the file declares no node."""
    opening = match[0] if (match := _OPENING.match(text)) else ""
    lines = "".join(map(_uncommented, _COMMENT.findall(opening))).split("\n")
    lines = [line.strip() for line in lines]
    if not any(map(_DECLARES.match, lines)):
        return None
    kept, unfinished = [], ""
    for line in lines:
        if unfinished or _DECORATOR.match(line):
            unfinished += f"{line}\n"
            unfinished = unfinished if _goes_on(unfinished) else ""
            kept.append(line)
        else:
            kept.append("")
    first = next(number for number, line in enumerate(kept) if line)
    return Header("\n".join(kept[first:]), first + 1, len(lines))


def _uncommented(comment: str) -> str:
    if comment.startswith("/*"):
        return re.sub(r"(?m)^[ \t]*\*+", "", comment[2:-2])
    return comment.lstrip("-")


def _goes_on(decorator: str) -> bool:
    """Whether a bracket or a string is still open."""
    try:
        return compile_command(decorator[1:], symbol="eval") is None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
