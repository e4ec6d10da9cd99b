"""Which installed libraries a project imports, and whether they may be imported ahead of its code."""

import ast
import sys
import warnings
from typing import NamedTuple

from barca_core.service.session import Session

_SHARED = ("sys.path", "sys.modules", "sys.meta_path")
_MUTATORS = frozenset({"setdefault", "update", "pop", "clear", "insert", "append", "extend", "remove"})
_PREPARERS = frozenset({"load_dotenv", "putenv", "unsetenv", "addsitedir", "patch_all", "monkey_patch"})


class Imports(NamedTuple):
    names: list[str]
    # Whether it changes what a later import finds or reads, as `os.environ["OMP_NUM_THREADS"] = "1"` does.
    prepares: bool


class Libraries:
    def __init__(self) -> None:
        self._by_source: dict[bytes, Imports] = {}

    def of(self, session: Session) -> tuple[list[str], set[str]]:
        """The modules to import ahead, and the top-level names that belong to the project."""
        graph = session.graph
        modules = graph.modules(graph.nodes.values())
        known = self._by_source
        self._by_source = found = {each.source: known.get(each.source) or _scan(each.source) for each in modules}
        own = {_top(module.name) for module in modules}
        if any(imports.prepares for imports in found.values()):
            return [], own
        names = [name for imports in found.values() for name in imports.names if _top(name) not in own]
        tops = set(map(_top, names))
        for provider in session.host.registry.providers("serializer"):
            if tops.intersection(map(_top, provider.claims)):
                names.append(provider.target.partition(":")[0])
        if tops & {"pandas", "polars", "pyarrow", "duckdb"}:
            names.append("pyarrow.parquet")
        return list(dict.fromkeys(names)), own


def _scan(source: bytes) -> Imports:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return Imports([], False)
    names, prepares = [], False
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
        else:
            prepares = prepares or _prepares(node)
    return Imports([name for name in names if _top(name) not in sys.stdlib_module_names], prepares)


def _prepares(node: ast.AST) -> bool:
    if isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load):
        return _is_shared(node) or _is_shared(node.value)
    if isinstance(node, ast.Call) and isinstance(function := node.func, ast.Attribute):
        return function.attr in _PREPARERS or (function.attr in _MUTATORS and _is_shared(function.value))
    return isinstance(node, ast.Name) and node.id in _PREPARERS


def _is_shared(node: ast.expr) -> bool:
    if isinstance(node, ast.Attribute):
        return node.attr == "environ" or (
            isinstance(node.value, ast.Name) and f"{node.value.id}.{node.attr}" in _SHARED
        )
    return isinstance(node, ast.Name) and node.id == "environ"


def _top(name: str) -> str:
    return name.partition(".")[0]
