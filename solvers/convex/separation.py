"""Whether an objective without a penalty has no minimum, since some weights can grow without end.

That is so if a direction raises some rows' margins and lowers none (Albert and Anderson, 1984). A margin is
how far the score of a row's class is above that of another class.
"""

from collections.abc import Callable

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.convex.problem import Point, Problem
from riskmin.solvers.core.run import Run
from riskmin.solvers.matrix.arrays import dense

_ENTRIES = 2**20  # at a time
_SURE = 3.0  # a margin. A fit near its end has taken the separated rows further than this
_NOTHING = 0.5  # what a direction's largest margin must exceed
_ROUNDING = 1e-9  # the share of that margin which counts as 0
_MOST_ROUNDS, _MOST_STEPS = 20, 500


def separating_features(point: Point, run: Run) -> np.ndarray | None:
    """The features that separate alone; none of them if it takes several; or None if no direction does."""
    alone = _alone(point.problem)
    return alone if len(alone) or _together(point, run) else None


def _alone(problem: Problem) -> np.ndarray:
    """Those with a value that no class has rows on both sides of, and some classes lie on either side of."""
    low, high = _ends_by_class(problem)
    order = np.lexsort((high, low), axis=0)
    low, high = np.take_along_axis(low, order, 0), np.take_along_axis(high, order, 0)
    below, above = np.maximum.accumulate(high)[:-1], low[1:]
    cuts = below <= above if problem.has_intercept else (below <= 0) & (above >= 0)
    return np.flatnonzero(cuts.any(axis=0) & (low[0] < high.max(axis=0)))


def _ends_by_class(problem: Problem) -> np.ndarray:
    """2 x classes x features."""
    features, present = problem.features, problem.shares > 0
    codes = np.unique(problem.labels[present])
    ends = np.full((2, len(codes), features.width), np.inf) * [[[1.0]], [[-1.0]]]
    for low, high, code in zip(*ends, codes, strict=True):
        rows = np.flatnonzero(present & (problem.labels == code))
        for chunk in threads.chunks(len(rows), 1 + _ENTRIES * features.height // (features.entries + 1)):
            threads.check()
            values = features.values[rows[chunk]]
            np.minimum(low, dense(values.min(axis=0), np.float64).ravel(), out=low)
            np.maximum(high, dense(values.max(axis=0), np.float64).ravel(), out=high)
    return ends


def _together(point: Point, run: Run) -> bool:
    """Take out of the fit's weights all that moves a doubtful margin, and see if the rest is a direction.

    A margin that the rest lowers becomes doubtful too. The answer is yes only once a direction is in hand.
    """
    problem = point.problem
    own, counts = (np.arange(len(problem.labels)), problem.labels), (problem.shares > 0)[:, None]
    is_softmax, signs = problem.loss.score_count > 1, 2.0 * problem.labels[:, None] - 1.0

    def margins_of(scores: np.ndarray) -> np.ndarray:
        return counts * (scores[own][:, None] - scores if is_softmax else signs * scores)

    def slopes_of(margins: np.ndarray) -> np.ndarray:
        """The transpose of that."""
        slopes = -margins if is_softmax else signs * margins
        if is_softmax:
            slopes[own] += margins.sum(axis=1)
        return slopes

    # Steps are taken as if each column were centred and scaled.
    features = problem.features
    means, variances = problem.column_moments()
    variances[variances == 0] = 1.0

    def descent(errors: np.ndarray) -> tuple[np.ndarray, float]:
        slopes = slopes_of(errors)
        totals = slopes.sum(axis=0) * problem.has_intercept
        coef = (slope := features.rmatvec(slopes) - means * totals) / variances
        scores = features.times(coef) + totals - (means * coef).sum(axis=0)
        return margins_of(scores), float(np.vdot(slope, coef) + totals @ totals)

    margins = margins_of(point.scores)
    doubtful = margins < _SURE
    for _ in range(_MOST_ROUNDS):
        if margins.max() < _NOTHING or not run.in_time():
            return False
        if margins.min() >= -_ROUNDING * margins.max():
            return True
        margins = _without(doubtful, margins, descent, run)
        is_lowered = margins < -_ROUNDING * margins.max()
        if (is_lowered & doubtful).any():  # they could not be brought to 0
            return False
        doubtful |= is_lowered
    return False


def _without(
    doubtful: np.ndarray,
    margins: np.ndarray,
    descent: Callable[[np.ndarray], tuple[np.ndarray, float]],
    run: Run,
) -> np.ndarray:
    """Conjugate gradients on the doubtful margins' squares. On ordinary data a few steps leave nothing."""
    move, last = np.zeros_like(margins), np.inf
    for _ in range(_MOST_STEPS):
        errors, top = margins * doubtful, margins.max()
        if top < _NOTHING or np.abs(errors).max() < _ROUNDING * top / 10 or not run.in_time():
            break
        steepest, size = descent(errors)
        move, last = steepest + size / last * move, size
        if not (curvature := np.vdot(move * doubtful, move)) > 0:
            break
        margins = margins - size / curvature * move
    return margins
