"""What version 0.1 stored, in `.barca/` and on a remote, opens whole and its results are still hits."""

import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from serving import Served

HELPERS = """
from dataclasses import dataclass
from enum import Enum
from functools import cache

RATES = {"eu": 2}
RATES["us"] = 3

class Size(Enum):
    SMALL = 1
    LARGE = 2

class Shape:
    def describe(self):
        return f"{type(self).__name__} of {self.area()}"

@dataclass
class Box(Shape):
    width: int
    size: Size = Size.SMALL

    def area(self):
        return self.width**2

def scaled(number, region="eu"):
    return number * RATES[region]

@cache
def stop_words():
    with open("data/stop.txt") as file:
        return file.read().split()
"""

PLAIN = """
import glob, json, sqlite3
import helpers
from helpers import Box, scaled

LIMIT = 4
REGIONS = ["eu", "us"]

@asset()
def numbers() -> list[int]:
    print("counting to", LIMIT)
    print("a warning of its own", file=sys.stderr)
    return [scaled(n) for n in range(LIMIT)]

@asset(inputs={"numbers": numbers})
def box(numbers):
    return Box(sum(numbers), helpers.Size.LARGE)

@asset(inputs={"box": box}, name="caption")
@sink("exports/caption.json")
def described(box):
    return box.describe()

@asset()
async def pairs():
    return {(1, 2): {3}}

@asset(inputs={"numbers": numbers}, cutoff=True)
def parity(numbers):
    return {"even": sum(numbers) % 2 == 0}

@asset(inputs={"parity": parity, "pairs": pairs})
def verdict(parity, pairs):
    return [parity["even"], sorted(pairs[1, 2])]

@asset(partitions={"region": partitions(REGIONS)})
@sink("exports/rate.json")
def rate(region):
    return scaled(10, region)

@asset(partitions={"region": partitions_from(rate)})
def doubled(region, rate):
    return rate * 2

@asset(partitions={"year": partitions(range(2030, 2032)), "region": partitions(REGIONS)})
def crossed(year, region):
    return f"{region}{year}"

@asset(partitions={"n": partitions_from(numbers)}, batch=2)
def squared(n):
    return {each: each * each for each in n}

@asset(partitions={"n": partitions(range(1100))})
def many(n):
    return n

@asset(partitions={"name": partitions(sorted(os.listdir("data/notes")))})
def note(name):
    return [word for word in Path("data/notes", name).read_text().split() if word not in helpers.stop_words()]

@asset(inputs={"a": collect(doubled), "b": collect(crossed), "c": collect(squared), "d": collect(many)})
def collected(a, b, c, d):
    return [a, b, c, sum(d)]

@sensor()
def stock():
    return json.loads(Path("data/stock.json").read_text())

@asset(partitions={"item": partitions_from(stock)})
def ordered(item, stock):
    return 10 - stock

@sensor()
def bell():
    return not os.path.exists("data/quiet"), "rung"

@asset(inputs={"bell": bell})
def heard(bell):
    return bell

@asset(freshness=Manual)
def model():
    return os.urandom(8).hex()

@asset(freshness=Manual, partitions={"region": partitions(REGIONS)})
def weights(region):
    return os.urandom(6000).hex()

@asset(inputs={"model": model, "weights": collect(weights)})
def scored(model, weights):
    return [model, [each[:8] for each in weights]]

@asset()
def drawn():
    return os.urandom(8).hex()

@asset(inputs={"drawn": drawn})
def after_refresh(drawn):
    return drawn

@asset(env=["SHOP"])
def declared():
    return os.environ["SHOP"]

@asset()
def looked_up():
    return [os.environ["CURRENCY"], os.getenv("NEVER_SET")]

@asset()
def listed():
    return [sorted(glob.glob("data/days/*.txt")), os.path.exists("data/absent")]

@asset(files=["data/named.txt"], track_reads=False)
def named():
    return Path("data/named.txt").read_text()

@asset()
def queried():
    return sqlite3.connect("data/shop.db").execute("SELECT sum(n) FROM sales").fetchone()[0]

@asset()
def written():
    Path("summary.txt").write_text("all well")
    return "summary.txt"

@asset(inputs={"written": written})
def read_back(written):
    return Path(written).read_text()

@task(freshness=Schedule("0 0 1 1 *"))
def broken():
    raise ValueError("out of paper")
"""

TABLES = """
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

@asset(cutoff=True)
@sink("exports/orders.csv")
@sink("exports/orders/", partition_by=["region"])
def orders() -> pd.DataFrame:
    return pd.read_csv("data/orders.csv").astype({"region": "category"})

@asset(inputs={"orders": orders})
def large(orders: pl.DataFrame) -> pl.LazyFrame:
    return orders.lazy().filter(pl.col("amount") > 1)

@asset()
def summed():
    return duckdb.sql("SELECT sum(amount)::INT AS total FROM 'data/orders.csv'")

@sensor()
def shelf():
    return pd.DataFrame({"item": ["nail", "bolt"], "left": [3, 4]})

@asset(inputs={"shelf": shelf})
def vector(shelf):
    return np.array(shelf["left"])

@asset(inputs={"large": large, "summed": summed, "vector": vector})
def tabulated(large: pa.Table, summed, vector):
    return [large["amount"].to_pylist(), int(summed["total"][0]), vector.tolist()]
"""

DATA = {
    "stop.txt": "the",
    "named.txt": "named",
    "notes/a.txt": "the first",
    "notes/b.txt": "the second",
    "days/1.txt": "",
    "stock.json": '{"nail": 3, "bolt": 4}',
    "orders.csv": "region,amount\neu,1\nus,2\nus,4\n",
}
# These run once more, since version 0.1 could not see all that compiled code reads.
USING_PACKAGES = {"orders", "large", "summed", "vector", "tabulated"}
TARGETS = (
    "caption,verdict,note,collected,ordered,heard,scored,after_refresh,declared,looked_up,listed,named,queried,"
    "read_back,tabulated"
)


def check_out(project):
    project.write("helpers.py", HELPERS)
    project.pipeline(PLAIN)
    project.pipeline(TABLES, "tables.py")
    for name, text in DATA.items():
        project.write(f"data/{name}", text)
    sql(project, "CREATE TABLE sales AS SELECT 5 AS n")
    project.env |= {"SHOP": "north", "CURRENCY": "EUR"}


def sql(project, statement):
    with closing(sqlite3.connect(project.root / "data/shop.db", isolation_level=None)) as connection:
        connection.execute(statement)


def values(done):
    return {name: target["final_output"] for name, target in done.json["targets"].items()}


def assets_run(done):
    return {name for name in done.ran if done.by_name[name]["kind"] == "asset"}


def run_hashes(done):
    return {name: step.get("run_hash") for name, step in done.by_name.items() if step["kind"] == "asset"}


def exports(project):
    return {path: path.stat().st_mtime_ns for path in (project.root / "exports").rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def old(lasting_project, released, tmp_path_factory):
    """A project that only the released barca has run in, and what that one said of it."""
    project, remote = lasting_project, tmp_path_factory.mktemp("remote")
    check_out(project)
    today = project.env | {"BARCA_REMOTE_URI": str(remote), "BARCA_REMOTE_SIGNING_KEY": "a key of the team"}
    project.env = today | released
    assert "pandas" not in [plugin["name"] for plugin in project.barca("plugins").json["plugins"]]
    first = project.get(TARGETS)
    project.write("data/quiet", "")
    last = project.get(TARGETS, "--refresh", "drawn,model")
    server = Served(project)
    failed = server.finish("run", "broken")
    events = server.events(failed["run_id"])
    server.stop()
    project.barca("remote", "push")
    said = SimpleNamespace(
        project=project,
        last=last,
        failed=failed,
        events=events,
        first_id=first.json["run_id"],
        history=project.barca("history").json["runs"],
        logs=project.barca("logs", first.json["run_id"]).json,
    )
    project.env = today
    assert values(last)["collected"] == [[40, 60], ["eu2030", "eu2031", "us2030", "us2031"], [0, 4, 16, 36], 604450]
    assert values(last)["tabulated"] == [[2, 4], 7, [3, 4]]
    return said


def includes(new, old):
    """Whether some JSON says all that the older did. It may have gained keys."""
    if isinstance(old, dict):
        return all(key in new and includes(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(includes, new, old))
    return new == old


def test_its_results_are_hits_and_its_sinks_are_left_alone(old):
    before = exports(old.project)
    assert "barca 0.1 stored its result" in old.project.barca("why", "summed").stdout
    assert assets_run(old.project.get(TARGETS)) == USING_PACKAGES
    # The one with sinks among those is stored with other bytes now.
    before |= {path: at for path, at in exports(old.project).items() if "exports/orders" in str(path)}
    done = old.project.get(TARGETS)
    assert (assets_run(done), done.json["warnings"]) == (set(), [])
    assert values(done) == values(old.last)
    assert {name for name, _ in run_hashes(done).items() ^ run_hashes(old.last).items()} <= USING_PACKAGES
    assert exports(old.project) == before
    assert old.project.barca("remote").json["pending"]["results"] == 0


def test_its_history_logs_and_failures_are_shown(old):
    runs = old.project.barca("history", "--all").json["runs"]
    assert includes(runs[-len(old.history) :], old.history)
    assert includes(old.project.barca("logs", old.first_id).json, old.logs)
    assert "counting to 4" in str(old.logs)
    assert "out of paper" in str(old.project.barca("status").by_name["broken"])
    assert old.project.barca("gc").json["limit_bytes"]


def test_a_server_knows_the_runs_of_the_released_one(old):
    server = Served(old.project)
    run_id = old.failed["run_id"]
    assert includes(server.get(f"/runs/{run_id}"), old.failed)
    assert includes(server.events(run_id), old.events)
    assert "broken" in str(server.get("/schedule"))
    server.stop()


def test_what_it_recorded_is_still_checked_and_its_artifacts_feed_new_steps(old, project):
    shutil.copytree(old.project.root, project.root, dirs_exist_ok=True)
    project.env = old.project.env | {"BARCA_REMOTE": "off", "SHOP": "south", "CURRENCY": "CHF"}
    project.write("data/notes/b.txt", "the last")
    project.write("data/days/2.txt", "")
    project.write("data/named.txt", "renamed")
    project.write("data/stock.json", '{"nail": 3, "bolt": 9}')
    sql(project, "INSERT INTO sales VALUES (2)")
    project.replace("p.py", "box.describe()", "box.describe().upper()")
    project.replace("p.py", "def model():\n", "def model():\n    print('edited')\n")
    project.replace("tables.py", "vector.tolist()]", "vector.tolist(), 0]")
    changed = {
        "note": {"name=a.txt": ["first"], "name=b.txt": ["last"]},
        "listed": [["data/days/1.txt", "data/days/2.txt"], False],
        "named": "renamed",
        "ordered": {"item=nail": 7, "item=bolt": 1},
        "queried": 7,
        "declared": "south",
        "looked_up": ["CHF", None],
        "caption": "BOX OF 144",
        "tabulated": [[2, 4], 7, [3, 4], 0],
    }
    assert "box.describe()" in project.barca("why", "caption").stdout
    done = project.get(TARGETS)
    assert values(done) == values(old.last) | changed
    assert assets_run(done) - USING_PACKAGES == changed.keys() - USING_PACKAGES
    assert done.steps == len(assets_run(done)) + len(["stock", "bell", "shelf"])


def test_a_new_checkout_takes_its_results_pins_and_history_from_the_remote(old, project):
    check_out(project)
    project.write("data/quiet", "")
    project.write("summary.txt", "all well")
    project.env = old.project.env | {"BARCA_REMOTE_READ_ONLY": "1"}
    done = project.get(TARGETS)
    assert (assets_run(done) - USING_PACKAGES, done.json["warnings"]) == (set(), [])
    assert values(done) == values(old.last)
    assert project.read("exports/orders.csv") == old.project.read("exports/orders.csv")
    assert project.barca("remote", "restore").json["runs"] >= len(old.history)
    assert includes(project.barca("logs", old.first_id).json, old.logs)
