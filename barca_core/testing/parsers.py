"""What every parser must do.

class TestMine(ParserSuite):
    parser = MyParser
"""

import ast
from collections.abc import Callable
from typing import ClassVar

from barca_core.host.interfaces import Options
from barca_core.host.parsers import Parser


class ParserSuite:
    """Set `parser` to the class. barca hands it UTF-8 with Unix line ends."""

    parser: ClassVar[Callable[[Options], Parser]]
    options: ClassVar[Options] = {}

    def test_it_finds_decorated_functions_in_order_with_their_lines(self) -> None:
        source = "@asset\ndef a(): ...\ndef plain(): ...\n@b.task(x=1)  # note\n@other\nasync def é(): ...\n"
        assert self._parse(source) == [("a", 2, ["asset"]), ("é", 6, ["b.task(x=1)", "other"])]

    def test_a_decorator_may_span_lines(self) -> None:
        assert self._parse("@asset(\n  inputs={'é': x},  # why\n)\ndef a(): ...\n") == [
            ("a", 4, ["asset(inputs={'é': x})"])
        ]

    def test_it_finds_nested_functions_so_that_none_vanishes(self) -> None:
        source = "if x:\n    @asset\n    def a(): ...\nclass C:\n    @asset\n    def b(self): ...\n"
        assert [found[0] for found in self._parse(source)] == ["a", "b"]

    def test_it_ignores_strings_and_comments(self) -> None:
        assert self._parse('"""\n@asset\ndef a(): ...\n"""\n# @asset\ndef b(): ...\n') == []

    def test_unusual_but_valid_code_hides_nothing(self) -> None:
        source = "def f():\n    return (1 +\n  2)\na = *[1],2\n@asset\ndef g(): ...\n"
        assert self._parse(source) == [("g", 6, ["asset"])]

    def test_a_syntax_error_does_not_raise(self) -> None:
        assert {found[0] for found in self._parse("@asset\ndef a():\n    return 1\n\nx = = (\n")} <= {"a"}

    def _parse(self, source: str) -> list[tuple[str, int, list[str]]]:
        return [
            (found.function, found.line, [ast.unparse(ast.parse(text)) for text in found.decorators])
            for found in type(self).parser(self.options).parse(source.encode())
        ]
