"""What a step does to its process and its libraries reaches no other step."""

import signal
from pathlib import Path

import pytest

KEYS = '@asset(partitions={"k": partitions([1, 2, 3])})\n'
# What a step does, and an expression that would show it.
CHANGES = {
    "variable": ("", "os.environ['LEFT'] = '1'", "os.environ.get('LEFT')"),
    "folder": ("", "os.chdir('..')", "os.path.basename(os.getcwd())"),
    "monkeypatch": ("import json", "json.dumps = repr", "json.dumps(None)"),
    "patch through a name": ("import json", "setattr(json, 'dum' + 'ps', repr)", "json.dumps(None)"),
    "decimal": ("import decimal", "decimal.getcontext().prec = 3", "str(decimal.Decimal(1) / 3)"),
    "logging": ("import logging", "logging.getLogger('x').setLevel(5)", "logging.getLogger('x').level"),
    "csv": ("from csv import field_size_limit as limit", "limit(5)", "limit()"),
    "warnings": ("import warnings", "warnings.simplefilter('error')", "warnings.filters[0][0]"),
    "thread": (
        "import threading",
        "threading.Thread(target=time.sleep, args=[9], daemon=True).start()",
        "threading.active_count()",
    ),
    "pandas": ("import pandas as pd", "pd.options.display.width = 7", "pd.options.display.width"),
    "numpy": ("import numpy as np", "np.set_printoptions(precision=1)", "str(np.array([1.234]))"),
    "array": ("import numpy as np\nA = np.zeros(3)", "A[1] += 1", "A.tolist()"),
    "frame": ("import pandas as pd\nF = pd.DataFrame({'a': [1]})", "F.loc[0, 'a'] = 9", "F['a'].tolist()"),
    "duckdb": ("import duckdb", "duckdb.sql('create table t (n int)')", "len(duckdb.sql('show tables'))"),
    "dict key": ("class K:\n    n = 0\nD = {K(): 1}", "for key in D: key.n += 1", "[key.n for key in D]"),
    "buffer": ("import io\nB = io.StringIO('abc')", "B.write('x'); B.seek(0)", "B.getvalue()"),
    "log filter": (
        "import logging\nclass Count:\n    n = 0\n    def filter(self, record):\n        self.n += 1\n"
        "L = logging.getLogger('x')\nL.addFilter(Count())",
        "L.warning('x')",
        "L.filters[0].n",
    ),
    "log format": (
        "import logging\nlogging.basicConfig()",
        "logging.root.handlers[0].formatter.datefmt = '%H'",
        "logging.root.handlers[0].formatter.datefmt",
    ),
    "library class": (
        "from pandas.tseries.holiday import USFederalHolidayCalendar as U",
        "U.rules.pop()",
        "len(U.rules)",
    ),
    "frame attribute": ("import pandas as pd\nF = pd.DataFrame({'a': [1]})", "F.note = 1", "hasattr(F, 'note')"),
    "polars seed": ("import polars as pl\npl.set_random_seed(1)", "pass", "pl.Series(range(999)).sample(3).to_list()"),
    "memo that draws": (
        "import functools, random\nrandom.seed(1)\n@functools.cache\ndef weights():\n    return [random.random()]",
        "pass",
        "[*weights(), random.random()]",
    ),
    "large list": ("L = [[n] for n in range(60_000)]", "L[-1].append(1)", "len(L[-1])"),
    "slots": ("class C:\n    __slots__ = ('n',)\nO = C()\nO.n = 0", "O.n += 1", "O.n"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_reaches_no_other_key_or_node(project, name):
    setup, change, look = CHANGES[name]
    project.pipeline(
        f"{setup}\n@asset\ndef before():\n    return {look}\n"
        f'@asset(partitions={{"k": partitions([1, 2])}}, inputs={{"_before": before}})\n'
        f"def each(k, _before):\n    found = {look}\n    {change}\n    return found\n"
        f'@asset(inputs={{"found": collect(each), "first": before}})\n'
        f"def after(found, first):\n    return [first, *found, {look}]\n"
    )
    first, *others = project.get("after", "-j", "1").value
    assert others == [first] * 3


@pytest.mark.parametrize(
    "work",
    ["json.loads(Path('barca.toml').read_text() or '1')", "pd.Series([k]).sum()", "log.debug('%s', dict(NAMES))"],
)
def test_steps_that_change_nothing_share_a_process(project, work):
    setup = "import json, logging\nimport pandas as pd\nlog = logging.getLogger('p')\nNAMES = {'a': ['b']}\n"
    project.pipeline(f"{setup}{KEYS}def a(k):\n    {work}\n    return os.getpid()")
    assert len(set(project.get("a", "-j", "1").value.values())) == 1


def test_a_method_of_an_input_changes_nothing_for_the_next_key(project):
    project.write(
        "shapes.py", "CALLS = []\nclass Shape:\n    def area(self):\n        CALLS.append(1)\n        return len(CALLS)"
    )
    project.pipeline("""
        import shapes

        @asset
        def shape():
            return shapes.Shape()

        @asset(partitions={"k": partitions([1, 2, 3])}, inputs={"shape": shape})
        def a(k, shape):
            return shape.area()
    """)
    assert list(project.get("a", "-j", "1").value.values()) == [1, 1, 1]


GENERATORS = {
    "random": ("import random\nrandom.seed({})", "random.random()"),
    "Random": ("import random\nG = random.Random({})", "G.random()"),
    "numpy": ("import numpy as np\nG = np.random.default_rng({})", "G.random()"),
    "RandomState": ("import numpy as np\nG = np.random.RandomState({})", "G.normal()"),
}


@pytest.mark.parametrize("library", ["", "import socket; socket.gethostname(); "], ids=["shared", "forked"])
@pytest.mark.parametrize("name", GENERATORS)
def test_keys_draw_the_same_numbers_only_from_a_seeded_generator(project, name, library):
    setup, draw = GENERATORS[name]
    for seed, distinct in (("", 3), (7 if name == "RandomState" else 2**127 + 1, 1)):
        project.pipeline(f"{setup.format(seed)}\n{KEYS}def a(k):\n    {library}return {draw}")
        assert len(set(project.get("a", "-j", "1").value.values())) == distinct


def test_a_seed_that_one_key_sets_does_not_reach_the_next(project):
    project.pipeline(
        f"import numpy as np\n{KEYS}def a(k):\n    drawn = np.random.random()\n    np.random.seed(0)\n    return drawn"
    )
    assert len(set(project.get("a", "-j", "1").value.values())) == 3


def test_a_library_is_imported_once_however_many_processes_run_steps(project):
    project.install("../site-packages", "heavy", "1")
    project.write("../site-packages/heavy.py", "print('importing heavy')\nSTATE = []")
    project.install("../site-packages", "late", "1")
    project.write("../site-packages/late.py", "print('importing late')")
    project.pipeline("""
        import heavy

        @asset(partitions={"k": partitions(list(range(6)))})
        def a(k):
            import late
            heavy.STATE.append(k)
            return len(heavy.STATE)
    """)
    done = project.get("a", "-j", "1", env={"PYTHONPATH": str(project.root.parent / "site-packages")})
    assert set(done.value.values()) == {1}
    assert (done.stderr.count("importing heavy"), done.stderr.count("importing late")) == (1, 2)


USED_AT_IMPORT = {
    "polars": "import polars as pl\nuse = lambda: pl.DataFrame({'a': range(99999)}).group_by('a').len().height\nuse()",
    "thread pool": (
        "from concurrent.futures import ThreadPoolExecutor\nPOOL = ThreadPoolExecutor(1)\n"
        "use = lambda: POOL.submit(int, 99999).result()\nuse()"
    ),
    "open file": "FILE = open('n.txt')\nuse = lambda: int(FILE.read())",
    "shared memory": "import mmap\nM = mmap.mmap(-1, 1)\ndef use():\n    M[0] += 1\n    return 99998 + M[0]",
}


@pytest.mark.parametrize("setup", USED_AT_IMPORT.values(), ids=USED_AT_IMPORT)
def test_an_import_that_a_fork_would_break_is_not_forked(project, setup):
    project.write("n.txt", "99999")
    project.pipeline(f"{setup}\n{KEYS}def a(k):\n    return use()")
    assert list(project.get("a", "-j", "1").value.values()) == [99999] * 3


def test_a_temporary_folder_from_the_import_outlasts_each_key(project):
    project.pipeline(
        f"import tempfile\nTMP = tempfile.TemporaryDirectory()\n{KEYS}def a(k):\n    return os.path.isdir(TMP.name)"
    )
    assert list(project.get("a", "-j", "1").value.values()) == [True] * 3


@pytest.mark.parametrize(("isolation", "expected"), [("key", [1, 1, 1]), ("node", [1, 2, 3])])
def test_a_node_can_say_which_keys_share_a_process(project, isolation, expected):
    project.pipeline(f"""
        SEEN = []

        @asset(partitions={{"k": partitions([1, 2, 3])}}, isolation={isolation!r})
        def a(k):
            SEEN.append(k)
            return len(SEEN)

        @asset(inputs={{"counts": collect(a)}})
        def b(counts):
            return [counts, SEEN]
    """)
    assert project.get("b", "-j", "1").value == [expected, []]
    project.replace("p.py", repr(isolation), "'process'")
    assert '"key" or "node"' in project.error("get", "b")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="it reads /proc")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_steps_processes_end_with_the_command(project, number):
    project.pipeline("""
        import subprocess

        @asset
        def a():
            child = subprocess.Popen(["sleep", "600"], start_new_session=True)
            time.sleep(0.5)
            Path("new").write_text(f"{child.pid} {os.getpid()} {os.getppid()}")
            Path("new").rename("pids")
            time.sleep(600)
    """)
    command = project.start("get", "a")
    project.wait_until("pids")
    command.send_signal(number)
    project.wait_until(lambda: not any(map(is_running, project.read("pids").split())), 20)


def test_with_no_fork_a_changed_setting_reaches_no_other_key(project):
    project.write("barca.toml", "[plugins.pool]\nfork = false")
    level = "logging.getLogger('x').level"
    project.pipeline(f"import logging\n{KEYS}def a(k):\n    {level} += 1\n    return {level}")
    assert list(project.get("a", "-j", "1").value.values()) == [1] * 3
