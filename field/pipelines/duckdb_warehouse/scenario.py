import duckdb
import pandas as pd
from scenarios import Scenario, Stage


def land(day, *pages):
    return lambda project: pd.DataFrame({"page": pages}).to_parquet(project.path(f"landing/{day}.parquet"))


def pages(project):
    with duckdb.connect(str(project.path("warehouse.duckdb")), read_only=True) as warehouse:
        return warehouse.execute("from pages order by page").fetchall()


EVERYTHING = {"clicks", "pages", "report"}
SCENARIO = Scenario(
    [
        Stage("new", land("monday", "home", "home", "cart"), EVERYTHING),
        Stage("file_added", land("tuesday", "help"), EVERYTHING),
        Stage("file_edited", land("tuesday", "home"), EVERYTHING),
    ],
    unshared=EVERYTHING,
    left_behind=pages,
    oldest=True,
)
