"""The digest of all that a step's function reaches."""

from collections.abc import Iterable
from typing import NamedTuple

from barca_core.analysis.components import components
from barca_core.analysis.effects import find_actors, rebindings
from barca_core.analysis.extensions import extending, imported_for_effect, packages_below
from barca_core.analysis.facts import Trait
from barca_core.analysis.links import Links, Vertex
from barca_core.analysis.memory import remembering
from barca_core.analysis.merkle import Parts, hash_components, joined, part
from barca_core.analysis.modules import SourceModule
from barca_core.analysis.names import Cell
from barca_core.analysis.timeline import Timeline
from barca_core.model.digests import digest_of
from barca_core.model.nodes import Span
from barca_core.model.walking import reachable


class Definition(NamedTuple):
    digest: str
    classes: str
    holders: tuple[Span, ...]
    effects: tuple[str, ...]
    # A module that does not compile, and that the step needs.
    broken: SourceModule | None


class Definitions:
    def __init__(self, links: Links, functions: Iterable[tuple[SourceModule, int]]) -> None:
        self._links = links
        roots = [
            links.unit(module, each) for module, index in functions for each in (index, *module.facts.units[index].keys)
        ]
        candidates = self._link_all()
        self._for_effect = {
            module: found for module in links.modules.all[:] if (found := imported_for_effect(links, module))
        }
        unused = [package for found in self._for_effect.values() for package in found]
        ordered = components([links.python, *roots, *candidates, *unused])
        self.parts: Parts = {}
        hash_components(ordered, self.parts)
        asks_family = any(vertex.traits & Trait.ASKS_FAMILY for members in ordered for vertex in members)
        actors = find_actors(candidates, asks_family)
        actors += rebindings(links.names, actors, ordered)
        kept = remembering(ordered)
        self._remembers: dict[SourceModule, set[tuple[int, int]]] = {}
        for vertex in kept:
            if vertex.module and vertex.unit and not vertex.traits & Trait.DECORATOR:
                self._remembers.setdefault(vertex.module, set()).add((vertex.unit.line, vertex.unit.end_line))
        self.timeline = Timeline(links.modules.all, ordered, actors, kept)

    def of(self, module: SourceModule, index: int, options: str) -> Definition:
        """`options` is whatever the step's decorator says that can change its result."""
        vertex, python = self._links.unit(module, index), self._links.python.digest
        context = self.timeline.context(module, vertex.mask)
        actors = [actor.digest for actor in context.actors]
        classes = joined({vertex.classes, *(actor.classes for actor in context.actors)}) if actors else vertex.classes
        if self._for_effect and (unused := self._unused_packages(module)):
            actors += sorted(package.digest for package in extending(unused, [vertex, *context.actors]))
        if context.asks_place:
            options += f"{module.path}{classes}"
        if context.asks_text:
            options += _all_text(module)
        if context.changed:
            options += joined({self._which_twin(module, cell) for cell in context.changed})
        digest = digest_of(vertex.digest, python, context.order, *actors, options)
        children = (*self.parts[vertex.digest][-1], *actors, python)
        self.parts[digest] = part(vertex, f"{vertex.meaning}{options}", children)
        if keys := module.facts.units[index].keys:
            classes = joined({classes, *(self._links.unit(module, each).classes for each in keys)})
        return Definition(digest, classes, context.holders, context.effects, context.broken)

    def packages(self, module: SourceModule, index: int) -> set[str]:
        """The digests of those that a function reaches."""
        return {package.digest for package in packages_below([self._links.unit(module, index)])}

    def apart(self, digest: str, classes: str) -> str:
        """Another digest for a definition whose twin in another file has classes of its own."""
        distinct = digest_of(digest, classes)
        self.parts[distinct] = self.parts[digest]
        return distinct

    def extras(self, module: SourceModule) -> tuple[bytes, tuple[tuple[int, int], ...]]:
        """A module's code, if it differs from that of its file, and `Module.remembers`."""
        code = b""
        renamed = {
            name: top.name for name, top in module.tops.items() if isinstance(top, SourceModule) and top.name != name
        }
        if renamed:
            from barca_core.analysis.renaming import redirected

            code = redirected(module.path, module.file.source, renamed)
        return code, tuple(sorted(self._remembers.get(module, ())))

    def _unused_packages(self, module: SourceModule) -> set[Vertex]:
        if "unused" not in module.memo:
            module.memo["unused"] = {one for each in _importable(module) for one in self._for_effect.get(each, ())}
        unused: set[Vertex] = module.memo["unused"]
        return unused

    def _which_twin(self, module: SourceModule, cell: Cell) -> str:
        """Two modules' `TABLE = {}` have one digest. Once one of them is filled, it matters which the code means."""
        owner, name = cell
        if ("twins", name) not in owner.memo:
            own = _first_values(owner, name)
            others = (each for each in self._links.modules.all if name in each.facts.bindings and each is not owner)
            owner.memo["twins", name] = {each for each in others if own & _first_values(each, name)}
        if owner.memo["twins", name] and ("twin", cell) not in module.memo:
            importable = _importable(module)
            module.memo["twin", cell] = _spelling(importable, name) if importable & owner.memo["twins", name] else ""
        return str(module.memo.get(("twin", cell), ""))

    def _link_all(self) -> list[Vertex]:
        """Link the steps and every statement that may act at import time. Doing so can bring in more modules."""
        links, modules = self._links, self._links.modules
        candidates: list[Vertex] = []
        done = 0
        while True:
            links.complete()
            modules.follow_imports()
            if done == len(modules.all):
                return candidates
            for module in modules.all[done:]:
                for index, unit in enumerate(module.facts.units):
                    if unit.traits & (Trait.ACTS | Trait.DECORATOR) == Trait.ACTS:
                        candidates.append(links.unit(module, index))
            done = len(modules.all)


def _importable(module: SourceModule) -> set[SourceModule]:
    return reachable([module], lambda each: (*each.children, *each.may_load))


def _all_text(module: SourceModule) -> str:
    """The digest of every byte of a module, and of all that it may import."""
    if "text" not in module.memo:
        module.memo["text"] = joined({each.file.digest for each in _importable(module)})
    return str(module.memo["text"])


def _first_values(module: SourceModule, name: str) -> set[str]:
    return {module.facts.units[binding[1]].own for binding in module.facts.bindings.get(name, ()) if binding[1] >= 0}


def _spelling(modules: set[SourceModule], name: str) -> str:
    """The digest of which module's `name` each import and each statement means."""
    said = []
    for module in modules:
        facts = module.facts
        said += [
            f"{module.name} {bound} {[each[3] for each in bindings]}"
            for bound, bindings in facts.bindings.items()
            if any(each[3] for each in bindings)
        ]
        said += [
            f"{unit.own}{unit.references}" for unit in facts.units if any(name in each[1] for each in unit.references)
        ]
    return digest_of(*sorted(said))
