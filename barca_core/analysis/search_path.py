"""Works out which folders a file adds to sys.path, from the usual ways of spelling a path."""

import ast
import os
from typing import Any

from barca_core.analysis.syntax import dotted, last_name, text_of

_MAX_DEPTH = 40
_UNCHANGED = frozenset({"str", "fspath", "abspath", "realpath", "normpath", "resolve", "absolute", "as_posix"})
_JOINING = frozenset({"Path", "PurePath", "join", "joinpath"})


def added_folders(path: str, tree: ast.Module, values: dict[str, ast.expr]) -> tuple[str | None, ...]:
    added: list[ast.expr] = []
    for node in ast.walk(tree):
        if type(node) is ast.Call and node.args and dotted(node.func)[:2] == ("sys", "path"):
            added += [node.args[-1]] if last_name(node) in ("insert", "append", "extend") else []
        elif isinstance(node, ast.Assign | ast.AugAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if dotted(target.value if type(target) is ast.Subscript else target) == ("sys", "path"):
                added.append(node.value)
    items = [item for node in added for item in (node.elts if isinstance(node, ast.List | ast.Tuple) else [node])]
    known = {**values, "__file__": ast.Constant(path)}
    folders: list[str | None] = []
    for item in items:
        try:
            folders.append(os.path.normpath(_path(item, known, 0)))
        except LookupError:
            folders.append(None)
    return tuple(folders)


def _path(node: Any, known: dict[str, ast.expr], depth: int) -> str:
    """Steps run in the root, so a relative result is from there."""
    if depth > _MAX_DEPTH:
        raise LookupError

    def of(inner: ast.expr) -> str:
        return _path(inner, known, depth + 1)

    if (text := text_of(node)) is not None:
        return text
    if type(node) is ast.Name:
        return of(known[node.id])
    if type(node) is ast.BinOp and type(node.op) is ast.Div:
        return os.path.join(of(node.left), of(node.right))
    if type(node) is ast.Attribute and node.attr == "parent":
        return f"{of(node.value)}/.."
    if type(node) is ast.Subscript and last_name(node.value) == "parents" and type(node.value) is ast.Attribute:
        steps = getattr(node.slice, "value", None)
        if type(steps) is int and steps < _MAX_DEPTH:
            return of(node.value.value) + "/.." * (steps + 1)
    if type(node) is ast.Call:
        name = last_name(node)
        is_method = name in ("resolve", "absolute", "as_posix", "joinpath") and type(node.func) is ast.Attribute
        parts = [of(part) for part in ([node.func.value] if is_method else []) + node.args]  # type: ignore[attr-defined]
        if name in _UNCHANGED or name in _JOINING or name in ("getcwd", "cwd"):
            return os.path.join(".", *parts)
        if name == "dirname" and parts:
            return f"{parts[0]}/.."
    raise LookupError
