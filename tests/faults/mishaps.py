"""What the tests of faults share."""

import os
import sqlite3
import subprocess
from contextlib import closing
from textwrap import dedent

# Appending to a file counts for nothing in a hash. The file that `hold` waits for does, unless it is ignored.
HELPERS = """
def note(text):
    with open("calls.log", "a") as log:
        log.write(f"{text}\\n")

def hold(name):
    note(f"holding {name}")
    import subprocess
    subprocess.run(["sh", "-c", f"until test -e {name}; do sleep 0.02; done"], check=True)
"""

# An asset that stops halfway through being written, until the file "go" appears.
HALF_WRITTEN = """
class Slow:
    def __reduce__(self):
        hold("go")
        return int, (7,)
@asset(serializer="pickle")
def big(): return [b"x" * 3_000_000, b"y" * 3_000_000, Slow()]
"""


def pipeline(project, text, name="p.py"):
    project.pipeline(HELPERS + dedent(text), name)


def calls(project):
    log = project.root / "calls.log"
    return log.read_text().splitlines() if log.exists() else []


def wait_for_call(project, text):
    project.wait_until(lambda: text in calls(project))


def artifacts(project, node="*"):
    return sorted((project.root / ".barca/artifacts").glob(f"*--{node}/*"))


def debris(project):
    home = project.root / ".barca"
    return [*home.rglob("*.draft"), *home.rglob("*.tmp"), *home.rglob("*.new"), *home.glob("tmp/*")]


def query(project, sql):
    with closing(sqlite3.connect(project.root / ".barca/metadata.db", timeout=60)) as connection, connection:
        return connection.execute(sql).fetchall()


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def noted_pids(project):
    return [int(line.split()[1]) for line in calls(project) if line.startswith("pid ")]


def assert_all_ended(project):
    pids = noted_pids(project)
    assert pids
    try:
        project.wait_until(lambda: not any(map(is_running, pids)), seconds=5)
    finally:
        for pid in filter(is_running, pids):
            os.kill(pid, 9)


def together(project, *commands):
    """Start them all, and require that each succeeds."""
    started = [project.start(*command.split(), "-o", "value", "--json") for command in commands]
    finished = [project.finish(process) for process in started]
    assert [done.code for done in finished] == [0] * len(commands), [done.stderr[-1500:] for done in finished]
    return finished
