"""The curvatures of softmax at a point that has no scores, from one narrow pass."""

import numpy as np
from scipy import special

from riskmin.solvers.convex.problem import Point
from riskmin.solvers.objective import narrow_softmax


def summed(point: Point) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Their sums by row and by class, and each class's mean row under them.

    A sample would not do for the means: each rests on the few rows that are near its class.
    """
    problem, intercept, count = point.problem, point.intercept.astype(np.float32), len(point.intercept)
    if not point.coef.any():  # all rows have the same probabilities
        probabilities = special.softmax(point.intercept)
        totals, mean = (
            probabilities * (1.0 - probabilities),
            problem.features.rmatvec(problem.shares[:, None]),
        )
        return problem.shares * totals.sum(), totals, np.tile(mean, count)
    by_row = np.empty(problem.features.height)
    by_class: dict[int, np.ndarray] = {}

    def respond(rows: slice, products: np.ndarray) -> None:
        ones, lines = np.ones(len(products)), products[:, :count]
        narrow_softmax.respond(problem.labels[rows], ones, intercept, products, by_row[rows], 0 * intercept)
        np.abs(lines, out=lines)
        lines *= np.abs(1.0 - lines)
        lines *= problem.shares[rows, None].astype(np.float32)
        by_row[rows], by_class[rows.start] = np.einsum("ij->i", lines), np.einsum("ij->j", lines)

    sums = problem.features.round_trip(point.coef, respond)
    totals = np.sum([by_class[start] for start in sorted(by_class)], axis=0, dtype=np.float64)
    return by_row, totals, sums / np.maximum(totals, 1e-300)
