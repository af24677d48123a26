"""The shapes that a term's effect is a sum of, from the smoothest to the roughest.

A curve is a trend plus a random walk over its knots, which is a sum of ramps. A category has one value for
each level. The shapes are the principal components of those over the training rows. So they are
uncorrelated, and the data speaks of each one's weight apart from the others'.

`masses` are the places' shares of the rows.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from riskmin.solvers.core.effects import Axis
from riskmin.solvers.families.additive.options import MOST_SHAPES_OF_PAIR

LINE, CURVE, LEVELS, PAIR = range(4)
_MOST_DENSE_LEVELS = 64
_STRAIGHT = 0.95  # a correlation
_NOISE = 1e-12  # a variance that is only rounding


class Shapes(NamedTuple):
    values: np.ndarray | sparse.csr_array  # shapes x places
    smoothness: np.ndarray  # by shape: the random walk's share of variance along it, and 1 for any other
    kinds: np.ndarray

    @classmethod
    def of_kind(cls, kind: int, values: np.ndarray | sparse.csr_array) -> "Shapes":
        return cls(values, np.ones(values.shape[0]), np.full(values.shape[0], kind))

    def take(self, chosen: np.ndarray) -> "Shapes":
        return Shapes(self.values[chosen], self.smoothness[chosen], self.kinds[chosen])


def of_curve(axis: Axis, masses: np.ndarray) -> Shapes:
    """With a line in the column's own units, since scores often hang on a difference between columns."""
    own = of_axis(axis, masses, has_line=True)
    if axis.is_category or len(axis.knots) <= 3:
        return own
    line = _line(axis.knots, _of_knots(masses))
    return _joined(Shapes.of_kind(LINE, np.append(line, 0.0)[None]), own)


def of_axis(axis: Axis, masses: np.ndarray, has_line: bool = False) -> Shapes:
    count = len(axis.knots)
    if axis.is_category and count > _MOST_DENSE_LEVELS:  # so many are all but uncorrelated as they are
        return Shapes.of_kind(LEVELS, sparse.eye_array(count, count + 1, format="csr"))
    if axis.is_category:
        values, variances = _components(np.eye(count + 1), masses)
        return Shapes.of_kind(LEVELS, values * np.sqrt(variances)[:, None])
    of_missing = Shapes.of_kind(LEVELS, np.eye(1, count + 1, count) - masses[-1])
    curves = _of_numbers(axis.knots, _of_knots(masses), has_line)
    return _joined(curves, of_missing) if masses[-1] > 0 else curves


def of_pair(first: Shapes, second: Shapes) -> Shapes:
    """The smoothest products of its axes' shapes."""
    smoothness = np.outer(first.smoothness, second.smoothness)
    order = np.add.outer(np.arange(len(first.kinds)), np.arange(len(second.kinds)))
    kept = np.lexsort((order.ravel(), -smoothness.ravel()))[:MOST_SHAPES_OF_PAIR]
    down, across = np.divmod(kept, len(second.kinds))
    values = first.values[down][:, :, None] * second.values[across][:, None]
    return Shapes(values.reshape(len(kept), -1), smoothness[down, across], np.full(len(kept), PAIR))


def _of_numbers(knots: np.ndarray, masses: np.ndarray, has_line: bool) -> Shapes:
    """All are 0 where a number is missing. The trend follows the ranks, unless a line is wanted and suits."""
    count = len(masses)
    if count == 1:
        return Shapes.of_kind(CURVE, np.zeros((1, 2)))
    line = _line(knots, masses)
    normal_scores = _standardised(special.ndtri((np.arange(count) + 0.5) / count), masses)
    trend = line if not has_line and masses @ (line * normal_scores) > _STRAIGHT else normal_scores
    ramps = np.tri(count, count - 1, -1).T
    ramps -= (ramps @ masses)[:, None]
    ramps /= np.sqrt((ramps**2 @ masses).sum())
    bends, variances = _components(ramps - np.outer(ramps @ (masses * trend), trend), masses)
    values = np.zeros((1 + len(bends), count + 1))
    values[0, :-1], values[1:, :-1] = trend, bends
    return Shapes(values, np.append(1.0, variances), np.full(len(values), CURVE))


def _components(functions: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of functions x places. Each has mean 0 and variance 1. Also the functions' variance along each."""
    centred = functions - (functions @ masses)[:, None]
    variances, directions = np.linalg.eigh((centred * masses) @ centred.T)
    kept = np.flatnonzero(variances > _NOISE)[::-1]
    return (directions[:, kept] / np.sqrt(variances[kept])).T @ centred, variances[kept]


def _of_knots(masses: np.ndarray) -> np.ndarray:
    """Among the rows that have a number. A row's weight may be next to nothing."""
    own = np.maximum(masses[:-1], _NOISE)
    return own / own.sum()


def _line(knots: np.ndarray, masses: np.ndarray) -> np.ndarray:
    return _standardised((knots - knots[0]) / np.ptp(knots), masses)


def _standardised(values: np.ndarray, masses: np.ndarray) -> np.ndarray:
    centred = values - masses @ values
    return centred / np.sqrt(masses @ centred**2)


def _joined(*parts: Shapes) -> Shapes:
    return Shapes(*map(np.concatenate, zip(*parts, strict=True)))
