"""The shapes that a term's effect is a sum of, from the smoothest to the roughest.

A curve is a straight line plus a random walk over its knots, which is a sum of ramps. A category has one
value for each level. The shapes are the principal components of those, over the training rows. So they are
uncorrelated, and the data speaks of each one's weight apart from the others'.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from riskmin.solvers.core.effects import Axis
from riskmin.solvers.families.additive.knobs import K

LINE, CURVE, LEVELS, PAIR = range(4)
_MOST_DENSE_LEVELS = 64
_NOISE = 1e-12  # a variance that is only rounding


class Shapes(NamedTuple):
    values: np.ndarray | sparse.csr_array  # shapes x places
    smoothness: np.ndarray  # by shape: the random walk's variance along it, which is 1 at most
    kinds: np.ndarray


def of_axis(axis: Axis, masses: np.ndarray) -> Shapes:
    """`masses` are the places' shares of the rows."""
    knots = len(axis.knots)
    if axis.is_category:
        if knots > _MOST_DENSE_LEVELS:  # so many are all but uncorrelated as they are
            return Shapes(
                sparse.eye_array(knots, knots + 1, format="csr"), np.ones(knots), np.full(knots, LEVELS)
            )
        values, variances = _components(np.eye(knots + 1)[masses > 0], masses)
        return Shapes(
            values * np.sqrt(variances)[:, None], np.ones(len(values)), np.full(len(values), LEVELS)
        )
    parts = [_of_numbers(axis.knots, masses[:-1])]
    if masses[-1] > 0:
        parts.append(Shapes(np.eye(1, knots + 1, knots) - masses[-1], np.ones(1), np.array([LEVELS])))
    return Shapes(*map(np.concatenate, zip(*parts, strict=True)))


def of_pair(first: Shapes, second: Shapes) -> Shapes:
    smoothness = np.outer(first.smoothness, second.smoothness).ravel()
    return Shapes(np.kron(first.values, second.values), smoothness, np.full(len(smoothness), PAIR))


def _of_numbers(knots: np.ndarray, masses: np.ndarray) -> Shapes:
    """They are 0 at the place for what is missing."""
    if len(knots) < 2:
        return Shapes(np.zeros((1, 2)), np.ones(1), np.array([LINE]))
    masses = np.maximum(masses, 1e-100) / masses.sum()
    line = (knots - knots[0]) / (knots[-1] - knots[0])
    if K.line == "index":
        line = np.arange(len(knots), dtype=float)
    elif K.line == "normal":
        line = special.ndtri((np.arange(len(knots)) + 0.5) / len(knots))
    elif K.line != "raw":
        low, middle, high = np.quantile(line, [0.25, 0.5, 0.75])
        line = np.arcsinh((line - middle) / (K.line * max(high - low, 1e-100)))
    line = line - masses @ line
    line /= np.sqrt(masses @ line**2)
    ramps = np.tri(len(knots), len(knots) - 1, -1).T
    ramps -= (ramps @ masses)[:, None]
    along = ramps @ (masses * line)
    ramps /= np.sqrt((ramps**2 @ masses).sum() * 0.6)
    along = ramps @ (masses * line)
    curves, variances = _components(ramps - np.outer(along, line), masses)
    values = np.zeros((1 + len(curves), len(knots) + 1))
    values[0, :-1], values[1:, :-1] = line, curves
    kinds = np.full(len(values), CURVE)
    kinds[0] = LINE if K.own_line else CURVE
    return Shapes(values, np.r_[1.0, np.minimum(variances, 1.0)], kinds)


def _components(functions: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of functions x places. Each has mean 0 and variance 1. Also the functions' variance along each."""
    centred = functions - (functions @ masses)[:, None]
    variances, directions = np.linalg.eigh((centred * masses) @ centred.T)
    kept = np.flatnonzero(variances > _NOISE)[::-1]
    return (directions[:, kept] / np.sqrt(variances[kept])).T @ centred, variances[kept]
