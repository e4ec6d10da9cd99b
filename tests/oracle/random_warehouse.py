"""Random projects whose steps keep their numbers in tables and files, and the source of such a project."""

from dataclasses import dataclass, field

DAYS = [1, 2, 3]
# Where a step leaves its number. A staged file is removed by its consumer, if it has just one.
PLACES = {"table": 6, "value": 3, "file": 1, "staged": 1, "folder": 1}
CONNECT = {
    "sqlite3": "sqlite3.connect(file, timeout=60, isolation_level=None)",
    "duckdb": 'duckdb.connect(file, config={"threads": 1})',
}
HELPERS = """
import subprocess, sys, {engine}
from contextlib import closing
from pathlib import Path
from barca import *

HURRY = "pragma synchronous = off"

def sql(file, *statements):
    with closing({connect}) as db:
        {hurry}
        return [db.execute(statement).fetchall() for statement in statements][-1]

def child(file, *statements):
    code = "import sys, _sqlite3 as s; db = s.connect(sys.argv[1], 60); db.executescript(sys.argv[2]); db.close()"
    subprocess.run([sys.executable, "-IS", "-c", code, file, ";".join([HURRY, *statements])], check=True)

def total(file, table, day):
    try:
        return sql(file, f"select sum(n) from {{table}} where {{day}} in (0, day)")[0][0] or 0
    except {engine}.Error as error:
        assert "no such table" in str(error) or "does not exist" in str(error), error
        return 0

def replace(run, file, table, day, n):
    create = f"create table if not exists {{table}} (day int, n int)"
    run(file, create, f"delete from {{table}} where day = {{day}}", f"insert into {{table}} values ({{day}}, {{n}})")

def take(path):
    text = Path(path).read_text()
    Path(path).unlink()
    return int(text)

@task(lock={lock})
def audit():
    sql("w0.db", "create table if not exists audits (n int)", "insert into audits values (1)")
"""


@dataclass
class Node:
    name: str
    keyed: bool
    place: str
    database: str
    salt: int = 0
    by_child: bool = False
    cutoff: bool = False
    # The earlier nodes whose numbers it adds to its own: those with an edge, and those whose tables it just reads.
    inputs: list[str] = field(default_factory=list)
    unjoined: list[str] = field(default_factory=list)

    @property
    def days(self):
        return DAYS if self.keyed else [0]

    def days_for(self, day):
        """Those that a consumer's key needs."""
        return [day] if self.keyed and day else self.days


class Warehouse:
    """What all versions of one project have in common."""

    def __init__(self, rng):
        self.engine = "duckdb" if rng.random() < 0.06 else "sqlite3"
        self.databases = ["w0.db", "w1.db"][: rng.choice([1, 1, 2])]
        self.lock = '"w"' if self.engine == "duckdb" or rng.random() < 0.5 else None
        self.has_log = self.engine == "sqlite3" and rng.random() < 0.25
        # A child's tables aren't known, so that only an edge can say who needs them.
        self.style = rng.choice(["edges", "unjoined", "children" if self.engine == "sqlite3" else "edges"])

    def new_node(self, rng, name, keyed, earlier):
        place = rng.choices(list(PLACES), PLACES.values())[0]
        node = Node(name, keyed, place, rng.choice(self.databases), cutoff=rng.random() < 0.1)
        node.by_child = self.style == "children" and place == "table" and rng.random() < 0.4
        for source in rng.sample(earlier, min(len(earlier), rng.choice([0, 1, 1, 2]))):
            (node.unjoined if self.style == "unjoined" and rng.random() < 0.4 else node.inputs).append(source)
        return node

    def source(self, nodes):
        hurry = "db.execute(HURRY)" * (self.engine == "sqlite3")
        helpers = HELPERS.format(engine=self.engine, connect=CONNECT[self.engine], hurry=hurry, lock=self.lock)
        return helpers + "".join(self._step(node, nodes) for node in nodes.values())

    def _step(self, node, nodes):
        inputs = [
            f'"{name}": ' + (f"collect({name})" if nodes[name].keyed and not node.keyed else name)
            for name in node.inputs
        ]
        keys = f', partitions={{"day": partitions({DAYS})}}' * node.keyed
        lines = [
            f"\n@asset(inputs={{{', '.join(inputs)}}}{keys}, lock={self.lock}, cutoff={node.cutoff})",
            f"def {node.name}({', '.join(['day'] * node.keyed + node.inputs)}):",
            *["day = 0"] * (not node.keyed),
            f'given = int(Path(f"in/{node.name}-{{day}}").read_text())',
            f"n = {' + '.join([f'{node.salt} + given', *(_read(each, node, nodes) for each in sources(node, nodes))])}",
            *_leave(node),
            # So a failed attempt has written a wrong number.
            "assert given >= 0",
            "return left",
        ]
        return f"{lines[0]}\n" + "\n    ".join(lines[1:]) + "\n"


def sources(node, nodes):
    unjoined = [nodes[name] for name in node.unjoined if nodes[name].place == "table"]
    return [nodes[name] for name in node.inputs] + unjoined


def _read(source, node, nodes):
    if source.place == "table":
        return f'total("{source.database}", "t_{source.name}", {"day" if source.keyed else 0})'
    consumers = [each for each in nodes.values() if source.name in each.inputs]
    if source.place == "staged" and len(consumers) == 1 and (source.keyed or not node.keyed):
        one = "take(x)"
    else:
        one = {"value": "x", "folder": 'int((x / "n").read_text())'}.get(source.place, "int(Path(x).read_text())")
    return f"sum({one} for x in {source.name if source.keyed and not node.keyed else f'[{source.name}]'})"


def _leave(node):
    if node.place == "table":
        return [f'left = replace({"child" if node.by_child else "sql"}, "{node.database}", "t_{node.name}", day, n)']
    if node.place == "folder":
        return ["left = output_dir()", '(left / "n").write_text(str(n))']
    if node.place == "value":
        return ["left = n"]
    return [f'left = f"out/{node.name}-{node.place}-{{day}}.txt"', "Path(left).write_text(str(n))"]
