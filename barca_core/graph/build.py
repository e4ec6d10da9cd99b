"""Builds the graph: has each parser read its files, and joins what they found."""

from collections.abc import Mapping, Sequence
from typing import Any

from barca_core.analysis.sources import Sources
from barca_core.graph.graph import DroppedNode, GraphContents
from barca_core.graph.groups import finish_groups
from barca_core.graph.joining import NodeJoiner, PendingNodes
from barca_core.host.registry import Registry
from barca_core.model.errors import BarcaError, InfraError, UsageError
from barca_core.model.specs import NodeSpec, Parsed
from barca_core.plugin.parsers import Parser


class ParserDispatcher:
    """Hands each file to the parser that claims its suffix, and keeps what each has found."""

    def __init__(self, registry: Registry, claims: Mapping[str, str], sources: Sources, notes: dict[str, Any]) -> None:
        """`claims` has the name of a parser for each suffix, and `notes` what each kept last time."""
        self._registry = registry
        self._claims = claims
        self._sources = sources
        self._paths: dict[str, dict[str, None]] = {}
        self.notes = notes
        self.parsed: dict[str, Parsed] = {}

    def read(self, paths: Sequence[str]) -> None:
        """Parse these files too. A parser sees all of its files at once, so one that gains a file starts again."""
        gained = set()
        for path in paths:
            name = next((name for suffix, name in self._claims.items() if path.endswith(suffix)), None)
            if name is None:
                known = ", ".join(self._claims) or "no files"
                remedy = f"The parsers that are loaded read {known}. `barca plugins` lists them."
                raise UsageError(f"There is no parser for '{path}'.", remedy)
            if path not in self._paths.setdefault(name, {}):
                self._paths[name][path] = None
                gained.add(name)
        for name in sorted(gained):
            self.parsed[name] = self._parse(name)
            self.notes[name] = self.parsed[name].notes

    def read_referred(self) -> PendingNodes:
        """Also parse the files that inputs come from, and return the nodes of all."""
        while True:
            pending_nodes = PendingNodes(self.parsed.values())
            given = {path for paths in self._paths.values() for path in paths}
            if not (needed := {each.file for each in pending_nodes.unmatched()} - given - {""}):
                return pending_nodes
            self.read(sorted(needed))

    def _parse(self, name: str) -> Parsed:
        parser: Parser = self._registry.build("parser", name)
        try:
            return parser.parse(list(self._paths[name]), self._sources._replace(notes=self.notes.get(name)))
        except (BarcaError, MemoryError):
            raise
        except Exception as error:
            entry = self._registry.entry("parser", name)
            remedy = f'Tell the authors of {entry.distribution}. To go on: [plugins] disable = ["{entry.plugin}"]'
            raise InfraError(f"The parser '{name}' failed: {error!r}", remedy) from error


def build(
    parsers: ParserDispatcher, pending_nodes: PendingNodes, sources: Sources, named: Sequence[str] | None
) -> GraphContents:
    parsed = parsers.parsed.values()
    parts = {digest: part for each in parsed for digest, part in each.parts.items()}
    nodes = NodeJoiner(pending_nodes, sources, parts).nodes()
    groups = finish_groups([group for each in parsed for group in each.groups], pending_nodes)
    problems = sorted(dict.fromkeys(pending_nodes.problems), key=lambda problem: (problem.file, problem.line))
    numbers = {problem: number for number, problem in enumerate(problems)}
    modules = {spec.module.name: (tuple(spec.module), *spec[1:]) for each in parsed for spec in each.modules}
    files = modules, sources.shown, parsers.notes
    return GraphContents(
        nodes=nodes,
        named=named,
        groups=groups,
        problems=problems,
        dropped=[
            _dropped(each.spec, numbers[each.problem], pending_nodes.inputs_of(each))
            for each in pending_nodes.all
            if each.problem
        ],
        sources=sorted(sources.shown),
        warnings=[warning for each in parsed for warning in each.warnings],
        parts=lambda: parts,
        files=lambda: files,
    )


def _dropped(spec: NodeSpec, problem: int, inputs: list[str]) -> DroppedNode:
    cron = spec.options.get("schedule")
    return DroppedNode(spec.id, spec.file, spec.name, problem, spec.kind, spec.line, inputs, cron and cron.expression)
