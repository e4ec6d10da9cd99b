"""Follows a dotted name through imports, aliases and re-exports to the statements that give it its value."""

from bisect import bisect_left
from collections.abc import Sequence

from barca_core.analysis.facts import COMPUTED, STAR, Binding, Import, UnitFlag
from barca_core.analysis.finder import ExternalModule
from barca_core.analysis.known_names import MARKERS
from barca_core.analysis.modules import Modules, SourceModule
from barca_core.model.tuples import NamedTuple

# A module and one of its names. The name STAR stands for all of them, and REBOUND + name for when it is bound again.
Global = tuple[SourceModule, str]
REBOUND = "="

# Code that is hashed gives up on a name after this many aliases and imports, or with this many candidates.
MOST_STEPS = 100
_FEW_STARS = 16
_GLOBAL, _ATTRIBUTE, _STARRED = range(3)
_PLACE_NAMES = frozenset({"__file__", "__name__", "__package__", "__path__", "__spec__", "__loader__", "__cached__"})
_Step = tuple[SourceModule, tuple[str, ...], int, int | None]


class Origin(NamedTuple):
    """A statement that gives a name its value, and the attributes that are then taken from that."""

    module: SourceModule
    unit: int
    attributes: tuple[str, ...]


class ResolvedName:
    """The statements and packages that a dotted name may stand for.

    Nothing in `label` says where a file is, unless the code asks.
    """

    __slots__ = ("externals", "is_vague", "label", "looked_up", "patterns", "units", "values")

    def __init__(self) -> None:
        self.label = ""
        # There was too much to follow, so `patterns` stands for the rest, and a write to it may change anything.
        self.is_vague = False
        # The one that Python would end up with is first.
        self.units: list[Origin] = []
        # Every name of a module that starts with a prefix. A module that is used as a value has the prefix "".
        self.patterns: list[tuple[SourceModule, str]] = []
        self.externals: list[tuple[str, ExternalModule | None]] = []
        # The names that were looked up on the way, and those of them that a write to this one would change.
        self.looked_up: list[Global] = []
        self.values: list[Global] = []


class NameResolver:
    """Resolves names as Python would, or to several candidates where that can't be told."""

    def __init__(self, modules: Modules) -> None:
        self.modules = modules
        # For each name that a call at import time may see with one value or another, where it is bound.
        self.rebound: dict[Global, list[int]] = {}
        self._stars_by_name: dict[SourceModule, dict[str, list[Binding]]] = {}
        # The positions of each module's statements that call something.
        self._calls: dict[SourceModule, list[int]] = {}

    def resolve(
        self,
        module: SourceModule,
        root: str | Import,
        attributes: tuple[str, ...],
        at: int | None = None,
        *,
        may_give_up: bool = False,
    ) -> ResolvedName:
        """`at` is the position of the statement that uses the name, if that runs while its module is imported."""
        target = ResolvedName()
        pending: list[_Step] = []
        if isinstance(root, str):
            pending.append((module, (root, *attributes), _GLOBAL, at))
        else:
            self._enter(target, pending, module, root, attributes)
        seen: set[object] = set()
        while pending:
            step = pending.pop()
            if step in seen:
                continue
            seen.add(step)
            owner, path, _, position = step
            facts = owner.facts if owner.ready else self.modules.read(owner).facts
            bindings = facts.bindings.get(path[0], ()) if path else ()
            if may_give_up and path and (len(seen) > MOST_STEPS or len(bindings) > MOST_STEPS):
                passed = "" if position is None else bisect_left(bindings, (position,))
                target.label += f"some {'.'.join(path)}{passed};"
                target.patterns.append((owner, ""))
                target.is_vague = True
            else:
                self._step(target, pending, seen, *step)
        return target

    def _enter(
        self,
        target: ResolvedName,
        pending: list[_Step],
        importer: SourceModule,
        imported: Import,
        rest: tuple[str, ...],
    ) -> None:
        level, name, taken = imported
        if taken == COMPUTED:
            for module in self.modules.matching(importer, level, name):
                target.label += f"{module.name};"
                pending.append((module, rest, _ATTRIBUTE, None))
            if level or "." not in name:
                return
            name, taken = name.rpartition(".")[0], ""
            if isinstance(self.modules.find(importer, level, name)[0], SourceModule):
                return
        found, parts = self.modules.find(importer, level, name)
        path = (taken, *rest) if taken else rest
        if isinstance(found, SourceModule):
            pending.append((found, path, _ATTRIBUTE, None))
        else:
            _add_external(target, ".".join((*parts, *path)), found)

    def _step(
        self,
        target: ResolvedName,
        pending: list[_Step],
        seen: set[object],
        module: SourceModule,
        path: tuple[str, ...],
        how: int,
        at: int | None,
    ) -> None:
        facts = module.facts
        if not path or path[0][-1] == STAR or (path[0] in ("__dict__", "__annotations__") and how == _ATTRIBUTE):
            target.patterns.append((module, path[0][:-1] if path and path[0][-1] == STAR else ""))
            target.values.append((module, STAR))
            target.label += "*;"
            return
        name, rest = path[0], path[1:]
        if how == _STARRED and facts.exports is not None:
            if name not in facts.exports:
                return
            how = _ATTRIBUTE
        elif how == _STARRED and "__all__" in facts.bindings:
            pending.append((module, ("__all__",), _ATTRIBUTE, None))
        elif how == _STARRED and name[0] == "_":
            return
        cell = module, name
        target.looked_up += (cell, (module, STAR))
        bindings = facts.bindings.get(name, ())
        if len(bindings) > 1 or (bindings and at is not None and at <= bindings[0][0]) or STAR in facts.bindings:
            bindings = self._visible(target, module, name, at)
        certain = is_imported = False
        for binding in bindings:
            position, unit, always, imported, alias = binding
            certain = certain or always
            is_imported = is_imported or imported is not None
            if unit >= 0:
                target.units.insert(0, Origin(module, unit, rest))
                target.label += f"{'.'.join(path)};"
            # Imports are followed later, so the label must say here which statements come before one.
            if imported and binding is not bindings[0] and target.units and imported[1] != "barca":
                target.label += "then;"
            if imported and imported[2] == STAR:
                self._star(target, pending, module, imported, path)
            elif imported:
                self._enter(target, pending, module, imported, rest)
                # `from . import name` in a package looks at the package again, and then finds the submodule.
                certain = certain and not (module.location.folders and (module, path, _ATTRIBUTE, None) in pending[-1:])
            elif alias and (module, unit) not in seen:
                seen.add((module, unit))
                pending.append((module, alias + rest, _GLOBAL, position))
        if not rest or (not is_imported and (bindings or not module.location.folders)):
            target.values.append(cell)
        if how == _ATTRIBUTE and module.location.folders and (not certain or rest):
            found = self.modules.submodule(module, name)
            certain = certain or found is not None
            if isinstance(found, SourceModule):
                pending.append((found, rest, _ATTRIBUTE, None))
            elif found is not None:
                _add_external(target, ".".join((module.name, *path)), found)
        if not certain and how != _STARRED:
            _unbound(target, pending, module, path, how)

    def _star(
        self, target: ResolvedName, pending: list[_Step], module: SourceModule, imported: Import, path: tuple[str, ...]
    ) -> None:
        found, parts = self.modules.find(module, *imported[:2])
        if isinstance(found, SourceModule):
            pending.append((found, path, _STARRED, None))
        elif path[0] in MARKERS if parts == ["barca"] else path[0] not in _PLACE_NAMES:
            _add_external(target, ".".join((*parts, *path)), found)

    def _stars(self, module: SourceModule, name: str) -> Sequence[Binding]:
        """A module's imports with a star. If it has many, those whose `__all__` lacks the name are left out."""
        stars = module.facts.bindings.get(STAR, ())
        if len(stars) <= _FEW_STARS:
            return stars
        if module not in self._stars_by_name:
            index = self._stars_by_name[module] = {STAR: []}
            for star in stars:
                found = self.modules.find(module, *star.imported[:2])[0] if star.imported else None
                exports = self.modules.read(found).facts.exports if isinstance(found, SourceModule) else None
                for each in [STAR] if exports is None else exports:
                    index.setdefault(each, []).append(star)
        return [*self._stars_by_name[module].get(name, ()), *self._stars_by_name[module][STAR]]

    def _visible(self, target: ResolvedName, module: SourceModule, name: str, at: int | None) -> tuple[Binding, ...]:
        """The bindings whose value a use may see."""
        bindings = module.facts.bindings
        listed = sorted((*bindings.get(name, ()), *self._stars(module, name)), key=lambda binding: binding[0])
        if at is not None:
            listed = [binding for binding in listed if binding[0] < at or (binding[0] == at and not binding[2])]
        if len(listed) < 2:
            return tuple(listed)
        if module not in self._calls:
            self._calls[module] = [unit.position for unit in module.facts.units if unit.traits & UnitFlag.CALLS]
        calls = self._calls[module] if at is None else []
        # A function can see an overwritten value only if something is called in between.
        kept: list[Binding] = []
        overwritten_at = None
        for binding in reversed(listed):
            if overwritten_at is None or bisect_left(calls, binding[0]) < bisect_left(calls, overwritten_at + 1):
                kept.append(binding)
            if binding[2]:
                overwritten_at = binding[0]
        positions = sorted({binding[0] for binding in kept})
        if len(positions) > 1 and bisect_left(calls, positions[0]) < bisect_left(calls, positions[-1] + 1):
            self.rebound[module, REBOUND + name] = positions
            target.looked_up.append((module, REBOUND + name))
        return tuple(kept[::-1])


def _add_external(target: ResolvedName, dotted: str, found: ExternalModule | None) -> None:
    target.externals.append((dotted, found))
    target.label += f"{'missing' if found is None else 'external'} {dotted};"


def _unbound(target: ResolvedName, pending: list[_Step], module: SourceModule, path: tuple[str, ...], how: int) -> None:
    name = path[0]
    if name in _PLACE_NAMES:
        target.label += f"{'.'.join(path)}={module.name if name in ('__name__', '__package__') else module.path};"
    elif how == _GLOBAL:
        _add_external(target, ".".join(("builtins", *path)), ExternalModule())
    else:
        # A file that doesn't compile has no names, so all of it counts.
        target.label += f"no {'.'.join(path)}{module.file.digest if module.facts.error else ''};"
        if name != "__getattr__" and "__getattr__" in module.facts.bindings:
            pending.append((module, ("__getattr__", *path[1:]), _ATTRIBUTE, None))
