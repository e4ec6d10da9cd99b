"""Loads a folder of parquet files into a DuckDB file, and builds a second table there."""

import json

import duckdb
import pandas as pd

from barca import Schedule, asset


@asset(freshness=Schedule("0 5 * * *"))
def clicks() -> None:
    with duckdb.connect("warehouse.duckdb") as warehouse:
        warehouse.execute("create or replace table clicks as from read_parquet('landing/*.parquet')")


@asset(inputs={"_clicks": clicks})
def pages(_clicks: None) -> pd.DataFrame:
    with duckdb.connect("warehouse.duckdb") as warehouse:
        warehouse.execute("create or replace table pages as select page, count(*) as views from clicks group by page")
        return warehouse.execute("from pages order by page").df().set_index("page")


@asset(inputs={"pages": pages})
def report(pages: pd.DataFrame) -> dict:
    return pages.views.to_dict()


if __name__ == "__main__":
    print(json.dumps(report(pages(clicks()))))
