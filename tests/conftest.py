"""The `project` fixture: a folder in which tests write pipelines and run the installed `barca` command."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent

import pytest

BARCA = str(Path(sys.executable).with_name("barca"))
# A shell starts a background job with SIGINT ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# numpy's idle threads would otherwise spin for a tenth of a second in every process that imports it.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
HEADER = "import os, sys, time\nfrom functools import partial\nfrom pathlib import Path\nfrom barca import *\n"


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Many tests wait for a timer or a server, so two more than the cores keep those busy."""
    return (yield) + 2


class Done:
    def __init__(self, process):
        self.code, self.stdout, self.stderr = process.returncode, process.stdout, process.stderr

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def value(self):
        return self.json["final_output"]

    @property
    def steps(self):
        return self.json["steps_executed"]

    @property
    def by_name(self):
        """The entries of the reply's steps or nodes, by function name."""
        return {entry["id"].rpartition(":")[2]: entry for entry in self.json.get("steps", self.json.get("nodes"))}

    @property
    def ran(self):
        return sorted(name for name, step in self.by_name.items() if step["status"] in ("ran", "partial"))

    @property
    def envelope(self):
        [line] = [line for line in self.stderr.splitlines() if line.startswith("{")]
        return json.loads(line)


class Project:
    def __init__(self, root):
        self.root = root
        self.root.mkdir(parents=True, exist_ok=True)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("BARCA_")}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        self.started = []
        self.write("barca.toml", "")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")

    def pipeline(self, text, name="p.py"):
        """Write a file that starts with the four lines of HEADER."""
        self.write(name, HEADER + dedent(text).lstrip("\n"))

    def install(self, site, name, version, requires=""):
        """Make the module `name` of the folder `site` an installed package."""
        info = f"{site}/{name}-{version}.dist-info"
        requirement = requires and f"Requires-Dist: {requires}\n"
        self.write(f"{info}/METADATA", f"Name: {name}\nVersion: {version}\n{requirement}")
        self.write(f"{info}/RECORD", f"{name}.py,,\n")

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def replace(self, name, old, new):
        text = self.read(name)
        assert text.count(old) == 1, f"{old!r} occurs {text.count(old)} times in {name}"
        (self.root / name).write_text(text.replace(old, new), encoding="utf-8")

    def barca(self, *arguments, code=0, cwd=".", env=None, stdin=""):
        """Run a command and require its exit status, unless `code` is None."""
        done = Done(
            subprocess.run(
                [BARCA, *arguments],
                cwd=self.root / cwd,
                env={**self.env, **(env or {})},
                input=stdin,
                capture_output=True,
                encoding="utf-8",
                timeout=120,
            )
        )
        assert code is None or done.code == code, f"exit {done.code}\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}"
        assert "barca_core/" not in done.stderr, done.stderr[-4000:]
        return done

    def get(self, *arguments, **options):
        """`get`, with values in `final_output`."""
        return self.barca("get", *arguments, "-o", "value", "--json", **options)

    def error(self, *arguments, code=2, **options):
        """The message and remediation of a command that must fail."""
        done = self.barca(*arguments, code=code, **options)
        assert code != 2 or not done.stdout
        return f"{done.envelope['error']}\n{done.envelope['remediation']}"

    def start(self, *arguments, **options):
        """A command in the background, which is killed when the test ends."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        self.started.append(subprocess.Popen([BARCA, *arguments], cwd=self.root, env=self.env, text=True, **pipes))
        return self.started[-1]

    def finish(self, process):
        stdout, stderr = process.communicate(timeout=120)
        return Done(subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr))

    def wait_until(self, condition, seconds=60):
        """`condition` is a function, or the name of a file that must appear."""
        deadline = time.monotonic() + seconds
        while not (found := condition() if callable(condition) else (self.root / condition).exists()):
            assert time.monotonic() < deadline, f"still waiting for {condition}"
            time.sleep(0.02)
        return found

    def close(self):
        for process in self.started:
            if process.poll() is None:
                process.kill()
                process.communicate()


@pytest.fixture
def new_project(tmp_path):
    """Makes further projects, by folder name."""
    made = []

    def make(name):
        made.append(Project(tmp_path / name))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture(scope="module")
def lasting_project(tmp_path_factory):
    """One project for all the tests of a file."""
    made = Project(tmp_path_factory.mktemp("lasting") / "my prøject")
    yield made
    made.close()


@pytest.fixture
def project(new_project):
    return new_project("my prøject")


@pytest.fixture(params=["pool", "subprocess"])
def executor(request, project):
    """Runs a test under each built-in executor."""
    project.env["BARCA_EXECUTOR"] = request.param
    return request.param
