"""A script may define steps and also call `barca.get` as it runs. Workers import only what the steps need of it."""

import ast
from collections.abc import Iterable

from barca_core.source.facts import Trait, Unit, Use
from barca_core.source.modules import SourceModule
from barca_core.source.scan import running
from barca_core.source.syntax import FUNCTIONS

_COMMANDS = ("get", "run")


def first_command(module: SourceModule) -> int | None:
    """The position of the first statement that starts a run while the module is imported."""
    facts = module.facts
    starters: set[tuple[object, ...]] = set()
    for name, bindings in facts.bindings.items():
        for imported in (binding[3] for binding in bindings):
            if imported == (0, "barca", ""):
                starters.update((name, command) for command in _COMMANDS)
            elif imported and imported[:2] == (0, "barca") and imported[2] in _COMMANDS:
                starters.add((name,))
    if not starters:
        return None

    def starts(unit: Unit) -> bool:
        return any(use & Use.CALL and (root, *rest) in starters for root, rest, use in unit.references)

    functions = [unit for unit in facts.units if unit.traits & Trait.FUNCTION]
    while more := {(unit.name,) for unit in functions if starts(unit)} - starters:
        starters |= more
    definition = Trait.FUNCTION | Trait.CLASS
    return next((unit.position for unit in facts.units if not unit.traits & definition and starts(unit)), None)


def shorten(tree: ast.Module, module: SourceModule, start: int, reached: Iterable[Unit]) -> None:
    """From `start` on, leave out every statement that neither a step reaches nor a step's decorator needs."""
    statements = [statement for statement, _ in running(tree.body)]
    units, bindings = module.facts.units, module.facts.bindings
    spare: dict[int, list[Unit]] = {}
    for unit in units:
        if unit.position >= start:
            spare.setdefault(unit.position, []).append(unit)
    pending = [unit.position for unit in reached]
    for position in pending:
        if (kept := spare.pop(position, None)) is None:
            continue
        used = {root for unit in kept for root, _, _ in unit.references if isinstance(root, str)}
        if isinstance(statement := statements[position], FUNCTIONS):
            parts = (part for decorator in statement.decorator_list for part in ast.walk(decorator))
            used.update(part.id for part in parts if isinstance(part, ast.Name))
        pending += [binding[0] for name in used for binding in bindings.get(name, ())]
    dropped = {statements[position] for position in spare}
    tree.body = [statement for statement in tree.body if statement not in dropped]
