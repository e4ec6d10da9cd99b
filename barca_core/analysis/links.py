"""The graph of everything that steps reach: statements, docstrings, whole modules and packages."""

import sys
from collections import defaultdict
from collections.abc import Callable

from barca_core.analysis import known_names as words
from barca_core.analysis.facts import ANY_MODULE, COMPUTED, STAR, THIS_MODULE, Import, Reference, Unit, UnitFlag, Use
from barca_core.analysis.finder import ExternalModule
from barca_core.analysis.modules import SourceModule
from barca_core.analysis.names import MOST_STEPS, NameResolver, ResolvedName
from barca_core.model.digests import digest_of


class Vertex:
    """Something that a digest can cover: a statement, a docstring, many names of a module, or a package."""

    __slots__ = (
        *("children", "classes", "decorators", "digest", "edges", "kind", "meaning", "module", "name"),
        *("traits", "unit"),
    )

    def __init__(
        self, kind: str, name: str, meaning: str, module: SourceModule | None = None, unit: Unit | None = None
    ) -> None:
        self.kind = kind
        self.name = name
        # Its own digest, and how each of its children is reached.
        self.meaning = meaning
        self.module = module
        self.unit = unit
        self.traits = 0
        self.edges: list[Edge] = []
        self.children: list[Vertex] = []
        self.decorators: tuple[Vertex, ...] = ()
        self.digest = ""
        self.classes = ""

    def attach(self, edge: "Edge") -> None:
        self.meaning += f"|{edge.label}{len(edge.vertices)}"
        self.edges.append(edge)
        self.children += edge.vertices


class Edge:
    """One reference, resolved."""

    __slots__ = ("label", "loads", "named", "root", "target", "use", "vertices")

    def __init__(self, root: str | Import, use: int, target: ResolvedName) -> None:
        self.root = root
        self.use = use
        self.target = target
        self.label = target.label
        # Those of the target's units come first, in their order.
        self.vertices: list[Vertex] = []
        # The functions that it passes on as values.
        self.named: tuple[Vertex, ...] = ()
        self.loads: tuple[SourceModule, ...] = ()


class ReferenceGraph:
    """The graph of which statements and packages refer to which, built outwards from those that are asked for."""

    def __init__(self, names: NameResolver, count_packages: bool) -> None:
        self.names = names
        self.modules = names.modules
        self.count_packages = count_packages
        self.python = Vertex("package", "Python", f"{sys.version_info[0]}.{sys.version_info[1]}")
        # It tells a step its node's id, which holds the file.
        self._context = Vertex("code", "barca.context", "barca.context")
        self._context.traits = UnitFlag.ASKS_PLACE
        self._units: dict[SourceModule, dict[int, Vertex]] = defaultdict(dict)
        self._edges: dict[SourceModule, dict[object, Edge]] = defaultdict(dict)
        self._others: dict[object, Vertex] = {}
        self._barcas: dict[object, bool] = {}
        self._pending: list[tuple[Callable[[Vertex, SourceModule], None], Vertex, SourceModule]] = []

    def unit(self, module: SourceModule, index: int) -> Vertex:
        vertex = self._units[module].get(index)
        if vertex is None:
            unit = module.facts.units[index]
            vertex = self._units[module][index] = Vertex("code", f"{module.path}:{unit.name}", unit.own, module, unit)
            vertex.traits = unit.traits
            self._pending.append((self._link_unit, vertex, module))
        return vertex

    def complete(self) -> None:
        """Resolve the references of every vertex, and of those that this brings in."""
        while self._pending:
            link, vertex, module = self._pending.pop()
            link(vertex, module)

    def _link_unit(self, vertex: Vertex, module: SourceModule) -> None:
        unit = vertex.unit
        assert unit
        for reference in unit.references:
            vertex.attach(self.edge(module, reference, unit.position))
        if unit.decorators:
            vertex.decorators = tuple(
                self.unit(module, each) for each in unit.decorators if not self._is_barcas(module, each)
            )
        if vertex.decorators:
            vertex.meaning += f"@{len(vertex.decorators)}"
            vertex.children += [*vertex.decorators, *self._docstring(vertex)]
            vertex.traits |= UnitFlag.EARLY

    def edge(self, module: SourceModule, reference: Reference, position: int) -> Edge:
        root, attributes, use = reference
        at = None
        if use & Use.NOW and isinstance(root, str):
            bindings = module.facts.bindings
            own = bindings.get(root, ())
            if STAR in bindings or len(own) > 1 or (own and own[0][0] >= position):
                at = position
        key = reference if at is None else (reference, at)
        edge = self._edges[module].get(key)
        if edge is None:
            edge = self._edges[module][key] = self._resolve(module, root, attributes, use, at)
        return edge

    def _is_barcas(self, module: SourceModule, index: int) -> bool:
        unit = module.facts.units[index]
        called = [(root, rest) for root, rest, use in unit.references if use & Use.CALL]
        for name in called:
            if (module, name) not in self._barcas:
                self._barcas[module, name] = barca_name(self.names.resolve(module, *name)) in words.DECORATORS
        return any(self._barcas[module, name] for name in called)

    def _resolve(
        self, module: SourceModule, root: str | Import, attributes: tuple[str, ...], use: int, at: int | None
    ) -> Edge:
        if isinstance(root, str):
            if root[0] == "<" or (use & Use.KNOWN and root == "__name__" and not module.facts.names_loggers):
                return Edge(root, use, ResolvedName())
        elif use & Use.IMPORT:
            return self._import(module, root, use)
        if root == ANY_MODULE and (vague := self._any_of_many(module, use)):
            return vague
        target = self.names.resolve(module, root, attributes, at, may_give_up=True)
        if use & Use.WEAK:
            tables = [each for each in target.units if not each[0].facts.units[each[1]].traits & UnitFlag.DEFINITION]
            target = target if tables or target.is_vague else ResolvedName()
        elif use & Use.KNOWN and not target.is_vague:
            target.patterns.clear()
        edge = Edge(root, use, target)
        edge.vertices = [self.unit(owner, index) for owner, index, _ in target.units]
        for number, origin in enumerate(target.units):
            vertex = edge.vertices[number]
            if vertex.traits & UnitFlag.FUNCTION and (origin.attributes or not use & (Use.CALL | Use.KNOWN)):
                edge.vertices += self._docstring(vertex)
                edge.named += (vertex,)
        for name, found in target.externals:
            if found and any(found):
                edge.vertices += self.external(found)
            elif not use & Use.KNOWN:
                self._introspection(edge, module, name)
        if target.patterns and any(self._is_large(*pattern) for pattern in target.patterns):
            target.is_vague = True
        for owner, prefix in target.patterns:
            edge.vertices.append(self._whole((owner,)) if target.is_vague else self._pattern(owner, prefix))
        if not isinstance(root, str) and root[2] == COMPUTED and not root[0] and "." not in root[1]:
            edge.vertices += self._installed(root[1])
        return edge

    def _import(self, module: SourceModule, imported: Import, use: int) -> Edge:
        """An import statement by itself depends on whether it succeeds. The uses of its names do the rest."""
        edge = Edge(imported, use, ResolvedName())
        edge.loads = tuple(self.modules.loaded_by(module, imported))
        level, name, taken = imported
        if taken != COMPUTED:
            target = self.names.resolve(module, (level, name, "" if taken == STAR else taken), (), may_give_up=True)
            edge.label = (
                f"{bool(target.units or target.patterns)}{[(name, found is None) for name, found in target.externals]}"
            )
            edge.vertices = [vertex for _, found in target.externals if found for vertex in self.external(found)]
        return edge

    def _introspection(self, edge: Edge, module: SourceModule, name: str) -> None:
        target = edge.target
        if name in words.SEES_GLOBALS:
            target.patterns.append((module, ""))
            target.values.append((module, STAR))
        elif name.startswith("importlib.metadata."):
            edge.vertices += self._installed("")
        elif name == "barca.context":
            edge.vertices.append(self._context)
        elif name.startswith(words.SEES_MODULES) and not edge.use & Use.READ:
            edge.loads = tuple(self.modules.loaded_by(module, ANY_MODULE))
            module.may_load.update(dict.fromkeys(edge.loads))
            if vague := self._any_of_many(module, edge.use):
                target.is_vague = True
                edge.vertices += vague.vertices
            else:
                found = self.names.resolve(module, ANY_MODULE, ())
                target.patterns += found.patterns
                edge.label += found.label

    def _any_of_many(self, importer: SourceModule, use: int) -> Edge | None:
        """The edge for a computed import, if the project has too many modules to follow name by name."""
        modules = self.modules.matching(importer, 0, "")
        if len(modules) <= MOST_STEPS:
            return None
        edge = Edge(ANY_MODULE, use, ResolvedName())
        edge.target.is_vague = True
        edge.vertices = [self._whole(modules), *self._installed("")]
        return edge

    def _is_large(self, module: SourceModule, prefix: str) -> bool:
        """Whether a pattern means all of a package that has too many modules to follow name by name."""
        return not prefix and sum(len(self.modules.disk.walk(each)) for each in module.location.folders) > MOST_STEPS

    def _whole(self, modules: tuple[SourceModule, ...]) -> Vertex:
        """A vertex for every statement of some modules, and of all that they may import."""
        if modules not in self._others:
            vertex = self._others[modules] = Vertex("code", f"{modules[0].path}:all of it", "", modules[0])
            if len(modules) == 1:
                self._pending.append((self._link_whole, vertex, modules[0]))
            else:
                vertex.name, vertex.children = "every module", [self._whole((each,)) for each in modules]
        return self._others[modules]

    def _link_whole(self, vertex: Vertex, module: SourceModule) -> None:
        facts = self.modules.read(module).facts
        units = [
            self.unit(module, index) for index, unit in enumerate(facts.units) if not unit.traits & UnitFlag.DECORATOR
        ]
        # What a computed import may load is covered by the statement that holds it.
        imports = dict.fromkeys(imported for _, imported in facts.imports if imported[2] != COMPUTED)
        found = [self.modules.find(module, *place)[0] for place in dict.fromkeys(each[:2] for each in imports)]
        places = sorted(
            (each.position, name, str(each.imported)) for name, all_ in facts.bindings.items() for each in all_
        )
        below = [self.modules.submodule(module, name) for name in self.modules.submodule_names(module)]
        others = dict.fromkeys(
            [*below, *found, *(loaded for each in imports for loaded in self.modules.loaded_by(module, each))]
        )
        vertex.meaning = digest_of(module.name, module.file.digest if facts.error else "", str(places))
        vertex.traits = UnitFlag.PICKLED
        vertex.children = [*units, *(docstring for each in units for docstring in self._docstring(each))]
        vertex.children += [
            package for each in found if isinstance(each, ExternalModule) for package in self.external(each)
        ]
        vertex.children += [self._whole((each,)) for each in others if isinstance(each, SourceModule)]

    def _docstring(self, function: Vertex) -> list[Vertex]:
        if not (function.unit and function.unit.doc):
            return []
        if function not in self._others:
            name = f"{function.name}.__doc__"
            self._others[function] = Vertex("code", name, function.unit.doc, function.module, function.unit)
        return [self._others[function]]

    def _pattern(self, module: SourceModule, prefix: str) -> Vertex:
        if (module, prefix) not in self._others:
            self._others[module, prefix] = Vertex("code", f"{module.path}:{prefix}*", f"{prefix}*", module)
            self._pending.append((self._link_pattern, self._others[module, prefix], module))
        return self._others[module, prefix]

    def _link_pattern(self, vertex: Vertex, module: SourceModule) -> None:
        pattern, bindings = vertex.meaning, module.facts.bindings
        names = {*bindings, *self.modules.submodule_names(module)} - {STAR}
        vertex.meaning += module.file.digest if module.facts.error else ""
        vertex.traits = UnitFlag.PICKLED
        chosen = sorted(name for name in names if name.startswith(pattern[:-1]) or name == "__getattr__")
        for name in chosen:
            edge = self.edge(module, (THIS_MODULE, (name,), Use.ESCAPE), 0)
            # What barca provides can't change a result, so importing more of it changes nothing.
            if not barca_name(edge.target):
                vertex.meaning += f"|{name}"
                vertex.attach(edge)
        for imported in [(*each.imported[:2], "") for each in bindings.get(STAR, ()) if each.imported]:
            vertex.attach(self.edge(module, (imported, (pattern,), Use.ESCAPE), 0))
        # Other code may add names to the module.
        added = ResolvedName()
        added.looked_up += [(module, STAR), (module, "")]
        vertex.attach(Edge(THIS_MODULE, Use.READ, added))

    def _installed(self, prefix: str) -> list[Vertex]:
        """Every package that a computed name could mean."""
        return self.external(ExternalModule(tuple(self.modules.finder.packages.starting_with(prefix))))

    def external(self, found: ExternalModule) -> list[Vertex]:
        disk = self.modules.disk
        vertices = [self._package(name, "") for name in found.distributions] if self.count_packages else []
        for path in map(disk.relative, found.files):
            vertices.append(self._others.setdefault(path, Vertex("code", path, disk.digest(path))))
        return vertices

    def _package(self, name: str, extra: str) -> Vertex:
        packages = self.modules.finder.packages
        new: list[tuple[Vertex, str, str]] = []

        def vertex_of(name: str, extra: str) -> Vertex:
            if (name, extra) not in self._others:
                self._others[name, extra] = Vertex("package", f"{name}[{extra}]" if extra else name, "")
                new.append((self._others[name, extra], name, extra))
            return self._others[name, extra]

        first = vertex_of(name, extra)
        for vertex, each, its_extra in new:
            if distribution := packages.distribution(each):
                vertex.meaning = distribution.version
                vertex.children = [vertex_of(*required) for required in packages.required(distribution, its_extra)]
        return first


def barca_name(target: ResolvedName) -> str:
    """Which of barca's own names a target stands for, if any."""
    for name, _ in target.externals:
        if name.startswith("barca."):
            return name[6:]
    return ""
