"""Fitting a linear model."""

import math
from dataclasses import replace

import numpy as np

from solvers.convex import auto, formulation
from solvers.convex.best_so_far import Solution
from solvers.convex.driver import Monitor
from solvers.convex.fitter import Fitter
from solvers.convex.methods.hard_thresholding import iht
from solvers.convex.problem import Point
from solvers.convex.regularisation.grid import Span, linear_span
from solvers.core import scoring
from solvers.core.model import Linear, Scorer
from solvers.core.settings import numeric
from solvers.matrix import duplicates
from solvers.matrix.arrays import Arrays
from solvers.matrix.matrix import Matrix


class LinearFitter(Fitter):
    """It may work on fewer columns than it was given. `unfold` gives weights for them all."""

    def __init__(self, features: Matrix, labels: np.ndarray, weights: np.ndarray, monitor: Monitor) -> None:
        self.monitor, self.recipe, self.labels = monitor, monitor.recipe, labels
        self._shares = weights / weights.sum()
        narrow, self.unfold = duplicates.fold(features, formulation.l1_ratio(self.recipe))
        self.problems = formulation.problems(narrow, labels, weights, self.recipe)
        if self.recipe.feature_limit is not None and (
            len(self.problems) > 1 or auto.choose(self.recipe, self.problems[0])[0] != "iht"
        ):
            self._keep_best_features(features, weights)

    def span(self) -> Span:
        return linear_span(self.problems)

    def mistakes(self, points: list[Point]) -> float:
        scores = np.hstack([point.scores for point in points])
        return float(np.sum(self._shares * (scoring.decide(self.recipe, scores) != self.labels)))

    def scorer(self, solution: Solution) -> Scorer:
        return Linear(np.ascontiguousarray(self.unfold(solution.coef)), solution.intercept)

    def proof(self, solution: Solution) -> Arrays:
        return {"dual": np.hstack([standing.bound.dual for standing in solution.standings if standing.bound])}

    def _keep_best_features(self, features: Matrix, weights: np.ndarray) -> None:
        """For a model that `iht` cannot fit itself: the features that it picks for logistic regression."""
        recipe = replace(self.recipe, loss="logistic", multiclass="softmax")
        (problem,) = formulation.problems(features, self.labels, weights, recipe)
        budget = self.monitor.budget(self.monitor.time_left("path"), numeric(recipe.epsilon), math.inf)
        point = problem.origin()
        for step in iht(point, budget):
            point = step.point
        kept = np.flatnonzero(point.coef.any(axis=1)) if point.coef.any() else np.zeros(1, np.intp)
        self.problems = formulation.problems(features.keep_columns(kept), self.labels, weights, self.recipe)

        def unfold(coef: np.ndarray) -> np.ndarray:
            unfolded = np.zeros((features.width, coef.shape[1]))
            unfolded[kept] = coef
            return unfolded

        self.unfold = unfold
