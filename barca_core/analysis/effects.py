"""Which globals a top-level statement may change while its module is imported, and whether it changes the process.

A statement has the effects of its own code and of all the code that it may call. It changes

1. each global that this code assigns to, or calls a method of, unless the method is known only to read;
2. each global that this code passes on, if any of this code changes something that it was given or stores a value;
3. the process, if this code assigns to something of a library, or calls a library for its effect.

Which value goes to which parameter is never followed, so the rule errs towards more.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from barca_core.analysis.facts import CALLED, CHANGED, SAVED, SET, STAR, UnitFlag, Use
from barca_core.analysis.known_names import MUTATORS, PURE_METHODS, READING_METHODS
from barca_core.analysis.links import Edge, Vertex
from barca_core.analysis.modules import SourceModule
from barca_core.analysis.names import Global, NameResolver
from barca_core.analysis.summaries import EMPTY, TOO_MANY, bounded, bounded_union, components, summarize
from barca_core.model.tuples import NamedTuple
from barca_core.model.walking import reachable


class Effect(NamedTuple):
    """What running some code may do. Each set may be `TOO_MANY`."""

    writes: frozenset[Global] = EMPTY
    passes_values: frozenset[Global] = EMPTY
    # Functions, classes and modules, which only setting an attribute changes.
    passes_definitions: frozenset[Global] = EMPTY
    calls: frozenset[Global] = EMPTY
    # What it does to whatever it was given.
    changes_given: bool = False
    sets_on_given: bool = False
    calls_given: bool = False
    changes_process: bool = False
    # It has a metaclass, `__init_subclass__` or `__set_name__`, which a class statement runs.
    has_class_hook: bool = False

    @property
    def changed(self) -> frozenset[Global]:
        values = self.passes_values if self.changes_given else EMPTY
        return bounded_union([self.writes, values, self.passes_definitions if self.sets_on_given else EMPTY])


NO_EFFECT = Effect()
ANY_EFFECT = Effect(TOO_MANY, TOO_MANY, TOO_MANY, TOO_MANY, True, True, True, True, True)
_STAND_INS: dict[object, Effect] = {
    CHANGED: Effect(changes_given=True, calls_given=True),
    SET: Effect(changes_given=True, sets_on_given=True),
    CALLED: Effect(calls_given=True),
    SAVED: Effect(changes_process=True),
}
# The effect of using a name of a library, given that dotted name and the `Use`.
LibraryEffect = Callable[[str, int], Effect]


def combined(effects: Iterable[Effect]) -> Effect:
    distinct = set(effects) - {NO_EFFECT}
    if ANY_EFFECT in distinct:
        return ANY_EFFECT
    if len(distinct) < 2:
        return distinct.pop() if distinct else NO_EFFECT
    writes, values, definitions, calls, *switches = zip(*distinct, strict=True)
    sets = map(bounded_union, (writes, values, definitions, calls))
    return Effect._make([*sets, *map(any, switches)])


class Mutation(NamedTuple):
    """A moment in the import of a module at which globals, or the process, may change."""

    module: SourceModule
    position: int
    # The statement, or None where only the position matters: a name is bound again there.
    vertex: Vertex | None
    changed: frozenset[Global]
    changes_process: bool = False
    # It only adds a subclass to the classes in `changed`, which matters to code that asks for subclasses.
    only_subclasses: bool = False


class MutationFinder:
    """Works out the mutations of some top-level statements."""

    def __init__(self, statements: list[Vertex], of_library: LibraryEffect) -> None:
        self._statements = statements
        self._of_library = of_library
        self._of_edges: dict[Edge, Effect] = {}
        self._bound_by: dict[Vertex, frozenset[Global]] = {}
        # The effect of running every part of a vertex, and of all that it reaches.
        self._whole = summarize(components(statements), self._own, combined, anything=ANY_EFFECT)

    def mutations(self) -> Iterator[Mutation]:
        effects = {vertex: self._at_import(vertex) for vertex in self._statements}
        # To call what a registry holds, or a patched function, is to run what other statements have put there.
        fillers: dict[Global, list[Effect]] = {}
        # Such as `context = decimal.getcontext()`: to change one of these is to change the process.
        handles: set[Global] = set()
        for vertex, effect in effects.items():
            if effect.changes_process and not vertex.traits & UnitFlag.DEFINITION:
                handles.update(_bound(vertex))
            for name in effect.changed:
                fillers.setdefault(name, []).append(self._whole[vertex])
        held = {name: combined(each) for name, each in fillers.items()}
        held.update(dict.fromkeys(TOO_MANY, combined(held.values())))
        for vertex, effect in effects.items():
            assert vertex.module and vertex.unit
            place = vertex.module, vertex.unit.position, vertex
            run = effect.calls | effect.passes_values if effect.calls_given else effect.calls
            effect = combined([effect, *(held[name] for name in held.keys() & run)])
            changed = effect.changed
            if changed or effect.changes_process:
                yield Mutation(*place, changed, effect.changes_process or not handles.isdisjoint(changed))
            bases = (edge.target for edge in vertex.edges if edge.use & Use.BASE and edge.target.units)
            if subclassed := frozenset(name for base in bases for name in base.values):
                yield Mutation(*place, subclassed, only_subclasses=True)

    def changed_by(self, mutations: list[Mutation]) -> set[Global]:
        """The globals that any of these may change. For those that change too many to list, all that they touch."""
        changed = {name for each in mutations if not each.only_subclasses for name in each.changed}
        wide = [each.vertex for each in mutations if each.vertex and each.changed is TOO_MANY]
        for vertex in reachable(wide, lambda each: each.children):
            for edge in vertex.edges:
                if (effect := self._of(edge)).writes or effect.passes_values:
                    names = (*edge.target.values, *effect.writes, *effect.passes_values)
                    # To see a whole module, as a computed import does, says too little about any one of its names.
                    changed.update(
                        each for each in names if type(each) is tuple and (each[1] != STAR or each[0] is vertex.module)
                    )
        return changed

    def _at_import(self, statement: Vertex) -> Effect:
        now: list[Effect] = []
        # What the functions that it defines or passes on would do, if anything called them.
        if_called: list[Effect] = []
        for edge in statement.edges:
            if edge.use & Use.SOON:
                if_called += self._of(edge), self._behind(edge)
            elif edge.use & (Use.NOW | Use.HINT) != Use.NOW:
                continue
            elif edge.use & Use.BASE:
                now.append(self._subclassing(edge))
            elif edge.use & Use.CALL or (statement.traits & UnitFlag.HOOK and self._behind(edge).has_class_hook):
                now += self._of(edge), self._behind(edge)
            else:
                now += self._of(edge), self._parts_of(edge)
                if_called.append(self._behind(edge))
                if edge.use & Use.WRITE and any(each.traits & UnitFlag.CALLS for each in edge.vertices):
                    # An object's `__setattr__`, `__setitem__` or property may store the value elsewhere.
                    now.append(self._behind(edge)._replace(changes_process=False, calls_given=False))
        if statement.traits & UnitFlag.HOOK and statement.traits & UnitFlag.CLASS:
            now += if_called
        for decorator in statement.decorators:
            if_called.append(self._whole[statement])
            now += [effect for edge in decorator.edges for effect in self._decorating(edge)]
        return combined(now + if_called if any(effect.calls_given for effect in now) else now)

    def _behind(self, edge: Edge) -> Effect:
        """The effect of running what a reference names."""
        return combined([self._whole[vertex] for vertex in edge.vertices])

    def _parts_of(self, edge: Edge) -> Effect:
        """To pass a value on is to pass on the globals that it was made from."""
        values = () if edge.use & Use.READ else edge.vertices
        whole = combined([self._whole[each] for each in values if not each.traits & UnitFlag.FUNCTION])
        return Effect(passes_values=whole.passes_values, passes_definitions=whole.passes_definitions)

    def _subclassing(self, edge: Edge) -> Effect:
        if edge.target.is_vague:
            return ANY_EFFECT
        of_libraries = combined([self._of_library(name, edge.use) for name, _ in edge.target.externals])
        base = self._behind(edge)
        if base.has_class_hook and base.changes_given:
            return combined([of_libraries, base, Effect(writes=bounded(edge.target.values))])
        return of_libraries

    def _decorating(self, edge: Edge) -> Iterator[Effect]:
        if not edge.use & Use.CALL:
            yield from (self._of(edge), self._parts_of(edge))
            return
        # A library's decorator is taken to wrap or to register a function, and not to call it.
        yield self._of(edge)._replace(calls_given=False)
        yield from (self._of_library(name, Use.DECORATE) for name, _ in edge.target.externals)
        for vertex in edge.vertices:
            if vertex.traits & UnitFlag.FUNCTION and not vertex.decorators:
                for inner in vertex.edges:
                    yield from () if inner.use & Use.WRAPPED else (self._of(inner), self._behind(inner))
            elif not vertex.traits & UnitFlag.FUNCTION or not any(each.attributes for each in edge.target.units):
                yield self._whole[vertex]

    def _own(self, vertex: Vertex) -> Effect:
        effect = combined(map(self._of, vertex.edges))
        return effect._replace(has_class_hook=True) if vertex.traits & UnitFlag.HOOK else effect

    def _of(self, edge: Edge) -> Effect:
        """The effect of one reference by itself, without that of the code which it names."""
        if edge not in self._of_edges:
            self._of_edges[edge] = _STAND_INS.get(edge.root) or combined(self._direct(edge))
        return self._of_edges[edge]

    def _direct(self, edge: Edge) -> Iterator[Effect]:
        use, target = edge.use, edge.target
        if use & Use.KNOWN:
            return
        if target.is_vague:
            yield NO_EFFECT if use & (Use.READ | Use.HINT | Use.WEAK) else ANY_EFFECT
            return
        for name, _ in target.externals:
            # A global that nothing binds is taken for a builtin, but to assign to it changes no library.
            if use & Use.WRITE and name != f"builtins.{edge.root}":
                yield Effect(changes_process=True)
            if use & Use.CALL:
                yield self._of_library(name, use)
        if use & (Use.HINT | Use.WEAK) or not (target.values or target.units):
            return
        if target.patterns:
            yield _on_whole_module(edge)
        elif use & Use.WRITE:
            yield Effect(writes=self._sharing_a_value(edge), changes_given=True)
        else:
            if use & Use.CALL and target.units:
                yield Effect(calls=bounded(target.values))
            for vertex, source in zip(edge.vertices, target.units, strict=False):
                yield self._on_value(edge, vertex, source.attributes)

    def _on_value(self, edge: Edge, value: Vertex, attributes: tuple[str, ...]) -> Effect:
        use, is_definition = edge.use, value.traits & UnitFlag.DEFINITION
        if not (value.traits & UnitFlag.CONSTANT or (use & Use.BASE and value.traits & UnitFlag.CLASS)):
            if _writes(use, value.traits, attributes):
                return Effect(writes=self._sharing_a_value(edge), changes_given=True)
            if not use & (Use.READ | Use.CALL if is_definition else Use.READ):
                names = self._sharing_a_value(edge)
                return Effect(passes_definitions=names) if is_definition and not attributes else Effect(EMPTY, names)
        # A decorator may be a cache, which gives every caller the same object.
        return Effect(passes_values=self._sharing_a_value(edge)) if value.decorators and use & Use.CALL else NO_EFFECT

    def _sharing_a_value(self, edge: Edge) -> frozenset[Global]:
        """The names that a reference stands for, and the others that their statements bind, as in `A = B = []`."""
        statements = edge.vertices[: len(edge.target.units)]
        for vertex in statements:
            if vertex not in self._bound_by:
                self._bound_by[vertex] = bounded(_bound(vertex))
        return bounded_union([bounded(edge.target.values), *map(self._bound_by.__getitem__, statements)])


def _bound(statement: Vertex) -> list[Global]:
    assert statement.module and statement.unit
    return [(statement.module, name) for name in statement.unit.binds]


def _writes(use: int, traits: int, attributes: tuple[str, ...]) -> bool:
    """Whether a use that is no assignment may change a value."""
    method = attributes[-1] if attributes else ""
    if traits & UnitFlag.FRAGILE or use & Use.POKE or method in MUTATORS:
        return True
    is_unknown_call = bool(use & Use.CALL and method) and method not in READING_METHODS
    if traits & UnitFlag.DEFINITION:
        return is_unknown_call and len(attributes) > 1
    # The result of `frame.replace(..., inplace=True)` is dropped.
    return is_unknown_call or bool(use & Use.DISCARD and method in PURE_METHODS)


def _on_whole_module(edge: Edge) -> Effect:
    """The effect of using a module as a value, or its `globals()`."""
    use, names, externals = edge.use, bounded(edge.target.values), edge.target.externals
    runs_code = any(name == "builtins.exec" for name, _ in externals)
    if use & (Use.WRITE | Use.POKE) or runs_code or (use & Use.DISCARD and externals):
        return Effect(writes=names, changes_given=True)
    if use & (Use.ESCAPE | Use.CALL):
        return Effect(passes_values=names) if externals else Effect(passes_definitions=names)
    return NO_EFFECT


def rebindings(names: NameResolver, mutations: list[Mutation], vertices: Iterable[Vertex]) -> Iterator[Mutation]:
    """The moments that decide which of a name's values other code gets."""
    for name, positions in names.rebound.items():
        yield from (Mutation(name[0], position, None, frozenset([name])) for position in positions)
    # `from a import N` takes the value of that moment, before or after some statement sets `a.N`.
    edges = (edge for vertex in vertices for edge in vertex.edges if edge.use & Use.REBIND)
    assigned = {name for edge in edges for name in edge.target.values} if mutations else set()
    assigned &= {name for mutation in mutations for name in mutation.changed}
    wanted = bounded(name for _, name in assigned)
    for module in names.modules.all if assigned else ():
        for bindings in module.facts.bindings.values():
            for position, imported in ((each.position, each.imported) for each in bindings if each.imported):
                level, source, taken = imported
                if wanted is TOO_MANY:
                    yield Mutation(module, position, None, TOO_MANY)
                    continue
                found = (
                    names.resolve(module, (level, source, each), ()).looked_up
                    for each in (wanted if taken == STAR else wanted & {taken})
                )
                if taken_now := frozenset(assigned.intersection(chain.from_iterable(found))):
                    yield Mutation(module, position, None, taken_now)
