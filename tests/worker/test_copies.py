"""A command imports a library once, since its further workers are copies of one that has."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only there are workers forked")

# Steps that call `meet` end only if three of them run at once.
MEET = """
import os, time
def meet(name):
    os.makedirs("../met", exist_ok=True)
    open(f"../met/{name}", "w").close()
    while len(os.listdir("../met")) < 3:
        time.sleep(0.01)
    return os.getsid(0)
"""
KEYS = '@asset(partitions={"k": partitions([0, 1, 2])}, timeout_seconds=60)\n'


@pytest.fixture
def imports(project):
    """Installs the library `heavy`, and gives how often it has been imported."""
    project.install("../site-packages", "heavy", "1")
    log = project.root.parent / "imports"
    project.write("../site-packages/heavy.py", f"print(file=open({str(log)!r}, 'a'))\n{MEET}")
    project.env |= {"PYTHONPATH": str(project.root.parent / "site-packages"), "BARCA_POOL_SIZE": "3"}
    project.write(
        "barca.toml", f"[cache]\nignore_files = ['{project.root.parent}/met', '{project.root.parent}/doomed']"
    )
    return lambda: len(log.read_text())


@pytest.mark.parametrize(("setting", "expected"), [("", 1), ("[plugins.pool]\nfork = false", 3)])
def test_the_workers_of_a_node_share_one_import(project, imports, setting, expected):
    project.write("barca.toml", setting)
    project.pipeline(f"import heavy\n{KEYS}def a(k):\n    print('key', k)\n    return heavy.meet(k)")
    done = project.get("a")
    assert (len(set(done.value.values())), imports()) == (3, expected)
    assert all(f"a[k={k}]" in line for k in range(3) for line in done.stderr.splitlines() if f"key {k}" in line)


def test_workers_that_started_for_other_files_share_it_too_under_the_python_api(project, imports):
    project.pipeline(
        f"{KEYS}def light(k):\n    return k\n@asset(inputs={{'ks': collect(light)}})\ndef ks(ks): return 1"
    )
    for name in "abc":
        step = f"@asset(inputs={{'_ks': ks}})\ndef {name}(_ks):\n    return heavy.meet({name!r})"
        project.pipeline(f"import heavy\nfrom p import ks\n{step}", f"{name}.py")
    subprocess.run(
        [sys.executable, "-c", "import barca; barca.get('a,b,c')"], cwd=project.root, env=project.env, check=True
    )
    assert imports() == 1


@pytest.mark.parametrize(
    "own",
    [
        "import tempfile\nOWN = tempfile.mkdtemp(dir='..')",
        "import subprocess\nOWN = subprocess.Popen(['sleep', '60']).pid",
        "import multiprocessing\nPOOL = multiprocessing.get_context('fork').Pool(1)\nOWN = os.getsid(0)",
        "FILE = open('barca.toml')\nOWN = os.getsid(0)",
        "def name():\n    return f'w-{os.getpid()}'\nOWN = name()",
        "from uuid import uuid4\nOWN = uuid4().hex",
        "import secrets\nOWN = secrets.token_hex()",
        "import random\nOWN = random.random()",
    ],
    ids=["folder", "process", "pool", "file", "id", "uuid", "secrets", "random"],
)
def test_workers_do_not_share_what_an_import_made_for_itself(project, imports, own):
    project.pipeline(f"import heavy\n{own}\n{KEYS}def a(k):\n    heavy.meet(k)\n    return OWN")
    assert len(set(project.get("a").value.values())) == 3


def test_logging_and_seeded_numbers_at_import_leave_it_shared(project, imports):
    usual = "import heavy, logging, random, uuid\nlogging.warning('ready')\nrandom.seed(1)\nN = random.random()"
    project.pipeline(f"{usual}\n{KEYS}def a(k):\n    heavy.meet(k)\n    return N")
    assert (len(set(project.get("a").value.values())), imports()) == (1, 1)


def test_what_a_library_draws_as_it_is_imported_leaves_it_shared(project, imports):
    project.install("../site-packages", "drawing", "1")
    project.write("../site-packages/drawing.py", "import random\nrandom.random()")
    project.pipeline(f"import drawing, heavy\n{KEYS}def a(k):\n    heavy.meet(k)\n    return drawing.random.random()")
    assert (len(set(project.get("a").value.values())), imports()) == (3, 1)


def test_a_copy_inherits_what_was_read_at_import_and_reports_its_own_reads(project, imports):
    for name in ("all", 0, 1, 2):
        project.write(f"{name}.txt", "old")
    project.pipeline(f"""
        import heavy, subprocess
        ALL = subprocess.getoutput("cat all.txt")
        {KEYS}        def a(k):
            heavy.meet(k)
            return [ALL, subprocess.getoutput(f"setsid cat {{k}}.txt")]
    """)
    assert (project.get("a").steps, imports()) == (3, 1)
    for key in range(3):
        project.write(f"{key}.txt", "new")
        assert project.get("a").steps == 1
    project.write("all.txt", "new")
    assert list(project.get("a").value.values()) == [["new", "new"]] * 3


@pytest.mark.parametrize("crashing", [0, 2], ids=["original", "copy"])
def test_a_crash_spares_the_other_workers_and_their_tracking(project, imports, crashing):
    project.write("later.txt", "old")
    project.pipeline(f"""
        import heavy, subprocess
        TOOL = subprocess.getoutput("echo cat")
        {KEYS}        def a(k):
            if k == {crashing}:
                os.symlink(f"/proc/{{os.getppid()}}", "../doomed")
            heavy.meet(k)
            if k == {crashing}:
                os._exit(7)
            while os.path.exists("../doomed"):
                time.sleep(0.01)
            return subprocess.getoutput(f"{{TOOL}} later.txt")
    """)
    done = project.get("a", code=1)
    assert done.json["failed_node"] == f"p.py:a[k={crashing}]" and "status 7" in done.json["error"]
    assert imports() == 1
    assert project.get("a", "--partition", "k=1").steps == 0
    project.write("later.txt", "new")
    assert project.get("a", "--partition", "k=1").steps == 1
