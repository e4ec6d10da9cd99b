"""Rewrites pure source so that whatever can build a large value goes through a `SizeBudget`."""

import ast
from typing import Any

# The name under which metered code finds its budget. No source can spell it.
BUDGET = "size budget"
_OPERATORS = {ast.Mult: "multiply", ast.Pow: "power", ast.LShift: "shift", ast.Mod: "modulo"}


def metered(source: str) -> ast.Module:
    tree = ast.parse(source)
    # From the leaves up.
    for number, node in enumerate(reversed(list(ast.walk(tree)))):
        for field, value in ast.iter_fields(node):
            if isinstance(value, ast.expr):
                setattr(node, field, _rewritten(value))
            elif isinstance(value, list):
                value[:] = [_rewritten(each) if isinstance(each, ast.expr) else each for each in value]
        if isinstance(node, ast.ListComp | ast.GeneratorExp) and _is_product(node.generators):
            for depth, loop in enumerate(node.generators):
                loop.iter = _ask("loop", ast.Constant(number), ast.Constant(depth), loop.iter)
    return ast.fix_missing_locations(tree)


def _rewritten(node: ast.expr) -> ast.expr:
    match node:
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _ask(_OPERATORS[type(op)], left, right)
        case ast.Call(function, arguments, keywords):
            return _ask("call", function, *arguments, keywords=keywords)
        case ast.Starred(ctx=ast.Load()):
            node.value = _ask("items", node.value)
        case ast.FormattedValue(format_spec=spec) if spec:
            node.format_spec = ast.JoinedStr([ast.FormattedValue(_ask("format_spec", spec), -1, None)])
        case ast.ListComp(item, loops):
            return _ask("call", _builtin("list"), ast.GeneratorExp(item, loops))
        case ast.SetComp(item, loops):
            return _ask("call", _builtin("set"), ast.GeneratorExp(item, loops))
        case ast.DictComp(key, value, loops):
            return _ask("call", _builtin("dict"), ast.GeneratorExp(ast.Tuple([key, value], ast.Load()), loops))
    return node


def _is_product(loops: list[ast.comprehension]) -> bool:
    if len(loops) < 2 or any(loop.ifs for loop in loops):
        return False
    bound = set().union(*(_names(loop.target) for loop in loops))
    return all(bound.isdisjoint(_names(loop.iter)) for loop in loops[1:])


def _names(tree: ast.expr) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _ask(method: str, *arguments: ast.expr, keywords: Any = ()) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name(BUDGET, ast.Load()), method, ast.Load()), list(arguments), list(keywords))


def _builtin(name: str) -> ast.expr:
    """Whatever the source has bound to that name."""
    return ast.Subscript(ast.Name("__builtins__", ast.Load()), ast.Constant(name), ast.Load())
