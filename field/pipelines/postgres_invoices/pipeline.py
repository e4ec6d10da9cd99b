"""Reads Postgres behind a sensor, and replaces a table there."""

import json
import os

import pandas as pd
import psycopg

from barca import asset, sensor

TAX_PERCENT = 20


def connect():
    return psycopg.connect(os.environ["WAREHOUSE_URL"])


@sensor()
def last_order() -> int:
    with connect() as connection:
        return connection.execute("select max(id) from orders").fetchone()[0]


@asset(inputs={"last": last_order})
def orders(last: int) -> pd.DataFrame:
    with connect() as connection:
        rows = connection.execute("select customer, net from orders where id <= %s order by id", [last]).fetchall()
    return pd.DataFrame(rows, columns=["customer", "net"])


@asset(inputs={"orders": orders})
def report(orders: pd.DataFrame) -> str:
    gross = orders.groupby("customer").net.sum() * (100 + TAX_PERCENT) / 100
    with connect() as connection:
        connection.execute("drop table if exists invoices; create table invoices (customer text, gross numeric)")
        with connection.cursor().copy("copy invoices from stdin") as copy:
            for row in gross.items():
                copy.write_row(row)
    return str(gross.sum())


if __name__ == "__main__":
    print(json.dumps(report(orders(last_order()))))
