"""Rounds of random edits, kills and concurrent commands on one project, each checked against plain Python.

python benchmarks/soak.py [--rounds 200] [--commands 8] [--seed 0]
"""

import argparse
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

BARCA = str(Path(sys.executable).with_name("barca"))
FAULTS = ("wrong_values", "failed_commands", "ledger_errors", "orphans", "debris", "needless_steps")
TARGETS = ("total", "report", "scaled")
PIPELINE = """\
import os, subprocess, time
from pathlib import Path
from barca import Manual, asset, collect, partitions, partitions_from, sensor

def note(pid, name="pids.log"):
    with open(name, "a") as log:
        log.write(f"{{pid}}\\n")

@sensor
def version():
    note(os.getpid())
    return int(Path("version.txt").read_text())

@asset(freshness=Manual)
def pinned():
    return time.time_ns()

@asset
def base():
    child = subprocess.Popen(["sleep", "600"])
    note(child.pid)
    note(os.getppid(), "busy.log")
    time.sleep(0.05)
    child.kill(), child.wait()
    return int(Path("data.txt").read_text()) + {offset}

@asset(inputs={{"base": base}})
def bulky(base):
    return str(base % 10).encode() * 1_500_000

@asset(inputs={{"base": base, "version": version}}, partitions={{"k": partitions(range({keys}))}})
def keyed(base, version, k):
    note(os.getpid())
    note(os.getppid(), "busy.log")
    time.sleep(0.005)
    return base * k + version

@asset(partitions={{"k": partitions_from(keyed)}})
def scaled(k, keyed):
    return keyed * {factor}

@asset(inputs={{"values": collect(scaled)}})
def total(values):
    return sum(values)

@asset(inputs={{"total": total, "bulky": bulky, "pinned": pinned}})
def report(total, bulky, pinned):
    return [total, sum(bulky[::1000]), pinned]
"""


class Soak:
    def __init__(self, root: Path, seed: int) -> None:
        self.root = root
        self.random = random.Random(seed)
        self.counts = Counter(dict.fromkeys(FAULTS, 0))
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("BARCA_")}
        self.state = {"offset": 1, "factor": 1, "keys": 4, "data": 1, "version": 1}
        (root / "barca.toml").write_text('[cache]\nmax_size = "5MB"\n')
        self.save()
        self.pinned = json.loads(self.start("get", "pinned", "-o", "value").communicate()[0])
        # How long a round takes on this machine, over which the kills are spread.
        self.seconds = 0.5

    def save(self) -> None:
        files = {"p.py": PIPELINE.format(**self.state), "data.txt": self.state["data"]}
        for name, text in {**files, "version.txt": self.state["version"]}.items():
            (self.root / "draft").write_text(str(text))
            (self.root / "draft").replace(self.root / name)

    def expected(self, target: str, state: dict[str, int]) -> object:
        base = state["data"] + state["offset"]
        scaled = {f"k={k}": (base * k + state["version"]) * state["factor"] for k in range(state["keys"])}
        total = sum(scaled.values())
        return {"scaled": scaled, "total": total, "report": [total, ord(str(base % 10)) * 1500, self.pinned]}[target]

    def start(self, *words: str) -> subprocess.Popen[str]:
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([BARCA, *words], cwd=self.root, env=self.env, text=True, **pipes)

    def fault(self, kind: str, details: object) -> None:
        self.counts[kind] += 1
        print(f"round {self.counts['rounds']}: {kind}: {details}", file=sys.stderr)

    def edit(self, names: list[str]) -> None:
        self.state[self.random.choice(names)] = self.random.randint(1, 6)
        self.save()
        self.counts["edits"] += 1

    def command(self) -> list[str]:
        if self.random.random() < 0.08:
            return ["gc", "--max-size", self.random.choice(["0", "2MB"])]
        flags = self.random.choices([[], ["--refresh", "keyed"], ["--executor", "subprocess"]], [20, 2, 0.5])[0]
        return ["get", self.random.choice(TARGETS), "-o", "value", *flags]

    def play_round(self, size: int) -> None:
        self.counts.update(rounds=1, commands=size)
        self.edit(list(self.state))
        artifacts = [
            path for path in sorted(self.root.glob(".barca/artifacts/*/*")) if "pinned" not in path.parent.name
        ]
        if artifacts and self.random.random() < 0.2:
            self.random.choice(artifacts).write_bytes(b"0")
            self.counts["damaged_artifacts"] += 1
        states, began = [dict(self.state)], time.monotonic()
        commands = [self.start(*self.command()) for _ in range(size)]
        victims = []
        for _ in range(self.random.randint(1, size // 2)):
            number = self.random.choice([signal.SIGKILL] * 3 + [signal.SIGINT, signal.SIGTERM])
            victims.append(self.victim(commands, began))
            victims[-1].send_signal(number)
            if self.random.random() < 0.2:
                # A command has one version of the code, so its value is that of one of these states.
                self.edit(["offset", "factor", "keys"])
                states.append(dict(self.state))
        for command in commands:
            self.check_command(command, states, may_end=command in victims)
        self.seconds = 0.7 * self.seconds + 0.3 * 0.8 * (time.monotonic() - began)
        self.check_command(self.start("get", "report", "-o", "value"), [self.state], may_end=False)
        self.check_processes()

    def victim(self, commands: list[subprocess.Popen[str]], began: float) -> subprocess.Popen[str]:
        """Most commands only start up and wait, so two times in three this is the one that is running steps."""
        anyone, aimed, share = self.random.choice(commands), self.random.random() < 2 / 3, self.random.random()
        if not aimed:
            time.sleep(max(began + share * self.seconds - time.monotonic(), 0))
            return anyone
        log = self.root / "busy.log"
        while time.monotonic() < began + self.seconds:
            running = {str(command.pid): command for command in commands if command.poll() is None}
            if log.exists() and (busy := sorted(running.keys() & log.read_text().split())):
                time.sleep(share * 0.15)
                return running[busy[0]]
            time.sleep(0.01)
        return anyone

    def check_command(self, command: subprocess.Popen[str], states: list[dict[str, int]], *, may_end: bool) -> None:
        output, errors = command.communicate(timeout=120)
        words = command.args[1:]
        # Python exits with 1 if it is interrupted while it starts.
        if command.returncode and may_end and (command.returncode in (-9, -15, -2, 130) or "Interrupt" in errors):
            self.counts["killed" if command.returncode == -9 else "cancelled"] += 1
        elif command.returncode:
            self.fault("ledger_errors" if "metadata.db" in errors else "failed_commands", (words, errors[-1500:]))
        elif words[0] == "get":
            self.counts["values_checked"] += 1
            if json.loads(output) not in [self.expected(words[1], state) for state in states]:
                self.fault("wrong_values", (words, output, states))

    def check_processes(self) -> None:
        log = self.root / "pids.log"
        pids = ",".join(set(log.read_text().split()))
        log.unlink()
        (self.root / "busy.log").unlink(missing_ok=True)
        deadline = time.monotonic() + 5
        while True:
            listed = subprocess.run(["ps", "-o", "stat=,pid=", "-p", pids], capture_output=True, text=True).stdout
            if not (alive := [line for line in listed.splitlines() if not line.lstrip().startswith("Z")]):
                return
            if time.monotonic() > deadline:
                return self.fault("orphans", alive)
            time.sleep(0.05)

    def check_remains(self) -> None:
        if (steps := json.loads(self.start("get", "report").communicate()[0])["steps_executed"]) != 1:
            self.fault("needless_steps", f"{steps} steps ran where only the sensor should")
        if left := [path for pattern in ("*.draft", "*.tmp") for path in self.root.rglob(pattern)]:
            self.fault("debris", left)
        runs = json.loads(self.start("history", "--all", "--json").communicate()[0])["runs"]
        self.counts["interrupted_runs"] = sum(run["status"] == "interrupted" for run in runs)
        with closing(sqlite3.connect(self.root / ".barca/metadata.db")) as ledger:
            sound = ledger.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            [(gap,)] = ledger.execute("SELECT artifact_bytes - (SELECT total(size) FROM results) FROM totals")
        if not sound or gap or any(run["status"] == "running" for run in runs):
            self.fault("ledger_errors", "the ledger is not consistent")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("rounds", 200), ("commands", 8), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        soak = Soak(Path(folder), options.seed)
        for number in range(1, options.rounds + 1):
            soak.play_round(options.commands)
            if number % 10 == 0 or number == options.rounds:
                soak.check_remains()
    print(json.dumps(soak.counts))
    return int(any(soak.counts[kind] for kind in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
