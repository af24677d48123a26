"""The Hessian of the objective's smooth part in the weights, with the intercept eliminated."""

import numpy as np

from solvers import threads
from solvers.problem import Point

_CHUNK = 1 << 19  # entries of a dense block of rows
_DAMPING = 1e-12  # relative: keeps a Hessian that is singular but for rounding positive definite


def product(point: Point, vector: np.ndarray) -> np.ndarray:
    features = point.problem.features
    moves = features.times(vector)
    moves += point.hessians.intercept_move(moves)
    return features.correlate(point.hessians.times(moves)) + 2.0 * point.problem.penalty.l2 * vector


def diagonal(point: Point) -> np.ndarray:
    """The diagonal, each score centred on its own."""
    problem, curvatures = point.problem, point.hessians.diagonal
    squares = problem.features.correlate_squares(curvatures)
    centred = squares
    if problem.has_intercept:
        totals = np.maximum(curvatures.sum(axis=0), 1e-300)
        centred = np.maximum(squares - problem.features.correlate(curvatures) ** 2 / totals, 1e-12 * squares)
    return centred + 2.0 * problem.penalty.l2 + 1e-300


def exact(point: Point, columns: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The dense Hessian in the weights (columns[a], scores[a]), which must be sorted by score."""
    problem, hessians = point.problem, point.hessians
    size, count = len(columns), problem.loss.score_count
    distinct, places = np.unique(columns, return_inverse=True)
    ends = np.searchsorted(scores, np.arange(count + 1))
    row_curvatures = hessians.diagonal.sum(axis=1)
    curved = np.flatnonzero(row_curvatures)
    # Any shift of a column leaves the result as it is; the mean keeps its digits.
    means = np.zeros(len(distinct))
    if problem.has_intercept and len(curved):
        means = problem.features.correlate(row_curvatures[:, None])[distinct, 0] / row_curvatures.sum()

    def sum_over(part: slice) -> tuple[np.ndarray, np.ndarray]:
        total, cross = np.zeros((size, size)), np.zeros((size, count))
        for rows in np.array_split(curved[part], 1 + (part.stop - part.start) * size // _CHUNK):
            block = problem.features.block(rows, distinct, np.float64) - means
            within = np.zeros((size, size))
            within_cross = np.zeros((size, count))
            if hessians.coupling is not None:
                block = block[:, places]
                coupled = block * hessians.coupling[rows][:, scores]
                within, within_cross = -(coupled.T @ coupled), -(coupled.T @ hessians.coupling[rows])
            for score in range(count):
                own = slice(ends[score], ends[score + 1])
                roots = np.sqrt(hessians.diagonal[rows, score])
                weighted = block[:, own] * roots[:, None]
                within[own, own], within_cross[own, score] = weighted.T @ weighted, roots @ weighted
            total += within
            cross += within_cross
        return total, cross

    parts = threads.each(sum_over, threads.split(len(curved), len(curved) * size * size / 8, most=4))
    total, cross = (sum(arrays[1:], arrays[0]) for arrays in zip(*parts, strict=True))
    damping = _DAMPING * np.diag(total) + 2.0 * problem.penalty.l2 + 1e-300
    total -= cross @ hessians.intercept_inverse @ cross.T
    total[np.diag_indices(size)] += damping
    return total
