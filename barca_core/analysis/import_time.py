"""Which of the statements that change something at import time count for a step, and the order in which they run.

A statement counts if importing the step's file runs it, and it changes the process or a global that the step looks
up. What that statement looks up is then looked up by the step too. All this depends on what the step's own file
imports, so it can't be part of the digests of shared definitions.

Where that means following more than `LIMIT` names, statements or modules, every statement counts that changes anything
in a module which the step's file may import. One digest for each module stands for them, and all steps share it.
"""

import sys
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any

from barca_core.analysis.effects import Mutation
from barca_core.analysis.facts import UnitFlag, Use
from barca_core.analysis.links import Vertex
from barca_core.analysis.merkle import hash_components
from barca_core.analysis.modules import SourceModule, importable
from barca_core.analysis.names import REBOUND, Global
from barca_core.analysis.summaries import EMPTY, LIMIT, TOO_MANY, bounded, bounded_union, components, summarize
from barca_core.model.digests import digest_of, joined
from barca_core.model.nodes import EVERYWHERE, Span
from barca_core.model.specs import Parts
from barca_core.model.tuples import NamedTuple

# Stands among the globals for all that belongs to libraries. Every step looks it up.
_PROCESS: Any = "the process"
_QUESTIONS = (UnitFlag.ASKS_FAMILY, UnitFlag.ASKS_PLACE, UnitFlag.ASKS_TEXT)
_ASKS = sum(_QUESTIONS)
_UNCHANGING = sys.stdlib_module_names | {"barca"}
# When a statement runs: the number of times that an import has begun or ended before, and its position.
Moment = tuple[int, int]


class ImportEffects(NamedTuple):
    """What importing a step's file does that matters to the step."""

    statements: tuple[Vertex, ...] = ()
    # The digest of the order in which they run, among themselves and among the statements that see their changes.
    order: str = ""
    changed: frozenset[Global] = EMPTY
    # Those of `UnitFlag.ASKS_FAMILY`, `ASKS_PLACE` and `ASKS_TEXT` that the step or these statements have.
    questions: frozenset[int] = EMPTY
    # As in `Node`.
    holders: tuple[Span, ...] = ()
    effects: tuple[str, ...] = ()
    # A module that does not compile, and that the step needs.
    broken: SourceModule | None = None


class ImportOrder:
    """The order in which importing some modules, one after another, runs their statements."""

    def __init__(self, roots: Iterable[SourceModule]) -> None:
        # For each module, the positions at which it starts or goes on after an import, and the clock at each.
        self.modules: dict[SourceModule, tuple[list[int], list[int]]] = {}
        self._clock = 0
        stack = [iter(roots)]
        while stack:
            module = next(stack[-1], None)
            if module is None:
                stack.pop()
            elif module.parent and module.parent not in self.modules:
                # Python runs a package before it starts on a submodule, which the package may itself import.
                stack.append(iter((module.parent, module)))
            elif module not in self.modules:
                stack.append(self._run(module))

    def moment(self, module: SourceModule, position: int) -> Moment:
        positions, clocks = self.modules[module]
        return clocks[bisect_right(positions, position) - 1], position

    def _run(self, module: SourceModule) -> Iterator[SourceModule]:
        positions, clocks = self.modules[module] = [], []
        for position, loaded in [(-1, module), *sorted(module.loads, key=lambda load: load[0])]:
            yield loaded
            self._clock += 1
            positions.append(position)
            clocks.append(self._clock)


class ImportEffectFinder:
    """Finds the `ImportEffects` of each step."""

    def __init__(
        self,
        modules: list[SourceModule],
        ordered: list[list[Vertex]],
        mutations: list[Mutation],
        remembering: set[Vertex],
        parts: Parts,
    ) -> None:
        self._modules = modules
        self._ordered = ordered
        self._remembering = remembering
        self._parts = parts
        self._in_module: dict[SourceModule, list[Mutation]] = defaultdict(list)
        # By global and then by module, the numbers of the mutations. Those that change too many are the process's.
        self._writers: dict[Global, dict[SourceModule, list[int]]] = {}
        self._subclassers: dict[Global, dict[SourceModule, list[int]]] = {}
        self._mutations = mutations
        for number, mutation in enumerate(mutations):
            self._in_module[mutation.module].append(mutation)
            for name in _written(mutation):
                table = self._subclassers if mutation.only_subclasses else self._writers
                table.setdefault(name, {}).setdefault(mutation.module, []).append(number)
        self._changed = {*self._writers, *self._subclassers}
        self._notable = summarize(ordered, self._notable_in, bounded_union, anything=TOO_MANY)
        by_import = components(modules)
        self._imported = summarize(by_import, lambda module: frozenset([module]), bounded_union) if mutations else {}
        self._effects = summarize(by_import, self._effects_of, bounded_union)
        self._broken = summarize(by_import, lambda module: module if module.facts.error else None, _first_by_name)
        self._known: dict[tuple[SourceModule, frozenset[Any]], ImportEffects | None] = {}
        self._last_order: tuple[list[SourceModule], ImportOrder] = [], ImportOrder([])

    def of(self, module: SourceModule, step: Vertex) -> ImportEffects:
        key = module, self._notable[step]
        if key not in self._known:
            self._known[key] = self._exact(*key)
        return self._known[key] or self._everything(module, step)

    def _notable_in(self, vertex: Vertex) -> frozenset[Any]:
        """The changed globals that it looks up, the modules that it imports, what it asks, and itself if it runs."""
        found: list[Any] = [vertex] if _runs_at_import(vertex) or vertex in self._remembering else []
        if vertex.traits & _ASKS:
            found += [question for question in _QUESTIONS if vertex.traits & question]
        for edge in vertex.edges:
            if edge.target.is_vague:
                return TOO_MANY
            found += edge.loads
            if self._changed:
                found += self._changed.intersection(edge.target.looked_up)
        return bounded(found) if found else EMPTY

    def _effects_of(self, module: SourceModule) -> frozenset[str]:
        statements = [each for each in self._in_module.get(module, ()) if each.vertex and not each.only_subclasses]
        outside = (name is _PROCESS or name[0] is not module for each in statements for name in _written(each))
        return frozenset([module.name]) if any(outside) else EMPTY

    def _exact(self, module: SourceModule, notable: frozenset[Any]) -> ImportEffects | None:
        """None if there is too much to follow."""
        counted: set[int] = set()
        while notable is not TOO_MANY:
            roots = [module, *sorted((each for each in notable if type(each) is SourceModule), key=_name)]
            imported = bounded_union(self._imported.get(root, EMPTY) for root in roots)
            if imported is TOO_MANY:
                return None
            found = self._follow(notable, imported, counted)
            if found is notable:
                return self._prelude(roots, notable, [self._mutations[number] for number in sorted(counted)])
            notable = found
        return None

    def _follow(self, notable: frozenset[Any], imported: frozenset[SourceModule], counted: set[int]) -> frozenset[Any]:
        """Add to `counted` the mutations of these globals, and of what those look up. Returns all it saw."""
        found, pending = set(notable), [_PROCESS, *notable]
        tables = [self._writers, self._subclassers] if UnitFlag.ASKS_FAMILY in notable else [self._writers]
        for writers in (table[name] for name in pending for table in tables if name in table):
            numbers = [writers[module] for module in writers.keys() & imported]
            if sum(map(len, numbers)) > LIMIT:
                return TOO_MANY
            for number in chain.from_iterable(numbers):
                mutation = self._mutations[number]
                seen = self._notable[mutation.vertex] if mutation.vertex and number not in counted else EMPTY
                counted.add(number)
                pending += seen - found
                found |= seen
                if TOO_MANY in (seen, mutation.changed) or max(len(found), len(counted)) > LIMIT:
                    return TOO_MANY
        return notable if len(found) == len(notable) else frozenset(found)

    def _prelude(self, roots: list[SourceModule], notable: frozenset[Any], mutations: list[Mutation]) -> ImportEffects:
        reached = [each for each in notable if type(each) is Vertex]
        holders = [vertex for vertex in reached if vertex in self._remembering or _may_read(vertex)]
        statements = {each.vertex.digest: each.vertex for each in mutations if each.vertex}
        changed = {name for each in mutations if each.vertex for name in _written(each) if name in notable}
        return ImportEffects(
            statements=tuple(statements[digest] for digest in sorted(statements)),
            order=self._order(roots, notable | {_PROCESS}, mutations, reached) if mutations else "",
            changed=frozenset(changed),
            questions=notable.intersection(_QUESTIONS),
            holders=tuple(
                sorted({(v.module.path, v.unit.line, v.unit.end_line) for v in holders if v.module and v.unit})
            ),
            effects=self._effects_below(roots),
            broken=_first_by_name({self._broken[root] for root in roots}),
        )

    def _order(
        self, roots: list[SourceModule], looked_up: frozenset[Any], mutations: list[Mutation], reached: list[Vertex]
    ) -> str:
        """Each global has its own history, in which the readers between two writers may change places."""
        if self._last_order[0] != roots:
            self._last_order = roots, ImportOrder(roots)
        order = self._last_order[1]
        writes = [
            (order.moment(each.module, each.position), each.vertex, _written(each) & looked_up) for each in mutations
        ]
        # Where an import takes a value matters only if a statement changes it.
        changed = frozenset(n for _, vertex, names in writes for n in names if vertex or n[1].startswith(REBOUND))
        accesses = [(moment, False, vertex, names & changed) for moment, vertex, names in writes]
        for vertex in filter(_runs_at_import, reached):
            if vertex.module in order.modules and vertex.module and vertex.unit:
                names = changed & (self._notable[vertex] | {_PROCESS} if _may_read(vertex) else self._notable[vertex])
                accesses.append((order.moment(vertex.module, vertex.unit.position), True, vertex, names))
        histories: dict[Global, list[list[str]]] = {name: [[]] for name in changed}
        for _, only_reads, statement, names in sorted(accesses, key=lambda access: access[:2]):
            digest = statement.digest if statement else ""
            for name in names:
                if only_reads:
                    histories[name][-1].append(digest)
                else:
                    histories[name].append([f"!{digest}"])
        texts = sorted(str([sorted(period) for period in history]) for history in histories.values())
        return digest_of(*texts) if texts else ""

    def _effects_below(self, roots: list[SourceModule]) -> tuple[str, ...]:
        effects = bounded_union(self._effects[root] for root in roots)
        return (roots[0].name,) if effects is TOO_MANY else tuple(sorted(effects))

    def _everything(self, module: SourceModule, step: Vertex) -> ImportEffects:
        """The prelude of a step for which there is too much to follow."""
        questions = self._questions[step] | self._questions_at_import[module]
        whole = (self._with_subclasses if UnitFlag.ASKS_FAMILY in questions else self._without_subclasses).get(module)
        return ImportEffects(
            statements=(whole,) if whole else (),
            order=self.placement[step] if whole else "",
            questions=questions,
            holders=(EVERYWHERE,),
            effects=(module.name,) if whole else (),
            broken=self._broken[module],
        )

    @cached_property
    def by_any_import(self) -> list[list[SourceModule]]:
        """The cycles of modules, each after those that it or its functions import."""
        return components(self._modules, importable)

    @cached_property
    def _questions(self) -> dict[Vertex, frozenset[int]]:
        def own(vertex: Vertex) -> frozenset[int]:
            return frozenset([each for each in _QUESTIONS if vertex.traits & each]) if vertex.traits & _ASKS else EMPTY

        return summarize(self._ordered, own, bounded_union)

    @cached_property
    def _questions_at_import(self) -> dict[SourceModule, frozenset[int]]:
        def own(module: SourceModule) -> frozenset[int]:
            statements = (each.vertex for each in self._in_module.get(module, ()) if not each.only_subclasses)
            return bounded_union(self._questions[vertex] for vertex in statements if vertex)

        return summarize(self.by_any_import, own, bounded_union, importable)

    @cached_property
    def placement(self) -> dict[Vertex, str]:
        """The digest of where all that a vertex reaches stands: in which module, and after how many mutations there."""
        landmarks = {
            module: sorted(
                [each.position for each in self._in_module.get(module, ()) if not each.only_subclasses]
                + [position for position, _ in module.loads]
            )
            for module in self._modules
        }

        def own(vertex: Vertex) -> str:
            if not (vertex.module and vertex.unit):
                return ""
            passed = bisect_right(landmarks[vertex.module], vertex.unit.position) if _runs_at_import(vertex) else 0
            homes = [child.module.name for child in vertex.children if child.module]
            return digest_of(vertex.digest, vertex.module.name, str(passed), *homes)

        return summarize(self._ordered, own, joined)

    @cached_property
    def _with_subclasses(self) -> dict[SourceModule, Vertex]:
        return self._whole_modules(self._mutations)

    @cached_property
    def _without_subclasses(self) -> dict[SourceModule, Vertex]:
        return self._whole_modules([each for each in self._mutations if not each.only_subclasses])

    def _whole_modules(self, mutations: list[Mutation]) -> dict[SourceModule, Vertex]:
        """For each module that may import one of these mutations, a vertex of its own and of its imports, in order."""
        own: dict[SourceModule, list[Mutation]] = defaultdict(list)
        for mutation in mutations:
            own[mutation.module].append(mutation)
        vertices = {each: Vertex("code", f"{each.path}:statements run at import", "", each) for each in self._modules}
        for module, vertex in vertices.items():
            # `from a import N` takes the value of that moment, so each import has its place among the mutations.
            imports = [(at, each) for at, each in module.facts.imports if each[0] or each[1] not in _UNCHANGING]
            events = [(position, str(imported)) for position, imported in imports if position >= 0]
            events += [(each.position, self.placement[each.vertex] if each.vertex else "") for each in own[module]]
            vertex.meaning = digest_of(module.name, *(text for _, text in sorted(events)))
            vertex.children = [each.vertex for each in own[module] if each.vertex]
            vertex.children += [vertices[each] for each in dict.fromkeys(importable(module))]
        hash_components(components(vertices.values(), lambda v: [c for c in v.children if not c.digest]), self._parts)
        leads_to_one = summarize(self.by_any_import, lambda module: bool(own[module]), any, importable)
        return {module: vertex for module, vertex in vertices.items() if leads_to_one[module]}


def _written(mutation: Mutation) -> frozenset[Any]:
    """The keys under which code sees a mutation. Code that sees a whole module sees the names that others add to it."""
    if mutation.changed is TOO_MANY:
        return frozenset([_PROCESS])
    added = [(m, "") for m, name in mutation.changed if not name.startswith(REBOUND) and name not in m.facts.bindings]
    return mutation.changed.union(added, [_PROCESS] if mutation.changes_process else ())


def _name(module: SourceModule) -> str:
    return module.name


def _first_by_name(modules: set[SourceModule | None]) -> SourceModule | None:
    return min(filter(None, modules), key=_name, default=None)


def _runs_at_import(vertex: Vertex) -> bool:
    return bool(vertex.traits & (UnitFlag.EARLY | UnitFlag.CALLS)) and not vertex.traits & UnitFlag.DECORATOR


def _may_read(vertex: Vertex) -> bool:
    """Whether running a statement may read a file or a variable, as arithmetic on constants can't."""
    if vertex.traits & UnitFlag.CALLS or vertex.decorators:
        return True
    for edge in vertex.edges:
        if edge.use & (Use.NOW | Use.HINT) == Use.NOW:
            if any(not name.startswith("builtins.") for name, _ in edge.target.externals):
                return True
            if any(
                each.traits & (UnitFlag.CALLS | UnitFlag.CLASS) or each.name.endswith(":__getattr__")
                for each in edge.vertices
            ):
                return True
    return False
