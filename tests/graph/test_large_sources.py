"""Reading a project takes work in proportion to its size, whatever its shape, and a large one stays exact."""

import cProfile
import pstats

import pytest
from trees import Tree, lower_bound, returning

from barca_core.model.nodes import EVERYWHERE


def lines(template, count):
    return "".join(template.format(n=n, before=n - 1) + "\n" for n in range(1, count + 1))


def modules(template, count):
    return {f"m{n}": template.format(n=n, before=n - 1, after=(n + 1) % count) for n in range(count)}


# ruff: noqa: E501
# fmt: off
SHAPES = {
    "calls that each fill a table": lambda n: ("T1", "def f0(): pass\n" + lines("T{n} = {{}}\ndef f{n}():\n    T{n}[1] = f{before}()\nf{n}()", n), {}),
    "one name bound again and again": lambda n: ("x", "x = 0\n" + lines("x += {n}", n), {}),
    "a chain of aliases": lambda n: (f"A{n}", "A0 = []\n" + lines("A{n} = A{before}\nA{n}.append(1)", n), {}),
    "steps that register themselves": lambda n: ("R", "R = []\ndef add(f): R.append(f)\n" + lines("@asset\n@add\ndef s{n}(): return R", n), {}),
    "a ring of alike modules": lambda n: ("m0.f()", "import m0", modules("import m{after}\ndef f(): return m{after}.f()", n) | {"m0": "import m1\ndef f(): return -m1.f()"}),
    "a ring of pipelines": lambda n: ("1", "", modules("import barca, random, m{after}\nrandom.seed({n})\n@barca.asset\ndef s{n}(): pass", n)),
    "a chain of stars": lambda n: ("N1", f"from m{n - 1} import *", modules("from m{before} import *\nN{n} = abs(1)", n) | {"m0": ""}),
}
# fmt: on


@pytest.mark.parametrize("shape", SHAPES)
def test_three_times_the_source_takes_about_three_times_the_calls(tmp_path, monkeypatch, shape):
    lower_bound(monkeypatch, "LIMIT", 10)
    lower_bound(monkeypatch, "MOST_STEPS", 10)
    calls = []
    for size in (5, 60, 180):
        expression, above, others = SHAPES[shape](size)
        profile = cProfile.Profile()
        assert profile.runcall(returning(tmp_path / str(size), expression, above, **others).graph).problems == []
        calls.append(pstats.Stats(profile).total_calls)
    assert calls[2] < 3.6 * calls[1]


def test_past_the_bound_every_mutation_counts_but_no_other_function(tmp_path):
    library = (
        "T0 = {}\n" + lines("T{n} = dict(T{before})", 600) + "OTHER = []\nOTHER.append(41)\ndef unused(): return 51"
    )
    tree = returning(tmp_path, "a.T600", "import a", a=library)
    node = tree.node()
    assert node.holders == (EVERYWHERE,) and node.holds("a.py", 3)
    tree.replace("return 51", "return 52")
    assert tree.node().definition == node.definition
    tree.replace("append(41)", "append(42)")
    assert tree.node().definition != node.definition


def test_an_edit_in_a_large_cycle_is_explained_by_its_file(project):
    project.write("ring.py", "def f0(): return 41 or f600()\n" + lines("def f{n}(): return f{before}()", 600))
    project.pipeline("import ring\n@asset\ndef out(): return ring.f1()")
    assert project.get("out").value == 41
    project.replace("ring.py", "return 41", "return 42")
    assert "ring.py changed" in project.barca("why", "out", "--pretty").stdout
    assert project.get("out").value == 42


def test_a_name_is_found_among_many_stars(tmp_path):
    files = modules("__all__ = ['f{n}']\ndef f{n}(): return 'v{n}'", 150)
    tree = returning(tmp_path, "k.f70()", "import k", k="".join(f"from {name} import *\n" for name in files), **files)
    before = tree.node().definition
    tree.replace("'v71'", "0")
    assert tree.node().definition == before
    tree.replace("'v70'", "0")
    assert tree.node().definition != before


def test_a_computed_import_in_a_large_project_leaves_constants_usable(tmp_path):
    files = {f"{name}.py": text for name, text in modules("N = {n}", 120).items()}
    step = "import barca, importlib\nTRIES = 2\nM = importlib.import_module(str(1))\n@barca.asset(retries=TRIES)\ndef out(): return M"
    tree = Tree(tmp_path, {**files, "p.py": step})
    node = tree.node()
    assert node.retries == 2
    assert tree.write({"m7.py": "N = -7"}).node().definition != node.definition
