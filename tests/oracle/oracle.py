"""Edits random projects at random, and checks every `barca get` against plain Python calling the functions.

    python tests/oracle/oracle.py --steps 10000

The steps also change module-level values and libraries' settings, so plain Python makes each call in a process of its
own. barca runs them on `pool` with several `-j`, and on `subprocess`. Parameters come from every source and from
`--set`, in two environments of which one falls back on the other, and tags are made and moved. Some projects have SQL
files.

After each edit the value must be right, a state that was computed before must run no asset, and the dry run must have
predicted the run. Commands run in forked copies of this process, which saves their start-up and nothing else.
"""

import json
import os
import pickle
import random
import sys
from copy import deepcopy
from typing import NamedTuple

from harness import Wrong, forked, main
from plain_python import as_printed, print_values
from random_edits import MEANINGFUL, edit_params, restyle, some_value
from random_project import ALWAYS_SET, SOURCES, TAG, Style, generate, render

import barca_core.cache.hashes as hashes
import barca_core.cache.tags as tags
import barca_core.tracking.params as param_tracking
import barca_sqlfiles.parser as sql_parser
from barca_core.cache.dependencies import DependencyChecker
from barca_core.cli.main import run
from barca_core.model.messages import Reuse
from barca_core.worker.isolation.monitor import IsolationMonitor

# Importing DuckDB and pandas costs more than all else in a step.
SEEDS_PER_SQL_PROJECT = 10


def _ignore_overrides_in_hits():
    def check_usual(self, project, *rest, init=DependencyChecker.__init__):
        init(self, project._replace(params=project.usual_params or project.params), *rest)

    DependencyChecker.__init__ = check_usual


def _ignore_moved_tags():
    tags.NodeResults = lambda keys, count, _, table, made=tags.NodeResults: made(keys, count, "constant", table)


def _ignore_edited_queries():
    sql_parser.Code = lambda _, *rest, made=sql_parser.Code, **named: made("constant", *rest, **named)


# Ways to break the cache on purpose, which the oracle has to notice.
SABOTAGE = {
    "reads": lambda: setattr(DependencyChecker, "why_stale", lambda *_: ""),
    "inputs": lambda: setattr(hashes, "data_version", lambda *_: "constant"),
    "isolation": lambda: setattr(IsolationMonitor, "_judge", lambda *_: Reuse.ANY_STEP),
    "salt": lambda: setattr(hashes, "digest_of", lambda *_: os.urandom(16).hex()),
    "params": lambda: setattr(param_tracking, "_note", lambda *_: None),
    "set": _ignore_overrides_in_hits,
    "tags": _ignore_moved_tags,
    "sql": _ignore_edited_queries,
}


class Served(NamedTuple):
    """What one run gave for one asset."""

    step: object
    value: object
    run_id: str


class Environment:
    """What the oracle expects one environment to remember."""

    def __init__(self, is_damaged=False):
        self.is_damaged = is_damaged
        # The states and targets that must be served with no asset run, and what each sensor last returned.
        self.computed = set()
        self.observed = {}
        self.served = []
        # By asset, what the last command without `--set` gave, for as long as nothing is edited.
        self.current = {}
        # By asset, the value that its tag names, and what tells that result from others.
        self.tagged = {}
        self.tagged_results = {}


class Trial:
    def __init__(self, seed, root):
        self.rng = random.Random(seed)
        self.root = root
        self.meaning = generate(self.rng, has_sql=seed % SEEDS_PER_SQL_PROJECT == SEEDS_PER_SQL_PROJECT - 1)
        self.style = Style()
        self.params = {source: dict.fromkeys(ALWAYS_SET if source == "file" else (), 0) for source in SOURCES}
        self.environments = {"prod": Environment(), "dev": Environment()}
        self.env_name = "prod"
        self.earlier = []
        self.written = {}
        self.plain_values = {}
        # Each gives its results a stamp, which their consumers hash, and which the other environment lacks.
        self.refreshes = 0
        self.target = self.meaning.steps[-1].name
        self.log = []

    @property
    def env(self):
        return self.environments[self.env_name]

    def step(self):
        self.earlier.append(deepcopy((self.meaning, self.params)))
        refreshes = self.edit()
        self.write()
        target = self.first_untagged(self.target) or self.some_tagged() or self.target
        step, overrides = self.meaning.step(target), self.some_overrides(target)
        flags = ["--executor", "subprocess"] if self.rng.random() < 0.04 else ["-j", self.rng.choice("1124")]
        flags += [f"--set={name}={json.dumps(value)}" for name, value in overrides.items()]
        if refreshes:
            flags += ["--refresh", target] if step.is_asset and self.rng.random() < 0.7 else ["--refresh-all"]
        params = self.params["file"] | self.params["params"] | self.params[f"env.{self.env_name}.params"] | overrides
        values = self.plain(target, params)
        forecast = self.barca("get", target, *flags, "--dry-run")
        report = self.barca("get", target, *flags, "-o", "value")
        self.check_value(report, step, values[target])
        self.check_nothing_needless(report, target, params)
        self.check_forecast(forecast, report, values, overrides)
        # A damaged artifact is computed again only when its value is needed.
        whole = [step] if self.env.is_damaged else self.meaning.needed_by(target)
        served = {each.name: Served(each, values[each.name], report["run_id"]) for each in whole if each.is_asset}
        self.env.served += served.values()
        self.env.current |= {} if overrides else served
        if target != self.target:
            self.tag(served[target])
        elif self.env.served and self.rng.random() < 0.25:
            self.use_a_version()

    def edit(self):
        """Returns whether the command is to refresh."""
        rng, chance = self.rng, self.rng.random()
        if rng.random() < 0.3:
            self.target = max(rng.choice(self.meaning.steps).name for _ in range(2))
        if rng.random() < 0.06:
            self.env_name = "dev" if self.env_name == "prod" else "prod"
        if chance < 0.12:
            return False
        for env in self.environments.values():
            env.current.clear()
        steps = self.meaning.needed_by(self.target) if rng.random() < 0.7 else self.meaning.steps
        if chance < 0.5:
            edit = rng.choice(MEANINGFUL)
            edit(rng, self.meaning, steps)
            self.log.append(edit.__name__)
        elif chance < 0.63:
            self.log.append(edit_params(rng, self.params, self.meaning.params_of(steps)))
        elif chance < 0.78:
            self.log.append(restyle(rng, self.style))
        elif chance < 0.88:
            self.meaning, self.params = deepcopy(rng.choice(self.earlier))
            self.log.append("revert")
        elif chance < 0.9 and self.written:
            (self.root / rng.choice(sorted(self.written))).touch()
            self.log.append("touch")
        elif chance < 0.95:
            self.damage_artifacts()
        else:
            self.env.computed.clear()
            self.env.served.clear()
            self.refreshes += 1
            return True
        return False

    def damage_artifacts(self):
        self.environments[self.env_name] = Environment(is_damaged=True)
        for path in sorted(self.root.glob(f".barca/envs/{self.env_name}/artifacts/*/*")):
            if self.rng.random() < 0.3:
                path.unlink() if self.rng.random() < 0.5 else path.write_bytes(path.read_bytes()[::-1] + b" ")
        self.log.append("damage artifacts")

    def write(self):
        files = render(self.meaning, self.style, self.params)
        for name in self.written.keys() - files.keys():
            (self.root / name).unlink()
        for name, text in files.items():
            if self.written.get(name) != text:
                (self.root / name).parent.mkdir(exist_ok=True)
                (self.root / name).write_text(text)
        self.written = files

    def first_untagged(self, target):
        """The asset to get and tag before the target can run."""
        for step in self.meaning.needed_by(target):
            if step.tagged and step.tagged not in self.env.tagged:
                return self.first_untagged(step.tagged) or step.tagged
        return None

    def some_tagged(self):
        """Now and then, an asset to get again and promote."""
        taken = [step.tagged for step in self.meaning.needed_by(self.target) if step.tagged]
        return self.rng.choice(taken) if taken and self.rng.random() < 0.15 else None

    def some_overrides(self, target):
        # `t.y` is asked for by a computed name, so only a file makes it known.
        names = sorted(self.meaning.params_of(self.meaning.needed_by(target)) - {"t", "t.y"} | {"spare", "t.x"})
        chosen = self.rng.sample(names, self.rng.choice([0] * 6 + [1, 2]))
        return {name: some_value(self.rng, name) for name in chosen}

    def plain(self, target, params):
        state = repr((self.meaning, target, params, self.env.tagged))
        if state not in self.plain_values:
            printed = self.in_child(lambda: print_values(self.meaning, self.style, target, params, self.env.tagged))
            self.plain_values[state] = pickle.loads(bytes.fromhex(printed))
        return self.plain_values[state]

    def use_a_version(self):
        taken = {step.tagged for step in self.meaning.needed_by(self.target)} & self.env.tagged.keys()
        others = [each for each in self.env.served if each.value != self.env.tagged.get(each.step.name)]
        if movable := [each for each in others if each.step.name in taken]:
            self.tag(self.rng.choice(movable))
        else:
            step, value, run_id = self.rng.choice(self.env.served)
            if value or not step.has_keys:
                self.check_value(self.barca("get", step.name, "--at", run_id, "-o", "value"), step, value)

    def tag(self, served):
        name, value, flags = served.step.name, served.value, ["--at", served.run_id]
        if name in self.env.current and self.rng.random() < 0.5:
            value, flags = self.env.current[name].value, []
        if served.step.has_keys:
            if not value:
                return
            key, value = self.rng.choice(sorted(value.items()))
            flags += ["--partition", f"key={key}"]
        [version] = self.barca("tag", name, TAG, *flags)["versions"]
        self.env.tagged[name], self.env.tagged_results[name] = value, (version["run_hash"], self.refreshes)
        self.env.current.clear()

    def check_value(self, report, step, value):
        if report["final_output"] != as_printed(step, value):
            raise Wrong(f"stale: got {report['final_output']}, expected {as_printed(step, value)}")

    def check_nothing_needless(self, report, target, params):
        """Neither the source of a parameter counts, nor one that no step reaches. `dev` has what `prod` has."""
        steps = self.meaning.needed_by(target)
        reached = [(name, params.get(name)) for name in sorted(self.meaning.params_of(steps))]
        tags = [self.env.tagged_results.get(step.tagged) for step in steps]
        state = repr((self.meaning, target, reached, tags))
        ran = [step for step in report["steps"] if step["kind"] == "asset" and step["status"] != "cached"]
        fallback = () if self.refreshes else self.environments["prod"].computed
        if ran and (state in self.env.computed or state in fallback):
            raise Wrong(f"needless: {ran}")
        self.env.computed.add(state)

    def check_forecast(self, forecast, report, values, overrides):
        """A dry run takes each sensor to repeat itself, so it is held to account when they all did."""
        now = {name: value for name, value in values.items() if not self.meaning.step(name).is_asset}
        repeated = now.items() <= self.env.observed.items()
        # Under `--set`, a sensor's value is remembered only if barca can tell that it is the usual one.
        self.env.observed |= {
            name: value if not overrides or value == self.env.observed.get(name) else None
            for name, value in now.items()
        }
        # What `prod` has lost, `dev` computes. Only then can it find `prod`'s results below that.
        repeated &= not (self.env_name == "dev" and self.environments["prod"].is_damaged)
        real = {step["id"]: step for step in report["steps"]}
        # What an unknown step turns out to need can't be known either.
        certain = repeated and not forecast["summary"]["unknown"]
        for step in forecast["steps"] if repeated else ():
            if certain or step["action"] == "run":
                happened = real[step["id"]]
                keys = [sorted(each.get("partitions", {}).get("will_run_keys", ())) for each in (step, happened)]
                if step["action"] != happened["status"].replace("ran", "run") or keys[0] != keys[1]:
                    raise Wrong(f"the dry run said {step}, and the run {happened}")

    def barca(self, *words):
        command = [*words, "--env", self.env_name, "--json"]
        self.log.append(" ".join(command))
        return self.in_child(lambda: run(command))

    def in_child(self, action):
        return forked(self.root, self.meaning.variables, action)


if __name__ == "__main__":
    sys.exit(main(__doc__, Trial, SABOTAGE))
