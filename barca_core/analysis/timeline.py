"""Which statements that act at import time matter to a step, and in which order they run.

That depends on what the step's own module imports, so it can't be part of the digests of shared definitions. What a
vertex reaches is a set of bits: one for each cell that some statement changes, each statement that runs or remembers
something, and each module with such statements that a function imports.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from barca_core.analysis.components import components, set_bits
from barca_core.analysis.effects import Actor
from barca_core.analysis.facts import STAR, Trait, Use
from barca_core.analysis.links import Vertex
from barca_core.analysis.modules import SourceModule
from barca_core.analysis.names import Cell
from barca_core.model.digests import digest_of
from barca_core.model.nodes import Span

_PROCESS, _FAMILY, _PLACE, _TEXT = 1, 2, 4, 8
_QUESTIONS = {Trait.ASKS_FAMILY: _FAMILY, Trait.ASKS_PLACE: _PLACE, Trait.ASKS_TEXT: _TEXT}
_ASKS = sum(_QUESTIONS)


class Context(NamedTuple):
    actors: tuple[Vertex, ...] = ()
    # The digest of the order in which they run, among themselves and among the statements that see their changes.
    order: str = ""
    holders: tuple[Span, ...] = ()
    effects: tuple[str, ...] = ()
    asks_place: bool = False
    asks_text: bool = False
    changed: frozenset[Cell] = frozenset()
    # A module that does not compile, and that the step needs.
    broken: SourceModule | None = None


class _Event(NamedTuple):
    position: int
    vertex: Vertex | None
    writes: int = 0
    needs: int = 0


class Timeline:
    def __init__(
        self, modules: list[SourceModule], ordered: list[list[Vertex]], actors: list[Actor], remembering: set[Vertex]
    ) -> None:
        self._remembering = remembering
        self._things: list[Hashable] = [None] * 4
        self._bits: dict[Hashable, int] = {}
        self._events: dict[SourceModule, list[_Event]] = {module: [] for module in modules if module.facts.error}
        self._rebound = 0
        self._effectful: set[SourceModule] = set()
        self._contexts: dict[tuple[SourceModule, int], Context] = {}
        self._runs: dict[tuple[SourceModule, ...], tuple[list[_Event], dict[Vertex, int], list[SourceModule]]] = {}
        for actor in actors:
            self._add(actor)
        self._cells = (1 << len(self._things)) - 1 & ~(_FAMILY | _PLACE | _TEXT)
        for vertex in (vertex for members in ordered for vertex in members) if actors else ():
            if _is_early(vertex) and vertex.module and vertex.unit:
                self._events.setdefault(vertex.module, []).append(_Event(vertex.unit.position, vertex))
        # Per module, a bit for each module with events that importing it runs.
        self._own = {module: 1 << number for number, module in enumerate(self._events)}
        self._closure: dict[SourceModule, int] = {}
        for members in components(modules) if self._events else ():
            closure = 0
            for module in (*members, *(child for member in members for child in member.children)):
                closure |= self._closure.get(module) or self._own.get(module, 0)
            self._closure.update(dict.fromkeys(members, closure))
        for vertices in ordered:
            self._mark(vertices)

    def changed(self, module: SourceModule, name: str) -> bool:
        return (module, name) in self._bits or (module, STAR) in self._bits

    def context(self, module: SourceModule, mask: int) -> Context:
        if (module, mask) not in self._contexts:
            self._contexts[module, mask] = self._context(module, mask)
        return self._contexts[module, mask]

    def _bit(self, thing: Hashable) -> int:
        if thing not in self._bits:
            self._bits[thing] = len(self._things)
            self._things.append(thing)
        return 1 << self._bits[thing]

    def _add(self, actor: Actor) -> None:
        writes = _PROCESS if actor.changes_process else 0
        for module, name in actor.cells:
            # Code that sees a whole module sees the names that others add to it.
            added = name[0] != "=" and name not in module.facts.bindings
            self._rebound |= self._bit((module, name)) if name[0] == "=" else 0
            writes |= self._bit((module, name)) | (self._bit((module, "")) if added else 0)
        if actor.vertex and (actor.changes_process or any(module is not actor.module for module, _ in actor.cells)):
            self._effectful.add(actor.module)
        event = _Event(actor.position, actor.vertex, writes, _FAMILY if actor.family else 0)
        self._events.setdefault(actor.module, []).append(event)

    def _mark(self, members: list[Vertex]) -> None:
        mask = 0
        for vertex in members:
            for child in vertex.children:
                mask |= child.mask
            if vertex.traits & _ASKS:
                mask |= sum(bit for trait, bit in _QUESTIONS.items() if vertex.traits & trait)
            if _is_early(vertex) or vertex in self._remembering:
                mask |= self._bit(vertex)
            for edge in vertex.edges if self._events else ():
                for cell in edge.target.cells:
                    mask |= self._bit(cell) if cell in self._bits else 0
                for module in edge.loads:
                    mask |= self._bit(module) if self._closure[module] else 0
        for vertex in members:
            vertex.mask = mask

    def _context(self, module: SourceModule, mask: int) -> Context:
        included: dict[int, _Event] = {}
        mask |= _PROCESS
        before = 0
        while mask != before:
            before = mask
            things = [self._things[bit] for bit in set_bits(mask)]
            later = sorted((thing for thing in things if isinstance(thing, SourceModule)), key=lambda each: each.name)
            events, ranks, modules = self._run((module, *later))
            included = {}
            for rank in range(len(events) - 1, -1, -1):
                event = events[rank]
                if event.writes & mask and event.needs & mask == event.needs:
                    included[rank] = event
                    mask |= event.vertex.mask if event.vertex else 0
        reached = [thing for thing in things if isinstance(thing, Vertex)]
        holders = [vertex for vertex in reached if vertex in self._remembering or _may_read(vertex)]
        actors = {event.vertex.digest: event.vertex for event in included.values() if event.vertex}
        changed = [
            self._things[bit] for event in included.values() if event.vertex for bit in set_bits(event.writes & mask)
        ]
        return Context(
            actors=tuple(actors[digest] for digest in sorted(actors)),
            order=self._order(mask, included, [(ranks[each], each) for each in reached if each in ranks]),
            holders=tuple(
                sorted({(v.module.path, v.unit.line, v.unit.end_line) for v in holders if v.module and v.unit})
            ),
            effects=tuple(sorted(each.name for each in modules if each in self._effectful)),
            asks_place=bool(mask & _PLACE),
            asks_text=bool(mask & _TEXT),
            changed=frozenset(cell for cell in changed if type(cell) is tuple),
            broken=next((each for each in modules if each.facts.error), None),
        )

    def _order(self, mask: int, writers: dict[int, _Event], readers: list[tuple[int, Vertex]]) -> str:
        """Each cell has its own order, in which the readers between two writers may change places."""
        histories: dict[int, list[list[str]]] = {}
        moments = [(rank, event.vertex, event.writes & mask, True) for rank, event in writers.items()]
        moments += [
            (rank, vertex, (vertex.mask | _PROCESS * _may_read(vertex)) & self._cells, False)
            for rank, vertex in readers
            if writers
        ]
        for _, vertex, cells, writes in sorted(moments, key=lambda moment: moment[0]):
            for cell in set_bits(cells):
                history = histories.setdefault(cell, [[]])
                if writes:
                    history.append([f"!{vertex.digest if vertex else ''}"])
                elif vertex:
                    history[-1].append(vertex.digest)
        # Where an import takes a value matters only if a statement that this step runs changes it.
        changed = 0
        for event in writers.values():
            changed |= event.writes if event.vertex else event.writes & self._rebound
        written = [history for cell, history in histories.items() if changed >> cell & 1]
        return digest_of(*sorted(str([sorted(period) for period in history]) for history in written)) if written else ""

    def _run(self, roots: tuple[SourceModule, ...]) -> tuple[list[_Event], dict[Vertex, int], list[SourceModule]]:
        """The events that importing some modules sets off, in order, each vertex's place there, and their modules."""
        if roots not in self._runs:
            events: list[_Event] = []
            entered: dict[SourceModule, None] = {}
            seen = 0
            stack: list[Iterator[SourceModule | _Event]] = [iter(roots)]
            while stack:
                item = next(stack[-1], None)
                if item is None:
                    stack.pop()
                elif isinstance(item, _Event):
                    events.append(item)
                elif item not in entered and self._closure.get(item, 0) & ~seen:
                    # Python runs a package before it starts on a submodule, which the package may itself import.
                    if item.parent and item.parent not in entered and self._closure[item.parent] & ~seen:
                        stack.append(iter((item.parent, item)))
                        continue
                    entered[item] = None
                    seen |= self._own.get(item, 0)
                    steps: list[tuple[int, SourceModule | _Event]]
                    steps = [*item.loads, *((event.position, event) for event in self._events.get(item, ()))]
                    stack.append(iter([step for _, step in sorted(steps, key=lambda step: step[0])]))
            ranks = {event.vertex: rank for rank, event in enumerate(events) if event.vertex and not event.writes}
            self._runs[roots] = events, ranks, list(entered)
        return self._runs[roots]


def _is_early(vertex: Vertex) -> bool:
    return bool(vertex.traits & (Trait.EARLY | Trait.CALLS)) and not vertex.traits & Trait.DECORATOR


def _may_read(vertex: Vertex) -> bool:
    """Whether running a statement may read a file or a variable, as arithmetic on constants can't."""
    if vertex.traits & Trait.CALLS or vertex.decorators:
        return True
    for edge in vertex.edges:
        if edge.use & (Use.NOW | Use.HINT) == Use.NOW:
            if any(not name.startswith("builtins.") for name, _ in edge.target.externals):
                return True
            if any(
                each.traits & (Trait.CALLS | Trait.CLASS) or each.name.endswith(":__getattr__")
                for each in edge.vertices
            ):
                return True
    return False
