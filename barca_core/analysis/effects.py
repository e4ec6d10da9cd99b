"""What each statement may change while its module is imported: names of project modules, or the process itself."""

import sys
from typing import NamedTuple

from barca_core.analysis import vocabulary as words
from barca_core.analysis.components import components, set_bits
from barca_core.analysis.facts import CALLED, CHANGED, SAVED, SET, STAR, Trait, Use
from barca_core.analysis.links import Edge, Vertex
from barca_core.analysis.modules import SourceModule
from barca_core.analysis.names import Cell, Names

# An effect is a set of bits: these, and then four for each cell, for the ways in which code can touch it.
_PROCESS = 1
# It changes, sets an attribute of, or calls something that it was given, or stores something in a cell.
_CHANGES, _SETS, _RUNS, _STORES = 2, 4, 8, 16
_HOOK = 32
_FLAGS = 6
_WAYS = 4
_WRITTEN, _PASSED, _DEFINITION_PASSED, _CALLED = range(_WAYS)
_STAND_INS: dict[object, int] = {CHANGED: _CHANGES | _RUNS, SET: _CHANGES | _SETS, CALLED: _RUNS, SAVED: _PROCESS}
_DEFINITION = Trait.FUNCTION | Trait.CLASS


class Actor(NamedTuple):
    module: SourceModule
    position: int
    # None where only the position matters: a name is bound again there.
    vertex: Vertex | None
    cells: frozenset[Cell]
    changes_process: bool = False
    # It is only a subclass, which matters to code that asks for subclasses.
    family: bool = False


def find_actors(candidates: list[Vertex], family_matters: bool) -> list[Actor]:
    effects = _Effects(candidates)
    at_import = [effects.at_import(vertex) for vertex in candidates]
    # Code that calls what it finds in a registry, or a patched function, runs whatever other statements have put there.
    held: dict[Cell, int] = {}
    # Such as `context = decimal.getcontext()`: to change one of these is to change the process.
    handles: set[Cell] = set()
    for vertex, effect in zip(candidates, at_import, strict=True):
        if effect & _PROCESS and vertex.module and vertex.unit and not vertex.traits & _DEFINITION:
            handles.update((vertex.module, name) for name in vertex.unit.binds)
        for cell in effects.changed(effect):
            held[cell] = held.get(cell, 0) | effects.whole[vertex]
    actors = []
    for vertex, effect in zip(candidates, at_import, strict=True):
        assert vertex.module and vertex.unit
        for cell in effects.touched(effect, (_CALLED, _PASSED) if effect & _RUNS else (_CALLED,)):
            effect |= held.get(cell, 0)
        cells = effects.changed(effect)
        effect |= 0 if handles.isdisjoint(cells) else _PROCESS
        if cells or effect & _PROCESS:
            actors.append(Actor(vertex.module, vertex.unit.position, vertex, cells, bool(effect & _PROCESS)))
        if family_matters:
            bases = frozenset(
                cell for edge in vertex.edges if edge.use & Use.BASE for cell in edge.target.values if edge.target.units
            )
            actors += [Actor(vertex.module, vertex.unit.position, vertex, bases, family=True)] if bases else []
    return actors


def rebindings(names: Names, actors: list[Actor], ordered: list[list[Vertex]]) -> list[Actor]:
    """The moments that decide which of a name's values other code gets."""
    found = [
        Actor(cell[0], at, None, frozenset([cell])) for cell, positions in names.rebound.items() for at in positions
    ]
    if not actors:
        return found
    # `from a import N` takes the value of that moment, before or after some statement sets `a.N`.
    edges = (edge for members in ordered for vertex in members for edge in vertex.edges if edge.use & Use.REBIND)
    assigned = {cell for edge in edges for cell in edge.target.values} & {c for actor in actors for c in actor.cells}
    wanted = {name for _, name in assigned}
    for module in names.modules.all if assigned else ():
        for name, bindings in module.facts.bindings.items():
            for position, _, _, imported, _ in bindings:
                if imported and (imported[2] in wanted or name == STAR):
                    taken = [(*imported[:2], each) for each in (wanted if name == STAR else [imported[2]])]
                    cells = assigned.intersection(
                        cell for each in taken for cell in names.resolve(module, each, ()).cells
                    )
                    found += [Actor(module, position, None, frozenset(cells))] if cells else []
    return found


class _Effects:
    def __init__(self, roots: list[Vertex]) -> None:
        self._cells: list[Cell] = []
        self._numbers: dict[Cell, int] = {}
        self._direct: dict[Edge, int] = {}
        self._passed = 0
        self._decoded: dict[tuple[int, tuple[int, ...]], frozenset[Cell]] = {}
        # What running every part of a vertex, and of all that it reaches, may do.
        self.whole: dict[Vertex, int] = {}
        for members in components(roots):
            effect = 0
            for member in members:
                effect |= _HOOK if member.traits & Trait.HOOK else 0
                for edge in member.edges:
                    effect |= self._of(edge)
                for child in member.children:
                    effect |= self.whole.get(child, 0)
            self.whole.update(dict.fromkeys(members, effect))

    def touched(self, effect: int, ways: tuple[int, ...]) -> frozenset[Cell]:
        if (effect, ways) not in self._decoded:
            bits = set_bits(effect >> _FLAGS)
            self._decoded[effect, ways] = frozenset(self._cells[bit // _WAYS] for bit in bits if bit % _WAYS in ways)
        return self._decoded[effect, ways]

    def changed(self, effect: int) -> frozenset[Cell]:
        ways = [_WRITTEN]
        ways += [_PASSED] if effect & (_CHANGES | _STORES) else []
        ways += [_DEFINITION_PASSED] if effect & _SETS else []
        return self.touched(effect, tuple(ways))

    def at_import(self, vertex: Vertex) -> int:
        """`latent` is what the functions that it only passes on would do, if anything called them."""
        effect = latent = 0
        for edge in vertex.edges:
            if edge.use & Use.SOON:
                latent |= self._of(edge) | self._behind(edge)
            elif edge.use & (Use.NOW | Use.HINT) != Use.NOW:
                continue
            elif edge.use & Use.BASE:
                effect |= self._subclassing(edge)
            elif edge.use & Use.CALL or (vertex.traits & Trait.HOOK and self._behind(edge) & _HOOK):
                effect |= self._of(edge) | self._behind(edge)
            else:
                effect |= self._of(edge) | self._aliased(edge)
                latent |= self._behind(edge)
                if edge.use & Use.WRITE and any(each.traits & Trait.CALLS for each in edge.vertices):
                    # An object's `__setattr__`, `__setitem__` or property may store the value elsewhere.
                    effect |= self._behind(edge) & ~(_PROCESS | _RUNS)
        if vertex.traits & (Trait.HOOK | Trait.CLASS) == Trait.HOOK | Trait.CLASS:
            effect |= latent
        for decorator in vertex.decorators:
            latent |= self.whole[vertex]
            for edge in decorator.edges:
                effect |= self._decorating(edge)
        return effect | latent if effect & _RUNS else effect

    def _behind(self, edge: Edge) -> int:
        effect = 0
        for vertex in edge.vertices:
            effect |= self.whole[vertex]
        return effect

    def _aliased(self, edge: Edge) -> int:
        """The cells that may be part of a value."""
        effect = 0
        if not edge.use & Use.READ:
            for vertex in edge.vertices:
                effect |= 0 if vertex.traits & Trait.FUNCTION else self.whole[vertex] & self._passed
        return effect

    def _subclassing(self, edge: Edge) -> int:
        if any(name.rpartition(".")[2] in words.REGISTERING_BASES for name, _ in edge.target.externals):
            return _PROCESS
        effect = self._behind(edge)
        if effect & _HOOK and effect & (_CHANGES | _SETS | _STORES):
            return effect | self._bits(edge.target.values, _WRITTEN)
        return 0

    def _decorating(self, edge: Edge) -> int:
        if not edge.use & Use.CALL:
            return self._of(edge) | self._aliased(edge)
        # A library's decorator is taken to wrap or to register a function, and not to call it.
        effect = self._of(edge) & ~_RUNS
        for name, _ in edge.target.externals:
            effect |= _PROCESS if "register" in name and not name.startswith(words.HARMLESS) else 0
        for vertex in edge.vertices:
            if vertex.traits & Trait.FUNCTION and not vertex.decorators:
                for inner in vertex.edges:
                    effect |= 0 if inner.use & Use.WRAPPED else self._of(inner) | self._behind(inner)
            elif not vertex.traits & Trait.FUNCTION or not any(rest for _, _, rest in edge.target.units):
                effect |= self.whole[vertex]
        return effect

    def _of(self, edge: Edge) -> int:
        if edge not in self._direct:
            self._direct[edge] = _STAND_INS.get(edge.root) or self._on_project(edge) | _on_externals(edge)
        return self._direct[edge]

    def _on_project(self, edge: Edge) -> int:
        use, target = edge.use, edge.target
        if use & (Use.KNOWN | Use.HINT | Use.WEAK):
            return 0
        if target.patterns:
            runs_code = any(name == "builtins.exec" for name, _ in target.externals)
            if use & (Use.WRITE | Use.POKE) or runs_code or (use & Use.DISCARD and target.externals):
                return _STORES | self._bits(target.values, _WRITTEN)
            return (
                self._bits(target.values, _DEFINITION_PASSED if not target.externals else _PASSED)
                if use & (Use.ESCAPE | Use.CALL)
                else 0
            )
        if use & Use.WRITE:
            return _STORES | self._bits(self._together(edge), _WRITTEN)
        effect = self._bits(target.values, _CALLED) if use & Use.CALL and target.units else 0
        for vertex, (_, _, rest) in zip(edge.vertices, target.units, strict=False):
            way = _way(use, vertex.traits, rest)
            # A cache gives every caller the same object.
            if way is None and vertex.decorators and use & Use.CALL:
                way = _PASSED
            if way is not None:
                effect |= self._bits(self._together(edge), way) | (_STORES if way == _WRITTEN else 0)
        return effect

    def _together(self, edge: Edge) -> list[Cell]:
        """Names that one statement binds may share a value."""
        units = [(module, module.facts.units[index]) for module, index, _ in edge.target.units]
        return edge.target.values + [(module, name) for module, unit in units for name in unit.binds]

    def _bits(self, cells: list[Cell], way: int) -> int:
        effect = 0
        for cell in cells:
            if cell not in self._numbers:
                self._numbers[cell] = _FLAGS + _WAYS * len(self._cells)
                self._cells.append(cell)
                self._passed |= (1 << _PASSED | 1 << _DEFINITION_PASSED) << self._numbers[cell]
            effect |= 1 << (self._numbers[cell] + way)
        return effect


def _way(use: int, traits: int, rest: tuple[str, ...]) -> int | None:
    """How a use that is no assignment may touch a value."""
    if traits & Trait.CONSTANT or (use & Use.BASE and traits & Trait.CLASS):
        return None
    if traits & Trait.FRAGILE or (rest and rest[-1] in words.MUTATORS):
        return _WRITTEN
    # As in `frame.replace(..., inplace=True)`.
    if use & Use.DISCARD and rest and rest[-1] in words.PURE_METHODS and not traits & _DEFINITION:
        return _WRITTEN
    if traits & _DEFINITION:
        if use & Use.POKE or (use & Use.CALL and len(rest) > 1 and rest[-1] not in words.READING_METHODS):
            return _WRITTEN
        return None if use & (Use.READ | Use.CALL) else _PASSED if rest else _DEFINITION_PASSED
    if use & Use.POKE or (use & Use.CALL and rest and rest[-1] not in words.READING_METHODS):
        return _WRITTEN
    return None if use & Use.READ else _PASSED


def _on_externals(edge: Edge) -> int:
    effect = 0
    for name, _ in edge.target.externals:
        if edge.use & Use.KNOWN:
            continue
        top, last = name.partition(".")[0], name.rpartition(".")[2]
        # An unbound global is taken for a builtin.
        if edge.use & Use.WRITE and not (top == "builtins" and edge.root == last):
            effect |= _PROCESS
        if not edge.use & Use.CALL:
            continue
        if top not in sys.stdlib_module_names and top != "barca":
            effect |= _RUNS if top in words.DATA_LIBRARIES and not edge.use & Use.DISCARD else _CHANGES | _RUNS
        effect |= _CHANGES if name.startswith(words.CHANGES_ARGUMENTS) else 0
        effect |= _RUNS if name.startswith(words.CALLS_ARGUMENTS) else 0
        sets = (
            last in words.SETTERS
            or (last in words.MUTATORS and name.count(".") > 1)
            or last.partition("_")[0] in words.SETTING_VERBS
        )
        draws = name.startswith(words.CHANGES_PROCESS) and last not in words.OWN_GENERATORS
        if draws or ((sets or edge.use & Use.DISCARD) and not name.startswith(words.HARMLESS)):
            effect |= _PROCESS
    return effect
