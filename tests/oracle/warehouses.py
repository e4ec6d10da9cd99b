"""Edits and disturbs random projects whose steps write tables and files, and checks what every `barca get` leaves.

    python tests/oracle/warehouses.py --steps 10000

Steps share SQLite or DuckDB files, with edges and without, and some write through a child process. Between commands,
code and inputs are edited and reverted, steps fail after writing, a task writes, and so does a stranger, who also
deletes files and restores old copies. Each `get` must leave the tables, files and value that plain Python works out. It
must not run a key that nothing has touched, and the next `get` must run no asset.
"""

import importlib
import random
import sqlite3
import sys
from contextlib import closing, suppress
from copy import deepcopy

from harness import Wrong, forked, main
from random_warehouse import DAYS, Warehouse, sources

from barca_core.cache.attempts import ExternalAttempts
from barca_core.cache.baselines import Baselines
from barca_core.cache.ledger import FileHistory
from barca_core.cli.main import run

SABOTAGE = {
    "attempts": lambda: setattr(ExternalAttempts, "why_void", lambda *_: ""),
    "gaps": lambda: setattr(FileHistory, "_leads_to", lambda *_: True),
    "tables": lambda: setattr(Baselines, "_needs", lambda *_: False),
    "ledger": lambda: setattr(Baselines, "holds", lambda *_: False),
}


class Trial:
    def __init__(self, seed, root):
        rng = self.rng = random.Random(seed)
        self.root, self.log, self.warehouse, self.nodes = root, [], Warehouse(rng), {}
        for name in "abcdef"[: rng.randint(3, 6)]:
            self.nodes[name] = self.warehouse.new_node(rng, name, rng.random() < 0.4, list(self.nodes))
        self.given = dict.fromkeys(self.steps(self.nodes), 0)
        self.earlier, self.copies, self.written = [], [], {}
        # The steps that have run or been served since the last thing that may make them stale.
        self.current = set()
        for folder in ("in", "out"):
            (root / folder).mkdir()
        (root / "barca.toml").touch()
        for database in self.warehouse.databases * self.warehouse.has_log:
            self.sql(database, "pragma journal_mode = wal")

    def step(self):
        events = {self.edit: 3, self.give: 4, self.revert: 2, self.meddle: 2, self.audit: 0.5, lambda: "nothing": 3}
        before = deepcopy((self.nodes, self.given))
        self.write()
        self.log.append(self.rng.choices(list(events), events.values())[0]())
        self.earlier.append(before)
        self.write()
        self.outdate(step for step in self.given if self.differs(step, *before))
        self.get()

    def edit(self):
        rng, names = self.rng, list(self.nodes)
        node = self.nodes[name := rng.choice(names)]
        if rng.random() < 0.7:
            node.salt = rng.randrange(3) * 100
        else:
            node = self.nodes[name] = self.warehouse.new_node(rng, name, node.keyed, names[: names.index(name)])
        return f"edit {node}"

    def give(self):
        """A negative number makes the step fail."""
        step = self.rng.choice([step for step, number in self.given.items() if number < 0] or list(self.given))
        self.given[step] = self.rng.choice([0, 1, 2, 10, 20, -5000])
        return f"give {step} {self.given[step]}"

    def revert(self):
        if self.earlier:
            self.nodes, self.given = deepcopy(self.rng.choice(self.earlier[-self.rng.choice([1, 2, 99]) :]))
        return f"revert to {list(self.nodes.values())} {self.given}"

    def audit(self):
        self.barca("run", "audit")
        return "barca run audit"

    def meddle(self):
        rng = self.rng
        path = rng.choice([*sorted(self.root.glob("w?.db")) * 3, *sorted(self.root.glob("out/*")), None])
        if not path:
            return "nothing"
        deed = rng.choice(["write", "write", "delete", "touch", "copy", "restore"])
        if deed == "touch":
            path.touch()
        elif deed == "copy":
            self.copies.append(copy := self.root / f"copy-{len(self.earlier)}-{path.name}")
            copy.write_bytes(path.read_bytes())
        else:
            self.current.clear()
            copies = [copy for copy in self.copies if copy.name.endswith(path.name) and copy.exists()]
            if deed == "restore" and copies:
                copies[0].rename(path)
            elif deed == "delete":
                path.unlink()
            elif path.suffix == ".txt":
                path.write_text("777")
            else:
                change = rng.choice(["update t_{} set n = n + 777", "delete from t_{}", "drop table t_{}"])
                self.sql(path.name, change.format(rng.choice(list(self.nodes))))
        return f"{deed} {path.name}"

    def get(self):
        rng, target = self.rng, self.rng.choice([*self.nodes, ""])
        arguments = ["get", *[target] * bool(target), "-j", rng.choice("123")]
        wanted = self.steps([target] if target else self.nodes)
        keyed = {name: self.nodes[name].keyed for name, _ in self.above(wanted)}
        collects = any(keyed[each] and not keyed[name] for name in keyed for each in self.nodes[name].inputs)
        if keyed.get(target) and not collects and rng.random() < 0.6:
            days = sorted(rng.sample(DAYS, rng.choice([1, 1, 2])))
            arguments += ["--partition", "day=" + ",".join(map(str, days))]
            wanted = [(target, day) for day in days]
        if rng.random() < 0.04:
            arguments += ["--env", "dev"]
        elif target and rng.random() < 0.05:
            self.outdate(self.steps([refreshed := rng.choice(sorted(keyed))]))
            arguments += ["--refresh", refreshed]
        self.log.append("barca " + " ".join(arguments))
        report, needed = self.barca(*arguments), self.above(wanted)
        done = self.check(needed, wanted if target else [], report.get("final_output"))
        ran = _ran(report)
        self.log.append(f"  ran {sorted(ran)}")
        if "--env" in arguments:
            self.outdate(ran)
        else:
            if needless := [step for step in ran & self.current if self.is_exact(step)]:
                raise Wrong(f"needless: {needless} in {report['steps']}")
            self.outdate(ran)
            self.current |= done
        # Not always, since it might put right what the first has left.
        if "--refresh" not in arguments and rng.random() < 0.7:
            report = self.barca(*arguments)
            # A step that fails runs each time, and writes.
            if again := [step for step in _ran(report) & done if done == needed or self.is_exact(step)]:
                raise Wrong(f"unsettled: {sorted(again)} in {report['steps']}")

    def check(self, needed, wanted, value):
        """Returns the steps that neither fail nor are skipped."""
        expected, tables = {}, self.tables()
        for name, day in sorted(needed):
            node = self.nodes[name]
            if self.given[name, day] >= 0 and all(step in expected for step in self.inputs((name, day))):
                read = [(source.name, each) for source in sources(node, self.nodes) for each in source.days_for(day)]
                # A table that has no edge to its reader holds whatever was last put there.
                numbers = [expected[step] if step in expected else sum(tables.get(step, ())) for step in read]
                expected[name, day] = node.salt + self.given[name, day] + sum(numbers)
        for (name, day), number in expected.items():
            node, file = self.nodes[name], self.root / f"out/{name}-file-{day}.txt"
            if node.place == "table":
                found = tables.get((name, day))
            elif node.place == "file":
                found = file.exists() and [int(file.read_text())]
            elif node.place == "value" and (name, day) in wanted:
                found = [(value or {}).get(f"day={day}") if day else value]
            else:
                continue
            if found != [number]:
                raise Wrong(f"stale: the {node.place} of {name, day} has {found}, and not {number}")
        return set(expected)

    def tables(self):
        found = {}
        for node in self.nodes.values():
            if node.place == "table" and (self.root / node.database).exists():
                for day, number in self.sql(node.database, f"select day, n from t_{node.name}"):
                    found.setdefault((node.name, day), []).append(number)
        return found

    def steps(self, names):
        return [(name, day) for name in names for day in self.nodes[name].days]

    def inputs(self, step):
        return [(name, day) for name in self.nodes[step[0]].inputs for day in self.nodes[name].days_for(step[1])]

    def above(self, steps):
        """With the steps themselves."""
        return set(steps).union(*(self.above(self.inputs(step)) for step in steps))

    def differs(self, step, nodes, given):
        """Which consumer removes a staged file may change with any edit."""
        is_staged = any(self.nodes[name].place == "staged" for name, _ in [step, *self.inputs(step)])
        is_edited = self.nodes != nodes if is_staged else self.nodes[step[0]] != nodes[step[0]]
        return is_edited or self.given[step] != given[step]

    def outdate(self, steps):
        steps = set(steps)
        self.current = {step for step in self.current if steps.isdisjoint(self.above([step]))}

    def is_exact(self, step):
        """Whether only edges can make it stale. Otherwise a whole table or file counts, or a staged file is gone."""
        nodes = [self.nodes[name] for name, _ in self.above([step])]
        reads_file = self.warehouse.style == "children" and any(node.place != "table" for node in nodes)
        return not (reads_file or any(node.unjoined or node.cutoff or node.place == "staged" for node in nodes))

    def write(self):
        files = {f"in/{name}-{day}": str(number) for (name, day), number in self.given.items()}
        files["p.py"] = self.warehouse.source(self.nodes)
        for name, text in files.items() - self.written.items():
            (self.root / name).write_text(text)
        self.written = files

    def sql(self, database, statement):
        """No rows if the table isn't there. DuckDB's threads must not be in the process that forks."""
        if self.warehouse.engine == "duckdb":
            return forked(self.root, {}, lambda: print(_rows(importlib.import_module("duckdb"), database, statement)))
        return _rows(sqlite3, self.root / database, statement)

    def barca(self, *arguments):
        # A step that fails gives exit status 1, with a report like any other.
        return forked(self.root, {}, lambda: run([*arguments, "-o", "value", "--json"]) > 1)


def _rows(engine, path, statement):
    with closing(engine.connect(path)) as db, suppress(engine.Error):
        rows = list(map(list, db.execute(statement).fetchall()))
        db.commit()
        return rows
    return []


def _ran(report):
    steps = [step for step in report["steps"] if step["status"] not in ("cached", "skipped")]
    keys = ((step["id"][5:], step.get("partitions", {}).get("will_run_keys", ["day=0"])) for step in steps)
    return {(name, int(label[4:])) for name, labels in keys for label in labels}


if __name__ == "__main__":
    sys.exit(main(__doc__, Trial, SABOTAGE))
