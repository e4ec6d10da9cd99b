"""The parser for Python files. Python's own parser reads them, and tree-sitter those with a syntax error."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_parsers() -> list[Provider]:
    return [Provider("treesitter", "barca_treesitter.parser:PythonParser", claims=(".py",), priority=0)]
