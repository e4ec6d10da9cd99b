"""Reads the arguments of declared functions' decorators, and their parameters, into plain values."""

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any

from barca_core.analysis.facts import Declared, Parameter, Value
from barca_core.analysis.pure import pure_code
from barca_core.analysis.statements import Encoder
from barca_core.analysis.syntax import FUNCTIONS, Function, assignment, dotted, expression, segment, text_of
from barca_core.model.declarations import Declaration

# Far more than any valid argument needs. What lies deeper is read as an expression.
_MAX_DEPTH = 8
_TRANSPARENT = ("Optional", "Annotated", "Final", "Union")


class Arguments:
    def __init__(self, lines: list[bytes], once: dict[str, ast.stmt], bound: Mapping[str, object]) -> None:
        self.lines = lines
        self.once = once
        self.bound = bound

    def declared(
        self, declarations: Sequence[Declaration], statements: list[ast.stmt], encoders: dict[int, tuple[int, Encoder]]
    ) -> tuple[Declared, ...]:
        functions = {(each.name, each.lineno): each for each in statements if isinstance(each, FUNCTIONS)}
        found: list[Declared] = []
        for declaration in declarations:
            function = functions.get((declaration.function, declaration.line))
            if function is None:
                found += declared_only([declaration])
                continue
            written = {segment(self.lines, each): each for each in function.decorator_list}
            decorators = [
                self.value(written[text]) if text in written else self._foreign(text, function.lineno)
                for text in declaration.decorators
            ]
            unit, encoder = encoders[function.lineno]
            line = function.decorator_list[0].lineno if function.decorator_list else function.lineno
            parameters = _parameters(function, encoder)
            found.append(
                Declared(function.name, line, function.end_lineno or line, unit, tuple(decorators), parameters)
            )
        return tuple(found)

    def groups(self, statements: list[ast.stmt]) -> tuple[tuple[str, Value], ...]:
        assigned = [assignment(statement) for statement in statements if not isinstance(statement, FUNCTIONS)]
        calls = [(name, value) for name, value in assigned if type(value) is ast.Call]
        return tuple((name, self.value(call)) for name, call in calls if _may_be_group(call))

    def _foreign(self, text: str, line: int) -> Value:
        """A decorator that the parser reports otherwise than it is written."""
        node = expression(text)
        if node is None:
            return "other", text, line, None
        ast.increment_lineno(node, line - 1)
        lines = self.lines[: line - 1] + f"({text}\n)".encode().split(b"\n")
        return Arguments(lines, {}, self.bound).value(node)

    def value(self, node: Any, depth: int = 0, evaluate: bool = False) -> Value:
        kind, line = type(node), node.lineno
        if kind is ast.Constant:
            return "literal", node.value, line, None
        pure = pure_code(node, self.lines, self.once, self.bound) if evaluate else None
        if name := dotted(node):
            return "name", name, line, pure
        if depth < _MAX_DEPTH:
            depth += 1
            if kind is ast.Call and (name := dotted(node.func)):
                inner = evaluate or depth == 1
                arguments = tuple([self.value(each, depth, inner) for each in node.args])
                keywords = [(k.arg, self.value(k.value, depth, inner and k.arg != "inputs")) for k in node.keywords]
                return "call", (name, arguments, tuple(keywords)), line, pure
            if kind is ast.Dict and all(node.keys):
                items = zip(node.keys, node.values, strict=True)
                pairs = [(self.value(key, depth), self.value(value, depth, evaluate)) for key, value in items]
                return "dict", tuple(pairs), line, pure
            if kind is ast.List or kind is ast.Tuple:
                return "list", tuple([self.value(item, depth) for item in node.elts]), line, pure
        return "other", segment(self.lines, node), line, pure


def declared_only(declarations: Sequence[Declaration]) -> tuple[Declared, ...]:
    """Declarations with no top-level function behind them. Only the names of their decorators matter."""
    found = []
    for function, line, texts in declarations:
        decorators: list[Value] = []
        for text in texts:
            name = tuple("".join(text.partition("(")[0].split()).split("."))
            given = re.search(r"""\bname\s*=\s*["']([^"']+)""", text)
            keywords = (("name", ("literal", given[1], line, None)),) if given else ()
            decorators.append(("call", (name, (), keywords), line, None))
        found.append(Declared(function, line - len(texts), line, -1, tuple(decorators)))
    return tuple(found)


def _may_be_group(call: ast.Call) -> bool:
    return dotted(call.func)[-1:] == ("group",) or any(keyword.arg == "members" for keyword in call.keywords)


def _parameters(function: Function, encoder: Encoder) -> tuple[Parameter, ...]:
    node = function.args
    positional = [*node.posonlyargs, *node.args]
    first_default = len(positional) - len(node.defaults)
    listed = [(each, n >= first_default, "/" * (n < len(node.posonlyargs))) for n, each in enumerate(positional)]
    listed += [(each, default is not None, "") for each, default in zip(node.kwonlyargs, node.kw_defaults, strict=True)]
    listed += [(each, True, kind) for each, kind in ((node.vararg, "*"), (node.kwarg, "**")) if each]
    used = encoder.body.used
    return tuple(
        [
            (each.arg, annotation(each.annotation), default, each.arg in used or _implied(each.arg, encoder), kind)
            for each, default, kind in listed
        ]
    )


def _implied(name: str, encoder: Encoder) -> bool:
    """Whether a function may use a parameter without naming it: in SQL, or through `locals()`."""
    if any(mention[0] in ("locals", "vars", "eval", "exec") for mention in encoder.mentions):
        return True
    return any(name in text and re.search(rf"\b{name}\b", text) for text in encoder.strings)


def annotation(node: Any) -> tuple[tuple[str, ...], ...]:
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
