"""Follows the names in one Python file's decorators and annotations through its imports."""

import os
from typing import Any

from barca_core.analysis.decorators import DecoratorReader
from barca_core.analysis.facts import STAR, Argument, ArgumentForm, Binding, Hint, PlainParameter, UnitFlag, as_argument
from barca_core.analysis.links import barca_name
from barca_core.analysis.modules import SourceModule
from barca_core.analysis.names import NameResolver, ResolvedName
from barca_core.analysis.options import UNKNOWN
from barca_core.model.errors import did_you_mean
from barca_core.plugin.parsers import Invalid, NodeRef, Parameter, Sources

# For an annotation in a string, whose library the file need not import.
_USUAL_ALIASES = {"pd": "pandas", "pl": "polars", "pa": "pyarrow"}
_CONTAINERS = frozenset({"list", "dict", "tuple", "sequence", "mapping", "iterable", "collection"})
_MAX_ALIASES = 20


class PythonReader(DecoratorReader):
    """Reads the decorators of a Python file, in which a name means what the file's imports and constants make it."""

    is_importable = True

    def __init__(self, module: SourceModule, names: NameResolver, sources: Sources) -> None:
        super().__init__(module.path, sources)
        self.module = module
        self.names = names
        # That of the statement which is being read.
        self.position = 0
        # The globals that evaluated arguments rely on, each with the line of its argument.
        self.relied_on: list[tuple[SourceModule, str, int]] = []
        # The globals that each pure expression uses, by its code.
        self.names_in: dict[object, tuple[str, ...]] = {}
        self._readers = {_type_name(claim.split(".")): reader for claim, reader in sources.readers.items()}
        self._markers: dict[tuple[str, ...], str] = {(): ""}
        self._parameters: dict[PlainParameter, Parameter] = {}
        self._types_in: dict[Hint, list[str]] = {}

    def resolve(self, dotted: tuple[str, ...], at: int | None = None) -> ResolvedName:
        return self.names.resolve(self.module, dotted[0], dotted[1:], at)

    def marker(self, argument: Argument) -> str:
        if (dotted := argument.dotted) not in self._markers:
            self._markers[dotted] = barca_name(self.resolve(dotted))
        return self._markers[dotted]

    def pure(self, argument: Argument) -> str:
        code, names = argument.pure or ("", ())
        # An import with a star may stand in for any of its names.
        for name in names if STAR in self.module.facts.bindings else ():
            if self.resolve((name,)).label not in (f"{name};", f"external builtins.{name};"):
                return ""
        self.names_in[code] = names
        return code

    def constant(self, argument: Argument) -> Any:
        if code := self.pure(argument):
            self.relied_on += [(self.module, name, argument.line) for name in self.names_in[code]]
        elif argument.form == ArgumentForm.NAME:
            origins = self.resolve(argument.dotted).units
            if len(origins) == 1 and not origins[0].attributes:
                module, unit, _ = origins[0]
                name = module.facts.units[unit].name
                self.relied_on.append((module, name, argument.line))
                return module.facts.constants.get(name, UNKNOWN)
        return super().constant(argument)

    def follow(self, argument: Argument) -> tuple[DecoratorReader, Argument]:
        origins = self.resolve(argument.dotted).units if argument.form == ArgumentForm.NAME else ()
        bindings = [module.facts.bindings.get(module.facts.units[unit].name, ()) for module, unit, _ in origins]
        for module, unit, attributes in origins if all(len(each) == 1 for each in bindings) else ():
            if not attributes and (call := module.facts.calls.get(name := module.facts.units[unit].name)):
                self.relied_on.append((module, name, argument.line))
                home = self if module is self.module else PythonReader(module, self.names, self.sources)
                home.relied_on = self.relied_on
                return home, as_argument(call)
        return self, argument

    def library_name(self, argument: Argument) -> str:
        target = self.resolve(argument.dotted)
        return target.externals[0][0] if len(target.externals) == 1 and not target.units else ""

    def named_node(self, argument: Argument) -> NodeRef:
        dotted, line = argument.dotted, argument.line
        if len(dotted) == 1 and (home := self._home_of(dotted[0])):
            return NodeRef(dotted[0], line, home.path)
        target = self.resolve(dotted, self.position)
        for module, index, rest in target.units:
            if not rest:
                unit = module.facts.units[index]
                if module is not self.module and module.base != self.sources.disk.root:
                    self._check_import(module, unit.name, line)
                return NodeRef(unit.name if len(unit.binds) == 1 else dotted[-1], line, module.path)
        for module, _ in target.looked_up:
            if module.facts.error:
                return NodeRef(dotted[-1], line, module.path)
        if dotted[0] in self.module.facts.bindings and target.label.startswith("external builtins."):
            later = self.resolve(dotted).units
            if later and later[0].module is self.module:
                return NodeRef(dotted[0], line, self.path, premature=True)
        for missing, found in target.externals:
            if found is None:
                message = (
                    f"'{argument}' is imported from '{missing.rpartition('.')[0] or missing}', which was not found."
                )
                raise Invalid(line, message, "Import it by its path from the project root.")
        owner = target.looked_up[-1][0] if target.looked_up else self.module
        others = set(owner.facts.bindings) - {dotted[-1]}
        remedy = did_you_mean(dotted[-1], others, "Define or import it above this line.")
        raise Invalid(line, f"'{argument}' is not an asset, sensor or task of this project.", remedy)

    def _home_of(self, name: str) -> SourceModule | None:
        """The module that defines a name, in the usual case: it is defined above, or imported straight from the root.

        A large project has thousands of inputs, and following each in full takes a sixth of the time to read it.
        """
        module, binding = self.module, _only_binding(self.module, name)
        if not binding or binding.position >= self.position:
            return None
        if binding.unit < 0 and binding.imported and binding.imported[2] == name:
            found = self.names.modules.find(module, *binding.imported[:2])[0]
            if not isinstance(found, SourceModule) or found.base != self.sources.disk.root:
                return None
            module, binding = found, _only_binding(self.names.modules.read(found), name)
        return (
            module
            if binding and binding.unit >= 0 and module.facts.units[binding.unit].traits & UnitFlag.FUNCTION
            else None
        )

    def parameter(self, plain: PlainParameter) -> Parameter:
        """Its reader is for the tables that its annotation names, alone or in a list or a dict."""
        if plain not in self._parameters:
            name, hint, flags = plain[0], plain[1], plain[2:]
            if hint not in self._types_in:
                self._types_in[hint] = self._types(hint)
            types = self._types_in[hint]
            inner = next((each for each in types if each.rpartition(".")[2].lower() not in _CONTAINERS), "")
            reader = self._readers.get(inner, "")
            is_table = bool(reader) and inner == types[0]
            self._parameters[plain] = Parameter(name, reader, inner == "builtins.str", *flags, is_table)
        return self._parameters[plain]

    def _types(self, hint: Hint) -> list[str]:
        """Each type in an annotation as "package.Class", from the outside in."""
        types: list[str] = []
        pending = [(self.module, dotted) for dotted in reversed(hint)]
        for _ in range(_MAX_ALIASES):
            if not pending:
                break
            module, dotted = pending.pop()
            target = self.names.resolve(module, dotted[0], dotted[1:])
            named = [_type_name(name.split(".")) for name, _ in target.externals]
            if target.units and not named:
                owner, index, rest = target.units[0]
                name = owner.facts.units[index].name
                if alias := owner.facts.hints.get(name):
                    pending += [(owner, inner) for inner in reversed(alias)]
                    continue
                # A library that is installed as editable is followed like the project.
                named = [_type_name([owner.name.partition(".")[0], name, *rest])]
            types.append(next((each for each in named if each in self._readers), named[-1] if named else ""))
        return types

    def _check_import(self, module: SourceModule, function: str, line: int) -> None:
        if os.path.isabs(module.path):
            message = f"'{function}' is defined in {module.path}, outside the project root."
            raise Invalid(line, message, "Move that file into the project, or import this project's own copy.")
        modules, beside = self.names.modules, os.path.dirname(self.module.location.file)
        proper = modules.at(module.path)
        if (
            proper is module
            or module.base != beside
            or beside in (modules.finder.root, *modules.finder.packages.folders)
        ):
            return
        parts = module.path.removesuffix(".py").removesuffix("/__init__").split("/")
        is_importable = proper.name.endswith(".".join(parts[1:])) and all(map(str.isidentifier, parts))
        way = f"from {proper.name} import {function}" if is_importable else f'asset_ref("{module.path}:{function}")'
        message = f"'{function}' is imported by its file's bare name, which would give {module.path} two module names."
        raise Invalid(line, message, f"Use its path from the project root: {way}")


def _only_binding(module: SourceModule, name: str) -> Binding | None:
    bindings = module.facts.bindings.get(name, ())
    return bindings[0] if len(bindings) == 1 and STAR not in module.facts.bindings else None


def _type_name(parts: list[str]) -> str:
    if parts[0] == "builtins" and len(parts) > 2:
        return f"{_USUAL_ALIASES.get(parts[1], parts[1])}.{parts[-1]}"
    return f"{parts[0]}.{parts[-1]}"
