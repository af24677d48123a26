"""The nearest-mean classifier as linear weights. It takes two passes over the rows, however many classes."""

import numpy as np
from scipy import sparse

from riskmin.solvers.convex.problem import Point, Problem
from riskmin.solvers.matrix.arrays import dense
from riskmin.solvers.objective.scoring import Scoring


def points(problems: list[Problem], scoring: Scoring, labels: np.ndarray, shares: np.ndarray) -> list[Point]:
    """One for each subproblem. The scores are scaled to a spread of 1."""
    features, totals = problems[0].features, np.bincount(labels, shares)
    members = sparse.csr_array((shares / totals[labels], (labels, np.arange(len(labels)))))
    means = dense(members @ features.values, np.float64)
    centre = totals @ means
    coef = (means - centre).T
    intercept = -centre @ coef - np.square(coef).sum(axis=0) / 2
    scores = features.times(coef) + intercept
    spread = float(np.sqrt(shares @ scores.var(axis=1))) or 1.0

    def of_subproblem(by_class: np.ndarray, positive: int | None, negative: int | None) -> np.ndarray:
        if positive is None:
            return by_class / spread
        against = 0 if scoring.classes == 2 else negative
        return (by_class[..., [positive]] - (0.0 if against is None else by_class[..., [against]])) / spread

    return [
        Point(problem, *(of_subproblem(each, positive, negative) for each in (coef, intercept, scores)))
        for problem, (_, positive, negative) in zip(problems, scoring.subproblems, strict=True)
    ]
