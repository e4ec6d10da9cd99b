"""Where data comes in. barca records the files that these steps read, so editing one is enough to rerun them."""

import json
from pathlib import Path

import pandas as pd
from formatting import tidy

from barca import Schedule, asset, sensor


@asset()
def orders() -> pd.DataFrame:
    frame = pd.read_csv("data/orders.csv", parse_dates=["day"])
    return frame.assign(region=frame["region"].map(tidy))


@asset()
def products() -> pd.DataFrame:
    return pd.read_csv("data/products.csv")


@sensor(freshness=Schedule("*/5 * * * *"))
def targets() -> dict[str, int]:
    """Each region's revenue target. The file stands in for a planning service, which barca could not watch."""
    return json.loads(Path("data/targets.json").read_text(encoding="utf-8-sig"))
