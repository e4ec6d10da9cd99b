"""A project's valid nodes, with all that was read to find them."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from barca_core.analysis.disk import source_text
from barca_core.model.digests import digest_of
from barca_core.model.errors import NotFound, UsageError, did_you_mean
from barca_core.model.nodes import Kind, Module, Node, NodeGroup, Part, Span, is_selector
from barca_core.model.problems import Problem
from barca_core.model.tuples import NamedTuple
from barca_core.model.walking import reachable
from barca_core.project.project import Project


class DroppedNode(NamedTuple):
    """A node that was left out because of a mistake, its own or that of a node which it needs."""

    id: str
    file: str
    function: str
    # Its place in `GraphContents.problems`.
    problem: int
    kind: Kind
    line: int
    # The ids of the nodes that it reads, of those that could be found.
    inputs: Sequence[str]
    schedule: str | None

    @property
    def name(self) -> str:
        return self.function if self.id == f"{self.file}:{self.function}" else self.id


class GraphContents(NamedTuple):
    """All that a graph is made of, in the form that the index keeps."""

    nodes: Sequence[Node]
    # The files that were named, or None if the whole project was searched.
    named: Sequence[str] | None
    groups: Sequence[NodeGroup]
    problems: Sequence[Problem]
    dropped: Sequence[DroppedNode]
    sources: Sequence[str]
    warnings: Sequence[tuple[str, str]]
    # Loaded on demand, since most commands never look: the parts by digest, and a tuple of the modules by name, the
    # source of each file, and the parsers' notes.
    parts: Callable[[], Any]
    files: Callable[[], Any]


class Graph:
    """The nodes of a project, and the source that they were read from."""

    def __init__(self, project: Project, contents: GraphContents, suffixes: tuple[str, ...]) -> None:
        # Those of the files that a parser may find nodes in.
        self.suffixes = suffixes
        # Pairs of a kind and a message.
        self.warnings = contents.warnings
        self.loaded_at = time.time()
        self._project = project
        self._contents = contents
        self._texts: dict[str, list[str]] = {}
        # Inputs come before their consumers.
        self.nodes = {node.id: node for node in contents.nodes}
        named = None if contents.named is None else set(contents.named)
        self.chosen = list(self.nodes) if named is None else [node.id for node in contents.nodes if node.file in named]
        self.groups = list(contents.groups)
        self.problems = list(contents.problems)
        self.dropped = contents.dropped

    @cached_property
    def checks(self) -> dict[str, list[Node]]:
        """By asset, those of its checks that need no file with a mistake in it."""
        found: dict[str, list[Node]] = {}
        for node in self.sound() if self.problems else self.nodes.values():
            if node.checked:
                found.setdefault(node.checked, []).append(node)
        return found

    def checks_for(self, ids: Iterable[str]) -> set[str]:
        """The checks of these nodes and of all that they, and the checks, need."""

        def needs(node_id: str) -> list[str]:
            return [*self.nodes[node_id].upstream, *(check.id for check in self.checks.get(node_id, ()))]

        return {node_id for node_id in reachable(ids, needs) if self.nodes[node_id].checked} if self.checks else set()

    def mistake_in(self, file: str) -> Problem:
        """One that is in the file, or that keeps a node of it from running."""
        own = [problem for problem in self.problems if problem.file == file]
        above = [self.problems[node.problem] for node in (*self.dropped, *self.blocked()) if node.file == file]
        return [*own, *above, *self.problems][0]

    @property
    def sources(self) -> list[str]:
        """The absolute paths of the source files that were read."""
        return [os.path.join(self._project.root, path) for path in self._contents.sources]

    @cached_property
    def _by_function(self) -> dict[str, list[Node | DroppedNode]]:
        found: dict[str, list[Node | DroppedNode]] = {}
        for nodes in (self.nodes.values(), self.dropped):
            for each in nodes:
                found.setdefault(each.function, []).append(each)
        return found

    def find(self, name: str) -> Node:
        """The node with this id, `name=` or function name, or at "file:function" from the current folder."""
        if name in self.nodes:
            return self.nodes[name]
        path, _, function = name.rpartition(":")
        cwd, root = self._project.cwd, self._project.root
        files = [os.path.relpath(os.path.join(cwd, path), root), os.path.normpath(path)] if path else []
        matches: list[Node | DroppedNode] = [each for each in self.dropped if each.id == name]
        for file in files or [""]:
            matches = matches or [each for each in self._by_function.get(function, ()) if file in ("", each.file)]
        if self._contents.named is not None:
            matches = [each for each in matches if each.file in self._contents.named] or matches
        if len(ids := list(dict.fromkeys(each.id for each in matches))) > 1:
            raise UsageError(
                f"'{name}' is ambiguous: it names {', '.join(ids)}.", f"Give the full id, like '{ids[0]}'."
            )
        for match in matches:
            if isinstance(match, Node):
                return match
            raise self.problems[match.problem].error()
        for problem in self.problems:
            if problem.file in files:
                raise problem.error()
        known = [each for group in self._by_function.values() for each in group]
        remedy = did_you_mean(name, {spelling for each in known for spelling in (each.id, each.function)})
        if not remedy and self.problems:
            remedy = f"It may be in a file with a mistake: {self.problems[0].error().message}"
        if not remedy and ".py" not in self.suffixes:
            remedy = "No parser is loaded for Python files. `barca plugins` lists what is disabled."
        if not remedy and not known:
            remedy = f"No file that was read under {self._project.root} declares a node with @asset, @sensor or @task."
        raise NotFound(f"There is no asset, sensor or task named '{name}'.", remedy or "`barca list` shows them all.")

    def find_one(self, name: str, takes: Callable[[Node], bool] = lambda _: True, what: str = "node") -> Node:
        """For a command about one node, which a selector may stand for too."""
        first, *others = self.expand([name], takes, what)
        if others:
            raise UsageError(f"'{name}' selects {len(others) + 1:,} nodes.", f"Name just one, like '{first}'.")
        return self.find(first)

    def expand(
        self, names: Sequence[str], takes: Callable[[Node], bool] = lambda _: True, what: str = "node"
    ) -> Sequence[str]:
        """With each selector replaced by the names of those of its nodes that the command `takes`."""
        if not any(map(is_selector, names)):
            return names
        from barca_core.graph.selectors import Selectors

        return Selectors(self.nodes, self.chosen, self.find).expand(names, takes, what)

    def cone(self, ids: Iterable[str]) -> list[Node]:
        """These nodes and all that they need, in order. A mistake in any of their files is raised."""
        needed = set(ids)
        cone = []
        for node in reversed(self.nodes.values()):
            if node.id in needed:
                cone.append(node)
                for edge in node.inputs:
                    needed.add(edge.node)
        if self.problems:
            files = {node.file for node in cone}
            for problem in self.problems:
                if problem.file in files:
                    raise problem.error()
        return cone[::-1]

    def sound(self) -> list[Node]:
        """In order, the nodes that need no file with a mistake in it."""
        broken = {problem.file for problem in self.problems}
        sound: dict[str, Node] = {}
        for node in self.nodes.values():
            if node.file not in broken and all(edge.node in sound for edge in node.inputs):
                sound[node.id] = node
        return list(sound.values())

    def first_obstacle(self) -> Problem | None:
        """A mistake that is in one of the named files, or that one of their nodes needs."""
        named = self._contents.named
        own = (problem for problem in self.problems if named is None or problem.file in named)
        return next(own, None) or next((self.problems[each.problem] for each in self.blocked()), None)

    def blocked(self) -> list[DroppedNode]:
        """The nodes of the named files that can't run, since they need a file with a mistake in it."""
        numbers = {problem.file: number for number, problem in reversed(list(enumerate(self.problems)))}
        found: dict[str, DroppedNode] = {}
        for node in self.nodes.values() if numbers else ():
            number = numbers.get(node.file, next((found[up].problem for up in node.upstream if up in found), None))
            if number is not None:
                cron = node.schedule.expression if node.schedule else None
                found[node.id] = DroppedNode(
                    node.id, node.file, node.function, number, node.kind, node.line, node.upstream, cron
                )
        found |= {each.id: each for each in self._contents.dropped if each.id not in self.nodes}
        named = self._contents.named
        return [each for each in found.values() if named is None or each.file in named]

    def parts(self, node: Node) -> list[Part]:
        """All that its definition covers."""
        return list(map(self.part, self._covered(node)))

    def spans(self, node: Node) -> set[Span]:
        """Where the code that its definition covers is written."""
        return {tuple(self._parts[digest][3:6]) for digest in self._covered(node)}

    def externals(self, node: Node) -> set[str]:
        """The dotted names from outside the project that its code uses, such as "subprocess.run"."""
        meanings = (self._parts[digest][2] for digest in self._covered(node))
        names = (name for meaning in meanings for name in meaning.split("external ")[1:])
        return {name.partition(";")[0] for name in names}

    def part(self, digest: str) -> Part:
        kind, name, meaning, path, line, end_line, children = self._parts[digest]
        text = "\n".join(self._lines(path)[line - 1 : end_line]) if path else ""
        return Part(
            kind, name, meaning if kind == "package" else digest_of(meaning), text, tuple(dict.fromkeys(children))
        )

    def source(self, node: Node) -> str:
        """Its own lines, as they were hashed."""
        return "\n".join(self._lines(node.file)[node.line - 1 : node.end_line])

    def modules(self, nodes: Iterable[Node]) -> list[Module]:
        """Every project module that these nodes may import, exactly as it was hashed."""
        return [Module._make(fields) for fields, _, _ in self._importable(node.module for node in nodes if node.module)]

    def libraries(self, module: str) -> frozenset[str]:
        """The installed packages that importing a module of the project may load."""
        return self._libraries.get(module, frozenset())

    @cached_property
    def _libraries(self) -> dict[str, frozenset[str]]:
        modules, _, _ = self._files
        found = {name: frozenset(libraries) for name, (_, _, libraries) in modules.items()}
        importers: dict[str, list[str]] = {}
        for name, (_, imported, _) in modules.items():
            for each in imported:
                importers.setdefault(each, []).append(name)
        pending = [name for name in found if found[name]]
        for name in pending:
            for importer in importers.get(name, ()):
                if not found[name] <= found[importer]:
                    found[importer] |= found[name]
                    pending.append(importer)
        return found

    def _importable(self, names: Iterable[str]) -> list[Any]:
        pending, found = list(dict.fromkeys(names)), {}
        modules, _, _ = self._files
        for name in pending:
            if name not in found:
                found[name] = modules[name]
                pending += modules[name][1]
        return list(found.values())

    def _covered(self, node: Node) -> set[str]:
        return reachable([node.definition], lambda digest: self._parts[digest][-1])

    def _lines(self, path: str) -> list[str]:
        if path not in self._texts:
            _, shown, _ = self._files
            self._texts[path] = source_text(shown.get(path, b"")).split("\n")
        return self._texts[path]

    @cached_property
    def _parts(self) -> Any:
        return self._contents.parts()

    @cached_property
    def _files(self) -> Any:
        return self._contents.files()
