"""Recognises expressions that reach nothing but literals and pure builtins, and so need no import to evaluate."""

import ast
from collections.abc import Mapping

from barca_core.analysis.known_names import PURE_METHODS
from barca_core.analysis.syntax import assignment, segment
from barca_core.model.nodes import PURE_BUILTINS

_IMPURE = (ast.Await, ast.NamedExpr, ast.Yield, ast.YieldFrom)


def pure_code(
    node: ast.expr, lines: list[bytes], once: dict[str, ast.stmt], bound: Mapping[str, object]
) -> tuple[str, tuple[str, ...]] | None:
    """Source that leaves the value in `__keys__`, and the global names that it relies on."""
    if type(node) is ast.Starred:
        return None
    needed: dict[str, ast.stmt | None] = {}
    pending = [node]
    while pending:
        current = pending.pop()
        names = _names(current)
        if names is None:
            return None
        loaded, local = names
        for name in loaded:
            statement = once.get(name)
            value = assignment(statement)[1] if statement else None
            if statement and value and statement.lineno < current.lineno:
                if name not in needed:
                    needed[name] = statement
                    pending.append(value)
            elif name not in bound and name in PURE_BUILTINS:
                needed[name] = None
            elif name not in local or name in bound:
                return None
    statements = sorted(filter(None, needed.values()), key=lambda statement: statement.lineno)
    steps = [*map(assignment, statements), ("__keys__", node)]
    return "".join(f"{name} = ({segment(lines, value)})\n" for name, value in steps), tuple(sorted(needed))


def _names(root: ast.expr) -> tuple[set[str], set[str]] | None:
    """The names that an expression loads and those that it binds, or None if it does something impure."""
    loaded: set[str] = set()
    local: set[str] = set()
    for node in ast.walk(root):
        if isinstance(node, ast.Name):
            (loaded if isinstance(node.ctx, ast.Load) else local).add(node.id)
        elif isinstance(node, ast.arg):
            local.add(node.arg)
        elif isinstance(node, _IMPURE) or (isinstance(node, ast.Attribute) and node.attr not in PURE_METHODS):
            return None
    return loaded, local
