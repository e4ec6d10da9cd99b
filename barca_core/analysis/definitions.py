"""The digest of all that a step's function reaches."""

import sys
from collections.abc import Iterable
from functools import cached_property

from barca_core.analysis.effects import LibraryEffect, MutationFinder, rebindings
from barca_core.analysis.facts import STAR, UnitFlag
from barca_core.analysis.finder import ExternalModule
from barca_core.analysis.import_time import ImportEffectFinder, ImportEffects
from barca_core.analysis.links import ReferenceGraph, Vertex
from barca_core.analysis.memory import remembering
from barca_core.analysis.merkle import hash_components
from barca_core.analysis.modules import SourceModule, importable
from barca_core.analysis.names import Global
from barca_core.analysis.summaries import EMPTY, TOO_MANY, bounded_union, components, summarize, union
from barca_core.model.digests import digest_of, joined
from barca_core.model.specs import Code, Parts
from barca_core.model.tuples import NamedTuple


class Definition(NamedTuple):
    """What the analysis says of one function."""

    code: Code
    # A module that does not compile, and that the step needs.
    broken: SourceModule | None


class Definitions:
    """Hashes some top-level functions, each given as its module and the number of its unit."""

    def __init__(
        self, links: ReferenceGraph, functions: Iterable[tuple[SourceModule, int]], of_library: LibraryEffect
    ) -> None:
        self._links = links
        roots = [
            links.unit(module, each) for module, index in functions for each in (index, *module.facts.units[index].keys)
        ]
        acting = self._link_all()
        self._for_effect = {module: self._imported_for_effect(module) for module in links.modules.all[:]}
        self._ordered = components([links.python, *roots, *acting, *union(self._for_effect.values())])
        self.parts: Parts = {}
        hash_components(self._ordered, self.parts)
        self._effects = MutationFinder(acting, of_library)
        mutations = self._mutations = list(self._effects.mutations())
        mutations += rebindings(links.names, mutations, (vertex for members in self._ordered for vertex in members))
        kept = remembering(self._ordered)
        self._remembers: dict[SourceModule, set[tuple[int, int]]] = {}
        for vertex in kept:
            if vertex.module and vertex.unit and not vertex.traits & UnitFlag.DECORATOR:
                self._remembers.setdefault(vertex.module, set()).add((vertex.unit.line, vertex.unit.end_line))
        self._preludes = ImportEffectFinder(links.modules.all, self._ordered, mutations, kept, self.parts)
        self._spellings: dict[tuple[frozenset[SourceModule], Global], str] = {}

    def of(self, module: SourceModule, index: int) -> Definition:
        vertex, python = self._links.unit(module, index), self._links.python.digest
        prelude = self._preludes.of(module, vertex)
        digests = [statement.digest for statement in prelude.statements] + self._extensions(module, vertex, prelude)
        classes = (
            joined({vertex.classes, *(each.classes for each in prelude.statements)}) if digests else vertex.classes
        )
        salt = f"{module.path}{classes}" if UnitFlag.ASKS_PLACE in prelude.questions else ""
        salt += self._all_text(module) if UnitFlag.ASKS_TEXT in prelude.questions else ""
        salt += self._which_twins(module, vertex, prelude) if prelude.changed else ""
        if keys := module.facts.units[index].keys:
            classes = joined({classes, *(self._links.unit(module, each).classes for each in keys)})
        code = Code(
            digest=vertex.digest,
            covers=(python, prelude.order, *digests),
            salt=salt,
            module=module.name,
            classes=classes,
            holders=prelude.holders,
            effects=prelude.effects,
        )
        return Definition(code, prelude.broken)

    def is_changed(self, module: SourceModule, name: str) -> bool:
        """Whether some statement may change a global while modules are imported."""
        return (module, name) in self._changed or (module, STAR) in self._changed

    def packages(self, module: SourceModule, index: int) -> frozenset[str]:
        """The digests of those that a function reaches."""
        return frozenset(package.digest for package in self._packages[self._links.unit(module, index)])

    def remembers(self, module: SourceModule) -> tuple[tuple[int, int], ...]:
        """As in `Module.remembers`."""
        return tuple(sorted(self._remembers.get(module, ())))

    def _link_all(self) -> list[Vertex]:
        """Link the steps and every statement that may act at import time. Doing so can bring in more modules."""
        links, modules = self._links, self._links.modules
        acting: list[Vertex] = []
        done = 0
        while True:
            links.complete()
            modules.follow_imports()
            if done == len(modules.all):
                return acting
            for module in modules.all[done:]:
                for index, unit in enumerate(module.facts.units):
                    if unit.traits & (UnitFlag.ACTS | UnitFlag.DECORATOR) == UnitFlag.ACTS:
                        acting.append(links.unit(module, index))
            done = len(modules.all)

    def _imported_for_effect(self, module: SourceModule) -> frozenset[Vertex]:
        """The packages of each `import name` that the module never uses, such as one that adds an accessor."""
        facts = module.facts
        names = {name for name, bindings in facts.bindings.items() if bindings[0].imported == (0, name, "")}
        if names := names - sys.stdlib_module_names:
            names.difference_update(root for unit in facts.units for root, _, _ in unit.references)
        found = (self._links.modules.find(module, 0, name)[0] for name in sorted(names))
        return frozenset(
            vertex for each in found if isinstance(each, ExternalModule) for vertex in self._links.external(each)
        )

    def _extensions(self, module: SourceModule, step: Vertex, prelude: ImportEffects) -> list[str]:
        """The digests of the unused packages that require one which the step uses, and so may have changed it."""
        if not (self._unused and (unused := self._unused[module])):
            return []
        # A statement that stands for whole modules is taken to use all that they require.
        required = frozenset(child for package in unused for child in package.children)
        used = union(self._packages.get(vertex, required) for vertex in (step, *prelude.statements))
        return sorted(package.digest for package in unused if not used.isdisjoint(package.children))

    def _all_text(self, module: SourceModule) -> str:
        """The digest of every byte of a module, and of all that it may import."""
        modules = self._importable[module]
        return self._texts[module] if modules is TOO_MANY else joined({each.file.digest for each in modules})

    def _which_twins(self, module: SourceModule, step: Vertex, prelude: ImportEffects) -> str:
        """Two modules' `TABLE = {}` have one digest. Once one of them is filled, it matters which the code means."""
        modules = self._importable[module]
        if modules is TOO_MANY:
            return joined({self._preludes.placement[vertex] for vertex in (step, *prelude.statements)})
        for name in prelude.changed:
            if (modules, name) not in self._spellings:
                self._spellings[modules, name] = _spelling(modules, name[1]) if _has_twin(modules, *name) else ""
        return joined({self._spellings[modules, name] for name in prelude.changed})

    @cached_property
    def _changed(self) -> set[Global]:
        return self._effects.changed_by(self._mutations)

    @cached_property
    def _packages(self) -> dict[Vertex, frozenset[Vertex]]:
        return summarize(self._ordered, lambda each: frozenset([each]) if each.kind == "package" else EMPTY, union)

    @cached_property
    def _unused(self) -> dict[SourceModule, frozenset[Vertex]]:
        ordered = self._preludes.by_any_import if any(self._for_effect.values()) else []
        return summarize(ordered, lambda module: self._for_effect.get(module, EMPTY), union, importable)

    @cached_property
    def _importable(self) -> dict[SourceModule, frozenset[SourceModule]]:
        return summarize(self._preludes.by_any_import, lambda module: frozenset([module]), bounded_union, importable)

    @cached_property
    def _texts(self) -> dict[SourceModule, str]:
        return summarize(self._preludes.by_any_import, lambda module: module.file.digest, joined, importable)


def _has_twin(modules: frozenset[SourceModule], owner: SourceModule, name: str) -> bool:
    def values(module: SourceModule) -> set[str]:
        return {module.facts.units[each.unit].own for each in module.facts.bindings.get(name, ()) if each.unit >= 0}

    own = values(owner)
    return any(name in each.facts.bindings and each is not owner and own & values(each) for each in modules)


def _spelling(modules: frozenset[SourceModule], name: str) -> str:
    """The digest of which module's `name` each import and each statement means."""
    said = []
    for module in modules:
        for bound, bindings in module.facts.bindings.items():
            if any(imports := [each.imported for each in bindings]):
                said.append(f"{module.name} {bound} {imports}")
        for unit in module.facts.units:
            if any(name in attributes for _, attributes, _ in unit.references):
                said.append(f"{unit.own}{unit.references}")
    return digest_of(*sorted(said))
