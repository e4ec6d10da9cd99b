"""`.barca/index/`: one file for each way of asking for the graph. Any damage only costs a rebuild."""

import contextlib
import marshal
import os
import sys
import time
from importlib.util import find_spec
from typing import Any, NamedTuple
from zlib import crc32

from barca_core.analysis.disk import Stamp
from barca_core.graph.graph import Contents, Dropped
from barca_core.model.digests import digest_of
from barca_core.model.errors import InfraError
from barca_core.model.nodes import Node, NodeGroup
from barca_core.model.packing import pack, unpack
from barca_core.model.problems import Problem
from barca_core.project.discovery import walk
from barca_core.project.project import Project
from barca_core.project.stats import signature

_KEPT = 8


class Snapshot(NamedTuple):
    """A graph, with all that must be unchanged on disk for it to hold."""

    # The files that discovery found, and those of the whole project if they were needed though others were named.
    found: list[str]
    everywhere: list[str] | None
    stamps: dict[str, Stamp]
    observations: tuple[Any, ...]
    verdicts: dict[str, bool]
    # `Contents`, in pieces.
    graph: bytes
    parts: bytes
    files: bytes

    def contents(self) -> Contents:
        nodes, named, groups, problems, dropped, sources, warnings = unpack(self.graph)
        groups, problems = [NodeGroup(*each) for each in groups], [Problem(*each) for each in problems]
        nodes, dropped = list(map(Node.of, nodes)), list(map(Dropped._make, dropped))
        return Contents(nodes, named, groups, problems, dropped, sources, warnings, self.parts, self.files)


def pieces(contents: Contents) -> tuple[bytes, bytes, bytes]:
    return pack(contents[:-2]), contents.parts, contents.files


class Index:
    """The snapshots of a project's graph that earlier commands left."""

    def __init__(self, project: Project, parsers: list[str], settings: str, question: str) -> None:
        """The parsers' targets and settings decide what is found in a file, and `question` all else about the graph."""
        self._project = project
        self._folder = os.path.join(project.home, "index")
        self._prefix = digest_of(sys.version, _code_signature(parsers), settings)[:16]
        self._name = f"{self._prefix}-{digest_of(question)[:16]}"

    def read(self) -> Snapshot | None:
        return self._read(self._name)

    def nearest(self) -> Snapshot | None:
        """The latest snapshot for another question, whose files need no second scan."""
        return next((self._read(name) for name in self._latest() if name.startswith(self._prefix)), None)

    def write(self, snapshot: Snapshot) -> None:
        """Commands work without an index, so failing to write one is no error."""
        data = marshal.dumps(tuple(snapshot))
        draft = f"{self._folder}/.{os.getpid()}-{time.monotonic_ns()}"
        try:
            self._project.make_folder(self._folder)
            with open(draft, "wb") as file:
                file.write(crc32(data).to_bytes(4))
                file.write(data)
            os.replace(draft, f"{self._folder}/{self._name}")
            for name in self._latest()[_KEPT:]:
                os.unlink(f"{self._folder}/{name}")
        except (OSError, InfraError):
            with contextlib.suppress(OSError):
                os.unlink(draft)

    def _read(self, name: str) -> Snapshot | None:
        try:
            with open(f"{self._folder}/{name}", "rb", buffering=0) as file:
                data = memoryview(file.read())
        except OSError:
            return None
        if len(data) <= 4 or crc32(data[4:]).to_bytes(4) != data[:4]:
            return None
        return Snapshot(*marshal.loads(data[4:]))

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
