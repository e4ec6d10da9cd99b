"""Finds the calls of `param` in a project's source, for what has to be known before any step has run."""

import ast
import warnings
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from barca_core.graph.graph import Graph
from barca_core.model.markers import UNSET
from barca_core.model.nodes import Node
from barca_core.model.params import to_plain
from barca_core.model.tuples import NamedTuple


class ParamUse(NamedTuple):
    """One call of `param`."""

    # "" if only running the code would give it.
    name: str
    # In plain form, or UNSET unless it is a literal.
    default: Any
    has_default: bool
    file: str
    line: int
    # Whether it only helps to choose a node's keys.
    in_keys: bool = False


class ParamUses:
    """The calls of `param` in all that a graph's nodes may import."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        modules = [each for each in graph.modules(graph.nodes.values()) if b"param" in each.source]
        self.all = [use for module in modules for use in _uses_in(module.source, module.path)]
        for node in graph.nodes.values():
            names = set(node.params).difference(each.name for each in node.dimensions)
            self.all += [ParamUse(name, UNSET, False, node.file, node.line) for name in sorted(names)]
        self._in_order = sorted(self.all, key=lambda use: (use.file, use.line))
        self._places = [(use.file, use.line) for use in self._in_order]

    def of(self, node: Node) -> list[ParamUse]:
        """Those in its own lines, and in the code that it reaches."""
        spans = self._graph.spans(node) if self.all else ()
        at = partial(bisect_left, self._places)
        return [use for file, first, last in spans for use in self._in_order[at((file, first)) : at((file, last + 1))]]


def _uses_in(source: bytes, path: str) -> Iterator[ParamUse]:
    try:
        with warnings.catch_warnings(action="ignore"):
            parts = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return
    aliases = [each for each in parts if isinstance(each, ast.alias)]
    functions = {"param", *(each.asname for each in aliases if each.name == "param")}
    packages = {"barca", *(each.asname for each in aliases if each.name == "barca")}
    decorators = [each for part in parts for each in getattr(part, "decorator_list", ()) if isinstance(each, ast.Call)]
    keys = [each for call in decorators for each in call.keywords if each.arg == "partitions"]
    in_keys = {part for each in keys for part in ast.walk(each)}
    for call in (each for each in parts if isinstance(each, ast.Call)):
        match call.func:
            case ast.Name(name) if name in functions:
                yield _use(call, path, call in in_keys)
            case ast.Attribute(ast.Name(package), "param") if package in packages:
                yield _use(call, path, call in in_keys)


def _use(call: ast.Call, path: str, in_keys: bool) -> ParamUse:
    given = {each.arg: each.value for each in call.keywords} | dict(zip(("name", "default"), call.args, strict=False))
    name, default = (_literal(given.get(each)) for each in ("name", "default"))
    return ParamUse(name if isinstance(name, str) else "", default, "default" in given, path, call.lineno, in_keys)


def _literal(expression: ast.expr | None) -> Any:
    with suppress(ValueError, TypeError, RecursionError):
        return to_plain(ast.literal_eval(expression)) if expression else UNSET
    return UNSET
