"""Plays days in random projects with periods, and checks every `barca get` against a model in plain Python.

    python tests/oracle/days.py --steps 10000

Time passes, also over changes of the clocks and now and then backwards. Files arrive on time, late or broken, and code
is edited. Each `get` must give the model's values, and run exactly the keys that the model has no result for.
"""

import itertools
import random
import sys
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from harness import Wrong, forked, main

import barca_core.cache.mappings as mappings
from barca_core.cache.expiry import Expiry
from barca_core.cli.main import run

# Each a few days before its zone's clocks change, and before a month ends.
STARTS = [
    ("Europe/Paris", date(2025, 3, 27)),
    ("Europe/Paris", date(2025, 10, 24)),
    ("America/Havana", date(2024, 10, 29)),
]
REGIONS = ["apac", "emea"]
SOURCE = """
from pathlib import Path
from barca import *

DAYS = daily("{start}", timezone="{zone}", current={current})

@asset(partitions={{"hour": hourly("{start}", timezone="UTC")}})
def hours(hour):
    return hour.hour + {salts[hours]}

@asset(partitions={{"day": DAYS, "region": partitions(["apac", "emea"])}}, lookback={lookback})
def events(day, region):
    file = Path(f"landing/{{day}}-{{region}}")
    return (int(file.read_text()) if file.exists() else 0) + {salts[events]}

@asset(partitions={{"day": DAYS}}, inputs={{"x": collect(events, over="region", skip_failed={skip})}}, pin_after={pin})
def total(day, x):
    return sum(x) + {salts[total]}

@asset(partitions={{"day": DAYS}}, inputs={{"x": window(total, before={before}, after={after}), "y": window(hours)}})
def rolling(day, x, y):
    return sum(x) + sum(y) + {salts[rolling]}

@asset(partitions={{"day": DAYS}}, inputs={{"x": pick(events, region="emea"), "y": previous()}})
def balance(day, x, y):
    return x + (y or 0) + {salts[balance]}

@asset(partitions={{"month": monthly("{start}", timezone="{zone}", current=True)}}, inputs={{"x": window(rolling)}})
def report(month, x):
    return sum(x) + {salts[report]}
"""
NODES = ["hours", "events", "total", "rolling", "balance", "report"]
SABOTAGE = {
    "window": lambda: setattr(mappings.GatheredKeys, "_version", lambda *_: "constant"),
    "expiry": lambda: setattr(Expiry, "why", lambda *_: ""),
}


class Stored(NamedTuple):
    value: int
    serial: int
    dated: datetime


class Model:
    """What each key's value is, and whether it has to run. It shares no code with barca."""

    def __init__(self, rng):
        zone, self.start = rng.choice(STARTS)
        self.zone, self.salts, self.files = ZoneInfo(zone), dict.fromkeys(NODES, 0), {}
        self.current, self.skip = rng.random() < 0.5, rng.random() < 0.5
        self.lookback, self.pin = rng.choice([0, 0, 1, 2]), rng.choice([None, None, 1, 3])
        self.before, self.after = rng.randrange(4), rng.randrange(2)
        self.now = self.midnight(self.start) + timedelta(hours=rng.randrange(72))
        self.stored, self.last, self.serials = {}, {}, itertools.count()

    def midnight(self, day):
        return datetime.combine(day, time(), self.zone).astimezone(UTC)

    def days(self):
        today = self.now.astimezone(self.zone).date()
        return [self.start + timedelta(n) for n in range((today - self.start).days + self.current)]

    def keys(self, node):
        if node == "report":
            today = self.now.astimezone(self.zone).date()
            months = {(self.start + timedelta(n)).replace(day=1) for n in range((today - self.start).days + 1)}
            return [(month,) for month in sorted(months)]
        return list(itertools.product(self.days(), *[REGIONS] * (node == "events")))

    def end(self, node, key, later=0):
        if node == "hours":
            return key[0] + timedelta(hours=1)
        return self.midnight(
            (key[0] + timedelta(32)).replace(day=1) if node == "report" else key[0] + timedelta(1 + later)
        )

    def inputs(self, node, key):
        day, days = key[0], self.days()
        if node == "total":
            return [("events", (day, region)) for region in REGIONS]
        if node == "balance":
            return [("events", (day, "emea"))] + [("balance", (day - timedelta(1),))] * (day > self.start)
        if node == "report":
            return [("rolling", (each,)) for each in days if each.replace(day=1) == day]
        if node != "rolling":
            return []
        first = max(self.midnight(day), datetime.combine(self.start, time(), UTC))
        hours = (first + timedelta(hours=n) for n in range(25))
        until = min(self.end(node, key), self.now)
        near = [("total", (each,)) for each in days if -self.before <= (each - day).days <= self.after]
        return near + [("hours", (hour,)) for hour in hours if hour + timedelta(hours=1) <= until]

    def is_pinned(self, node, key):
        last = self.last.get((node, key))
        is_old = node == "total" and self.pin and key[0] not in self.days()[-self.pin :]
        return is_old and last and last.dated >= self.end(node, key)

    def result(self, node, key, found, ran):
        """None if it fails or is skipped."""
        if (node, key) not in found:
            pinned = self.is_pinned(node, key)
            found[node, key] = self.last[node, key] if pinned else self._compute(node, key, found, ran)
            if found[node, key]:
                self.last[node, key] = found[node, key]
        return found[node, key]

    def _compute(self, node, key, found, ran):
        inputs = [self.result(*each, found, ran) for each in self.inputs(node, key)]
        if None in inputs and not (node == "total" and self.skip):
            return None
        inputs = list(filter(None, inputs))
        text = self.files.get(key) if node == "events" else None
        identity = node, key, self.salts[node], text, tuple(each.serial for each in inputs)
        turns = [self.end(node, key, later) for later in range(1 + self.lookback * (node == "events"))]
        if (stored := self.stored.get(identity)) and not any(stored.dated < turn <= self.now for turn in turns):
            return stored
        ran.add((node, label(node, key)))
        if text == "broken":
            return None
        value = sum(each.value for each in inputs) + self.salts[node] + int(text or 0) + getattr(key[0], "hour", 0)
        self.stored[identity] = Stored(value, next(self.serials), self.now)
        return self.stored[identity]


def label(node, key):
    if node in ("hours", "report"):
        return f"hour={key[0].isoformat(timespec='minutes')}" if node == "hours" else f"month={key[0]:%Y-%m}"
    return f"day={key[0]}" + "".join(f",region={region}" for region in key[1:])


def happen(rng, model, root):
    """One thing that happens between two commands, in words."""
    kind = rng.choices(["time", "file", "edit", "nothing"], [4, 5, 1, 1])[0]
    if kind == "time":
        step = timedelta(minutes=rng.choice([30, 60, 7 * 60, 24 * 60, 50 * 60, -5 * 60]))
        model.now = max(model.now + step, model.midnight(model.start))
    elif kind == "file" and model.days():
        key = rng.choice(model.days()[-rng.choice([1, 3, 99]) :]), rng.choice(REGIONS)
        model.files[key] = rng.choice(["1", "2", "30", "30", "broken"])
        (root / "landing" / "-".join(map(str, key))).write_text(model.files[key])
        kind = f"file {key} {model.files[key]}"
    elif kind == "edit":
        model.salts[node := rng.choice(NODES)] = rng.randrange(3)
        kind = f"edit {node} {model.salts[node]}"
    (root / "p.py").write_text(SOURCE.format(**vars(model)))
    return kind


def check(rng, model, root, said):
    target = rng.choice(NODES[1:])
    keys, arguments = model.keys(target), ["--as-of", model.now.isoformat(), "-j", str(rng.randint(1, 3))]
    if target != "report" and keys and rng.random() < 0.4:
        first, last = sorted(rng.choices(model.days(), k=2))
        keys = [key for key in keys if first <= key[0] <= last]
        arguments += ["--partition", f"day={first}..{last}"]
    said.append(f"barca get {target} {' '.join(arguments)}")
    found, expected = {}, set()
    results = {label(target, key): model.result(target, key, found, expected) for key in keys}
    # A key that fails gives exit status 1, with a report like any other.
    report = forked(root, {}, lambda: run(["get", target, "-o", "value", "--json", *arguments]) > 1)
    values = {name: result.value for name, result in results.items() if result}
    if (report.get("final_output") or {}) != values:
        raise Wrong(f"stale: barca gave {report.get('final_output')}, and plain Python {values}")
    steps = [(step["id"][5:], step.get("partitions", {}).get("will_run_keys", ())) for step in report["steps"]]
    ran = {(node, name) for node, names in steps for name in names}
    if ran != expected:
        raise Wrong(f"needless: {sorted(ran - expected)}" if ran - expected else f"stale: {sorted(expected - ran)}")


class Trial:
    def __init__(self, seed, root):
        self.rng, self.root, self.log = random.Random(seed), root, []
        self.model = Model(self.rng)
        (root / "landing").mkdir()
        (root / "barca.toml").touch()

    def step(self):
        self.log.append(happen(self.rng, self.model, self.root))
        check(self.rng, self.model, self.root, self.log)


if __name__ == "__main__":
    sys.exit(main(__doc__, Trial, SABOTAGE))
