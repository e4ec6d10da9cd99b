"""Finds each fund's worst loss with compiled functions, one of them parallel, which numba caches on disk."""

import json

import numpy as np
from kernels import worst_drawdowns

from barca import asset


@asset()
def prices() -> np.ndarray:
    return np.loadtxt("prices.csv", delimiter=",")


@asset(inputs={"prices": prices})
def report(prices: np.ndarray) -> list[float]:
    return worst_drawdowns(prices).tolist()


if __name__ == "__main__":
    print(json.dumps(report(prices())))
