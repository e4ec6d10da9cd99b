"""The interface of a parser."""

from collections.abc import Sequence
from typing import Protocol

from barca_core.model.declarations import Declaration


class Parser(Protocol):
    def parse(self, source: bytes) -> Sequence[Declaration]:
        """The decorated functions of a file, even if it has a syntax error."""
