import marshal
import os
import subprocess
import sys

import pytest
from trees import Tree

from barca_core.model.errors import UsageError

STEP = "from barca import asset\n@asset\ndef f(): pass\n"
EVERYWHERE = ["p.py", "a/p.py", "a/b/p.py", "tests/p.py", "a/test_p.py", ".hidden/p.py", "build/p.py", "env/p.py"]

# Imports only from what the graph lists, as a worker does.
WORKER = """
import marshal, sys
from importlib import import_module
from importlib.machinery import ModuleSpec
modules, steps = marshal.load(sys.stdin.buffer)
class Listed:
    def find_spec(self, name, *_):
        return ModuleSpec(name, self, is_package=modules[name][0]) if name in modules else None
    def create_module(self, spec): pass
    def exec_module(self, module):
        if code := modules[module.__name__][1]:
            exec(marshal.loads(code), vars(module))
sys.meta_path.insert(0, Listed())
print([getattr(import_module(module), function)() for module, function in steps])
"""


def values(graph):
    assert graph.problems == []
    modules = {module.name: (module.is_package, module.code) for module in graph.modules(graph.nodes.values())}
    job = marshal.dumps((modules, [(node.module, node.function) for node in graph.nodes.values()]))
    return (
        subprocess.run([sys.executable, "-c", WORKER], input=job, stdout=subprocess.PIPE, cwd="/")
        .stdout.decode()
        .strip()
    )


def step(imports, value="N"):
    return f"from barca import asset\n{imports}\n@asset\ndef f(): return {value}\n"


@pytest.mark.parametrize(
    ("settings", "arguments", "files"),
    [
        ("", [], ["a/b/p.py", "a/p.py", "p.py"]),
        ("", ["a/"], ["a/b/p.py", "a/p.py"]),
        ("", ["tests/p.py", "p.py", "./p.py"], ["tests/p.py", "p.py"]),
        ("exclude = ['a/b']", [], ["a/p.py", "p.py"]),
        ("exclude = ['a/*.py']", ["."], ["a/b/p.py", "p.py"]),
        ("exclude = ['**/p.py']", ["a/p.py"], ["a/p.py"]),
        ("include = ['tests/**', 'a/[s-t]*.py']", [], ["a/test_p.py", "tests/p.py"]),
        ("include = ['a/**/*.py']\nexclude = ['**/test_*']", [], ["a/b/p.py", "a/p.py"]),
    ],
)
def test_which_files_are_read(tmp_path, settings, arguments, files):
    tree = Tree(
        tmp_path, {**dict.fromkeys(EVERYWHERE, STEP), "env/pyvenv.cfg": "", "barca.toml": f"[discovery]\n{settings}"}
    )
    os.symlink(tmp_path, tmp_path / "loop")
    os.symlink("gone", tmp_path / "dangling.py")
    assert [node.file for node in tree.graph(*arguments).nodes.values()] == files


@pytest.mark.parametrize(("argument", "said"), [("pp.py", r"Did you mean 'p\.py'"), ("../other.py", "outside")])
def test_a_wrong_file_argument_is_a_usage_error(tmp_path, argument, said):
    tree = Tree(tmp_path / "root", {"p.py": STEP, "../other.py": STEP})
    with pytest.raises(UsageError, match=said):
        tree.graph(argument)


def test_a_named_file_brings_the_files_of_its_inputs(tmp_path):
    consumer = "from barca import *\nimport a\n@asset(inputs={'x': a.f, 'y': asset_ref('b.py:f')})\ndef g(x, y): pass"
    graph = Tree(tmp_path, {"a.py": STEP, "flows/b.py": STEP, "c.py": STEP, "flows/p.py": consumer}).graph(
        "p.py", cwd="flows"
    )
    assert list(graph.nodes) == ["a.py:f", "flows/b.py:f", "flows/p.py:g"]
    assert graph.chosen == ["flows/p.py:g"]


def test_an_input_imported_by_its_bare_name_names_the_right_import(tmp_path):
    report = "from barca import asset\nfrom sources import f\n@asset(inputs={'x': f})\ndef g(x): pass"
    [problem] = Tree(tmp_path, {"flows/sources.py": STEP, "flows/report.py": report}).graph().problems
    assert "from flows.sources import f" in problem.remediation


def test_an_input_may_come_through_a_package_that_re_exports_it(tmp_path):
    consumer = "from barca import asset\nfrom pkg import f\n@asset(inputs={'x': f})\ndef out(x): pass"
    tree = Tree(tmp_path, {"pkg/__init__.py": "from .f import f", "pkg/f.py": STEP, "p.py": consumer})
    assert tree.node().upstream == ["pkg/f.py:f"]


def test_each_folder_gets_its_own_helpers(tmp_path):
    files = {"helpers.py": "N = 0", "p.py": step("from helpers import N")}
    for number, folder in enumerate(["east", "west"], 1):
        files |= {f"{folder}/helpers.py": "from base import N", f"{folder}/base.py": f"N = {number}"}
        files |= {f"{folder}/p.py": step("import helpers", "helpers.N")}
    graph = Tree(tmp_path, files).graph()
    assert values(graph) == "[1, 0, 2]"
    assert len({node.definition for node in graph.nodes.values()}) == 3


@pytest.mark.parametrize(
    "files",
    [
        {"2024-load/my pipeline.v2.py": step("from .a import N"), "2024-load/a.py": "N = 7"},
        {"json.py": step("N = 7")},
        {"os.py": step("import os", "len(os.sep) * 7")},
        {"email/p.py": step("import email.utils\nfrom a import N"), "email/a.py": "N = 7"},
        {"flows/pytest.py": step("import pytest", "7 * hasattr(pytest, 'fixture')")},
        {"flows.py": "N = 1", "flows/p.py": step("N = 7")},
        {"__init__.py": step("N = 7")},
        {"pkg/__init__.py": step("from . import a", "a.N"), "pkg/a.py": "N = 7"},
        {
            "src/pkg/p.py": step("from pkg.a import T\nfrom . import b", "T[0]"),
            "src/pkg/a.py": "T = []",
            "src/pkg/b.py": "from .a import T\nT.append(7)",
        },
        {
            "src/pkg/p.py": step("from src.pkg.a import T\nfrom . import b", "T[0]"),
            "src/pkg/a.py": "T = []",
            "src/pkg/b.py": "from .a import T\nT.append(7)",
        },
        {"p.py": step("def g():\n    from lib.deep import a\n    return a.N", "g()"), "lib/deep/a.py": "N = 7"},
    ],
)
def test_any_layout_can_be_imported_from_the_listed_modules(tmp_path, files):
    assert values(Tree(tmp_path, files).graph()) == "[7]"


def test_modules_hold_the_bytes_that_were_hashed(tmp_path):
    tree = Tree(tmp_path, {"p.py": step("from a import N"), "a.py": "N = 7", "unrelated.py": ""})
    tree.graph()
    graph = tree.graph()
    tree.write({"a.py": "N = 8"}).graph()
    assert values(graph) == "[7]"
    assert graph.sources == [str(tmp_path / "a.py"), str(tmp_path / "p.py")]
