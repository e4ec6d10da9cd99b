"""The default parser: it finds decorated functions with tree-sitter, even in a file with a syntax error."""

from barca_core.plugin import Provider, hookimpl


@hookimpl
def barca_parsers() -> list[Provider]:
    return [Provider("treesitter", "barca_treesitter.parser:TreeSitterParser", priority=0)]
