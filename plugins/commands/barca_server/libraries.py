"""Which installed libraries a project imports, and whether they may be imported ahead of its code."""

import ast
import sys
import warnings
from itertools import takewhile
from typing import NamedTuple

from barca_core.plugin import ANY_TABLE, COMMON_TABLE
from barca_core.service.session import Session

_SHARED = ("sys.path", "sys.modules", "sys.meta_path")
_MUTATORS = frozenset({"setdefault", "update", "pop", "clear", "insert", "append", "extend", "remove"})
_PREPARERS = frozenset({"load_dotenv", "putenv", "unsetenv", "addsitedir", "patch_all", "monkey_patch"})


class _FileImports(NamedTuple):
    """What one source file imports."""

    # A relative import is ".".
    names: list[str]
    # Those that it imports before it does anything else.
    leading: list[str]
    # Whether it changes what a later import finds or reads, as `os.environ["OMP_NUM_THREADS"] = "1"` does.
    prepares: bool


class PreloadList:
    """Lists the libraries that a spare worker may import. It keeps what it has found in each source."""

    def __init__(self) -> None:
        self._by_source: dict[bytes, _FileImports] = {}

    def of(self, session: Session) -> tuple[list[str], set[str]]:
        """The modules to import ahead, and the top-level names that belong to the project."""
        graph = session.graph
        modules = graph.modules(graph.nodes.values())
        known = self._by_source
        self._by_source = found = {each.source: known.get(each.source) or _scan(each.source) for each in modules}
        own = {_top(module.name) for module in modules}
        if any(imports.prepares for imports in found.values()):
            return _third_party(self._imported_first(session, own), own), own
        names = _third_party([name for imports in found.values() for name in imports.names], own)
        tops = set(map(_top, names))
        registry = session.host.registry
        # With a library of tables come the plugins that convert and store them.
        tables = [each for each in registry.providers("table") if tops.intersection(map(_top, each.claims))]
        tables += [each for each in registry.providers("table") if tables and each.name == COMMON_TABLE]
        wanted = {"dict", ANY_TABLE} if tables else {"dict"}
        formats = [each for each in registry.providers("serializer") if wanted.intersection(each.claims)]
        names += [provider.target.partition(":")[0] for provider in tables + formats]
        return list(dict.fromkeys(names)), own

    def _imported_first(self, session: Session, own: set[str]) -> list[str]:
        """The libraries that any worker would have imported before the project's code prepares anything."""
        firsts: list[list[str]] = []
        for node in {node.module: node for node in session.graph.nodes.values()}.values():
            reached = {module.name: self._by_source[module.source] for module in session.graph.modules([node])}
            if any(imports.prepares for imports in reached.values()):
                # The packages above a module are imported ahead of it.
                above = [imports for name, imports in reached.items() if node.module.startswith(f"{name}.")]
                leading = [] if any(each.names or each.prepares for each in above) else reached[node.module].leading
                firsts.append(list(takewhile(lambda name: name != "." and _top(name) not in own, leading)))
        return [name for name in next(iter(firsts), ()) if all(name in first for first in firsts)]


def _scan(source: bytes) -> _FileImports:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return _FileImports([], [], False)
    nodes = list(ast.walk(tree))
    start = takewhile(_imported_by, tree.body[ast.get_docstring(tree) is not None :])
    return _FileImports(
        [name for node in nodes for name in _imported_by(node)],
        [name for node in start for name in _imported_by(node)],
        any(map(_prepares, nodes)),
    )


def _imported_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return [node.module if node.module and not node.level else "."]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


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


def _third_party(names: list[str], own: set[str]) -> list[str]:
    return [
        name for name in names if name != "." and _top(name) not in own and _top(name) not in sys.stdlib_module_names
    ]


def _top(name: str) -> str:
    return name.partition(".")[0]
