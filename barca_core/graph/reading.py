"""Gives meaning to the values that are written in one file's decorators."""

import builtins
from typing import Any

from barca_core.analysis.builtin_names import PURE_BUILTINS
from barca_core.analysis.facts import STAR, Value
from barca_core.analysis.links import barca_name
from barca_core.analysis.modules import SourceModule
from barca_core.analysis.names import Names, Target
from barca_core.analysis.vocabulary import MARKERS
from barca_core.graph.problems import Invalid
from barca_core.model.errors import did_you_mean
from barca_core.model.nodes import Reader

UNKNOWN: Any = object()
_READERS: dict[tuple[str, str], Reader] = {
    ("pandas", "DataFrame"): "pandas",
    ("polars", "DataFrame"): "polars",
    ("polars", "LazyFrame"): "polars_lazy",
    ("pyarrow", "Table"): "arrow",
    ("duckdb", "DuckDBPyRelation"): "duckdb",
    ("_duckdb", "DuckDBPyRelation"): "duckdb",
}
# For an annotation in a string, whose library the file need not import.
_USUAL_ALIASES = {"pd": "pandas", "pl": "polars", "pa": "pyarrow"}
_CONTAINERS = frozenset({"list", "dict", "tuple", "sequence", "mapping", "iterable", "collection"})
_MAX_ALIASES = 20
Hint = tuple[tuple[str, ...], ...]


class Reading:
    def __init__(self, names: Names, module: SourceModule) -> None:
        self.names = names
        self.module = module
        # The global names that evaluated arguments rely on, each with the line of its argument.
        self.relied_on: list[tuple[SourceModule, str, int]] = []
        self._markers: dict[tuple[str, ...], str] = {}
        self._types: dict[Hint, list[tuple[str, str]]] = {}

    def resolve(self, dotted: tuple[str, ...], at: int | None = None) -> Target:
        return self.names.resolve(self.module, dotted[0], dotted[1:], at)

    def marker(self, value: Value) -> str:
        """Which of barca's names a value is, or calls."""
        form, content = value[:2]
        dotted = content if form == "name" else content[0] if form == "call" else None
        if dotted is None:
            return ""
        if dotted not in self._markers:
            # A parser may report `barca.asset` for a file that only imports names from barca.
            unbound = dotted[0] == "barca" and "barca" not in self.module.facts.bindings
            self._markers[dotted] = ".".join(dotted[1:]) if unbound else barca_name(self.resolve(dotted))
        return self._markers[dotted]

    def arguments(
        self, call: Value, what: str, positional: tuple[str, ...], keywords: tuple[str, ...]
    ) -> dict[str, Value]:
        """A call's arguments by name. The positional ones are required."""
        given, named = call[1][1:] if call[0] == "call" else ((), ())
        if len(given) != len(positional):
            wanted = f"{' and '.join(positional)} as its only positional argument" if positional else "keywords only"
            example = ", ".join([*positional, *(f"{keyword}=..." for keyword in keywords[:1])])
            raise Invalid(call[2], f"{what} takes {wanted}.", f"Write {what}({example}).")
        found = dict(zip(positional, given, strict=True))
        for keyword, value in named:
            if keyword is None:
                raise Invalid(
                    value[2],
                    f"{what} can't take `**` arguments.",
                    "Write each keyword out: barca reads them from the source.",
                )
            if keyword not in keywords:
                remedy = did_you_mean(keyword, keywords, f"It takes: {', '.join(keywords) or 'no keywords'}.")
                raise Invalid(value[2], f"{what} has no keyword '{keyword}'.", remedy)
            found[keyword] = value
        return found

    def pure(self, value: Value) -> tuple[str, tuple[str, ...]] | None:
        """The code of a pure expression and its names, unless a star import may stand in for one of them."""
        pure = value[3]
        if pure and STAR in self.module.facts.bindings:
            for name in pure[1]:
                if self.resolve((name,)).label not in (f"{name};", f"external builtins.{name};"):
                    return None
        return pure

    def constant(self, value: Value) -> Any:
        """The value, if the source settles it, or else UNKNOWN."""
        form, content, line, _ = value
        if form == "literal":
            return content
        if pure := self.pure(value):
            self.relied_on += [(self.module, name, line) for name in pure[1]]
            space: dict[str, Any] = {"__builtins__": {name: getattr(builtins, name) for name in PURE_BUILTINS}}
            try:
                exec(pure[0], space)
            except Exception as error:
                raise Invalid(line, f"this argument raises {type(error).__name__}: {error}", "Correct it.") from None
            return space["__keys__"]
        if form == "name" and len(units := self.resolve(content).units) == 1 and not units[0][2]:
            module, name = units[0][0], units[0][0].facts.units[units[0][1]].name
            self.relied_on.append((module, name, line))
            return module.facts.constants.get(name, UNKNOWN)
        if form == "list":
            items = [self.constant(item) for item in content]
            return UNKNOWN if UNKNOWN in items else items
        return UNKNOWN

    def reader(self, hint: Hint) -> Reader:
        """The reader for a table with this annotation, or for the tables in a list or a dict."""
        return _READERS.get(self._innermost(hint), "") if hint else ""

    def is_text(self, hint: Hint) -> bool:
        return self._innermost(hint) == ("builtins", "str")

    def _innermost(self, hint: Hint) -> tuple[str, str]:
        if hint not in self._types:
            self._types[hint] = self._expand(hint)
        return next((each for each in self._types[hint] if each[1].lower() not in _CONTAINERS), ("", ""))

    def _expand(self, hint: Hint) -> list[tuple[str, str]]:
        """The library and the name of each type in an annotation, from the outside in."""
        types: list[tuple[str, str]] = []
        pending = [(self.module, dotted) for dotted in reversed(hint)]
        for _ in range(_MAX_ALIASES):
            if not pending:
                break
            module, dotted = pending.pop()
            target = self.names.resolve(module, dotted[0], dotted[1:])
            aliases = [
                (owner, owner.facts.hints.get(owner.facts.units[index].name)) for owner, index, _ in target.units
            ]
            named = [_library_and_name(name) for name, _ in target.externals]
            if not named and aliases and aliases[0][1]:
                pending += [(aliases[0][0], inner) for inner in reversed(aliases[0][1])]
            else:
                types.append(next((each for each in named if each in _READERS), named[-1] if named else ("", "")))
        return types


def _library_and_name(dotted: str) -> tuple[str, str]:
    parts = dotted.split(".")
    if parts[0] == "builtins" and len(parts) > 2:
        return _USUAL_ALIASES.get(parts[1], parts[1]), parts[-1]
    return parts[0], parts[-1]


def shown(value: Value) -> str:
    form, content = value[:2]
    if form == "name" or form == "call":
        return ".".join(content) if form == "name" else f"{'.'.join(content[0])}(...)"
    text = (
        repr(content)
        if form == "literal" and type(content) is not int
        else content
        if form == "other"
        else f"this {form}"
    )
    return " ".join(text.split())[:60]


def not_imported(value: Value) -> str | None:
    """A remedy for a marker that the file uses without importing it."""
    dotted = value[1] if value[0] == "name" else value[1][0] if value[0] == "call" else ("",)
    return f"Import it: from barca import {dotted[0]}" if dotted[0] in MARKERS else None
