"""Finds the decorated functions of a file."""

import ast
import re
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from unicodedata import normalize

import tree_sitter

from barca_core.model.declarations import Declaration
from barca_core.plugin import InfraError, Options, read_options

_DECORATOR = re.compile(rb"^[ \t\f]*@", re.MULTILINE)


class TreeSitterParser:
    def __init__(self, options: Options) -> None:
        read_options("treesitter", options)
        self._language = tree_sitter.Language(_grammar())

    def parse(self, source: bytes) -> list[Declaration]:
        root = tree_sitter.Parser(self._language).parse(source).root_node
        if root.has_error:
            # The grammar rejects some valid code, and may skip a function while it recovers.
            try:
                return _as_python_reads(source)
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                pass
        found = []
        pending = [root]
        while pending:
            node = pending.pop()
            if node.type == "decorated_definition":
                *decorators, node = node.children
                if node.type == "function_definition" and (name := node.child_by_field_name("name")):
                    texts = tuple(_expression(source, each) for each in decorators if each.type == "decorator")
                    found.append(Declaration(normalize("NFKC", _text(source, name)), node.start_point[0] + 1, texts))
            start, end = node.start_byte, node.end_byte
            if source.find(b"@", start, end) >= 0 and _DECORATOR.search(source, source.rfind(b"\n", 0, start) + 1, end):
                pending += reversed(node.named_children)
        return found


def _grammar() -> object:
    """`tree_sitter_python.language()`, without that package's own imports, which take longer than most parses."""
    package = find_spec("tree_sitter_python")
    binding = package and PathFinder.find_spec("tree_sitter_python._binding", package.submodule_search_locations)
    if not binding or not binding.loader:
        raise InfraError("The library tree-sitter-python is missing.", "pip install tree-sitter-python")
    module = module_from_spec(binding)
    binding.loader.exec_module(module)
    return module.language()


def _text(source: bytes, node: tree_sitter.Node) -> str:
    return source[node.start_byte : node.end_byte].decode(errors="replace")


def _expression(source: bytes, decorator: tree_sitter.Node) -> str:
    for child in decorator.named_children:
        if not child.is_extra:
            return _text(source, child)
    return ""


def _as_python_reads(source: bytes) -> list[Declaration]:
    tree = ast.parse(source.decode())
    lines = source.split(b"\n")

    def segment(node: ast.expr) -> str:
        covered = lines[node.lineno - 1 : node.end_lineno]
        covered[-1] = covered[-1][: node.end_col_offset]
        return b"\n".join(covered)[node.col_offset :].decode()

    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    found = [
        Declaration(f.name, f.lineno, tuple(map(segment, f.decorator_list))) for f in functions if f.decorator_list
    ]
    return sorted(found, key=lambda declaration: declaration.line)
