"""The interface of a parser, which turns files into nodes. docs/parser-plugins.md explains it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Protocol

from barca_core.analysis.decorators import read_decorators
from barca_core.analysis.sources import Sources
from barca_core.model.digests import digest_of
from barca_core.model.problems import Invalid, Problem
from barca_core.model.specs import Code, GroupSpec, ModuleSpec, NodeRef, NodeSpec, Parameter, Parsed, Signature

__all__ = [
    "Code",
    "FileParser",
    "GroupSpec",
    "Invalid",
    "ModuleSpec",
    "NodeRef",
    "NodeSpec",
    "Parameter",
    "Parsed",
    "Parser",
    "Problem",
    "Signature",
    "Sources",
    "digest_of",
    "read_decorators",
]


class Parser(Protocol):
    """Finds the nodes in the files whose suffixes its provider claims. It is built with its table of settings."""

    def parse(self, paths: Sequence[str], sources: Sources) -> Parsed:
        """The nodes of these files, whose paths are from the root. Mistakes in them are returned, not raised."""


class FileParser(ABC):
    """A base class for a parser that can read each file by itself."""

    @abstractmethod
    def parse_file(self, path: str, text: str, sources: Sources) -> Iterable[NodeSpec]:
        """The nodes of one file, if it has any. Raise `Invalid` for a mistake."""

    def parse(self, paths: Sequence[str], sources: Sources) -> Parsed:
        nodes: list[NodeSpec] = []
        problems = []
        for path in paths:
            try:
                nodes += self.parse_file(path, sources.text(path), sources)
            except Invalid as invalid:
                problems.append(invalid.problem(path))
        return Parsed(nodes, problems)
