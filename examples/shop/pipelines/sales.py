"""A DuckDB join, then one step for each region."""

import duckdb
import pandas as pd
from pipelines.sources import orders, products, targets

from barca import asset, asset_ref, collect, partitions_from


@asset(inputs={"orders": orders, "products": products})
def sales(orders: duckdb.DuckDBPyRelation, products: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    return duckdb.sql("""
        select order_id, day, region, category,
               quantity * price_cents as revenue,
               quantity * (price_cents - cost_cents) as margin
        from orders join products using (sku)
        where status = 'shipped'
        order by order_id
    """)


# A change to one region's target reruns that region alone.
@asset(partitions={"region": partitions_from(targets)}, inputs={"sales": sales})
def attainment(region: str, targets: int, sales: pd.DataFrame) -> dict:
    revenue = int(sales.loc[sales["region"] == region, "revenue"].sum())
    return {"region": region, "revenue": revenue, "percent": round(100 * revenue / targets)}


@asset(inputs={"regions": collect(attainment), "categories": asset_ref("categories.sql")})
def summary(regions: list[dict], categories: pd.DataFrame) -> dict:
    return {
        "revenue": sum(region["revenue"] for region in regions),
        "best_category": str(categories["category"][0]),
        "percent_of_target": {region["region"]: region["percent"] for region in regions},
    }
