"""Finds the node that each reference means, puts the nodes in order, and gives each its definition digest."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from typing import Any

from barca_core.analysis.packages import normalized
from barca_core.analysis.sources import Sources
from barca_core.analysis.summaries import components
from barca_core.graph.wiring import wire
from barca_core.model.digests import digest_of, joined
from barca_core.model.errors import did_you_mean
from barca_core.model.nodes import Node, Sink
from barca_core.model.problems import Invalid, Problem
from barca_core.model.specs import NodeRef, NodeSpec, Parsed, Parts

MAX_NODES = 500_000
_SHOWN_IN_CYCLE = 10
# A suggestion compares a name with every other, so only the first few mistakes get one.
_MOST_SUGGESTIONS = 50
_HASHED = ("serializer", "cutoff", "track_reads", "env", "files", "dimensions", "text_dimensions", "isolation")


class PendingNode:
    """A node spec on its way to becoming a node."""

    def __init__(self, spec: NodeSpec) -> None:
        self.spec = spec
        self.references = spec.references
        # Its own mistake, or that of a node which it needs.
        self.problem = spec.problem
        # The nodes that the references mean, in their order.
        self.children: list[PendingNode] = []
        # The blocking checks that it has, if it is an asset.
        self.gates: list[PendingNode] = []

    def waits_for(self) -> list["PendingNode"]:
        """Its inputs and, unless it is a check itself, their blocking checks."""
        gates = [] if self.spec.checked else [gate for child in self.children for gate in child.gates]
        return self.children + gates if gates else self.children


class PendingNodes:
    """The node specs of every parser, with the mistakes found so far."""

    def __init__(self, parsed: Iterable[Parsed]) -> None:
        self.all: list[PendingNode] = []
        self.problems: list[Problem] = []
        self.files: dict[str, list[PendingNode]] = defaultdict(list)
        self._by_id: dict[str, PendingNode] = {}
        self._by_place: dict[tuple[str, str], PendingNode] = {}
        self._members: list[NodeRef] = []
        self._mistaken: dict[str, Problem] = {}
        for each in parsed:
            self.problems += each.problems
            self._mistaken.update({problem.file: problem for problem in reversed(each.problems)})
            self._members += [member for group in each.groups for member in (*group.members, group.output)]
            for spec in each.nodes:
                self._add(PendingNode(spec))

    def unmatched(self) -> list[NodeRef]:
        """The references that may mean a node in a file which has not been parsed."""
        references = chain(self._members, *[draft.references for draft in self.all])
        return [each for each in references if each.file not in self.files and (each.inferred or not self._match(each))]

    def find(self, reference: NodeRef, asking: PendingNode | None = None) -> PendingNode | Problem:
        """The node that a reference means, or the reason why its file has none."""
        matches = self._match(reference)
        if reference.inferred:
            matches = [each for each in matches if each is not asking]
        if len(matches) == 1:
            return matches[0]
        name, file = reference.name, reference.file
        if matches:
            ids = [each.spec.id for each in matches[:_SHOWN_IN_CYCLE]]
            message = f"'{name or file}' is ambiguous: it names {', '.join(ids)}."
            raise Invalid(reference.line, message, f'Say which in inputs=, as in asset_ref("{ids[0]}").')
        if file in self._mistaken:
            return self._mistaken[file]
        nearby = self.files.get(file, ()) if file else self.all
        names = (
            [each.spec.name for each in nearby if each is not asking] if len(self.problems) < _MOST_SUGGESTIONS else []
        )
        what = f"'{name}' in {file}" if name and file else f"'{name or file}'"
        is_path = reference.inferred and "." in name
        remedy = did_you_mean(
            name, names, "Put a file's path in single quotes." if is_path else "Decorate it with @asset."
        )
        raise Invalid(reference.line, f"{what} is not an asset, sensor or task.", remedy)

    def inputs_of(self, pending: PendingNode) -> list[str]:
        """The ids of the nodes that it reads, of those that can be told. It may have a mistake itself."""
        matches = ([each for each in self._match(reference) if each is not pending] for reference in pending.references)
        return list(dict.fromkeys(found[0].spec.id for found in matches if len(found) == 1))

    def fail(self, pending: PendingNode, invalid: Invalid) -> None:
        pending.problem = invalid.problem(pending.spec.file)
        self.problems.append(pending.problem)

    @cached_property
    def _by_folded_name(self) -> dict[str, list[PendingNode]]:
        found = defaultdict(list)
        for pending in self.all:
            for name in {pending.spec.name.casefold(), pending.spec.id.casefold()}:
                found[name].append(pending)
        return found

    def _match(self, reference: NodeRef) -> list[PendingNode]:
        name, file = reference.name, reference.file
        if pending := self._by_place.get((file, name)):
            return [pending]
        if not name:
            return self.files.get(file, [])
        alike = self._by_folded_name.get(name.casefold(), [])
        if not reference.inferred:
            alike = [self._by_id[name]] if name in self._by_id else [each for each in alike if each.spec.name == name]
        return [each for each in alike if file in ("", each.spec.file)]

    def _add(self, pending: PendingNode) -> None:
        spec = pending.spec
        if len(self.all) >= MAX_NODES:
            message = f"the project has more than {MAX_NODES:,} nodes."
            raise Problem(spec.file, spec.line, message, "Use partitions for similar steps.").error()
        self.all.append(pending)
        self.files[spec.file].append(pending)
        same_place = self._by_place.setdefault((spec.file, spec.name), pending)
        if spec.problem:
            self.problems.append(spec.problem)
        elif same_place is not pending:
            self._clash(same_place, pending, f"'{spec.name}' is already defined at line {same_place.spec.line}.")
        elif (same_id := self._by_id.setdefault(spec.id, pending)) is not pending:
            place = f"{same_id.spec.file}:{same_id.spec.line}"
            self._clash(same_id, pending, f"the name '{spec.id}' is already used at {place}.")

    def _clash(self, first: PendingNode, second: PendingNode, message: str) -> None:
        self.fail(second, Invalid(second.spec.line, message, "Rename one of them."))
        first.problem = first.problem or second.problem


class NodeJoiner:
    """Makes a node of each `PendingNode` whose inputs are sound, and adds each node's own part to `parts`."""

    def __init__(self, pending_nodes: PendingNodes, sources: Sources, parts: Parts) -> None:
        self._pending_nodes = pending_nodes
        self._sources = sources
        self._parts = parts
        self._nodes: dict[PendingNode, Node] = {}
        # The digest of the classes that each node's value may hold.
        self._classes: dict[PendingNode, str] = {}
        self._tagged: dict[str, PendingNode] = {}
        self._sinks: dict[tuple[str, ...], str] = {}

    def nodes(self) -> list[Node]:
        """Inputs come before their consumers."""
        pending_nodes = self._pending_nodes
        for pending in pending_nodes.all:
            try:
                for reference in () if pending.problem else pending.references:
                    found = pending_nodes.find(reference, pending)
                    if isinstance(found, PendingNode):
                        pending.children.append(found)
                    else:
                        pending.problem = found
            except Invalid as invalid:
                pending_nodes.fail(pending, invalid)
            if pending.spec.checked and not pending.problem and pending.spec.options.get("blocking", True):
                pending.children[-1].gates.append(pending)
        for members in components(pending_nodes.all, PendingNode.waits_for):
            pending = members[0]
            if len(members) > 1 or pending in pending.children:
                self._report_cycle(members)
                continue
            for child in pending.children:
                pending.problem = pending.problem or child.problem
            try:
                if not pending.problem:
                    self._nodes[pending] = self._node(pending)
            except Invalid as invalid:
                pending_nodes.fail(pending, invalid)
        return self._twins_apart()

    def _node(self, pending: PendingNode) -> Node:
        spec, code = pending.spec, pending.spec.code
        upstream = {}
        for number, reference in enumerate(pending.references):
            node = self._nodes[child := pending.children[number]]
            if reference.tag:
                node = _tag_node(node, reference, self._parts)
                self._nodes[self._tagged.setdefault(node.id, PendingNode(child.spec))] = node
            upstream[reference] = node
        fields = {**spec.options, **wire(spec, upstream), "id": spec.id}
        for sink in fields.get("sinks", ()):
            self._reserve(spec, sink, fields.get("nesting", ()))
        packages = [self._package(name) for name in code.packages if self._sources.count_packages]
        # A step may pass on an object that it was given.
        inherited = {self._classes[child] for child in pending.children}
        classes = self._classes[pending] = joined({code.classes, *inherited}) if any(inherited) else code.classes
        return Node(
            kind=spec.kind,
            file=spec.file,
            module=code.module,
            function=spec.name,
            line=spec.line,
            end_line=spec.end_line,
            definition=self._definition(
                spec, [*code.covers, *packages], _hashed_options(spec.kind, fields) + code.salt
            ),
            classes=joined({classes, *code.behind_value}) if code.behind_value else classes,
            holders=code.holders,
            effects=code.effects,
            runner=code.runner,
            payload=code.payload,
            params=tuple(code.params),
            **fields,
        )

    def _definition(self, spec: NodeSpec, covers: list[str], options: str) -> str:
        parts, own = self._parts, spec.code.digest
        digest = digest_of(own, *covers, options)
        _, _, meaning, _, _, _, children = parts.get(own) or ("", "", own, "", 0, 0, ())
        children += tuple(filter(parts.get, covers))
        name = f"{spec.file}:{spec.name}"
        parts[digest] = "code", name, meaning + options, spec.file, spec.line, spec.end_line, children
        return digest

    def _package(self, name: str) -> str:
        distribution = self._sources.packages.distribution(name := normalized(name))
        version = distribution.version if distribution else ""
        digest = digest_of("package", name, version)
        self._parts[digest] = "package", name, version, "", 0, 0, ()
        return digest

    def _twins_apart(self) -> list[Node]:
        """Identical functions can't share a result if each would return an instance of its own module's class."""
        classes: dict[str, set[str]] = defaultdict(set)
        for pending, node in self._nodes.items():
            classes[node.definition].add(pending.spec.code.classes)
        for pending, node in self._nodes.items():
            if len(classes[node.definition]) > 1:
                distinct = digest_of(node.definition, pending.spec.code.classes)
                self._parts[distinct] = self._parts[node.definition]
                self._nodes[pending] = node._replace(definition=distinct)
        return list(self._nodes.values())

    def _reserve(self, spec: NodeSpec, sink: Sink, dimensions: tuple[str, ...]) -> None:
        """Two sinks can't both hold what was served. Files of other dimensions get other names, so they may share."""
        path, root = sink.path.removeprefix("file://"), self._sources.disk.root
        place = path if "://" in path else posixpath.normpath(posixpath.join(root, path))
        is_source = (
            place.endswith((".py", "/barca.toml")) or self._sources.disk.relative(place) in self._pending_nodes.files
        )
        if is_source or f"{place}/".startswith(f"{root}/.barca/"):
            message = f"this sink of {spec} would overwrite source code or a file of barca's own, at '{sink.path}'."
            raise Invalid(sink.line, message, "Export to another path, such as 'exports/result.json'.")
        key = place, *(() if path.endswith("/") else sorted(dimensions))
        if key in self._sinks:
            message = f"this sink of {spec} has the same path as the one at {self._sinks[key]}."
            raise Invalid(sink.line, message, "Give each sink a path of its own.")
        self._sinks[key] = f"{spec.file}:{sink.line}"

    def _report_cycle(self, members: list[PendingNode]) -> None:
        inside = set(members)
        path: dict[PendingNode, int] = {}
        pending = members[0]
        while pending not in path:
            path[pending] = len(path)
            pending = next(child for child in pending.waits_for() if child in inside)
        names = [each.spec.name for each in (*list(path)[path[pending] :], pending)]
        if len(names) > _SHOWN_IN_CYCLE:
            names[_SHOWN_IN_CYCLE - 2 : -1] = ["..."]
        remedy = "Remove one of these inputs."
        if any(each.spec.checked for each in members):
            remedy = "A blocking check can't read what waits for it. Give it blocking=False, or check the later asset."
        message = f"these nodes form a cycle, each reading the next: {' -> '.join(names)}."
        self._pending_nodes.fail(pending, Invalid(pending.spec.line, message, remedy))
        for member in members:
            member.problem = member.problem or pending.problem


def _tag_node(source: Node, reference: NodeRef, parts: Parts) -> Node:
    """The node that stands for `tagged(asset, name)`. It has no inputs, so nothing runs for its sake."""
    tag = reference.tag
    if source.kind != "asset":
        message = f"'{source.function}' is a {source.kind}, and only an asset has tags."
        raise Invalid(reference.line, message, "Remove tagged(...).")
    node_id = f"{source.id}@{tag}"
    definition = digest_of("tagged", node_id)
    parts[definition] = "code", node_id, definition, "", 0, 0, ()
    return Node(
        *(node_id, source.kind, source.file, source.module, f"{source.function}@{tag}", source.line, source.end_line),
        definition=definition,
        # As with any cutoff, a consumer then hashes the classes that a pickled result names.
        classes=source.classes,
        cutoff=True,
        description=f"The result of {source.name} that is tagged '{tag}'.",
        tag_of=(source.id, tag),
    )


def _hashed_options(kind: str, fields: dict[str, Any]) -> str:
    """What a decorator says that can change a result. Stating a default is the same as leaving it out."""
    said = [kind]
    for name in filter(fields.__contains__, _HASHED):
        if (value := fields[name]) != Node._field_defaults[name]:
            if type(value) is tuple:
                value = sorted(each.name if name == "dimensions" else each for each in value)
            said.append(f"{name}={value!a}")
    return " ".join(said)
