"""What a parser finds in one file, before any name is resolved."""

from typing import NamedTuple


class Declaration(NamedTuple):
    function: str
