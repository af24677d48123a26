"""A trained linear model, and the fitter that makes one."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.convex.likelihood import MOST_WEIGHTS, Likelihood
from riskmin.solvers.convex.methods import small_newton
from riskmin.solvers.convex.primal_fitter import PrimalFitter
from riskmin.solvers.convex.problem import Point, Problem
from riskmin.solvers.convex.registry import SOLVERS, Solver
from riskmin.solvers.convex.settings import ConvexSettings, Epsilon
from riskmin.solvers.convex.solution import Solution
from riskmin.solvers.core import checks
from riskmin.solvers.core.attribution import mean_row
from riskmin.solvers.core.errors import OutOfTime
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.loss_model import LossModel, scoring_of
from riskmin.solvers.core.model import Columns, Explainer, Outputs
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.matrix.arrays import Arrays, Features, sparse_rows
from riskmin.solvers.matrix.matrix import Matrix

_BLOCK_ENTRIES = 2**17  # narrow rows are widened to float64 a cache-sized block at a time
_SMALL_NEWTON = Solver(
    "small_newton:small_newton", ("logistic",), ("l2",), follows_paths=True, rounds_itself=True
)


@dataclass(frozen=True, eq=False)
class LinearModel(LossModel):
    coef: np.ndarray  # features x scores, in C order, or every sparse product would copy it
    intercept: np.ndarray

    is_quick = True

    @property
    def nonzeros(self) -> int:
        return int(np.count_nonzero(self.coef))

    @property
    def by_feature(self) -> dict[str, float]:
        return {"coef": 0.0}

    def scores(self, features: Features) -> np.ndarray:
        if not isinstance(features, np.ndarray) or features.dtype == np.float64:
            return features @ self.coef + self.intercept
        scores = np.empty((len(features), len(self.intercept)))
        threads.each(
            lambda rows: np.add(features[rows] @ self.coef, self.intercept, out=scores[rows]),
            threads.chunks(len(features), max(1, _BLOCK_ENTRIES // len(self.coef))),
        )
        return scores

    def to_onnx(self, features: GraphFeatures) -> Outputs:
        return self.outputs(features.times(self.coef) + self.intercept)

    def coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        return self.coef, self.intercept

    def average(self, rows: Matrix, weights: np.ndarray) -> Arrays:
        return mean_row(rows, weights)

    def explainer(self, average: Arrays, columns: Columns) -> Explainer:
        """A contribution is a feature's distance from its mean, times its weight."""
        means, width = average["means"].astype(np.float64), len(self.coef)
        at_means = sparse.csr_array((means, (columns.of_features, np.arange(width))), (columns.size, width))
        at_means = at_means @ self.coef

        def contributions(features: Features, directions: np.ndarray) -> np.ndarray:
            entries = sparse_rows(features, np.float64).tocoo()
            terms = np.zeros(entries.nnz)
            for score in np.flatnonzero(directions.any(axis=0)):
                terms += self.coef[entries.col, score] * directions[entries.row, score]
            places = entries.row, columns.of_features[entries.col]
            own = sparse.coo_array((terms * entries.data, places), (len(directions), columns.size))
            return own.toarray() - directions @ at_means.T

        return Explainer(self.intercept + at_means.sum(axis=0), contributions)

    def certified_arrays(self) -> Arrays:
        return self.to_arrays()

    def to_arrays(self) -> Arrays:
        return {"coef": self.coef, "intercept": self.intercept}

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: FitSettings, classes: int) -> Self:
        return cls(scoring_of(settings, classes), arrays["coef"], arrays["intercept"])

    def check(self, width: int, average: Arrays | None) -> None:
        super().check(width, average)
        checks.numbers("coef", self.coef, (width, self.score_count))
        checks.numbers("intercept", self.intercept, (self.score_count,))
        checks.means(average, width)


class LinearFitter(PrimalFitter):
    takes_any_start = True
    solvers = SOLVERS | {"small_newton": _SMALL_NEWTON}

    def __init__(self, data: TrainingSet, settings: ConvexSettings, run: Run) -> None:
        super().__init__(data, settings, run)
        self._factors = data.factors if settings.is_unpenalised else None

    def choose_solver(self, problem: Problem, epsilon: Epsilon, is_rough: bool = False) -> tuple[str, str]:
        if is_rough and self._is_small:
            return "small_newton", "The problem is so small that a step costs little more than its calls."
        return super().choose_solver(problem, epsilon, is_rough)

    @cached_property
    def _is_small(self) -> bool:
        settings, (problem, *others) = self.settings, self.problems
        is_plain = (settings.loss, settings.penalty, settings.solver) == ("logistic", "l2", "auto")
        return is_plain and not others and small_newton.suits(problem)

    def at(self, run: Run, *given: Any, **named: Any) -> Solution:
        solution = super().at(run, *given, **named)
        for best in solution.bests if self._factors else ():
            best.point = self._from_references(best.problem, best.point.coef, best.point.intercept)
        return solution

    def polish(self, solution: Solution, run: Run) -> tuple[np.ndarray, np.ndarray] | None:
        (best, *others), problem = solution.bests, solution.problem
        is_small = best.point.coef.size + len(best.point.intercept) <= MOST_WEIGHTS
        is_able = self.settings.loss == "logistic" and is_small and not (others or self.settings.tags)
        if self._factors is None or not is_able or solution.stop_reason not in ("epsilon", "stalled"):
            return None
        rows = np.flatnonzero(problem.shares)
        of_rows = rows, problem.labels[rows], problem.shares[rows]
        likelihood = Likelihood(problem.features.values, *of_rows, problem.has_intercept)
        start = likelihood.point(best.point.coef, best.point.intercept)
        # The other half of the time is for the folds.
        with suppress(OutOfTime), threads.checked_by(run.child(seconds=run.time_left / 2).insist):
            if (maximum := likelihood.maximum(start)) is not None:
                nearest = likelihood.coefficients(likelihood.nearest(start, maximum))
                best.point = self._from_references(problem, *nearest)
                if solution.meets(self.settings.epsilon):
                    solution.stop_reason = "epsilon"
                return likelihood.coefficients(maximum)
        return None

    def _from_references(self, problem: Problem, coef: np.ndarray, intercept: np.ndarray) -> Point:
        """The same scores, with each reference level's weight moved into the intercept."""
        coef = coef.copy()
        for features, reference, value in self._factors or ():
            if value is not None and problem.has_intercept:
                intercept = intercept + value * coef[reference]
                coef[features] -= coef[reference].copy()
        return problem.at(coef, intercept)

    def model(self, solution: Solution) -> LinearModel:
        return LinearModel(self.scoring, np.ascontiguousarray(self.coef(solution)), solution.intercept)
