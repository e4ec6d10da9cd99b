"""Makes a memo say when it is filled, since the step that fills one may go on to change its value.

A memo is a function under `functools.cache` or `lru_cache`, or a lazy load: `if x is None: x = ...` or
`if k not in d: d[k] = ...`, on a global or an attribute. Its function gets the same code with a call added, in which
`PLACEHOLDER` stands for an object with the methods `filling`, `returned`, `assigned` and `loaded`.
"""

import ast
import warnings
from collections.abc import Iterator
from types import CodeType

from barca_core.model.nodes import Module

PLACEHOLDER = "\0barca memo"
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
# A function's qualified name and its first line.
CodeName = tuple[str, int]


def reporting_code(module: Module, filename: str, *, cached: bool) -> dict[CodeName, CodeType]:
    """The module's functions that have a lazy load or, if they are taken to be `cached`, a value to return."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(module.source)
        for function in [node for node in ast.walk(tree) if isinstance(node, _Function)]:
            statements = list(_own_statements(function))
            for statement in statements:
                if isinstance(statement, ast.If) and _is_lazy_load(statement, statements):
                    _report_load(statement)
                elif cached and isinstance(statement, ast.Return) and statement.value:
                    statement.value = _call("returned", statement.value)
            if cached:
                function.body = [_filling(function.body)]
        codes = [compile(ast.fix_missing_locations(tree), filename, "exec", dont_inherit=True)]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return {(code.co_qualname, code.co_firstlineno): code for code in codes if PLACEHOLDER in code.co_consts}


def compile_at(source: str, filename: str, line: int) -> CodeType:
    """As if all of it stood on one line."""
    for node in ast.walk(tree := ast.parse(source)):
        if hasattr(node, "lineno"):
            vars(node).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
    return compile(tree, filename, "exec", dont_inherit=True)


def _is_lazy_load(statement: ast.If, function: list[ast.AST]) -> bool:
    slot: ast.expr
    match statement.test:
        case ast.Compare(ast.Name(name) as slot, [ast.Is()], [ast.Constant(None)]):
            if not any(isinstance(each, ast.Global) and name in each.names for each in function):
                return False
        case ast.Compare(ast.Attribute() as slot, [ast.Is()], [ast.Constant(None)]):
            pass
        case ast.Compare(key, [ast.NotIn()], [ast.Name() | ast.Attribute() as mapping]):
            slot = ast.Subscript(mapping, key)
        case _:
            return False
    targets = (part for each in _assignments(statement) for target in _targets(each) for part in ast.walk(target))
    return ast.unparse(slot) in map(ast.unparse, targets)


def _report_load(statement: ast.If) -> None:
    """The value is taken as it is when the block ends, which may have gone on to prepare it."""
    for assignment in _assignments(statement):
        if assignment.value:
            assignment.value = _call("assigned", assignment.value)
    ending = ast.Expr(_call("loaded", ast.copy_location(ast.Constant(None), statement.test)))
    statement.body = [
        ast.copy_location(
            ast.Try([_filling(statement.body)], [], [], [ast.copy_location(ending, statement)]), statement
        )
    ]


def _filling(body: list[ast.stmt]) -> ast.stmt:
    call = ast.Call(ast.Attribute(ast.Constant(PLACEHOLDER), "filling", ast.Load()), [], [])
    return ast.copy_location(ast.With([ast.withitem(call)], body), body[0])


def _assignments(statement: ast.If) -> list[ast.Assign | ast.AnnAssign]:
    block = ast.Module(statement.body, [])
    return [each for each in _own_statements(block) if isinstance(each, ast.Assign | ast.AnnAssign)]


def _targets(assignment: ast.Assign | ast.AnnAssign) -> list[ast.expr]:
    return assignment.targets if isinstance(assignment, ast.Assign) else [assignment.target]


def _own_statements(node: ast.AST) -> Iterator[ast.AST]:
    waiting = list(ast.iter_child_nodes(node))
    while waiting:
        if not isinstance(child := waiting.pop(), (ast.expr, *_SCOPES)):
            yield child
            waiting += ast.iter_child_nodes(child)


def _call(method: str, value: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Attribute(ast.Constant(PLACEHOLDER), method, ast.Load()), [value], []), value)
