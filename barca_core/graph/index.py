"""`.barca/index/`: one file for each way of asking for the graph. Any damage only costs a rebuild."""

import contextlib
import marshal
import os
import sys
import time
from typing import Any, NamedTuple
from zlib import crc32

from barca_core.analysis.disk import Stamp
from barca_core.graph.graph import Contents
from barca_core.graph.problems import Problem
from barca_core.model.digests import digest_of
from barca_core.model.errors import InfraError
from barca_core.model.nodes import Node, NodeGroup
from barca_core.model.packing import pack, unpack
from barca_core.project.project import Project
from barca_core.project.stats import signature

_KEPT = 8


class Record(NamedTuple):
    # The files that discovery found.
    found: list[str]
    stamps: dict[str, Stamp]
    observations: tuple[Any, ...]
    verdicts: dict[str, bool]
    # `Contents`, in pieces.
    graph: bytes
    parts: bytes
    modules: bytes
    files: bytes

    def contents(self) -> Contents:
        nodes, named, groups, problems, dropped, sources = unpack(self.graph)
        groups, problems = [NodeGroup(*each) for each in groups], [Problem(*each) for each in problems]
        return Contents(list(map(Node.of, nodes)), named, groups, problems, dropped, sources, *self[-3:])


def pieces(contents: Contents) -> tuple[bytes, bytes, bytes, bytes]:
    return pack(contents[:-3]), contents.parts, contents.modules, contents.files


class Index:
    def __init__(self, project: Project, scanner: str, question: str) -> None:
        """`scanner` is what the facts of a file depend on beside its content, and `question` what the graph does."""
        self._project = project
        self._folder = os.path.join(project.home, "index")
        self._prefix = digest_of(sys.version, _own_code(), scanner)[:16]
        self._name = f"{self._prefix}-{digest_of(question)[:16]}"

    def read(self) -> Record | None:
        return self._read(self._name)

    def nearest(self) -> Record | None:
        """The latest record for another question, whose files need no second scan."""
        return next((self._read(name) for name in self._latest() if name.startswith(self._prefix)), None)

    def write(self, record: Record) -> None:
        """Commands work without an index, so failing to write one is no error."""
        data = marshal.dumps(tuple(record))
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

    def _read(self, name: str) -> Record | None:
        try:
            with open(f"{self._folder}/{name}", "rb", buffering=0) as file:
                data = memoryview(file.read())
        except OSError:
            return None
        if len(data) <= 4 or crc32(data[4:]).to_bytes(4) != data[:4]:
            return None
        return Record(*marshal.loads(data[4:]))

    def _latest(self) -> list[str]:
        try:
            return sorted(os.listdir(self._folder), key=lambda name: -os.stat(f"{self._folder}/{name}").st_mtime_ns)
        except OSError:
            return []


def _own_code() -> str:
    """Changes whenever the analysis does, between releases too."""
    core = os.path.dirname(os.path.dirname(__file__))
    paths = [
        f"{core}/{layer}/{name}" for layer in ("analysis", "graph") for name in sorted(os.listdir(f"{core}/{layer}"))
    ]
    return " ".join(signature(os.stat(path)) for path in (*paths, f"{core}/model/nodes.py") if path.endswith(".py"))
