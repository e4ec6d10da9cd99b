"""The installed packages that count for a step although its code doesn't name them."""

import sys

from barca_core.analysis.finder import External
from barca_core.analysis.links import Links, Vertex
from barca_core.analysis.modules import SourceModule


def packages_below(roots: list[Vertex]) -> set[Vertex]:
    seen, pending = set(roots), list(roots)
    while pending:
        new = set(pending.pop().children) - seen
        seen |= new
        pending += new
    return {vertex for vertex in seen if vertex.kind == "package"}


def imported_for_effect(links: Links, module: SourceModule) -> list[Vertex]:
    """The packages of each `import name` that the module never uses, such as one that adds an accessor to pandas."""
    names = {
        name
        for name, bindings in module.facts.bindings.items()
        if bindings[0][3] == (0, name, "") and name not in sys.stdlib_module_names
    }
    if names:
        names.difference_update(reference[0] for unit in module.facts.units for reference in unit.references)
    found = (links.modules.find(module, 0, name)[0] for name in sorted(names))
    return [vertex for each in found if isinstance(each, External) for vertex in links.external(each)]


def extending(packages: set[Vertex], reached: list[Vertex]) -> list[Vertex]:
    """Those of the packages that require one which the step uses, and so may have changed how it behaves."""
    used = packages_below(reached)
    return [package for package in packages if not used.isdisjoint(package.children)]
