"""Hands tables from pandas to polars, DuckDB, Arrow and numpy. The first three each read a file too."""

import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from barca import asset, sink


@asset()
def sales() -> pd.DataFrame:
    return pd.read_csv("sales.csv", parse_dates=["day"], dtype={"units": "Int64"})


@asset(inputs={"sales": sales})
def priced(sales: pl.LazyFrame) -> pl.LazyFrame:
    return sales.join(pl.scan_csv("prices.csv"), on="product").with_columns(amount=pl.col("units") * pl.col("price"))


@asset(inputs={"priced": priced})
def known(priced: pl.DataFrame) -> pl.DataFrame:
    return priced.drop_nulls("amount").sort("day", "shop")


@asset(inputs={"known": known})
@sink("exports/regions.csv")
def regions(known: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    query = "select region, sum(amount) as amount from known join 'shops.csv' using (shop) group by all order by all"
    return known.query("known", query)


@asset(inputs={"regions": regions})
def shares(regions: pa.Table) -> np.ndarray:
    amounts = np.array(regions["amount"].to_pylist(), dtype=float)
    return amounts / amounts.sum()


@asset(inputs={"regions": regions, "shares": shares})
def report(regions: pd.DataFrame, shares: np.ndarray) -> dict:
    return {
        row.region: [int(row.amount), share] for row, share in zip(regions.itertuples(), shares.tolist(), strict=True)
    }


if __name__ == "__main__":
    by_region = regions(duckdb.from_arrow(known(priced(pl.from_pandas(sales()).lazy()).collect()).to_arrow()))
    print(json.dumps(report(by_region.df(), shares(pa.table(by_region.arrow())))))
