"""Which functions of one Python file are nodes, and the mistakes that would make one vanish."""

from bisect import bisect_left
from collections.abc import Iterator

from barca_core.analysis.decorators import Marked
from barca_core.analysis.facts import STAR, Argument, ArgumentForm, DecoratedFunction, UnitFlag, Use, as_argument
from barca_core.analysis.links import barca_name
from barca_core.analysis.modules import SourceModule
from barca_core.analysis.names import NameResolver
from barca_core.analysis.options import KEYWORDS, call_arguments, description
from barca_core.model.kinds import Kind
from barca_core.plugin.parsers import GroupSpec, Invalid, NodeSpec, Problem, Signature, Sources
from barca_treesitter.reader import PythonReader

_TOP_LEVEL = "Decorate a function at the top level of the file. For many similar steps, use partitions."


class PipelineFile:
    """The nodes, groups and mistakes of one Python file. The nodes' code is not hashed yet."""

    def __init__(self, module: SourceModule, names: NameResolver, sources: Sources) -> None:
        self.module = module
        self.reader = PythonReader(module, names, sources)
        self.nodes: list[NodeSpec] = []
        self.groups: list[GroupSpec] = []
        self.problems: list[Problem] = []
        # The unit of each sound node's function, by the node's line.
        self.units: dict[int, int] = {}
        if module.facts.error:
            from barca_treesitter.broken_files import BrokenFile

            broken, problem = BrokenFile(module.file.source), syntax_problem(module)
            if module.path in sources.named or not module.file.may_declare or broken.is_pipeline():
                self.nodes, self.problems = broken.nodes(problem), [problem]
            return
        declared = []
        for function in module.facts.decorated:
            decorators = self.reader.marked(map(as_argument, function.decorators))
            if kind := self._kind(function, decorators):
                declared.append((function, decorators, kind))
        node_units = {function.unit for function, _, _ in declared}
        self.nodes = [self._node(*each, node_units) for each in declared]
        for variable, call in module.facts.groups:
            try:
                if self.reader.marker(as_argument(call)) == "group":
                    self.groups.append(self._group(variable, as_argument(call)))
            except Invalid as invalid:
                self.problems.append(invalid.problem(module.path))
        self.problems += list(self._other_uses())

    def needed_files(self) -> list[str]:
        """Those that its inputs and the members of its groups come from."""
        members = [each.file for group in self.groups for each in (*group.members, group.output)]
        return [each.file for node in self.nodes for each in node.references] + members

    def _kind(self, function: DecoratedFunction, decorators: Marked) -> Kind | None:
        for marker, _ in decorators:
            if marker in KEYWORDS:
                return marker
        for _, each in decorators:
            last = "".join(each.dotted[-1:])
            if last in KEYWORDS and self.reader.resolve(each.dotted).label.startswith("external builtins."):
                if function.unit < 0:
                    return last
                message = f"'{function.name}' is decorated with @{'.'.join(each.dotted)}, which is not imported."
                self._report(each.line, message, f"Import it: from barca import {last}")
        if "sink" in dict(decorators):
            self._report(function.line, f"'{function.name}' has a @sink but is not an asset.", "Put @asset above it.")
        return None

    def _node(self, function: DecoratedFunction, decorators: Marked, kind: Kind, node_units: set[int]) -> NodeSpec:
        facts, path = self.module.facts, self.module.path
        signature = self._signature(function, is_wrapped="" in dict(decorators))
        spec = NodeSpec(path, function.name, kind, function.line, function.end_line, signature=signature)
        if function.unit < 0:
            message = f"{spec} is defined inside a block, a class or a function, where barca can't know that it exists."
            return spec._replace(problem=Problem(path, spec.line, message, _TOP_LEVEL))
        self.reader.position = facts.units[function.unit].position
        spec = self.reader.declare(spec, decorators)
        last = facts.bindings[function.name][-1].unit
        if not spec.problem and (last < 0 or last not in node_units):
            where = f"at line {facts.units[last].line}" if last >= 0 else "by an import"
            message = f"the name of {spec} is given another value {where}."
            return spec._replace(problem=Problem(path, spec.line, message, "Rename one of them."))
        if not spec.problem:
            self.units[spec.line] = function.unit
        return spec

    def _signature(self, function: DecoratedFunction, is_wrapped: bool) -> Signature:
        parameters = list(map(self.reader.parameter, function.parameters))
        return Signature(parameters, function.takes_any, "", is_wrapped)

    def _group(self, variable: str, call: Argument) -> GroupSpec:
        reader = self.reader
        given = call_arguments(call, "group", ("name",), ("members", "output", "description"))
        members = given.get("members")
        if "output" not in given or not members or members.form != ArgumentForm.LIST or not members.items:
            remedy = 'Write group("Name", members=[a, b], output=b), with the list in the call.'
            raise Invalid(call.line, "a group needs a literal list of members and an output.", remedy)
        name = description(reader, given["name"]) or variable
        text = description(reader, given["description"]) if "description" in given else ""
        reader.position = self.module.facts.bindings[variable][-1].position
        return GroupSpec(
            reader.path, variable, name, text, [*map(reader.node, members.items)], reader.node(given["output"])
        )

    def _other_uses(self) -> Iterator[Problem]:
        """`asset(fn)` as a call, or a decorator made from it, would otherwise declare nothing and say nothing."""
        module, facts = self.module, self.module.facts
        imports = {name: bindings[-1].imported for name, bindings in facts.bindings.items()}
        roots = {name for name, imported in imports.items() if imported and imported[1] == "barca"}
        roots.update(KEYWORDS if STAR in roots else ())
        reported = sorted(each.line for each in (*self.problems, *(node.problem for node in self.nodes)) if each)
        for index, unit in enumerate(facts.units):
            for root, attributes, use in () if unit.traits & UnitFlag.DECORATOR else unit.references:
                is_barcas = root in roots and root not in unit.attributes if type(root) is str else root[1] == "barca"
                # Names in strings and annotations are noted too, in case something evaluates them.
                if not is_barcas or use & (Use.IMPORT | Use.WEAK | Use.HINT):
                    continue
                target = self.reader.names.resolve(module, root, attributes)
                kind = "" if target.units and not use & Use.CALL else barca_name(target)
                is_alias = any(
                    each.unit == index and each.alias for name in unit.binds[:1] for each in facts.bindings[name]
                )
                is_reported = bisect_left(reported, unit.line) < bisect_left(reported, unit.end_line + 1)
                if kind in KEYWORDS and not is_alias and not is_reported:
                    message = f"`{kind}` is used here other than as a decorator at the top level."
                    yield Problem(module.path, unit.line, message, _TOP_LEVEL)
                    break

    def _report(self, line: int, message: str, remedy: str) -> None:
        self.problems.append(Problem(self.module.path, line, message, remedy))


def syntax_problem(module: SourceModule) -> Problem:
    line, message = module.facts.error or (1, "")
    remedy = "Correct the file, or leave it out with [discovery] exclude in barca.toml."
    return Problem(module.path, line, message, remedy)
