"""Small questions about pieces of syntax."""

import ast
from typing import Any

from barca_core.analysis.known_names import CONSTANT_MAKERS, CONTAINER_MAKERS

Function = ast.FunctionDef | ast.AsyncFunctionDef
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
CONTAINERS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)


def split(node: Any) -> tuple[Any, tuple[str, ...]]:
    """`a().b.c` as `a()` and ("b", "c")."""
    attributes = []
    while type(node) is ast.Attribute:
        attributes.append(node.attr)
        node = node.value
    return node, tuple(attributes[::-1])


def dotted(node: Any) -> tuple[str, ...]:
    """The parts of a dotted name, or none if this is something else."""
    if type(node) is ast.Name:
        return (node.id,)
    base, attributes = split(node)
    return (base.id, *attributes) if type(base) is ast.Name else ()


def last_name(node: Any) -> str:
    """The last part of a name, or of the name that is called."""
    if type(node) is ast.Call:
        node = node.func
    return node.id if type(node) is ast.Name else node.attr if type(node) is ast.Attribute else ""


def text_of(node: Any) -> str | None:
    return node.value if type(node) is ast.Constant and type(node.value) is str else None


def docstring(body: list[ast.stmt]) -> str | None:
    return text_of(body[0].value) if body and type(body[0]) is ast.Expr else None


def is_container(node: Any) -> bool:
    return type(node) in CONTAINERS or (type(node) is ast.Call and last_name(node) in CONTAINER_MAKERS)


def is_constant(value: ast.expr) -> bool:
    """Whether nothing can change the value in place."""
    pending = [value]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Tuple):
            pending += node.elts
        elif isinstance(node, ast.BinOp):
            is_path = isinstance(node.op, ast.Div) and text_of(node.right)
            pending += () if is_path else (node.left, node.right)
        elif isinstance(node, ast.UnaryOp):
            pending.append(node.operand)
        elif isinstance(node, ast.Call):
            if last_name(node) not in CONSTANT_MAKERS:
                return False
        elif not isinstance(node, ast.Constant | ast.JoinedStr):
            return False
    return True


def assignment(statement: ast.stmt) -> tuple[str, Any]:
    """The name and the value of `name = value`, or "" and None."""
    if type(statement) is ast.Assign and len(statement.targets) == 1 and type(statement.targets[0]) is ast.Name:
        return statement.targets[0].id, statement.value
    if type(statement) is ast.AnnAssign and statement.value and type(statement.target) is ast.Name:
        return statement.target.id, statement.value
    return "", None


def segment(lines: list[bytes], node: ast.expr | ast.stmt) -> str:
    if node.lineno == node.end_lineno:
        return lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode()
    covered = lines[node.lineno - 1 : node.end_lineno]
    covered[-1] = covered[-1][: node.end_col_offset]
    return b"\n".join(covered)[node.col_offset :].decode()


def expression(text: str) -> ast.expr | None:
    try:
        return ast.parse(f"({text}\n)", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def is_main_test(test: ast.expr) -> bool:
    if type(test) is not ast.Compare or [type(operator) for operator in test.ops] != [ast.Eq]:
        return False
    sides = {dotted(side) or getattr(side, "value", None) for side in (test.left, *test.comparators)}
    return sides == {("__name__",), "__main__"}
