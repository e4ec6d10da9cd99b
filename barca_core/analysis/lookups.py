"""Understands the look-ups by string that can be understood: getattr, globals(), sys.modules and import_module."""

import ast
import re
from typing import Any

from barca_core.analysis.facts import COMPUTED, THIS_MODULE, Import
from barca_core.analysis.syntax import dotted, last_name, text_of
from barca_core.model.tuples import NamedTuple

ATTRIBUTE_FUNCTIONS = frozenset({"getattr", "hasattr", "setattr", "delattr"})
LOOKUP_FUNCTIONS = ATTRIBUTE_FUNCTIONS | {"import_module", "__import__", "find_spec"}

# DuckDB finds tables, and pandas finds `@name`, among the caller's variables.
_QUERY = r"(?i)\b(?:from|join|pivot|describe|summarize)\s"
_NAME = r"[^\W\d]\w*"


class DynamicReference(NamedTuple):
    """A look-up by string, as the reference that it amounts to."""

    root: str | Import
    attributes: tuple[str, ...]
    # The expression that needs no more following, now that the look-up is understood.
    understood: ast.expr
    imports: Import | None = None


def lookup(node: Any) -> DynamicReference | None:
    """What a call or a subscript looks up by name."""
    if type(node) is ast.Subscript:
        return _item(node.value, node.slice)
    name = last_name(node)
    if not node.args or type(node.args[0]) is ast.Starred:
        return None
    if name == "get" and type(node.func) is ast.Attribute:
        return _item(node.func.value, node.args[0])
    if name in ATTRIBUTE_FUNCTIONS:
        if len(node.args) < 2:
            return None
        attribute = _pattern(node.args[1])
        if chain := dotted(node.args[0]):
            return DynamicReference(chain[0], (*chain[1:], attribute), node.args[0])
        return None
    return _imported(node, name) if name in LOOKUP_FUNCTIONS else None


def names_in_query(text: str) -> list[str]:
    if " " in text and re.search(_QUERY, text):
        return re.findall(rf'(?i)(?:\b(?:from|join|pivot|describe|summarize)\s|[,@])\s*"?({_NAME})', text)
    return re.findall(f"@({_NAME})", text) if "@" in text else []


def names_in_annotation(text: str) -> list[list[str]]:
    return [name.split(".") for name in re.findall(rf"{_NAME}(?:\.{_NAME})*", text)]


def _item(container: ast.expr, key: ast.expr) -> DynamicReference | None:
    if isinstance(container, ast.Call) and dotted(container.func) == ("globals",):
        return DynamicReference(THIS_MODULE, (_pattern(key),), container.func)
    if dotted(container) == ("sys", "modules"):
        if dotted(key) == ("__name__",):
            return DynamicReference(THIS_MODULE, (), container)
        return DynamicReference(_module(0, _pattern(key)), (), container)
    return None


def _imported(call: ast.Call, function: str) -> DynamicReference | None:
    name = _pattern(call.args[0])
    others = [*call.args[1:], *(keyword.value for keyword in call.keywords)]
    level = len(name) - len(name.lstrip("."))
    if function == "__import__":
        if others:
            return None
        imported = _module(0, name)
        return DynamicReference(imported if imported[2] else (0, name.partition(".")[0], ""), (), call.func, imported)
    if level and others and dotted(others[0]) == ("__package__",):
        imported = _module(level, name[level:])
    elif level == 1 and others and not (package := _pattern(others[0])).endswith("*"):
        imported = _module(0, package + name)
    elif level:
        return None
    else:
        imported = _module(0, name)
    return DynamicReference(imported, (), call.func, imported)


def _module(level: int, pattern: str) -> Import:
    return (level, pattern[:-1], COMPUTED) if pattern.endswith("*") else (level, pattern, "")


def _pattern(node: ast.expr) -> str:
    """The text of a string, or as much of its start as is known and then "*"."""
    if (text := text_of(node)) is not None:
        return text or "*"
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        node = node.left
    if isinstance(node, ast.JoinedStr) and node.values:
        node = node.values[0]
    return f"{text_of(node) or ''}*"
