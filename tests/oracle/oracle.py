"""Edits random projects at random, and checks every `barca get` against plain Python calling the functions.

    python tests/oracle/oracle.py --steps 10000

The steps also change module-level values and libraries' settings, so plain Python makes each call in a process of its
own. barca runs them on `pool` with several `-j`, and on `subprocess`. After each edit the value must be right,
a state that was computed before must run no asset, and the dry run must have
predicted the run. Commands run in forked copies of this process, which saves their start-up and nothing else.
"""

import argparse
import importlib
import json
import os
import pickle
import random
import sys
import tempfile
import traceback
from copy import deepcopy
from pathlib import Path

from random_edits import MEANINGFUL, restyle
from random_project import Style, generate, module_of, render

import barca_core.cache.hashes as hashes
from barca_core.cache.dependencies import DependencyChecker
from barca_core.cli.main import run
from barca_core.model.messages import Reuse
from barca_core.worker.isolation.monitor import IsolationMonitor

STEPS_PER_PROJECT = 40
PRELOADED = (
    "barca_core.cli.commands.get barca_core.service.dry_run barca_core.graph.build barca_core.scheduler.pool "
    "barca_core.scheduler.step_runner barca_core.worker.serve barca_treesitter.parser orjson decimal logging "
    "barca_core.worker.isolation.memos"
)

# Ways to break the cache on purpose, which the oracle has to notice.
SABOTAGE = {
    "reads": lambda: setattr(DependencyChecker, "why_stale", lambda *_: ""),
    "inputs": lambda: setattr(hashes, "data_version", lambda *_: "constant"),
    "isolation": lambda: setattr(IsolationMonitor, "_judge", lambda *_: Reuse.ANY_STEP),
    "salt": lambda: setattr(hashes, "digest_of", lambda *_: os.urandom(16).hex()),
}


class Wrong(Exception):
    pass


def forked(root, variables, action):
    """What `action` prints as JSON, in a child process at the project's root."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        sys.stdout.flush()
        if not (pid := os.fork()):
            status = 1
            try:
                os.chdir(root)
                os.environ.update(variables)
                os.dup2(out.fileno(), 1)
                os.dup2(err.fileno(), 2)
                status = action() or 0
            except BaseException:
                traceback.print_exc()
            finally:
                sys.stdout.flush()
                os._exit(status)
        status = os.waitpid(pid, 0)[1]
        out.seek(0)
        err.seek(0)
        if status:
            raise Wrong(f"exit status {status}: {err.read().decode()[-2000:]}")
        return json.load(out)


def call(function, **arguments):
    """In a process of its own, which finds the modules as their import left them."""
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        try:
            os.write(writing, pickle.dumps(function(**arguments)))
        finally:
            os._exit(0)
    os.close(writing)
    os.waitpid(pid, 0)
    with open(reading, "rb") as pipe:
        return pickle.load(pipe)


def print_plain_value(meaning, style, target):
    sys.dont_write_bytecode = True
    sys.path.insert(0, os.getcwd())
    values = {}
    for step in meaning.steps:
        function = getattr(importlib.import_module(module_of(meaning, style, step.name)), step.name)
        given = {
            name: list(values[name].values()) if meaning.step(name).has_keys else values[name] for name in step.inputs
        }
        if step.source:
            items = sorted(values[step.source].items())
            values[step.name] = {key: call(function, **given, key=key, **{step.source: item}) for key, item in items}
        elif step.has_keys:
            values[step.name] = {key: call(function, **given, key=key) for key in sorted(step.keys)}
        else:
            values[step.name] = call(function, **given)
    value = values[target]
    labelled = {f"key={key}": item for key, item in value.items()} if meaning.step(target).has_keys else value
    print(json.dumps(labelled, default=list))


class Trial:
    def __init__(self, seed, root):
        self.rng = random.Random(seed)
        self.root = root
        self.meaning, self.style = generate(self.rng), Style()
        self.earlier = []
        self.written = {}
        # The states and targets that must be served with no asset run, and what each sensor last returned.
        self.computed = set()
        self.observed = {}
        self.target = self.meaning.steps[-1].name
        self.log = []

    def step(self):
        self.earlier.append(deepcopy(self.meaning))
        flags = self.edit()
        self.write()
        workers = ["--executor", "subprocess"] if self.rng.random() < 0.04 else ["-j", self.rng.choice("1124")]
        command = ["get", self.target, *flags, *workers, "-o", "value", "--json"]
        self.log.append(" ".join(command))
        expected = self.in_child(lambda: print_plain_value(self.meaning, self.style, self.target))
        forecast = self.in_child(lambda: run([*command, "--dry-run"]))
        report = self.in_child(lambda: run(command))
        if report["final_output"] != expected:
            raise Wrong(f"stale: got {report['final_output']}, expected {expected}")
        ran = [step["id"] for step in report["steps"] if step["kind"] == "asset" and step["status"] != "cached"]
        state = repr(self.meaning), self.target
        if state in self.computed and ran:
            raise Wrong(f"needless: {[step for step in report['steps'] if step['id'] in ran]}")
        self.computed.add(state)
        self.check_forecast(forecast, report)

    def edit(self):
        rng, chance = self.rng, self.rng.random()
        if rng.random() < 0.3:
            self.target = rng.choice(self.meaning.steps).name
        if chance < 0.5:
            edit = rng.choice(MEANINGFUL)
            edit(rng, self.meaning)
            self.log.append(edit.__name__)
        elif chance < 0.7:
            self.log.append(restyle(rng, self.style))
        elif chance < 0.82:
            self.meaning = deepcopy(rng.choice(self.earlier))
            self.log.append("revert")
        elif chance < 0.85 and self.written:
            (self.root / rng.choice(sorted(self.written))).touch()
            self.log.append("touch")
        elif chance < 0.93:
            self.computed.clear()
            # A dry run can't know the keys in a sensor's artifact that is gone.
            self.observed.clear()
            for path in sorted(self.root.glob(".barca/artifacts/*/*")):
                if rng.random() < 0.3:
                    path.unlink() if rng.random() < 0.5 else path.write_bytes(path.read_bytes()[::-1] + b" ")
            self.log.append("damage artifacts")
        else:
            self.computed.clear()
            is_asset = "sensor" not in self.meaning.step(self.target).kind
            return ["--refresh", self.target] if is_asset and rng.random() < 0.7 else ["--refresh-all"]
        return []

    def write(self):
        files = render(self.meaning, self.style)
        for name in self.written.keys() - files.keys():
            (self.root / name).unlink()
        for name, text in files.items():
            if self.written.get(name) != text:
                (self.root / name).parent.mkdir(exist_ok=True)
                (self.root / name).write_text(text)
        self.written = files

    def check_forecast(self, forecast, report):
        """A dry run takes each sensor to repeat itself, so it is held to account when they all did."""
        sensors = [step["id"].rpartition(":")[2] for step in report["steps"] if step["kind"] == "sensor"]
        now = {name: self.in_child(lambda n=name: print_plain_value(self.meaning, self.style, n)) for name in sensors}
        repeated = now.items() <= self.observed.items()
        self.observed |= now
        real = {step["id"]: step for step in report["steps"]}
        # What an unknown step turns out to need can't be known either.
        certain = repeated and not forecast["summary"]["unknown"]
        for step in forecast["steps"] if repeated else ():
            if certain or step["action"] == "run":
                happened = real[step["id"]]
                keys = [sorted(each.get("partitions", {}).get("will_run_keys", ())) for each in (step, happened)]
                if step["action"] != happened["status"].replace("ran", "run") or keys[0] != keys[1]:
                    raise Wrong(f"the dry run said {step}, and the run {happened}")

    def in_child(self, action):
        return forked(self.root, self.meaning.variables, action)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="that of the first project; each next one adds 1")
    parser.add_argument("--sabotage", choices=SABOTAGE)
    options = parser.parse_args()
    for module in PRELOADED.split():
        importlib.import_module(module)
    if options.sabotage:
        SABOTAGE[options.sabotage]()
    for seed, done in enumerate(range(0, options.steps, STEPS_PER_PROJECT), options.seed):
        with tempfile.TemporaryDirectory(prefix="oracle-") as folder:
            trial = Trial(seed, Path(folder))
            try:
                for _ in range(min(STEPS_PER_PROJECT, options.steps - done)):
                    trial.step()
            except Wrong as wrong:
                sources = [f"--- {name}\n{text}" for name, text in trial.written.items() if name.endswith(".py")]
                print(*sources, *trial.log, f"seed {seed}: {wrong}", sep="\n")
                return 1
    print(f"{options.steps} steps, nothing found")
    return 0


if __name__ == "__main__":
    sys.exit(main())
