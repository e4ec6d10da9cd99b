"""Copies of a pipeline's folder, and the commands that run in them."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile

BIN = Path(sys.executable).parent
TIMEOUT_SECONDS = 600

# No library reports its use, finds the developer's credentials or opens a window.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("BARCA_", "AWS_", "PG"))} | {
    "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MPLBACKEND": "agg",
}
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)


class CommandFailed(Exception):
    """A command exited with an error. It is no AssertionError, so that no expected failure can hide it."""


class Project:
    """A copy of a pipeline's folder, with the variables that lead to its own database or bucket."""

    def __init__(self, source, root, variables):
        shutil.copytree(source, root, ignore=shutil.ignore_patterns("scenario.py", "__pycache__"))
        self.root = root
        self.env = ENVIRONMENT | variables
        self.bin = BIN
        self.path("barca.toml").touch()

    def clone(self, root):
        """A colleague's checkout of it as it is now, with another virtual environment and an empty home."""
        other = Project(self.root, root, {})
        other.bin = Path(os.environ["FIELD_OTHER_ENVIRONMENT"], "bin")
        (home := root.with_name("home")).mkdir()
        other.env = {name: value for name, value in self.env.items() if not name.startswith("XDG_")}
        other.env |= {"HOME": str(home), "PATH": self.env["PATH"].replace(str(BIN), str(other.bin))}
        return other

    def path(self, name):
        """The path of a file, whose folder now exists."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def replace(self, name, old, new):
        text = self.path(name).read_text()
        if text.count(old) != 1:
            raise ValueError(f"{old!r} occurs {text.count(old)} times in {name}")
        self.path(name).write_text(text.replace(old, new))

    def run(self, *command):
        """The standard output of a command that must succeed. What it leaves running is ended."""
        # Files, since a pipe would stay open for as long as a worker of joblib outlives the command.
        with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            process = subprocess.Popen(command, cwd=self.root, env=self.env, start_new_session=True, **streams)
            try:
                process.wait(TIMEOUT_SECONDS)
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            stdout.seek(0)
            stderr.seek(0)
            if process.returncode:
                raise CommandFailed(f"{command} exited {process.returncode} in {self.root}:\n{stderr.read()[-4000:]}")
            return stdout.read()

    def run_plain_python(self):
        """The value of `report`, which `python pipeline.py` prints as its last line."""
        return json.loads(self.run(sys.executable, "pipeline.py").splitlines()[-1])

    def get(self, *options):
        """barca's reply to a `get` of `report`."""
        return json.loads(self.run(str(self.bin / "barca"), "get", "report", "-o", "value", "--json", *options))

    def recorded(self, node):
        """What barca says of each file that a node's result depends on."""
        return json.loads(self.run(str(self.bin / "barca"), "why", node, "--json"))["covers"]["files"]
