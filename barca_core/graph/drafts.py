"""One declared node: its keywords checked and its references followed, but not yet joined to the others."""

import os
from typing import Any, NamedTuple

from barca_core.analysis.facts import Declared, Value
from barca_core.analysis.modules import SourceModule
from barca_core.graph.options import KEYWORDS, read_options, read_sink
from barca_core.graph.problems import Invalid, Problem
from barca_core.graph.reading import Reading, not_imported, shown
from barca_core.model.errors import did_you_mean


class Link(NamedTuple):
    """A reference to a function, which may turn out not to be a node."""

    file: str
    function: str
    # Negated if the function is defined only further down.
    line: int
    collected: bool = False


class Draft:
    def __init__(self, reading: Reading, declared: Declared, kind: str) -> None:
        self.reading = reading
        self.module = reading.module
        self.declared = declared
        self.kind = kind
        self.id = f"{self.module.path}:{declared.function}"
        self.fields: dict[str, Any] = {}
        self.inputs: dict[str, Link] = {}
        # Per dimension: where its keys come from, or a key expression's pure code and names, if it has any.
        self.partitions: dict[str, Link | tuple[str, tuple[str, ...]]] = {}
        self.links: list[Link] = []
        self.problem: Problem | None = None
        # The drafts that it needs.
        self.children: list[Draft] = []

    def __str__(self) -> str:
        return f"{self.kind} '{self.declared.function}'"

    def read(self) -> None:
        reading, declared = self.reading, self.declared
        own = []
        for value in declared.decorators:
            marker = reading.marker(value)
            if marker in KEYWORDS:
                own.append(value)
            elif marker == "sink":
                if self.kind != "asset":
                    raise Invalid(
                        value[2],
                        f"{self} has a @sink, which only an asset can have.",
                        "Remove it, or make this an asset.",
                    )
                self.fields["sinks"] = (*self.fields.get("sinks", ()), read_sink(reading, value))
        if len(own) > 1:
            raise Invalid(
                own[1][2],
                f"'{declared.function}' is declared as a node twice.",
                "Keep one of @asset, @sensor and @task.",
            )
        given = reading.arguments(own[0], f"@{self.kind}", (), KEYWORDS[self.kind])
        inputs, partitions = given.pop("inputs", None), given.pop("partitions", None)
        if "name" in given:
            self.id = read_options(reading, "", {"name": given.pop("name")}).get("name", self.id)
        if given or self.kind == "sensor":
            self.fields |= read_options(reading, self.kind, given)
        for name, value in _entries("inputs", inputs):
            if self.kind == "sensor":
                raise Invalid(
                    value[2], f"{self} has inputs=, and a sensor has no inputs.", "Remove them, or make this an asset."
                )
            self.inputs[name] = self._input(value)
        for name, value in _entries("partitions", partitions):
            self.partitions[name] = self._dimension(value)

    def _input(self, value: Value) -> Link:
        if value[0] == "call" and self.reading.marker(value) == "collect":
            return self._link(self.reading.arguments(value, "collect", ("node",), ())["node"], collected=True)
        return self._link(value)

    def _dimension(self, value: Value) -> Link | tuple[str, tuple[str, ...]]:
        marker = self.reading.marker(value) if value[0] == "call" else ""
        if marker == "partitions_from":
            return self._link(self.reading.arguments(value, marker, ("node",), ())["node"])
        if marker != "partitions":
            remedy = not_imported(value) or "Write partitions([...]) or partitions_from(node) in the decorator."
            raise Invalid(value[2], f"{shown(value)} can't give the keys of a dimension.", remedy)
        keys = self.reading.arguments(value, marker, ("keys",), ())["keys"]
        if keys[0] == "literal":
            raise Invalid(value[2], "partitions(...) needs a list of keys, not one value.", "Put the keys in a list.")
        return self.reading.pure(keys) or ("", ())

    def _link(self, value: Value, collected: bool = False) -> Link:
        link = follow(self.reading, value, self.module.facts.units[self.declared.unit].position)
        self.links.append(link._replace(collected=True) if collected else link)
        return self.links[-1]


def follow(reading: Reading, value: Value, position: int) -> Link:
    """The definition that a name or an `asset_ref` stands for."""
    line = value[2]
    remedy: str | None
    if value[0] == "call" and reading.marker(value) == "asset_ref":
        return _by_id(reading, reading.constant(reading.arguments(value, "asset_ref", ("id",), ())["id"]), line)
    if value[0] != "name":
        remedy = not_imported(value) or 'Name a function, or write collect(function) or asset_ref("file.py:function").'
        raise Invalid(line, f"{shown(value)} does not name a node.", remedy)
    dotted = value[1]
    target = reading.resolve(dotted, position)
    for module, index, rest in target.units:
        if not rest:
            unit = module.facts.units[index]
            if module is not reading.module and module.base != reading.names.modules.finder.root:
                _check_import(reading, module, unit.name, line)
            return Link(module.path, unit.name if len(unit.binds) == 1 else dotted[-1], line)
    for module, _ in target.cells:
        if module.facts.error:
            return Link(module.path, dotted[-1], line)
    name = ".".join(dotted)
    if dotted[0] in reading.module.facts.bindings and target.label.startswith("external builtins."):
        # Left to the check for cycles if it is one, which says more.
        later = reading.resolve(dotted).units
        if later and later[0][0] is reading.module:
            return Link(reading.module.path, dotted[0], -line)
    for missing, found in target.externals:
        if found is None:
            missing = missing.rpartition(".")[0] or missing
            raise Invalid(
                line,
                f"'{name}' is imported from '{missing}', which was not found.",
                "Import it by its path from the project root.",
            )
    owner = target.cells[-1][0] if target.cells else reading.module
    remedy = did_you_mean(dotted[-1], set(owner.facts.bindings) - {dotted[-1]}, "Define or import it above this line.")
    raise Invalid(line, f"'{name}' is not an asset, sensor or task of this project.", remedy)


def too_early(link: Link) -> Invalid:
    return Invalid(
        -link.line, f"'{link.function}' is used before it is defined.", "Move its definition above this line."
    )


def _check_import(reading: Reading, module: SourceModule, function: str, line: int) -> None:
    if os.path.isabs(module.path):
        raise Invalid(
            line,
            f"'{function}' is defined in {module.path}, outside the project root.",
            "Move that file into the project.",
        )
    modules = reading.names.modules
    proper = modules.at(module.path)
    beside = os.path.dirname(reading.module.location.file)
    if (
        proper is not module
        and module.base == beside
        and beside not in (modules.finder.root, *modules.finder.packages.folders)
    ):
        parts = module.path.removesuffix(".py").removesuffix("/__init__").split("/")
        way = (
            f"from {proper.name} import {function}"
            if proper.name.endswith(".".join(parts[1:])) and all(map(str.isidentifier, parts))
            else f'asset_ref("{module.path}:{function}")'
        )
        raise Invalid(
            line,
            f"'{function}' is imported by its file's bare name, which would give {module.path} two module names.",
            f"Use its path from the project root: {way}",
        )


def _by_id(reading: Reading, text: Any, line: int) -> Link:
    remedy = 'Write asset_ref("folder/file.py:function"), with the path from the root or from this file.'
    if type(text) is not str or not text:
        raise Invalid(line, "asset_ref needs a string literal.", remedy)
    path, _, function = text.rpartition(":")
    if not path.endswith(".py"):
        return Link("", text, line)
    disk = reading.names.modules.disk
    for folder in (disk.root, os.path.dirname(reading.module.location.file)):
        file = os.path.normpath(os.path.join(folder, path))
        if not os.path.isabs(disk.relative(file)) and disk.has(*os.path.split(file)):
            return Link(disk.relative(file), function, line)
    raise Invalid(line, f"asset_ref names '{path}', which is not a file of this project.", remedy)


def _entries(keyword: str, value: Value | None) -> list[tuple[str, Value]]:
    if value is None or value[:2] == ("literal", None):
        return []
    remedy = f'Write it as {keyword}={{"parameter": ...}} in the decorator: barca reads it from the source.'
    if value[0] != "dict":
        raise Invalid(value[2], f"{keyword}= is not a literal dict.", remedy)
    entries: dict[str, Value] = {}
    for key, item in value[1]:
        if key[0] != "literal" or type(key[1]) is not str:
            raise Invalid(key[2], f"a key of {keyword}= is not a string literal.", remedy)
        if key[1] in entries:
            raise Invalid(key[2], f"{keyword}= has the key '{key[1]}' twice.", "Remove one.")
        entries[key[1]] = item
    return list(entries.items())
