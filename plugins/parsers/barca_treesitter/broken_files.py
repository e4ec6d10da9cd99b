"""Finds the nodes of a file that Python can't parse, so that they show as blocked. tree-sitter reads past mistakes."""

import re

import tree_sitter
import tree_sitter_python

from barca_core.analysis.files import may_declare
from barca_core.analysis.options import KEYWORDS
from barca_core.plugin.parsers import NodeSpec, Problem

_LANGUAGE = tree_sitter.Language(tree_sitter_python.language())
_QUERY = tree_sitter.Query(
    _LANGUAGE, "(decorated_definition definition: (function_definition)) @function [(string) (comment)] @text"
)
_DECORATOR = re.compile(r"@\s*(?:\w+\s*\.\s*)*(\w+)")
_GIVEN_NAME = re.compile(r"""\bname\s*=\s*["']([^"']+)""")


class BrokenFile:
    """What can be made out of a file with a syntax error."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        tree = tree_sitter.Parser(_LANGUAGE).parse(source)
        self._captures = tree_sitter.QueryCursor(_QUERY).captures(tree.root_node)

    def is_pipeline(self) -> bool:
        """Whether it mentions barca or a decorator outside its strings and comments."""
        code = bytearray(self._source)
        for text in self._captures.get("text", ()):
            code[text.start_byte : text.end_byte] = b"_" * (text.end_byte - text.start_byte)
        return may_declare(bytes(code))

    def nodes(self, problem: Problem) -> list[NodeSpec]:
        found = []
        for definition in sorted(self._captures.get("function", ()), key=lambda each: each.start_byte):
            *decorators, function = definition.children
            name = self._text(function.child_by_field_name("name") or function)
            for decorator in map(self._text, decorators):
                called, given = _DECORATOR.match(decorator), _GIVEN_NAME.search(decorator)
                for kind in (kind for kind in KEYWORDS if called and kind == called[1]):
                    lines = definition.start_point[0] + 1, definition.end_point[0] + 1
                    options = {"id": given[1]} if given else {}
                    found.append(NodeSpec(problem.file, name, kind, *lines, options=options, problem=problem))
        return found

    def _text(self, node: tree_sitter.Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")
