"""Reads a Delta table that another program appends to, and replaces a table of its own with the totals."""

import json

import pandas as pd
from deltalake import DeltaTable, write_deltalake

from barca import asset

LEAST = 0


@asset()
def totals() -> pd.DataFrame:
    readings = DeltaTable("lake/readings").to_pandas()
    return readings[readings.kwh >= LEAST].groupby("meter", as_index=False).kwh.sum()


@asset(inputs={"totals": totals})
def report(totals: pd.DataFrame) -> int:
    write_deltalake("lake/totals", totals, mode="overwrite")
    return int(totals.kwh.sum())


if __name__ == "__main__":
    print(json.dumps(report(totals())))
