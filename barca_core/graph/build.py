"""Builds the graph: gathers the declarations, orders and joins them, and hashes each definition."""

import marshal
import posixpath
from typing import Any

from barca_core.analysis.components import components
from barca_core.analysis.definitions import Definitions
from barca_core.analysis.files import Files
from barca_core.analysis.finder import Finder
from barca_core.analysis.links import Links
from barca_core.analysis.merkle import joined
from barca_core.analysis.modules import Modules
from barca_core.analysis.names import Names
from barca_core.analysis.packages import Packages
from barca_core.graph.drafts import Draft
from barca_core.graph.gather import Gathered, syntax_problem
from barca_core.graph.graph import Contents
from barca_core.graph.groups import finish_groups
from barca_core.graph.problems import Invalid, Problem
from barca_core.graph.wiring import wire
from barca_core.model.nodes import Node, Sink

_SHOWN_IN_CYCLE = 10
_HASHED = ("serializer", "cutoff", "track_reads", "env", "files", "dimensions", "text_dimensions")


def build(files: Files, packages: Packages, pipelines: list[str], count_packages: bool) -> Contents:
    modules = Modules(files, Finder(files.disk, packages))
    names = Names(modules)
    gathered = Gathered(names, pipelines)
    drafts = gathered.drafts
    functions = [(draft.module, draft.declared.unit) for draft in drafts if not draft.problem]
    definitions = Definitions(Links(names, count_packages), functions)
    nodes = _Joiner(gathered, definitions, files.disk.root).nodes()
    for reading in gathered.readings.values():
        for module, name, line in reading.relied_on:
            if definitions.timeline.changed(module, name):
                message = f"this argument uses '{name}', which a statement may change when the file is imported."
                gathered.problems.append(
                    Problem(reading.module.path, line, message, "Write the value in the decorator.")
                )
    groups = finish_groups(gathered.groups, gathered.find, gathered.problems)
    problems = sorted(dict.fromkeys(gathered.problems), key=lambda problem: problem[:2])
    numbers = {problem: number for number, problem in enumerate(problems)}
    table = {}
    for module in modules.all:
        # Python itself must put together a namespace package that installed packages share.
        imports = tuple([each.name for each in (*module.children, *module.may_load) if not each.location.distributions])
        table[module.name] = module.path, bool(module.location.folders), *definitions.extras(module), imports
    return Contents(
        nodes=nodes,
        named=None,
        groups=groups,
        problems=problems,
        dropped=[(d.id, d.module.path, d.declared.function, numbers[d.problem]) for d in drafts if d.problem],
        sources=sorted({module.path for module in modules.all if module.location.file}),
        parts=marshal.dumps(definitions.parts),
        modules=marshal.dumps(table),
        files=marshal.dumps(files.entries),
    )


class _Joiner:
    def __init__(self, gathered: Gathered, definitions: Definitions, root: str) -> None:
        self.root = root
        self.gathered = gathered
        self.definitions = definitions
        self.joined: dict[Draft, Node] = {}
        # The classes that each function reaches, and those that its value may hold.
        self.own_classes: dict[Draft, str] = {}
        self.classes: dict[Draft, str] = {}
        self.sinks: dict[tuple[Any, ...], str] = {}

    def nodes(self) -> list[Node]:
        gathered = self.gathered
        for draft in gathered.drafts:
            try:
                for link in () if draft.problem else draft.links:
                    found = gathered.find(link)
                    if isinstance(found, Draft):
                        draft.children.append(found)
                    else:
                        draft.problem = found
            except Invalid as invalid:
                gathered.fail(draft, invalid)
        for members in components(gathered.drafts):
            draft = members[0]
            if len(members) > 1 or draft in draft.children:
                self._report_cycle(members)
                continue
            for child in draft.children:
                draft.problem = draft.problem or child.problem
            try:
                if not draft.problem:
                    self._join(draft)
            except Invalid as invalid:
                gathered.fail(draft, invalid)
        return self._twins_apart()

    def _twins_apart(self) -> list[Node]:
        """Identical functions can't share a result if each would return an instance of its own module's class."""
        pairs = [(node, self.own_classes[draft]) for draft, node in self.joined.items()]
        last = {node.definition: classes for node, classes in pairs}
        twins = {node.definition for node, classes in pairs if last[node.definition] != classes}
        return [
            node._replace(definition=self.definitions.apart(node.definition, classes))
            if node.definition in twins
            else node
            for node, classes in pairs
        ]

    def _join(self, draft: Draft) -> None:
        module, declared = draft.module, draft.declared
        upstream = dict(zip(draft.links, map(self.joined.__getitem__, draft.children), strict=True))
        fields = draft.fields | wire(draft, upstream, self.definitions.timeline.changed)
        for sink in fields.get("sinks", ()):
            self._reserve(draft, sink, fields.get("nesting", ()))
        options = _hashed_options(draft.kind, fields)
        digest, classes, holders, effects, broken = self.definitions.of(module, declared.unit, options)
        if broken:
            draft.problem = syntax_problem(broken)
            self.gathered.problems.append(draft.problem)
            return
        self.own_classes[draft] = classes
        # A step may pass on an object that it was given.
        inherited = {self.classes[child] for child in draft.children}
        classes = self.classes[draft] = joined({classes, *inherited}) if any(inherited) else classes
        if draft.kind == "sensor" or fields.get("cutoff"):
            # Its consumers know the value by content, which leaves out the versions of the packages behind it.
            classes = joined({classes, *self.definitions.packages(module, declared.unit)})
        place = module.path, module.name, declared.function, declared.line, declared.end_line
        self.joined[draft] = Node(draft.id, draft.kind, *place, digest, classes, holders, effects, **fields)  # type: ignore[arg-type]

    def _reserve(self, draft: Draft, sink: Sink, dimensions: tuple[str, ...]) -> None:
        """Two sinks can't both hold what was served. Files of other dimensions get other names, so they may share."""
        path = sink.path.removeprefix("file://")
        place = path if "://" in path else posixpath.normpath(posixpath.join(self.root, path))
        if place.endswith((".py", "/barca.toml")) or f"{place}/".startswith(f"{self.root}/.barca/"):
            message = f"this sink of {draft} would overwrite source code or a file of barca's own, at '{sink.path}'."
            raise Invalid(sink.line, message, "Export to another path, such as 'exports/result.json'.")
        key = place, *(() if path.endswith("/") else sorted(dimensions))
        if key in self.sinks:
            message = f"this sink of {draft} has the same path as the one at {self.sinks[key]}."
            raise Invalid(sink.line, message, "Give each sink a path of its own.")
        self.sinks[key] = f"{draft.module.path}:{sink.line}"

    def _report_cycle(self, members: list[Draft]) -> None:
        inside = set(members)
        path: dict[Draft, int] = {}
        draft = members[0]
        while draft not in path:
            path[draft] = len(path)
            draft = next(child for child in draft.children if child in inside)
        names = [each.declared.function for each in (*list(path)[path[draft] :], draft)]
        if len(names) > _SHOWN_IN_CYCLE:
            names[_SHOWN_IN_CYCLE - 2 : -1] = ["..."]
        message = f"these nodes form a cycle, each reading the next: {' -> '.join(names)}."
        self.gathered.fail(draft, Invalid(draft.declared.line, message, "Remove one of these inputs."))
        for member in members:
            member.problem = member.problem or draft.problem


def _hashed_options(kind: str, fields: dict[str, Any]) -> str:
    """What a decorator says that can change a result. Stating a default is the same as leaving it out."""
    said = [kind]
    for name in _HASHED:
        if name in fields and (value := fields[name]) != Node._field_defaults[name]:
            if type(value) is tuple:
                value = sorted(each.name if name == "dimensions" else each for each in value)
            said.append(f"{name}={value!a}")
    return " ".join(said)
