"""Softmax in float32, for a search: each instruction takes twice as many scores, and none is kept."""

import math

import numpy as np

from riskmin.solvers.compute.jit import in_order, row_loop

_LOG_2, _PER_LOG_2 = np.float32(math.log(2.0)), np.float32(1.0 / math.log(2.0))
_SERIES = np.array([1.0 / math.factorial(power) for power in range(7, -1, -1)], np.float32)
_WHOLE = np.float32(1.5 * 2**23 + 127)  # added to a number, it leaves the biased power in the lowest bits
_NEGLIGIBLE = np.float32(-40.0)  # a score so far behind. Subnormal products would be slow
_NEVER = np.float32(-np.inf)
_LEAST_FACTOR = 1e-18


@in_order
def _exp(x: np.float32) -> np.float32:
    """For x up to 0."""
    shifted = x * _PER_LOG_2 + _WHOLE
    rest, series = x - (shifted - _WHOLE) * _LOG_2, _SERIES[0]
    for term in range(1, 8):
        series = series * rest + _SERIES[term]
    result = series * np.int32(np.float32(shifted).view(np.int32) << 23).view(np.float32)
    return np.float32(0.0) if x < _NEGLIGIBLE else result


@row_loop
def respond(
    labels: np.ndarray,
    shares: np.ndarray,
    intercept: np.ndarray,
    products: np.ndarray,
    values: np.ndarray,
    totals: np.ndarray,
) -> float:
    """Write the rows' losses, turn their products into shares * residuals, and add those to `totals`.

    It returns the shares of the mistakes.
    """
    for row in range(len(labels)):
        line, label = products[row], labels[row]
        own, bits = line[label] + intercept[label], np.int32(0)
        for score in range(len(intercept)):
            line[score] = lead = line[score] + intercept[score] - own if np.int32(score) != label else _NEVER
            # Positive floats are ordered as their bits are, and only a maximum of integers is vectorised.
            bits = max(bits, np.float32(lead).view(np.int32))
        values[row] = behind = np.int32(bits).view(np.float32)
        if behind > 0:
            for score in range(len(intercept)):
                line[score] -= behind
    flat = products.flat
    for place in range(products.size):  # across rows: the end of each would be left to scalar code
        flat[place] = _exp(flat[place])
    mistakes = 0.0
    for row in range(len(labels)):
        line, label, behind, wrong = products[row], labels[row], np.float32(values[row]), np.float32(0.0)
        for score in range(len(intercept)):
            wrong += line[score]
        total = np.float64(wrong) + _exp(-behind)
        values[row] = behind + math.log(total)
        mistakes += shares[row] * (behind > 0)
        factor = np.float32(shares[row] / total if shares[row] > _LEAST_FACTOR else 0.0)
        for score in range(len(intercept)):
            line[score] = factor * (line[score] if np.int32(score) != label else -wrong)
            totals[score] += line[score]
    return mistakes
