import os
import subprocess
import sys
import time
from unittest import mock

import pytest
from trees import Tree, installed, returning

from barca_core.analysis import scan
from barca_core.host.registry import Entry, Registry
from barca_core.model.providers import Provider
from barca_treesitter.parser import PythonParser

STEP = "from barca import asset\n@asset\ndef f(): pass\n"


class Prefixed(PythonParser):
    """Gives every node an id with a prefix."""

    def __init__(self, options):
        self.prefix = options["prefix"]

    def parse(self, paths, sources):
        parsed = super().parse(paths, sources)
        return parsed._replace(nodes=[each._replace(options={"id": self.prefix + each.name}) for each in parsed.nodes])


def prefixed(**options):
    entry = Entry("parser", Provider("names", f"{__name__}:Prefixed", (".py",)), "names", "test")
    return Registry([*installed().entries, entry], {"names": options})


def test_another_parser_and_its_settings_decide_what_the_nodes_are(tmp_path):
    tree = Tree(tmp_path, {"p.py": STEP})
    assert list(tree.graph().nodes) == ["p.py:f"]
    assert list(tree.graph(registry=prefixed(prefix="my_")).nodes) == ["my_f"]
    assert list(tree.graph(registry=prefixed(prefix="our_")).nodes) == ["our_f"]


def test_only_a_file_with_new_content_is_scanned_again(tmp_path):
    tree = Tree(tmp_path, dict.fromkeys(["a.py", "b.py", "c.py"], STEP))
    tree.graph()
    with mock.patch.object(scan, "scan", wraps=scan.scan) as scanned:
        tree.write({"a.py": STEP, "b.py": STEP + "N = 1"}).graph()
        tree.graph("c.py")
    assert scanned.call_count == 1


def test_an_unchanged_project_loads_without_the_analysis(tmp_path):
    returning(tmp_path, "pandas", "import pandas")
    script = (
        "import sys; from trees import *; from pathlib import Path;"
        "assert load_graph(find_project(sys.argv[1]), installed()).nodes;"
        "print(*(name in sys.modules for name in ('barca_treesitter.parser', 'barca_core.graph.build')))"
    )
    command = [sys.executable, "-c", script, tmp_path]
    runs = [subprocess.check_output(command, cwd=os.path.dirname(__file__), text=True).split() for _ in range(2)]
    assert runs == [["True", "True"], ["False", "False"]]


@pytest.mark.parametrize("wait", [0, 0.06])
def test_an_edit_with_the_old_size_and_time_is_seen(tmp_path, wait):
    tree = returning(tmp_path, "41")
    time.sleep(wait)
    before, stat = tree.node().definition, os.stat(tmp_path / "p.py")
    tree.replace("41", "42")
    os.utime(tmp_path / "p.py", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert tree.node().definition != before


def test_files_that_appear_go_or_become_pipelines_are_seen(tmp_path):
    tree = Tree(tmp_path, {"a.py": STEP, "b.py": ""})
    tree.graph()
    assert len(tree.write({"b.py": STEP}).graph().nodes) == 2
    assert len(tree.write({"deep/c.py": STEP}).graph().nodes) == 3
    (tmp_path / "a.py").unlink()
    assert len(tree.graph().nodes) == 2


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"out", b"oux")]
)
def test_a_damaged_index_is_rebuilt(tmp_path, damage):
    tree = returning(tmp_path, "1")
    node = tree.node()
    [path] = (tmp_path / ".barca/index").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert tree.node() == node


def test_the_graph_loads_where_no_index_can_be_written(tmp_path):
    assert Tree(tmp_path, {"p.py": STEP, ".barca": "a file"}).graph().nodes


def test_the_index_stays_small_and_is_not_made_for_nothing(tmp_path):
    tree = Tree(tmp_path, {"helper.py": ""})
    tree.graph()
    assert not (tmp_path / ".barca").exists()
    for number in range(12):
        tree.write({f"p{number}.py": STEP}).graph(f"p{number}.py")
    assert len(os.listdir(tmp_path / ".barca/index")) == 8


@pytest.mark.filterwarnings("ignore:.*fork")
def test_scanning_in_two_processes_gives_the_same_graph(tmp_path):
    files = {f"p{number}.py": f"{STEP}# {'.' * 30_000}\nN = {number}" for number in range(6)}
    assert Tree(tmp_path / "a", files).graph(may_fork=True).nodes == Tree(tmp_path / "b", files).graph().nodes
