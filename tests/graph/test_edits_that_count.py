"""Each edit here changes what `out` returns, as plain Python confirms, and so must change its digest."""

import subprocess
import sys

import pytest
from trees import lower_bound, returning

REGISTRY = "R = []\ndef add(f):\n    R.append(f)\n    return f\n"


def case(name, expression, above, old, new, **others):
    return pytest.param(expression, above, old, new, others, id=name)


# ruff: noqa: E501
# fmt: off
CASES = [
    case("re-export under another name", "g()", "from a import g", "41", "42", a="from b import f as g", b="def f(): return 41"),
    case("star of a star", "N", "from a import *", "41", "42", a="from b import *", b="N = 41"),
    case("__all__ gains a builtin's name", "abs(-1)", "from a import *", "['x']", "['x', 'abs']", a="__all__ = ['x']\nx = 1\ndef abs(n): return 9"),
    case("computed __all__", "abs(-1)", "from a import *", "['x']", "['abs']", a="__all__ = []\n__all__ += ['x']\nx = 1\ndef abs(n): return 9"),
    case("a star moves below an assignment", "N", "from a import *\nN = abs(2)", "from a import *\nN = abs(2)", "N = abs(2)\nfrom a import *", a="N = 1"),
    case("twin values swap", "(a.T, b.T)", "import a, b", "(a.T, b.T)", "(b.T, a.T)", a="T = []\nT.append(1)", b="T = []"),
    case("patched function runs at import", "a.T", "import a\na.f = a.g\na.f(41)", "41", "42", a="T = []\ndef f(n): pass\ndef g(n): T.append(n)"),
    case("a star is repeated", "N", "from a import *\nN = 2\n# here", "# here", "from a import *", a="N = 1"),
    case("two stars swap", "N", "from a import *\nfrom b import *", "a import *\nfrom b", "b import *\nfrom a", a="N = 1", b="N = 2"),
    case("two imports of one name swap", "N", "from a import N\nfrom b import N", "a import N\nfrom b", "b import N\nfrom a", a="N = 1", b="N = 2"),
    case("submodule of a namespace package", "lib.x.y.N", "import lib.x.y", "41", "42", lib__x__y="N = 41"),
    case("module behind an alias", "m.N", "import a\nm = a", "41", "42", a="N = 41"),
    case("module passed to a function", "read(a)", "import a\ndef read(m): return m.N", "41", "42", a="N = 41"),
    case("module __getattr__", "a.anything", "import a", "41", "42", a="def __getattr__(name): return 41"),
    case("module __dict__", "a.__dict__['N']", "import a", "41", "42", a="N = 41"),
    case("vars of a module", "vars(a)['N']", "import a", "41", "42", a="N = 41"),
    case("getattr with a default", "getattr(a, 'N', 0)", "import a", "M = 1", "N = 1", a="M = 1"),
    case("hasattr", "hasattr(a, 'N')", "import a", "M = 1", "N = 1", a="M = 1"),
    case("eval", "eval('N')", "N = 41", "41", "42"),
    case("eval that imports", "eval('__import__(\"a\").N')", "", "41", "42", a="N = 41"),
    case("exec that imports", "f()", "def f():\n    space = {}\n    exec('from a import N', space)\n    return space['N']", "41", "42", a="N = 41"),
    case("exec at import", "N", "N = 0\nexec('N = 41')", "41", "42"),
    case("globals written at import", "N", "globals()['N'] = 41", "41", "42"),
    case("globals updated at import", "N", "N = 0\nglobals().update(N=41)", "41", "42"),
    case("globals filled in a loop", "n_a", "for k in 'ab':\n    globals()[f'n_{k}'] = 41", "41", "42"),
    case("format with globals", "'{N}'.format(**globals())", "N = 41", "41", "42"),
    case("own entry in sys.modules", "getattr(sys.modules[__name__], 'N')", "import sys\nN = 41", "41", "42"),
    case("other entry in sys.modules", "sys.modules['a'].N", "import sys, a", "41", "42", a="N = 41"),
    case("a function's __globals__", "f.__globals__['N']", "from a import f", "41", "42", a="N = 41\ndef f(): pass"),
    case("the caller's globals", "peek()", "from a import peek\nN = 41", "41", "42", a="import sys\ndef peek(): return sys._getframe(1).f_globals['N']"),
    case("computed import", "import_module(NAME).N", "from importlib import import_module\nNAME = 'a'", "41", "42", a="N = 41"),
    case("import with a prefix", "importlib.import_module(f'lib.{X}').N", "import importlib\nX = 'a'", "41", "42", lib__a="N = 41"),
    case("import_module under another name", "load('a').N", "from importlib import import_module as load", "41", "42", a="N = 41"),
    case("relative import_module", "f()", "from lib.a import f", "41", "42", lib__a="import importlib\ndef f(): return importlib.import_module('.b', __package__).N", lib__b="N = 41"),
    case("__import__", "__import__('lib.a').a.N", "", "41", "42", lib__a="N = 41"),
    case("plugins loaded in a loop", "[f() for f in R]", "import importlib\nfrom reg import R\nfor n in ['a']:\n    importlib.import_module('lib.' + n)", "41", "42", reg=REGISTRY, lib__a="from reg import add\n@add\ndef f(): return 41"),
    case("registry filled by an import in a function", "load()", "from reg import R\ndef load():\n    import a\n    return [f() for f in R]", "41", "42", reg=REGISTRY, a="from reg import add\n@add\ndef f(): return 41"),
    case("registering imports swap", "[f() for f in R]", "import a\nimport b\nfrom reg import R", "a\nimport b", "b\nimport a", reg=REGISTRY, a="from reg import add\nadd(lambda: 1)", b="from reg import add\nadd(lambda: 2)"),
    case("registry on an instance", "reg.items['f']()", "class Reg:\n    def __init__(self): self.items = {}\n    def put_in(self, f): self.items[f.__name__] = f\nreg = Reg()\n@reg.put_in\ndef f(): return 41", "41", "42"),
    case("registry on a class", "Reg.items[0]()", "class Reg:\n    items = []\n    @classmethod\n    def note(cls, f): cls.items.append(f)\n@Reg.note\ndef f(): return 41", "41", "42"),
    case("registry in a closure", "items[0]()", "def make():\n    found = []\n    return found.append, found\nnote, items = make()\n@note\ndef f(): return 41", "41", "42"),
    case("registry through a factory", "R['k']()", "R = {}\ndef under(key):\n    def decorate(f):\n        R[key] = f\n    return decorate\n@under('k')\ndef f(): return 41", "41", "42"),
    case("registry through a bound method", "R[0]", "R = []\nnote = R.append\nnote(41)", "41", "42"),
    case("registry behind a function", "table()['k']", "T = {}\ndef table(): return T\ntable()['k'] = 41", "41", "42"),
    case("registry behind a cache", "table()['k']", "from functools import cache\n@cache\ndef table(): return {}\ntable()['k'] = 41", "41", "42"),
    case("singleton", "Config().n", "class Config:\n    one = None\n    def __new__(cls):\n        cls.one = cls.one or super().__new__(cls)\n        return cls.one\nConfig().n = 41", "41", "42"),
    case("__init_subclass__", "Base.all[0].n", "class Base:\n    all = []\n    def __init_subclass__(cls): Base.all.append(cls)\nclass A(Base): n = 41", "41", "42"),
    case("__init_subclass__ of a grandparent", "R[-1].n", "R = []\nclass Base:\n    def __init_subclass__(cls): R.append(cls)\nclass A(Base): pass\nclass B(A): n = 41", "41", "42"),
    case("metaclass", "R['B'].n", "R = {}\nclass Meta(type):\n    def __init__(cls, name, *rest): R[name] = cls\nclass A(metaclass=Meta): pass\nclass B(A): n = 41", "41", "42"),
    case("__subclasses__", "[c.n for c in Base.__subclasses__()]", "import a\nfrom base import Base", "41", "42", base="class Base: pass", a="from base import Base\nclass A(Base): n = 41"),
    case("class decorator", "R[0].n", REGISTRY + "@add\nclass A: n = 41", "41", "42"),
    case("decorator on a method", "R[0](None)", REGISTRY + "class A:\n    @add\n    def m(self): return 41", "41", "42"),
    case("instances that list themselves", "Unit.all[0].n", "class Unit:\n    all = []\n    def __init__(self, n):\n        self.n = n\n        self.all.append(self)\nUnit(41)", "41", "42"),
    case("decorator that runs the function", "T", "T = {}\ndef now(f): f()\n@now\ndef fill(): T['k'] = 41", "41", "42"),
    case("registered functions run at import", "T", REGISTRY + "T = {}\n@add\ndef fill(): T['k'] = 41\nfor f in R: f()", "41", "42"),
    case("function run by map", "T", "T = []\ndef fill(n): T.append(n)\nlist(map(fill, [41]))", "41", "42"),
    case("comprehension for its effect", "T", "T = []\n[T.append(n) for n in [41]]", "41", "42"),
    case("mutation through a parameter", "T", "T = {}\ndef fill(t): t['k'] = 41\nfill(T)", "41", "42"),
    case("mutation through +=", "T", "T = []\ndef fill(t): t += [41]\nfill(T)", "41", "42"),
    case("mutation through an alias", "T", "T = {}\nU = T\nU['k'] = 41", "41", "42"),
    case("mutation of the original", "U", "T = {}\nU = T\nT['k'] = 41", "41", "42"),
    case("mutation of a part", "T", "T = {'a': {}}\nU = T['a']\nU['k'] = 41", "41", "42"),
    case("mutation by += of an alias", "T", "T = []\nU = T\nU += [41]", "41", "42"),
    case("mutation in a loop over values", "A", "A = []\nB = []\nfor t in (A, B):\n    t.append(41)", "41", "42"),
    case("mutation through a local list", "A", "A = []\ndef fill():\n    both = [A]\n    both[0].append(41)\nfill()", "41", "42"),
    case("mutation by the standard library", "T", "import heapq\nT = []\nheapq.heappush(T, 41)", "41", "42"),
    case("mutation by a third module", "T", "import b\nfrom a import T", "41", "42", a="T = {}", b="from a import T\nT.update(k=41)"),
    case("chained assignment", "A", "A = B = []\nB.append(41)", "41", "42"),
    case("deleted item", "T", "T = {1: 1, 2: 2}\ndel T[1]", "del T[1]", "del T[2]"),
    case("deleted name", "abs(-1)", "def abs(n): return 5\n# here", "# here", "del abs"),
    case("attribute of a function", "f.n", "def f(): pass\nf.n = 41", "41", "42"),
    case("attribute of a class", "A().n", "class A: n = 0\nA.n = 41", "41", "42"),
    case("class patched by a function", "A.n", "class A: n = 0\ndef patch(c): c.n = 41\npatch(A)", "41", "42"),
    case("setattr on a module", "a.N", "import a\nfor k in ['N']: setattr(a, k, 41)", "41", "42", a="N = 0"),
    case("name added to a module", "a.f()", "import a\na.N = 41", "41", "42", a="def f(): return N"),
    case("module replaced in a helper", "a.f()", "import a, math, cmath\na.math = math", "= math", "= cmath", a="import math\ndef f(): return math.sqrt(4)"),
    case("patched builtin", "N", "import builtins\nbuiltins.N = 41", "41", "42"),
    case("patched library", "math.pi", "import math, a", "41", "42", a="import math\nmath.pi = 41"),
    case("patch before a from-import", "N", "import b\nfrom a import N", "import b\nfrom a import N", "from a import N\nimport b", a="N = 1", b="import a\na.N = 2"),
    case("mutable default", "f(0)", "def f(n, seen=[]):\n    seen.append(n)\n    return seen\nf(41)", "41", "42"),
    case("counter in a closure", "count()", "def make():\n    n = 0\n    def count():\n        nonlocal n\n        n += 1\n        return n\n    return count\ncount = make()\n# here", "# here", "FIRST = count()"),
    case("iterator used up", "B", "import itertools\nids = itertools.count()\n# here\nB = next(ids)", "# here", "A = next(ids)"),
    case("own generator drawn from", "B", "import random\nrng = random.Random(0)\n# here\nB = rng.random()", "# here", "A = rng.random()"),
    case("seed", "random.random()", "import random\nrandom.seed(41)", "41", "42"),
    case("seed in a function", "random.random()", "import random, a", "41", "42", a="import random\ndef setup(): random.seed(41)\nsetup()"),
    case("decimal precision", "str(Decimal(1) / 3)", "from decimal import Decimal, getcontext\ngetcontext().prec = 41", "41", "42"),
    case("variable set at import", "os.getenv('X')", "import os\nos.environ['X'] = '41'", "41", "42"),
    case("variable given a default", "os.getenv('X')", "import os\nY = os.environ.setdefault('X', '41')", "41", "42"),
    case("variable set through an alias", "os.getenv('X')", "import os\nenv = os.environ\nenv['X'] = '41'", "41", "42"),
    case("variable read before it is set", "X", "import os\nX = os.getenv('X')\nos.environ['X'] = '1'", "X = os.getenv('X')\nos.environ['X'] = '1'", "os.environ['X'] = '1'\nX = os.getenv('X')"),
    case("two mutations swap", "T", "T = []\nT.append(1)\nT.append(2)", "1)\nT.append(2", "2)\nT.append(1"),
    case("a mutation is repeated", "T", "T = []\nT.append(1)\n# here", "# here", "T.append(1)"),
    case("a read moves past a mutation", "N", "T = []\nN = len(T)\nT.append(1)", "N = len(T)\nT.append(1)", "T.append(1)\nN = len(T)"),
    case("a call moves past a rebinding", "N", "R = 1\ndef f(): return R\nN = f()\nR = 2", "N = f()\nR = 2", "R = 2\nN = f()"),
    case("a use moves past a shadowed builtin", "N", "N = abs(-1)\ndef abs(n): return 5", "N = abs(-1)\ndef abs(n): return 5", "def abs(n): return 5\nN = abs(-1)"),
    case("a default moves past a rebinding", "f()", "R = 1\ndef f(n=R): return n\nR = 2", "def f(n=R): return n\nR = 2", "R = 2\ndef f(n=R): return n"),
    case("global set by a function only", "N", "def setup():\n    global N\n    N = 41\nsetup()", "41", "42"),
    case("global imported by a function", "f()", "def f():\n    global a\n    import a\n    return g()\ndef g(): return a.N", "41", "42", a="N = 41"),
    case("walrus in a comprehension", "N", "[N := n for n in [41]]", "41", "42"),
    case("match capture", "N", "match [41]:\n    case [N]: pass", "41", "42"),
    case("class body reads the global that it hides", "A.N", "N = 41\nclass A: N = N", "41", "42"),
    case("method skips the class scope", "A().f()", "N = 41\nclass A:\n    N = 0\n    def f(self): return N", "41", "42"),
    case("comprehension's first iterable", "[N for N in N]", "N = [41]", "41", "42"),
    case("private name in a class", "A().f()", "_A__n = 41\nclass A:\n    def f(self): return __n", "41", "42"),
    case("mutual recursion", "even(3)", "def even(n): return odd(n - 1) if n else 0\ndef odd(n): return even(n - 1) if n else 41", "41", "42"),
    case("two uses swap names", "(A, B)", "A, B = 1, 2", "(A, B)", "(B, A)"),
    case("annotation in a string", "get_type_hints(f)", "from typing import get_type_hints\nT = int\ndef f(x: 'T'): pass", "T = int", "T = str"),
    case("postponed annotations", "a.f.__annotations__", "import a", "# here", "from __future__ import annotations", a="# here\ndef f(x: int): pass"),
    case("the step's own docstring", "out.__doc__ or f.__doc__", "def f(): '41'", "41", "42"),
    case("the module's docstring", "a.__doc__", "import a", "41", "42", a="'41'"),
    case("docstring seen by a decorator", "f", "def doc(g): return g.__doc__\n@doc\ndef f(): '41'", "41", "42"),
    case("docstring of a returned function", "f().__doc__", "def f():\n    def g(): '41'\n    return g", "41", "42"),
    case("source text", "inspect.getsource(f)", "import inspect\nfrom a import f", "41", "42", a="def f():\n    return 1  # 41\n"),
    case("folder put on sys.path", "a.N", "import sys, pathlib\nsys.path.insert(0, str(pathlib.Path(__file__).parent / 'lib'))\nimport a", "41", "42", lib__a="N = 41"),
    case("unknown folder put on sys.path", "a.N", "import sys\nsys.path.append('bil'[::-1])\nimport a", "41", "42", lib__a="N = 41"),
    case("item set in a loop over values", "A", "A = {}\nfor t in [A]:\n    t['k'] = 41", "41", "42"),
    case("operator with an effect", "P.steps", "class Pipe:\n    steps = ()\n    def __rshift__(self, n): self.steps += (n,)\nP = Pipe()\nP >> 41", "41", "42"),
    case("file written at import", "open('x').read()", "with open('x', 'w') as f:\n    f.write('41')", "41", "42"),
    case("path written at import", "open('x').read()", "import pathlib\nP = pathlib.Path('x')\nP.write_text('41')", "41", "42"),
    case("negative zero", "N", "N = 0.0", "0.0", "-0.0"),
    case("bytes and text", "N", "N = 'x'", "'x'", "b'x'"),
]
# fmt: on

PLAIN = """
import os, sys
for folder in sys.argv[1:]:
    if not os.fork():
        os.chdir(folder)
        sys.path.insert(0, folder)
        print(repr(__import__("p").out()), flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.mark.parametrize(("expression", "above", "old", "new", "others"), CASES)
def test_an_edit_that_changes_the_value_changes_the_digest(tmp_path, expression, above, old, new, others):
    tree = returning(tmp_path, expression, above, **others)
    before = tree.node().definition
    tree.replace(old, new)
    assert tree.node().definition != before


@pytest.mark.parametrize("bound", ["LIMIT", "MOST_STEPS"])
def test_those_edits_also_count_where_there_is_too_much_to_follow(tmp_path, monkeypatch, bound):
    lower_bound(monkeypatch, bound)
    missed = []
    for number, case in enumerate(CASES):
        expression, above, old, new, others = case.values
        tree = returning(tmp_path / str(number), expression, above, **others)
        before = tree.node().definition
        tree.replace(old, new)
        missed += [case.id] if tree.node().definition == before else []
    assert missed == []


def test_each_of_these_edits_does_change_the_value(tmp_path):
    folders = []
    for number, (expression, above, old, new, others) in enumerate(each.values for each in CASES):
        folders += [tmp_path / f"{number}a", tmp_path / f"{number}b"]
        returning(folders[-2], expression, above, **others)
        returning(folders[-1], expression, above, **others).replace(old, new)
    done = subprocess.run(
        [sys.executable, "-B", "-c", f"import barca\n{PLAIN}", *folders], capture_output=True, text=True
    )
    assert not done.stderr
    values = done.stdout.splitlines()
    assert [each.id for each, a, b in zip(CASES, values[::2], values[1::2], strict=True) if a == b] == []


@pytest.mark.parametrize(
    "expression", ["duckdb.sql('select * from RATES')", "duckdb.sql('from t, RATES')", "frame.query('x > @RATES')"]
)
def test_a_global_that_a_query_names_counts(tmp_path, expression):
    tree = returning(tmp_path, expression, "RATES = [41]")
    before = tree.node().definition
    tree.replace("41", "42")
    assert tree.node().definition != before


@pytest.mark.parametrize(
    "statement",
    [
        "F.replace(1, 41, inplace=True)",
        "pd.set_option('display.precision', 41)",
        "pd.options.display.precision = 41",
        "found = dotenv.load_dotenv('41')",
        "db = duckdb.default_connection()\ndb.execute('create macro m() as 41')",
        "@pd.api.extensions.register_dataframe_accessor('a')\nclass A: n = 41",
    ],
)
def test_setting_up_a_library_at_import_counts(tmp_path, statement):
    tree = returning(tmp_path, "F", f"import dotenv, duckdb, pandas as pd\nF = pd.DataFrame()\n{statement}")
    before = tree.node().definition
    tree.replace("41", "42")
    assert tree.node().definition != before
