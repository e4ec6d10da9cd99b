"""Reads two objects in S3, one of them behind a sensor, and writes a third."""

import io
import json
import os

import boto3
import pandas as pd

from barca import asset, sensor


@sensor()
def fares_version() -> str:
    return boto3.client("s3").head_object(Bucket=os.environ["BUCKET"], Key="fares.csv")["ETag"]


@asset(inputs={"version": fares_version})
def fares(version: str) -> pd.DataFrame:
    reply = boto3.client("s3").get_object(Bucket=os.environ["BUCKET"], Key="fares.csv", IfMatch=version)
    return pd.read_csv(io.BytesIO(reply["Body"].read()))


@asset()
def trips() -> pd.DataFrame:
    return pd.read_csv(f"s3://{os.environ['BUCKET']}/trips.csv")


@asset(inputs={"trips": trips, "fares": fares})
def report(trips: pd.DataFrame, fares: pd.DataFrame) -> int:
    priced = trips.merge(fares, on="zone").eval("price = km * fare")
    priced.to_csv(f"s3://{os.environ['BUCKET']}/priced.csv", index=False)
    return int(priced.price.sum())


if __name__ == "__main__":
    print(json.dumps(report(trips(), fares(fares_version()))))
