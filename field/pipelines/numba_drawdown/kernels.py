import numpy as np
from numba import njit, prange


@njit(cache=True)
def drawdown(prices):
    peak, worst = prices[0], 0.0
    for price in prices:
        peak = max(peak, price)
        worst = max(worst, 1 - price / peak)
    return worst


@njit(cache=True, parallel=True)
def worst_drawdowns(funds):
    worst = np.empty(len(funds))
    for fund in prange(len(funds)):
        worst[fund] = drawdown(funds[fund])
    return worst
