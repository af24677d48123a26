"""Curves that may only rise, or only fall: sums of a line and of ramps, whose weights may not be negative."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from riskmin.solvers.families.additive.terms import Terms

_MOST_RAMPS, _LEAST_RAMPS, _ALL_RAMPS = 32, 6, 200  # the last is for all columns together
_ROOM = 4.0  # where a curve is flat the line is of no use, and the ramps must make all of its rise


def restricted(
    terms: Terms, shapes: sparse.csr_array, masses: np.ndarray, directions: Mapping[int, int]
) -> tuple[sparse.csr_array, np.ndarray]:
    """Other shapes (weights x places) for the curves of these features, and which weights are bounded."""
    kept, added = np.ones(shapes.shape[0], bool), []
    most = min(max(_ALL_RAMPS // len(directions), _LEAST_RAMPS), _MOST_RAMPS)
    for (axis, *_), first in zip(terms.axes(), terms.offsets()[:-1].tolist(), strict=True):
        if axis.feature not in directions:
            continue
        places = slice(first, first + len(axis.knots))
        own = shapes[:, places]
        bent = np.flatnonzero(own.max(axis=1).toarray() > own.min(axis=1).toarray())
        if not len(bent):
            continue
        kept[bent] = False
        rising = _rising(axis.knots, masses[places] / masses[places].sum(), own[bent].toarray(), most)
        moved = sparse.eye_array(len(axis.knots), len(masses), k=first)
        added.append(sparse.csr_array(directions[axis.feature] * rising) @ moved)
    whole = sparse.vstack([shapes[kept], *added], format="csr")
    return whole, np.arange(whole.shape[0]) >= kept.sum()


def _rising(knots: np.ndarray, masses: np.ndarray, free: np.ndarray, most: int) -> np.ndarray:
    """They share out the variance of the `free` shapes: a line gets what is straight, and ramps the rest."""
    ends = np.linspace(0, len(knots) - 1, min(most + 1, len(knots))).round()[:, None]
    ramps = np.clip((np.arange(len(knots)) - ends[:-1]) / np.diff(ends, axis=0), 0.0, 1.0)
    line = (knots[None] - knots[0]) / (knots[-1] - knots[0])
    line, ramps, free = (each - (each @ masses)[:, None] for each in (line, ramps, free))
    line, ramps = (each / np.sqrt((each**2 @ masses).sum()) for each in (line, ramps))
    along = free @ (masses * line).T
    straight, rest = (along**2).sum(), ((free - along * line) ** 2 @ masses).sum()
    return np.vstack([np.sqrt(straight) * line, np.sqrt(_ROOM * rest) * ramps])
