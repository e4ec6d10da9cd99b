"""What every parser must do.

class TestMine(ParserSuite):
    parser = MyParser
    path = "total.mine"
    source = same_meaning = other_meaning = mistaken = ...
    mistaken_line = 2
"""

import os
import shutil
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

from barca_core.graph.graph import Graph
from barca_core.graph.load import load_graph
from barca_core.host.interfaces import Options
from barca_core.host.registry import Entry, Registry
from barca_core.model.nodes import Node
from barca_core.model.packing import pack, unpack
from barca_core.model.providers import Provider
from barca_core.project.project import find_project


class ParserSuite:
    """The tests that a parser must pass. It is the only one loaded, so its nodes can have no inputs from others."""

    parser: ClassVar[Callable[[Options], Any]]
    options: ClassVar[Options] = {}
    # The name of a file, and content for it that declares one node.
    path: ClassVar[str]
    source: ClassVar[str]
    # The same node with other layout or comments, and one whose result could differ.
    same_meaning: ClassVar[str]
    other_meaning: ClassVar[str]
    # Content with a mistake, and the line of that.
    mistaken: ClassVar[str]
    mistaken_line: ClassVar[int]

    def test_it_finds_the_node_and_its_source(self, tmp_path: Path) -> None:
        graph = self._graph(tmp_path, {self.path: self.source})
        [node] = graph.nodes.values()
        assert (graph.problems, node.file) == ([], self.path)
        assert graph.source(node).strip() and graph.source(node) in self.source
        assert str(tmp_path / self.path) in graph.sources

    def test_the_digest_follows_meaning(self, tmp_path: Path) -> None:
        first, same, other = (
            self._node(tmp_path, text).definition for text in (self.source, self.same_meaning, self.other_meaning)
        )
        assert first == same != other

    def test_a_copy_of_the_project_has_the_same_node(self, tmp_path: Path) -> None:
        assert self._node(tmp_path / "a", self.source) == self._node(tmp_path / "é b", self.source)

    def test_what_it_noted_changes_nothing(self, tmp_path: Path) -> None:
        self._node(tmp_path, self.source)
        edited = self._node(tmp_path, self.other_meaning)
        shutil.rmtree(tmp_path / ".barca")
        assert self._node(tmp_path, self.other_meaning) == edited

    def test_a_worker_can_get_the_callable_without_the_file(self, tmp_path: Path) -> None:
        graph = self._graph(tmp_path, {self.path: self.source})
        [node] = graph.nodes.values()
        os.remove(tmp_path / self.path)
        sent = Node.of(unpack(pack(node)))
        assert sent == node
        if node.runner:
            module, _, attribute = node.runner.partition(":")
            assert callable(getattr(import_module(module), attribute)(sent))
        else:
            assert graph.modules([node])[0].code

    def test_a_mistake_has_its_line_and_spares_other_files(self, tmp_path: Path) -> None:
        graph = self._graph(tmp_path, {self.path: self.source, f"drafts/{self.path}": self.mistaken})
        assert [(each.file, each.line) for each in graph.problems] == [(f"drafts/{self.path}", self.mistaken_line)]
        assert [node.file for node in graph.sound()] == [self.path]

    def test_a_file_that_declares_nothing_is_left_alone(self, tmp_path: Path) -> None:
        graph = self._graph(tmp_path, {self.path: "", f"other/{self.path}": b"\xff\x00("})
        assert (graph.nodes, graph.problems) == ({}, [])

    def test_a_file_that_is_cut_short_raises_nothing(self, tmp_path: Path) -> None:
        cuts = range(0, len(self.source), len(self.source) // 100 + 1)
        self._graph(tmp_path, {f"cut{cut}/{self.path}": self.source[:cut] for cut in cuts})

    def _node(self, root: Path, text: str) -> Node:
        [node] = self._graph(root, {self.path: text}).nodes.values()
        return node

    def _graph(self, root: Path, files: dict[str, Any]) -> Graph:
        for name, content in {"barca.toml": "", **files}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        parser: Any = type(self).parser
        provider = Provider("tested", f"{parser.__module__}:{parser.__name__}", (Path(self.path).suffix,))
        registry = Registry([Entry("parser", provider, "tested", "tested")], {"tested": self.options})
        return load_graph(find_project(str(root)), registry)
