"""The compiled loops over rows that a problem's sums are made with."""

import numpy as np

from riskmin.solvers.compute.jit import compiled, row_loop

WeightedSums = tuple[np.ndarray, np.ndarray]


@compiled
def weighted_sums(shares: np.ndarray, values: np.ndarray) -> WeightedSums:
    """shares @ values, and shares @ abs(values)."""
    totals, sizes = np.zeros(values.shape[1]), np.zeros(values.shape[1])
    block = np.zeros((2, values.shape[1]))
    for first in range(0, len(shares), 256):  # in blocks, which keeps rounding small
        for row in range(np.uint64(first), np.uint64(min(first + 256, len(shares)))):
            for score in range(values.shape[1]):
                block[0, score] += shares[row] * values[row, score]
                block[1, score] += shares[row] * abs(values[row, score])
        for score in range(values.shape[1]):
            totals[score], sizes[score] = totals[score] + block[0, score], sizes[score] + block[1, score]
            block[0, score] = block[1, score] = 0.0
    return totals, sizes


@row_loop
def add_intercept(products: np.ndarray, intercept: np.ndarray, scores: np.ndarray) -> None:
    if len(intercept) == 1:
        for row in range(len(scores)):
            scores[row, 0] = products[row, 0] + intercept[0]
        return
    for row in range(len(scores)):
        for score in range(len(intercept)):
            scores[row, score] = products[row, score] + intercept[score]


@row_loop
def weigh(residuals: np.ndarray, shares: np.ndarray, factors: np.ndarray, totals: np.ndarray) -> None:
    """factors = shares * residuals, and `totals` gains their sum."""
    if len(totals) == 1:
        for row in range(len(shares)):
            factors[row, 0] = shares[row] * residuals[row, 0]
        # A loop that also writes is vectorised only if its arrays lie far apart, so its sum would vary.
        total = 0.0
        for row in range(len(shares)):
            total += factors[row, 0]
        totals[0] += total
        return
    for row in range(len(shares)):
        for score in range(len(totals)):
            factors[row, score] = shares[row] * residuals[row, score]
            totals[score] += factors[row, score]
