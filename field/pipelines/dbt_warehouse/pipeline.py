"""Loads orders into DuckDB, has dbt build and test a model on them, and reads that model."""

import json
import subprocess

import duckdb

from barca import asset


@asset()
def raw_orders() -> None:
    with duckdb.connect("warehouse.duckdb") as warehouse:
        warehouse.execute("create or replace table raw_orders as from 'orders.csv'")


@asset(inputs={"_orders": raw_orders})
def models(_orders: None) -> None:
    subprocess.run(["dbt", "build", "--project-dir", "transform", "--profiles-dir", "transform"], check=True)


@asset(inputs={"_models": models})
def report(_models: None) -> dict[str, int]:
    with duckdb.connect("warehouse.duckdb", read_only=True) as warehouse:
        return dict(warehouse.execute("select customer, amount from revenue").fetchall())


if __name__ == "__main__":
    print(json.dumps(report(models(raw_orders()))))
