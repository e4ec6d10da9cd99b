import sys

import pytest
from trees import returning


def install(tree, name, version, *requires, module=None, source=""):
    for old in tree.root.glob(f"../site/{name}-*.dist-info"):
        old.rename(old.with_name(f"{name}-{version}.dist-info"))
    lines = "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
    module = module or f"{name}/__init__.py"
    info = f"../site/{name}-{version}.dist-info"
    metadata = f"Name: {name}\nVersion: {version}\n{lines}\nVersion: in the description"
    tree.write({f"{info}/METADATA": metadata, f"{info}/RECORD": f"{module},,\n", f"../site/{module}": source})


def parts(graph, node):
    found, pending = {}, [node.definition]
    while pending:
        part = graph.part(pending.pop())
        found.setdefault(part.name, part)
        pending += part.children
    return found


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site"), *sys.path])
    return tmp_path / "root"


@pytest.mark.parametrize(
    ("upgraded", "counts"),
    [("fx_dist", True), ("base", True), ("fast", True), ("docs", False), ("old", False), ("unused", False)],
)
def test_a_version_counts_if_a_reached_package_requires_it(root, upgraded, counts):
    tree = returning(root, "fx.rate()", "import fx, unused")
    packages = {
        "fx_dist": ["Base[speed] >=1", "docs; extra == 'docs'", "old; python_version < '3'", "barca-core"],
        "base": ["fx-dist", "fast; extra == 'speed'"],
        **{name: [] for name in ("fast", "docs", "old", "unused")},
    }
    for name, requires in packages.items():
        install(tree, name, "1", *requires, module=f"{name.removesuffix('_dist')}.py")
    before = tree.node().definition
    install(tree, upgraded, "2", *packages[upgraded], module=f"{upgraded.removesuffix('_dist')}.py")
    assert (tree.node().definition != before) == counts
    assert "barca-core" not in parts(tree.graph(), tree.node())


def test_a_package_that_appears_or_is_shadowed_counts(root):
    tree = returning(root, "HAVE", "try:\n    import fx\n    HAVE = fx.N\nexcept ImportError:\n    HAVE = 0")
    digests = [tree.node().definition]
    install(tree, "fx", "1")
    digests.append(tree.node().definition)
    digests.append(tree.write({"fx.py": "N = 1"}).node().definition)
    assert len(set(digests)) == 3


def test_versions_can_be_left_out(root):
    tree = returning(root, "fx.N", "import fx").write({"barca.toml": "[cache]\npackages = false"})
    install(tree, "fx", "1")
    before = tree.node().definition
    install(tree, "fx", "2")
    assert tree.node().definition == before


def test_an_editable_install_is_followed_like_project_code(root):
    tree = returning(root, "fx.N", "import fx")
    install(tree, "fx", "1", module="fx.pth")
    before = tree.write({"../site/fx/__init__.py": "N = 1"}).node().definition
    assert tree.write({"../site/fx/__init__.py": "N = 1\nM = 1"}).node().definition == before
    assert tree.write({"../site/fx/__init__.py": "N = 2"}).node().definition != before


def test_parts_name_what_a_step_reaches(root):
    tree = returning(
        root, "even(fx)", "import fx\nfrom a import even", a="def even(n): odd(n)\ndef odd(n): even(N)\nN = 1"
    )
    install(tree, "fx", "1.5")
    found = parts(tree.graph(), tree.node())
    assert set(found) == {"p.py:out", "a.py:even", "a.py:odd", "a.py:N", "cycle", "fx", "Python"}
    assert (found["fx"].own, found["a.py:odd"].text) == ("1.5", "def odd(n): even(N)")
    assert found["Python"].own == f"{sys.version_info.major}.{sys.version_info.minor}"


def test_classes_cover_the_code_and_the_place_of_what_a_pickle_could_name(root):
    tree = returning(root, "a.plain()", "import a", a="def plain(): pass\nclass A:\n    n = 41")
    assert tree.node().classes == ""
    tree.replace("a.plain()", "a.A()")
    seen = [tree.node().classes]
    tree.replace("41", "42")
    seen.append(tree.node().classes)
    (root / "a.py").rename(root / "b.py")
    tree.replace("import a\n", "import b as a\n")
    assert len({"", *seen, tree.node().classes}) == 4


@pytest.mark.parametrize(
    ("helper", "holders", "remembers"),
    [
        ("N = 2\nM = N * 2\ndef f(n=M): return open('x')", [], []),
        ("C = open('x').read()\nD = open('y').read()\ndef f(): return C", [1], []),
        ("from os import environ\nC = environ['X']\ndef f(): return C", [2], []),
        ("from functools import cache\n@cache\ndef f(): return open('x')", [2], [2]),
        ("from functools import cache\ndef g(): return open('x')\nf = cache(g)", [2, 3], [2]),
        ("C = None\ndef f():\n    global C\n    C = C or open('x')", [2], [2]),
        ("C = {}\ndef f(): return C.setdefault(1, open('x'))", [2], [2]),
        ("C = {}\ndef keep(c): c[1] = open('x')\ndef f(): keep(C)", [3], [3]),
        ("def f(c={}): c[1] = open('x')", [1], [1]),
        ("class A:\n    def get(self): self.c = open('x')\nONE = A()\ndef f(): ONE.get()", [1, 3], [1]),
        ("class A:\n    def get(self): self.c = open('x')\ndef f(): A().get()", [], []),
        (
            "def memo(g):\n    c = {}\n    def h(*a, **k): return c.setdefault(1, g())\n    return h\n"
            "@memo\ndef f(): open('x')",
            [1, 5],
            [1, 5],
        ),
        ("def twice(g): return lambda: g() * 2\n@twice\ndef f(): open('x')", [2], []),
    ],
)
def test_holders_are_the_statements_whose_reads_outlive_a_step(root, helper, holders, remembers):
    tree = returning(root, "f()", "from a import f", a=helper)
    node = tree.node()
    assert [line for file, line, _ in node.holders if file == "a.py"] == holders
    assert [line for module in tree.graph().modules([node]) for line, _ in module.remembers] == remembers


def test_effects_are_the_imported_modules_that_change_something_outside_themselves(root):
    helpers = {
        "own": "T = []\nT.append(1)",
        "seeds": "import random\nrandom.seed(1)",
        "patches": "import own\nown.T = 1",
    }
    tree = returning(root, "1", "import own, via", via="import seeds, patches", unimported=helpers["seeds"], **helpers)
    assert tree.node().effects == ("patches", "seeds")
