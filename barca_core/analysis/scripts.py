"""A script may define steps and also call `barca.get` as it runs. Its own part is neither hashed nor imported."""

import ast
from collections.abc import Iterable

from barca_core.analysis.syntax import DEFINITIONS, FUNCTIONS, IMPORTS, dotted, is_main_test, last_name

_COMMANDS = ("get", "run")
_PASSIVE = frozenset((*DEFINITIONS, *IMPORTS))
Dotted = tuple[str, ...]


def without_script(tree: ast.Module) -> ast.Module:
    """Leave out what a `__main__` guard would have held: the calls, what uses their values, and what comes last."""
    body = tree.body
    actions = [each for each in body if type(each) not in _PASSIVE and _is_action(each)]
    steps = [each for each in body if isinstance(each, FUNCTIONS) and each.decorator_list] if actions else []
    starters = _starters(body, actions) if steps else set()
    start = next((each for each in actions if _calls(each) & starters), None) if starters else None
    if start is None:
        return tree
    actions = actions[actions.index(start) :]
    modules = {name for each in body if isinstance(each, ast.Import) for name in _writes(each)}
    results: set[str] = set()
    own = set()
    for action in actions:
        if _calls(action) & starters or _reads(action) & results:
            own.add(action)
            results |= _writes(action, modules)
    definitions = [each for each in body if isinstance(each, DEFINITIONS)]
    kept = [*steps, *(each for each in definitions if (each.name,) not in starters)]
    needed = {name for each in kept for name in _reads(each)}
    names = {step.name for step in steps}
    dropped = set()
    for action in reversed(actions):
        leads_to_a_step = action not in own and action.lineno < steps[-1].lineno
        if leads_to_a_step or (_writes(action, modules) - names) & needed:
            needed |= _reads(action)
        else:
            dropped.add(action)
    return ast.Module([each for each in body if each not in dropped], [])


def _is_action(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Call):
        return last_name(statement.value) != "group"
    return not (isinstance(statement, ast.If) and is_main_test(statement.test))


def _starters(body: list[ast.stmt], actions: list[ast.stmt]) -> set[Dotted]:
    """The names which start a run when they are called: barca's own, and the file's functions that call those."""
    functions: dict[Dotted, ast.stmt] = {(each.name,): each for each in body if isinstance(each, FUNCTIONS)}
    starters = _commands(body)
    pending = [name for action in actions for name in _calls(action)] if starters else []
    calls: dict[Dotted, set[Dotted]] = {}
    for name in pending:
        if name in functions and name not in calls:
            calls[name] = _calls(functions[name])
            pending += calls[name]
    while more := {name for name, called in calls.items() if called & starters} - starters:
        starters |= more
    return starters if starters.intersection(pending) else set()


def _commands(body: list[ast.stmt]) -> set[Dotted]:
    """How the file spells `barca.get` and `barca.run`. A name that it also binds to anything else is not one."""
    found: set[Dotted] = set()
    others: list[ast.stmt] = []
    for statement in body:
        if isinstance(statement, ast.ImportFrom) and statement.module == "barca":
            aliases = statement.names
            found.update((each.asname or name,) for each in aliases for name in _COMMANDS if each.name in (name, "*"))
        elif isinstance(statement, ast.Import):
            aliases = [each for each in statement.names if each.name == "barca"]
            found.update((each.asname or "barca", name) for each in aliases for name in _COMMANDS)
        else:
            others.append(statement)
    if bare := {name for name in found if len(name) == 1}:
        taken = {name for each in others for name in ([each.name] if isinstance(each, DEFINITIONS) else _writes(each))}
        found -= {name for name in bare if name[0] in taken or "*" in taken}
    return found


def _calls(statement: ast.stmt) -> set[Dotted]:
    return {dotted(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call)}


def _reads(statement: ast.stmt) -> set[str]:
    """The global names that it uses."""
    nodes = list(ast.walk(statement))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    if not isinstance(statement, DEFINITIONS):
        return {name.id for name in names if isinstance(name.ctx, ast.Load)}
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local.update(name.id for name in names if isinstance(name.ctx, ast.Store))
    local.difference_update(name for node in nodes if isinstance(node, ast.Global) for name in node.names)
    return {name.id for name in names} - local


def _writes(statement: ast.stmt, modules: Iterable[str] = ()) -> set[str]:
    """The names that it binds or may change. Calling a function of one of `modules` does not count."""
    bound, poked = set(), set()
    for node in ast.walk(statement):
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            bound.add(_root(node))
        elif isinstance(node, ast.alias):
            bound.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, DEFINITIONS):
            bound.add(node.name)
        elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            poked.add(_root(call.func) if isinstance(call.func, ast.Attribute) else "")
    return bound | poked.difference(modules)


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
