"""Reads the declarations of the pipeline files, and of the files that their inputs come from."""

from barca_core.analysis.facts import STAR, Declared, Trait, Use
from barca_core.analysis.links import barca_name
from barca_core.analysis.modules import SourceModule
from barca_core.analysis.names import Names
from barca_core.graph.drafts import Draft, Link
from barca_core.graph.groups import GroupDraft
from barca_core.graph.options import KEYWORDS
from barca_core.graph.problems import MAX_NODES, Invalid, Problem
from barca_core.graph.reading import Reading
from barca_core.model.errors import did_you_mean

_TOP_LEVEL = "Decorate a function at the top level of the file. For many similar steps, use partitions."


class Gathered:
    def __init__(self, names: Names, pipelines: list[str]) -> None:
        self.names = names
        self.drafts: list[Draft] = []
        self.groups: list[GroupDraft] = []
        self.problems: list[Problem] = []
        self.readings: dict[str, Reading] = {}
        self._by_place: dict[tuple[str, str], Draft] = {}
        self._by_id: dict[str, Draft] = {}
        self._by_function: dict[str, list[Draft]] = {}
        modules = names.modules
        modules.files.prepare(pipelines)
        wave = pipelines
        while wave:
            found = [modules.at(path) for path in wave]
            modules.follow_imports()
            needed = [link.file for module in found for link in self._read(module)]
            wave = [path for path in dict.fromkeys(needed) if path and path not in self.readings]

    def find(self, link: Link) -> Draft | Problem:
        """The draft that a link leads to, or the reason why its file has none."""
        if draft := self._by_place.get(link[:2]):
            return draft
        named = (
            [self._by_id[link.function]] if link.function in self._by_id else self._by_function.get(link.function, [])
        )
        if len(named) == 1 and link.file in ("", named[0].module.path):
            return named[0]
        nearby = [each for each in self.drafts if link.file in ("", each.module.path)]
        if link.file and self.readings[link.file].module.facts.error:
            return syntax_problem(self.readings[link.file].module)
        remedy = did_you_mean(
            link.function, [each.id if named and not link.file else each.declared.function for each in nearby]
        )
        where = f" in {link.file}" if link.file else ""
        raise Invalid(
            abs(link.line),
            f"'{link.function}'{where} is not an asset, sensor or task.",
            remedy or "Decorate it with @asset.",
        )

    def fail(self, draft: Draft, invalid: Invalid) -> None:
        draft.problem = invalid.problem(draft.module.path)
        self.problems.append(draft.problem)

    def _read(self, module: SourceModule) -> list[Link]:
        reading = self.readings[module.path] = Reading(self.names, module)
        if module.facts.error:
            self.problems.append(syntax_problem(module))
        links: list[Link] = []
        for declared in module.facts.declared:
            if kind := self._kind(reading, declared):
                draft = Draft(reading, declared, kind)
                try:
                    self._add(draft)
                except Invalid as invalid:
                    self.fail(draft, invalid)
                links += draft.links
        for variable, call in module.facts.groups:
            try:
                if reading.marker(call) == "group":
                    self.groups.append(GroupDraft(reading, variable, call))
                    links += self.groups[-1].links
            except Invalid as invalid:
                self.problems.append(invalid.problem(module.path))
        self._check_other_uses(reading)
        return links

    def _kind(self, reading: Reading, declared: Declared) -> str:
        module = reading.module
        markers = [reading.marker(value) for value in declared.decorators]
        for marker in markers:
            if marker in KEYWORDS:
                return marker
        for value in declared.decorators:
            dotted = value[1] if value[0] == "name" else value[1][0] if value[0] == "call" else ("",)
            if dotted[-1] in KEYWORDS and (
                module.facts.error or reading.resolve(dotted).label.startswith("external builtins.")
            ):
                if declared.unit < 0:
                    return str(dotted[-1])
                message = f"'{declared.function}' is decorated with @{'.'.join(dotted)}, which is not imported."
                self.problems.append(
                    Problem(module.path, value[2], message, f"Import it: from barca import {dotted[-1]}")
                )
        if "sink" in markers:
            self.problems.append(
                Problem(
                    module.path,
                    declared.line,
                    f"'{declared.function}' has a @sink but is not an asset.",
                    "Put @asset above it.",
                )
            )
        return ""

    def _add(self, draft: Draft) -> None:
        module, declared = draft.module, draft.declared
        if len(self.drafts) >= MAX_NODES:
            raise Problem(
                module.path,
                declared.line,
                f"the project has more than {MAX_NODES:,} nodes.",
                "Use partitions for similar steps.",
            ).error()
        self.drafts.append(draft)
        self._by_function.setdefault(declared.function, []).append(draft)
        first = self._by_place.setdefault((module.path, declared.function), draft)
        if module.facts.error:
            draft.problem = syntax_problem(module)
            if given := [value for each in declared.decorators for _, value in each[1][2]]:
                draft.id = given[0][1]
            return
        if declared.unit < 0:
            message = (
                f"{draft} is defined inside a block, a class or a function, where barca can't know that it exists."
            )
            raise Invalid(declared.line, message, _TOP_LEVEL)
        if first is not draft:
            raise self._clash(first, draft, f"'{declared.function}' is already defined at line {first.declared.line}.")
        draft.read()
        last = module.facts.bindings[declared.function][-1]
        if last[1] != declared.unit and not any(
            each.unit == last[1] and self._kind(draft.reading, each) for each in module.facts.declared
        ):
            where = f"at line {module.facts.units[last[1]].line}" if last[1] >= 0 else "by an import"
            raise Invalid(declared.line, f"the name of {draft} is given another value {where}.", "Rename one of them.")
        if (first := self._by_id.setdefault(draft.id, draft)) is not draft:
            raise self._clash(
                first, draft, f"the name '{draft.id}' is already used at {first.module.path}:{first.declared.line}."
            )

    def _clash(self, first: Draft, second: Draft, message: str) -> Invalid:
        invalid = Invalid(second.declared.line, message, "Rename one of them.")
        first.problem = first.problem or invalid.problem(second.module.path)
        return invalid

    def _check_other_uses(self, reading: Reading) -> None:
        """`asset(fn)` as a call, or a decorator made from it, would otherwise declare nothing and say nothing."""
        module = reading.module
        facts = module.facts
        imported = {name for name, (*_, last) in facts.bindings.items() if last[3] and last[3][1] == "barca"}
        roots = imported | set(KEYWORDS) if STAR in imported else imported
        for index, unit in enumerate(facts.units):
            for root, attributes, use in unit.references:
                if (
                    (root in roots or root[1:2] == ("barca",))
                    and not unit.traits & Trait.DECORATOR
                    and not use & (Use.IMPORT | Use.WEAK | Use.HINT)
                    and root not in unit.attributes
                ):
                    target = self.names.resolve(module, root, attributes)
                    kind = "" if target.units and not use & Use.CALL else barca_name(target)
                    if kind not in KEYWORDS or any(
                        b[1] == index and b[4] for name in unit.binds for b in facts.bindings[name]
                    ):
                        continue
                    reported = (each.line for each in self.problems if each.file == module.path)
                    if not any(unit.line <= line <= unit.end_line for line in reported):
                        message = f"`{kind}` is used here other than as a decorator at the top level."
                        self.problems.append(Problem(module.path, unit.line, message, _TOP_LEVEL))


def syntax_problem(module: SourceModule) -> Problem:
    line, message = module.facts.error or (1, "")
    return Problem(
        module.path, line, message, "Correct the file, or leave it out with [discovery] exclude in barca.toml."
    )
