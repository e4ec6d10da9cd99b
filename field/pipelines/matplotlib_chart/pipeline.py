"""Draws a chart to a file, in a style that a file of the project sets."""

import json

import matplotlib.pyplot as plt
import pandas as pd

from barca import asset


@asset()
def rainfall() -> pd.DataFrame:
    return pd.read_csv("rainfall.csv", parse_dates=["day"], index_col="day")


@asset(inputs={"rainfall": rainfall})
def report(rainfall: pd.DataFrame) -> str:
    with plt.style.context("./house.mplstyle"):
        figure, axes = plt.subplots(figsize=(4, 3))
        rainfall.cumsum().plot(ax=axes, title=r"Rain in $l/m^2$")
        figure.savefig("rainfall.png")
    plt.close(figure)
    return "rainfall.png"


if __name__ == "__main__":
    print(json.dumps(report(rainfall())))
