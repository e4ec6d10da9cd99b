"""`.barca/index/`: one file for each way of asking for the graph. Any damage only costs a rebuild."""

import contextlib
import marshal
import os
import sys
import time
from functools import partial
from importlib.util import find_spec
from typing import Any
from zlib import crc32

from barca_core.analysis.disk import SourceVersion
from barca_core.graph.graph import DroppedNode, GraphContents
from barca_core.model.digests import digest_of
from barca_core.model.errors import InfraError
from barca_core.model.nodes import Node, NodeGroup
from barca_core.model.packing import pack, unpack
from barca_core.model.problems import Problem
from barca_core.model.tuples import NamedTuple
from barca_core.project.discovery import walk
from barca_core.project.project import Project
from barca_core.project.stats import signature

_KEPT = 8


class IndexedGraph(NamedTuple):
    """A graph, with all that must be unchanged on disk for it to hold."""

    # The files that discovery found, and those of the whole project if others were named.
    found: list[str]
    everywhere: list[str] | None
    stamps: dict[str, SourceVersion]
    observations: tuple[Any, ...]
    verdicts: dict[str, bool]
    # `GraphContents`: all that every command needs, packed, and then its `parts` and `files`, marshalled.
    graph: bytes
    parts: bytes | memoryview
    files: bytes | memoryview

    def contents(self) -> GraphContents:
        nodes, named, groups, problems, dropped, sources, warnings = unpack(self.graph)
        groups, problems = [NodeGroup(*each) for each in groups], [Problem(*each) for each in problems]
        nodes, dropped = list(map(Node.of, nodes)), list(map(DroppedNode._make, dropped))
        parts, files = partial(marshal.loads, self.parts), partial(marshal.loads, self.files)
        return GraphContents(nodes, named, groups, problems, dropped, sources, warnings, parts, files)


def pieces(contents: GraphContents) -> tuple[bytes, bytes, bytes]:
    return pack(contents[:-2]), marshal.dumps(contents.parts()), marshal.dumps(contents.files())


class GraphIndex:
    """The cache of parsed graphs that earlier commands left on disk."""

    def __init__(self, project: Project, parsers: list[str], settings: str, question: str) -> None:
        """The parsers' targets and settings decide what is found in a file, and `question` all else about the graph."""
        self._project = project
        self._folder = os.path.join(project.home, "index")
        self._prefix = digest_of(sys.version, _code_signature(parsers), settings)[:16]
        self._name = f"{self._prefix}-{digest_of(question)[:16]}"

    def read(self) -> IndexedGraph | None:
        return self._read(self._name)

    def nearest(self) -> IndexedGraph | None:
        """The latest indexed for another question, whose files need no second scan."""
        return next((self._read(name) for name in self._latest() if name.startswith(self._prefix)), None)

    def write(self, indexed: IndexedGraph) -> None:
        """Commands work without an index, so failing to write one is no error."""
        # The two large pieces follow the rest as they are, so that neither reading nor writing copies them.
        head = marshal.dumps((*indexed[:-2], len(indexed.parts), len(indexed.files)))
        draft = f"{self._folder}/.{os.getpid()}-{time.monotonic_ns()}"
        try:
            self._project.make_folder(self._folder)
            with open(draft, "wb") as file:
                checksum = crc32(indexed.files, crc32(indexed.parts, crc32(head)))
                file.writelines([checksum.to_bytes(4), head, indexed.parts, indexed.files])
            os.replace(draft, f"{self._folder}/{self._name}")
            for name in self._latest()[_KEPT:]:
                os.unlink(f"{self._folder}/{name}")
        except (OSError, InfraError):
            with contextlib.suppress(OSError):
                os.unlink(draft)

    def _read(self, name: str) -> IndexedGraph | None:
        try:
            with open(f"{self._folder}/{name}", "rb", buffering=0) as file:
                data = memoryview(file.read())
        except OSError:
            return None
        if len(data) <= 4 or crc32(data[4:]).to_bytes(4) != data[:4]:
            return None
        *fields, parts_size, files_size = marshal.loads(data[4:])
        return IndexedGraph._make([*fields, data[-files_size - parts_size : -files_size], data[-files_size:]])

    def _latest(self) -> list[str]:
        try:
            return sorted(os.listdir(self._folder), key=lambda name: -os.stat(f"{self._folder}/{name}").st_mtime_ns)
        except OSError:
            return []


def _code_signature(targets: list[str]) -> str:
    """Changes whenever the analysis or a parser does, between releases too."""
    core = os.path.dirname(os.path.dirname(__file__))
    folders, paths = [f"{core}/analysis", f"{core}/graph"], [f"{core}/model/nodes.py"]
    for target in targets:
        if spec := find_spec(target.partition(":")[0].partition(".")[0]):
            folders += spec.submodule_search_locations or ()
            paths += [spec.origin] if spec.origin and os.path.isfile(spec.origin) else []
    paths += [f"{folder}/{name}" for folder in folders for name in walk(folder)]
    return " ".join(signature(os.stat(path)) for path in paths)
