"""Reads the arguments of decorators, and the parameters of their functions, into plain values."""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import Any

from barca_core.analysis.facts import ArgumentForm, DecoratedFunction, Hint, PlainArgument, PlainParameter
from barca_core.analysis.known_names import PURE_METHODS
from barca_core.analysis.statements import StatementEncoder
from barca_core.analysis.syntax import (
    DEFINITIONS,
    FUNCTIONS,
    IMPORTS,
    Function,
    assignment,
    dotted,
    expression,
    segment,
    text_of,
)
from barca_core.model.nodes import PURE_BUILTINS

# Far more than any valid argument needs. What lies deeper is read as an expression.
_MAX_DEPTH = 8
_TRANSPARENT = ("Optional", "Annotated", "Final", "Union")
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_IMPURE = (ast.Await, ast.NamedExpr, ast.Yield, ast.YieldFrom)


class ArgumentScanner:
    """Turns the decorators of one file into plain values. `once` has the statements of the names bound only once."""

    def __init__(self, lines: list[bytes], once: dict[str, ast.stmt], bound: Mapping[str, object]) -> None:
        self.lines = lines
        self.once = once
        self.bound = bound

    def decorated(
        self, tree: ast.Module, encoders: dict[ast.stmt, tuple[int, StatementEncoder]]
    ) -> Iterator[DecoratedFunction]:
        """Every decorated function, at any depth, so that none vanishes. `encoders` has those at the top level."""
        pending: list[tuple[ast.AST, dict[str, int]]] = [(tree, {})]
        while pending:
            node, hidden = pending.pop()
            if isinstance(node, DEFINITIONS):
                if node.decorator_list and isinstance(node, FUNCTIONS):
                    yield self._decorated(node, hidden, *encoders.get(node, (-1, None)))
                if not self._has_decorator_inside(node):
                    continue
                hidden = hidden | _own_names(node)
            for block in reversed(_BLOCKS):
                pending += [(each, hidden) for each in reversed(getattr(node, block, ())) if type(each) not in IMPORTS]

    def _decorated(
        self, node: Function, hidden: dict[str, int], unit: int, encoder: StatementEncoder | None
    ) -> DecoratedFunction:
        written, line = node.decorator_list, node.lineno
        place = node.name, written[0].lineno, node.end_lineno or line, unit
        if hidden:
            written = [each for each in written if hidden.get(_root(each), line) >= line]
        parameters = _parameters(node, encoder) if encoder else ()
        return DecoratedFunction(*place, tuple(map(self.argument, written)), parameters, bool(node.args.kwarg))

    def _has_decorator_inside(self, node: Function | ast.ClassDef) -> bool:
        lines = self.lines[node.lineno : node.end_lineno]
        return b"@" in b"".join(lines) and any(line.lstrip().startswith(b"@") for line in lines)

    def groups(self, statements: list[ast.stmt]) -> tuple[tuple[str, PlainArgument], ...]:
        assigned = [assignment(statement) for statement in statements if not isinstance(statement, FUNCTIONS)]
        calls = [(name, value) for name, value in assigned if type(value) is ast.Call]
        return tuple((name, self.argument(call)) for name, call in calls if _may_be_group(call))

    def calls(self) -> dict[str, PlainArgument]:
        """The names that are bound once, to a call."""
        values = {name: assignment(statement)[1] for name, statement in self.once.items()}
        return {name: self.argument(value) for name, value in values.items() if type(value) is ast.Call}

    def argument(self, node: Any, depth: int = 0, evaluate: bool = False) -> PlainArgument:
        kind, line = type(node), node.lineno
        if kind is ast.Constant:
            return ArgumentForm.LITERAL, node.value, line, None
        pure = _pure_code(node, self.lines, self.once, self.bound) if evaluate else None
        if (kind is ast.Name or kind is ast.Attribute) and (name := dotted(node)):
            return ArgumentForm.NAME, name, line, pure
        if depth < _MAX_DEPTH:
            depth += 1
            if kind is ast.Call and (name := dotted(node.func)):
                # Among the inputs, only a call's first argument names a node.
                inner = evaluate or depth == 1
                arguments = tuple([self.argument(each, depth, inner or n > 0) for n, each in enumerate(node.args)])
                keywords = [(k.arg, self.argument(k.value, depth, k.arg != "inputs")) for k in node.keywords]
                return ArgumentForm.CALL, (name, arguments, tuple(keywords)), line, pure
            if kind is ast.Dict and all(node.keys):
                items = zip(node.keys, node.values, strict=True)
                pairs = [(self.argument(key, depth), self.argument(value, depth, evaluate)) for key, value in items]
                return ArgumentForm.DICT, tuple(pairs), line, pure
            if kind is ast.List or kind is ast.Tuple:
                return ArgumentForm.LIST, tuple([self.argument(item, depth) for item in node.elts]), line, pure
        return ArgumentForm.OTHER, segment(self.lines, node), line, pure


def _root(decorator: ast.expr) -> str:
    return "".join(dotted(decorator.func if isinstance(decorator, ast.Call) else decorator)[:1])


def _own_names(scope: Function | ast.ClassDef) -> dict[str, int]:
    """The names that a function or a class binds other than by an import, each with the first line that does."""
    found: dict[str, int] = {}
    pending = list(ast.iter_child_nodes(scope))
    for node in pending:
        if isinstance(node, DEFINITIONS):
            found[node.name] = min(node.lineno, found.get(node.name, node.lineno))
        elif isinstance(node, ast.arg) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)):
            name = node.arg if isinstance(node, ast.arg) else node.id
            found[name] = min(node.lineno, found.get(name, node.lineno))
        else:
            pending += ast.iter_child_nodes(node)
    return found


def _may_be_group(call: ast.Call) -> bool:
    return dotted(call.func)[-1:] == ("group",) or any(keyword.arg == "members" for keyword in call.keywords)


def _parameters(function: Function, encoder: StatementEncoder) -> tuple[PlainParameter, ...]:
    node, used = function.args, encoder.body.used
    positional, by_position = node.posonlyargs + node.args, len(node.posonlyargs)
    defaults = [None] * (len(positional) - len(node.defaults)) + node.defaults + node.kw_defaults
    found = []
    for number, each in enumerate(positional + node.kwonlyargs):
        name, hint = each.arg, annotation(each.annotation) if each.annotation else ()
        found.append(
            (name, hint, bool(defaults[number]), name in used or _implied(name, encoder), number < by_position)
        )
    return tuple(found)


def _implied(name: str, encoder: StatementEncoder) -> bool:
    """Whether a function may use a parameter without naming it: in SQL, or through `locals()`."""
    if any(mention[0] in ("locals", "vars", "eval", "exec") for mention in encoder.mentions):
        return True
    return any(name in text and re.search(rf"\b{name}\b", text) for text in encoder.strings)


def annotation(node: Any) -> Hint:
    """`list[pl.DataFrame] | None` as (("list",), ("pl", "DataFrame")). Of `dict[K, V]`, V is the inner one."""
    names: list[tuple[str, ...]] = []
    while node is not None and len(names) < _MAX_DEPTH:
        if (text := text_of(node)) is not None:
            node = expression(text) if len(text) < 200 else None
        elif type(node) is ast.BinOp and type(node.op) is ast.BitOr:
            node = node.right if _is_none(node.left) else node.left
        elif type(node) is ast.Subscript and (name := dotted(node.value)):
            items = node.slice.elts if type(node.slice) is ast.Tuple else [node.slice]
            items = [item for item in items if not _is_none(item)] or [ast.Constant(None)]
            node = items[0] if name[-1] in _TRANSPARENT else items[-1]
            names += [] if name[-1] in _TRANSPARENT else [name]
        else:
            names += filter(None, [dotted(node)])
            break
    return tuple(names)


def _is_none(node: ast.expr) -> bool:
    return type(node) is ast.Constant and node.value in (None, ...)


def _pure_code(
    node: ast.expr, lines: list[bytes], once: dict[str, ast.stmt], bound: Mapping[str, object]
) -> tuple[str, tuple[str, ...]] | None:
    """Source that leaves the value in `__keys__`, and the global names that it relies on.

    None unless the expression reaches only literals and pure builtins, and so needs no import to evaluate.
    """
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
