"""No edit here can change what `out` returns, so none may change its digest."""

import shutil

import pytest
from trees import Tree, pipeline, returning

TIMED = """
import functools, logging
log = logging.getLogger(__name__)
TIMES = []
def timed(f):
    @functools.wraps(f)
    def wrapper(*args, **kwargs):
        TIMES.append(f.__name__)
        log.info("called")
        return f(*args, **kwargs)
    return wrapper
"""


def case(name, expression, above, old, new, **others):
    return pytest.param(expression, above, old, new, others, id=name)


# ruff: noqa: E501
# fmt: off
CASES = [
    case("spelling of literals", "N", "N = (0x10, u'a' 'b', 1_0.0)", "0x10, u'a' 'b', 1_0.0", '16, "ab", 1e1'),
    case("an f-string is split", "f'a{N}b'", "N = 1", "f'a{N}b'", "'a' f'{N}' 'b'"),
    case("form of an import", "a.f()", "import a\nimport a as b", "a.f()", "b.f()", a="def f(): pass"),
    case("unused import", "1", "# here", "# here", "import pandas, a", a="X = [1]\nX.append(2)"),
    case("unused name behind a star", "N", "from a import *", "41", "42", a="N = 1\nM = 41"),
    case("name that __all__ leaves out", "abs(1)", "from a import *", "41", "42", a="__all__ = []\ndef abs(n): return 41"),
    case("overwritten definition", "f()", "def f(): return 41\ndef f(): return 1", "41", "42"),
    case("later value of a name", "B", "A = 1\nB = A\nA = 41", "41", "42"),
    case("another with-block's file", "A", "with open('a') as f:\n    A = f.read()\nwith open('41') as f:\n    B = f.read()", "41", "42"),
    case("another loop's variable", "A", "A = []\nB = []\nfor n in [1]:\n    A.append(n)\nfor n in [41]:\n    B.append(n)", "41", "42"),
    case("main block", "T", "T = []\nif __name__ == '__main__':\n    T.append(41)", "41", "42"),
    case("import for a type checker", "1", "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import a", "41", "42", a="import random\nrandom.seed(41)"),
    case("print and logging at import", "1", "import logging\nprint(41)\nlogging.basicConfig(level=41)\nlog = logging.getLogger('x')\nlog.info(41)", "41", "42"),
    case("another use of a logger", "log.info(1)", "import logging\nlog = logging.getLogger('x')\nlog.info(41)", "41", "42"),
    case("mutation of another value", "A", "A = []\nB = []\nB.append(41)", "41", "42"),
    case("independent mutations swap", "(A, B)", "A = []\nB = []\nA.append(1)\nB.append(2)", "A.append(1)\nB.append(2)", "B.append(2)\nA.append(1)"),
    case("independent imports swap", "(a.T, b.T)", "import a\nimport b", "a\nimport b", "b\nimport a", a="T = {}\nT[1] = 1", b="T = {}\nT[2] = 2"),
    case("patch in a module that is not imported", "a.N", "import a", "41", "42", a="N = 1", q="import a, barca\na.N = 41"),
    case("patch of another name", "a.N", "import a\na.M = 41", "41", "42", a="N = 1\nM = 1"),
    case("another reader of a dict", "C", "C = {'a': 1}\ndef twice(c): return c['a'] * 41\nB = twice(C)", "41", "42"),
    case("a copy of a list", "C", "C = [1]\nB = sorted(C)[:41]\nD = C.copy()", "41", "42"),
    case("a reader with a list of its own", "C", "C = [1]\ndef f(c):\n    rows = []\n    for n in c:\n        rows.append(n + 41)\n    return rows\nB = f(C)", "41", "42"),
    case("another instance", "A.n", "class P:\n    def __init__(self, n): self.n = n\nA = P(1)\nB = P(41)", "41", "42"),
    case("another subclass", "A().n", "class Base: pass\nclass A(Base): n = 1\nclass B(Base): n = 41", "41", "42"),
    case("a dataclass that is not used", "1", "import dataclasses, random\n@dataclasses.dataclass\nclass A:\n    def f(self): random.seed(41)", "41", "42"),
    case("another function with the same decorator", "f()", TIMED + "@timed\ndef f(): return 1\n@timed\ndef g(): return 41", "41", "42"),
    case("another cached function", "f()", "from functools import cache\n@cache\ndef f(): return 1\n@cache\ndef g(): return 41", "41", "42"),
    case("a registered function that is called directly", "f()", "R = {}\ndef add(h):\n    R[h.__name__] = h\n    return h\ndef f(): return 1\nadd(f)\n@add\ndef g(): return 41", "41", "42"),
    case("a table of functions", "T", "import random\nT = {}\ndef f(): random.seed(41)\nTABLE = dict(f=f)", "41", "42"),
    case("a group", "1", "import random\n@task\ndef t(): random.seed(41)\ng = group('G', members=[t], output=t)", "41", "42"),
    case("another step with a registering decorator", "1", TIMED + "@asset\n@timed\ndef other(): return 41", "41", "42"),
    case("a frame that is built at import", "1", "import pandas as pd\nF = pd.read_csv('41')\nF['a'] = 1\nG = F.dropna().reset_index()", "41", "42"),
    case("name outside a getattr's prefix", "getattr(a, f'clean_{N}')()", "import a\nN = 'x'", "41", "42", a="def clean_x(): pass\ndef other(): return 41"),
    case("name beside a literal getattr", "getattr(a, 'N')", "import a", "41", "42", a="N = 1\nM = 41"),
    case("name beside a literal import_module", "importlib.import_module('a').N", "import importlib", "41", "42", a="N = 1\nM = 41"),
    case("name beside an import in a function", "f()", "def f():\n    import a\n    return a.N", "41", "42", a="N = 1\nM = 41"),
    case("module outside an import's prefix", "importlib.import_module(f'lib.{N}')", "import importlib\nN = 'a'", "41", "42", lib__a="", b="M = 41"),
    case("names hidden by every kind of local", "f(1)", "a = b = c = d = e = 41\ndef f(a):\n    try: b = [c for c in a]\n    except Exception as d: return d\n    return b, lambda e: e", "41", "42"),
    case("docstring of a helper in another file", "a.f()", "import a", "41", "42", a="'41'\ndef f(): '41'"),
    case("docstring of an inner function", "f()", "def f():\n    def g():\n        '41'\n    return g()", "41", "42"),
    case("a cycle's members swap", "f()", "def f(): g()\ndef g(): f()", "def f(): g()\ndef g(): f()", "def g(): f()\ndef f(): g()"),
    case("a function named in a query", "'select * from orders'", "def orders(): return 41", "41", "42"),
]
# fmt: on


@pytest.mark.parametrize(("expression", "above", "old", "new", "others"), CASES)
def test_an_edit_that_cannot_change_the_value_keeps_the_digest(tmp_path, expression, above, old, new, others):
    tree = returning(tmp_path, expression, above, **others)
    before = tree.node().definition
    tree.replace(old, new)
    assert tree.node().definition == before


@pytest.mark.parametrize(
    ("keywords", "counts"),
    [
        ("name='other', description='d', tags={'a': 'b'}, lock='db', weight=2, deterministic=False", False),
        ("retries=3, retry_backoff=1, timeout_seconds=5, freshness=Manual", False),
        ("cutoff=False, track_reads=True, env=[], serializer=None", False),
        ("serializer='pickle'", True),
        ("cutoff=True", True),
        ("env=['A']", True),
        ("files=['*.csv']", True),
        ("track_reads=False", True),
    ],
)
def test_only_keywords_that_can_change_a_result_count(tmp_path, keywords, counts):
    tree = returning(tmp_path, "1")
    before = tree.node().definition
    tree.replace("@asset\n", f"@asset({keywords})\n@sink('out.json')\n")
    assert (tree.node().definition != before) == counts


def test_keys_and_upstream_code_are_not_part_of_a_definition(tmp_path):
    tree = pipeline(
        tmp_path,
        """
        KEYS = [41]
        @asset
        def rows(): return 41
        @asset(inputs={"rows": rows}, partitions={"k": partitions(KEYS)})
        def out(rows, k): return rows
        """,
    )
    before = tree.node().definition
    tree.replace("41", "42")
    assert tree.node().definition == before


@pytest.mark.parametrize(
    ("expression", "counts"),
    [
        ("helpers.f()", False),
        ("logging.getLogger(__name__).info(1)", False),
        ("logging.getLogger(__name__).name", True),
        ("__name__", True),
        ("__file__", True),
        ("A.__module__", True),
        ("inspect.getfile(A)", True),
    ],
)
def test_moving_a_file_counts_only_if_the_code_asks_where_it_is(tmp_path, expression, counts):
    tree = returning(tmp_path, expression, "import helpers, inspect, logging\nclass A: pass", helpers="def f(): pass")
    before = tree.node().definition
    (tmp_path / "flows").mkdir()
    (tmp_path / "p.py").rename(tmp_path / "flows/q.py")
    assert (tree.node().definition != before) == counts


def test_renaming_a_helper_keeps_the_digest(tmp_path):
    tree = returning(tmp_path, "helpers.f()", "import helpers", helpers="def f(): pass")
    before = tree.node().definition
    (tmp_path / "helpers.py").rename(tmp_path / "tools.py")
    tree.replace("helpers", "tools")
    assert tree.node().definition == before


def test_a_copy_of_the_project_has_the_same_digests(tmp_path):
    tree = returning(tmp_path / "a", "__file__, A(), pandas", "import pandas, random\nclass A: pass\nrandom.seed(1)")
    node = tree.node()
    shutil.copytree(tmp_path / "a", tmp_path / "é b")
    assert Tree(tmp_path / "é b").node() == node


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    ],
)
def test_how_a_file_is_saved_changes_nothing(tmp_path, save):
    text = 'from barca import asset\n@asset(description="é",\n  retries=2)\ndef café():\n    return """é\n"""\n'
    tree = Tree(tmp_path, {"p.py": text})
    plain = tree.node("café")
    saved = tree.write({"p.py": save(text)}).node("café")
    assert (saved.definition, saved.description, saved.retries) == (plain.definition, "é", 2)


def test_a_digest_does_not_depend_on_which_other_files_are_read(tmp_path):
    other = "import barca, a, random\na.N = 2\nrandom.seed(1)\nclass B(a.A): pass\na.A.__subclasses__()"
    tree = returning(tmp_path, "M, A", "from a import N, A\nM = abs(N)", a="N = 1\nclass A: pass", q=other)
    assert tree.graph("p.py").find("out") == tree.node()
