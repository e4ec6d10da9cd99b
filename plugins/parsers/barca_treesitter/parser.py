"""Finds the decorated functions of a file."""

import ast
import re
from unicodedata import normalize

import tree_sitter
import tree_sitter_python

from barca_core.model.declarations import Declaration
from barca_core.plugin import Options, read_options

_DECORATOR = re.compile(rb"^[ \t\f]*@", re.MULTILINE)


class TreeSitterParser:
    def __init__(self, options: Options) -> None:
        read_options("treesitter", options)
        self._language = tree_sitter.Language(tree_sitter_python.language())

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
            if _DECORATOR.search(source, source.rfind(b"\n", 0, node.start_byte) + 1, node.end_byte):
                pending += reversed(node.named_children)
        return found


def _text(source: bytes, node: tree_sitter.Node) -> str:
    return source[node.start_byte : node.end_byte].decode(errors="replace")


def _expression(source: bytes, decorator: tree_sitter.Node) -> str:
    return next((_text(source, child) for child in decorator.named_children if not child.is_extra), "")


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
