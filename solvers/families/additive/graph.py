"""An additive model's tables as a graph. Each operator works on all terms, so there are few of them."""

from typing import NamedTuple

import numpy as np

from riskmin.solvers.families.additive.terms import Terms
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value, doubles, op


class _Position(NamedTuple):
    """Rows x axes."""

    place: Value
    way: Value  # how far the value is towards the next place


def totals(terms: Terms, values: np.ndarray, features: GraphFeatures) -> Value:
    """Rows x scores: the sum of the effects."""
    terms = terms._replace(starts=terms.starts.astype(np.int64), knots=terms.knots.astype(np.float64))
    table, strides, firsts = doubles(values), np.diff(terms.starts)[1::2] + 1, terms.offsets()[:-1]

    def summed(chosen: np.ndarray, of_pairs: bool) -> Value:
        place, down = _located(terms, 2 * chosen, features)

        def along_first(cell: Value) -> Value:
            below = cell + (down > 0.0).cast(np.int64) * strides[chosen]
            return _between(op("Gather", table, cell), op("Gather", table, below), down)

        cell = place * strides[chosen] + firsts[chosen]
        if not of_pairs:
            return along_first(cell).sum(keepdims=False)
        second, across = _located(terms, 2 * chosen + 1, features)
        beside = cell + second + (across > 0.0).cast(np.int64)
        return _between(along_first(cell + second), along_first(beside), across).sum(keepdims=False)

    first, *rest = (summed(np.flatnonzero((strides > 1) == each), each) for each in np.unique(strides > 1))
    return sum(rest, first)


def _between(low: Value, high: Value, way: Value) -> Value:
    return low + op("Unsqueeze", way, [2]) * (high - low)


def _located(terms: Terms, axes: np.ndarray, features: GraphFeatures) -> _Position:
    """By bisection. NaN follows each axis's knots, at its last place, and no value is at or above that."""
    knots = np.insert(terms.knots, terms.starts[1:], np.nan)
    starts = terms.starts + np.arange(len(terms.starts))
    firsts, lasts, cells = starts[axes], starts[axes + 1] - 1, features.take(terms.features[axes])
    at = op("Expand", firsts, op("Shape", cells))
    for power in reversed(range(int((lasts - firsts).max()).bit_length())):
        ahead = op("Min", at + 2**power, lasts)
        at = op("Where", op("LessOrEqual", op("Gather", knots, ahead), cells), ahead, at)
    knot = op("Gather", knots, at)
    is_unknown = op("Not", op("Equal", knot, cells)) & terms.categorical[axes]
    way = (cells - knot) / (op("Gather", knots, op("Min", at + 1, lasts)) - knot)
    return _Position(
        op("Where", op("Or", op("IsNaN", cells), is_unknown), lasts, at) - firsts,
        op("Where", (way > 0.0) & ~terms.categorical[axes], way, 0.0),
    )
