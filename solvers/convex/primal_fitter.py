"""Fitting one weight for each feature and score."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.convex import separation
from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.fitter import Fitter
from riskmin.solvers.convex.grid import LambdaGrid, primal_grid
from riskmin.solvers.convex.methods.hard_thresholding import iht
from riskmin.solvers.convex.problem import Point, Problem
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.convex.solution import Solution
from riskmin.solvers.core import tagging
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.loss_model import scoring_of
from riskmin.solvers.core.run import Run
from riskmin.solvers.matrix import duplicates
from riskmin.solvers.matrix.arrays import Arrays
from riskmin.solvers.matrix.byte_matrix import compact
from riskmin.solvers.objective.penalties import L0, ElasticNet, ExpSquare, LHalf, Penalty
from riskmin.solvers.objective.scoring import Scoring

_HARDLY_BEGUN = 0.5  # epsilon
_FAR_FEWER = 0.8
_NEVER_ZERO = ("logistic", "sigmoid")  # losses that fall for ever as a margin grows
_SUIT_FULL_ROWS = ("auto", "lbfgs", "newton", "dual_cd")  # other solvers do much for each entry, zero or not
_NOT_NORMS = {"exp_square": ExpSquare, "l_half": LHalf, "l0": L0, "none": Penalty}


def problems_of(data: TrainingSet, settings: ConvexSettings) -> list[Problem]:
    """A pair's problem has every row, and gives those of other classes no weight."""
    features, labels, weights, counts, *_ = data
    made, common = [], weights / weights.sum()
    for subproblem in scoring_of(settings, data.classes).subproblems:
        threads.check()
        codes, own = subproblem.codes(labels), subproblem.weights(labels, weights)
        shares = common if own is weights else own / own.sum()
        penalty = _penalty(settings, settings.strength(float(own.sum())))
        made.append(
            Problem(features, codes, shares, subproblem.loss, penalty, settings.intercept, counts=counts)
        )
    return [each.of_tag() for each in made] if settings.tags else made


def _penalty(settings: ConvexSettings, lam: float) -> Penalty:
    if settings.l1_share is not None:
        return ElasticNet(lam, settings.l1_share)
    if settings.feature_limit is not None:
        return L0(lam, settings.feature_limit)
    return _NOT_NORMS[str(settings.penalty)](lam)


class PrimalFitter(Fitter):
    """It may work on fewer columns than it was given. `coef` gives weights for them all."""

    def __init__(self, data: TrainingSet, settings: ConvexSettings, run: Run) -> None:
        self.settings, self.scoring = settings, scoring_of(settings, data.classes)
        self._labels = data.features.placed(data.labels)
        self._shares = data.features.placed(data.weights / data.weights.sum())
        narrow, self._widen = duplicates.merge(
            data.features, None if settings.is_unpenalised else settings.l1_share
        )
        if settings.solver in _SUIT_FULL_ROWS:
            narrow = compact(narrow, self.scoring.subproblems[0].loss.score_count)
        self.problems = problems_of(data._replace(features=narrow), settings)
        if settings.feature_limit is not None and (
            len(self.problems) > 1 or self.choose_solver(self.problems[0], settings.epsilon)[0] != "iht"
        ):
            self._keep_best_features(data, run.trial("path"))

    def grid(self) -> LambdaGrid:
        return primal_grid(self.problems)

    def mistakes(self, points: list[Point]) -> float:
        if points[0].error_rate is not None:
            return points[0].error_rate
        rows, scores = points[0].problem.features, (point.scores for point in points)
        return rows.summed(_mistakes, self.scoring, self._labels, self._shares, *scores)

    def makeshift(self, solution: Solution) -> list[Point] | None:
        problem = solution.problem
        is_free = (
            problem.has_intercept and problem.convex and not (self.settings.constraints or self.settings.tags)
        )
        if not is_free or solution.epsilon_reached < _HARDLY_BEGUN or not problem.features.can_be_copied:
            return None
        points = self._nearest_mean([each.problem for each in solution.bests])
        return points if self.mistakes(points) < _FAR_FEWER * solution.error_rate else None

    def _nearest_mean(self, problems: list[Problem]) -> list[Point]:
        """That classifier, with scores of spread 1. It takes two passes, however many classes."""
        features, labels, shares = problems[0].features, self._labels, self._shares
        totals = np.bincount(labels, shares)
        members = sparse.csr_array((shares / totals[labels], (labels, np.arange(len(labels)))))
        means = features.class_sums(members)
        centre = totals @ means
        coef = (means - centre).T
        intercept = -centre @ coef - np.square(coef).sum(axis=0) / 2
        scores = features.times(coef) + intercept
        spread = float(np.sqrt(shares @ scores.var(axis=1))) or 1.0

        def of_subproblem(by_class: np.ndarray, positive: int | None, negative: int | None) -> np.ndarray:
            if positive is None:
                return by_class / spread
            against = 0 if self.scoring.classes == 2 else negative
            return (
                by_class[..., [positive]] - (0.0 if against is None else by_class[..., [against]])
            ) / spread

        return [
            Point(problem, *(of_subproblem(each, positive, negative) for each in (coef, intercept, scores)))
            for problem, (_, positive, negative) in zip(problems, self.scoring.subproblems, strict=True)
        ]

    def separating(self, solution: Solution, run: Run) -> np.ndarray | None:
        if self.settings.loss not in _NEVER_ZERO or self.settings.feature_limit is not None:
            return None
        found = [separation.separating_features(point, run) for point in solution.points]
        if not (separating := [each for each in found if each is not None]):
            return None
        marks = np.zeros((solution.problem.features.width, 1))
        marks[np.concatenate(separating)] = 1.0
        return np.flatnonzero(self._widen(marks))

    def coef(self, solution: Solution) -> np.ndarray:
        return self._widen(solution.coef)

    def proof(self, solution: Solution) -> Arrays:
        gathered = solution.problem.features.gathered
        duals = [gathered(best.bound.dual) for best in solution.bests if best.bound]
        return {"dual": duals[0] if len(duals) == 1 else np.hstack(duals)}

    def _keep_best_features(self, data: TrainingSet, run: Run) -> None:
        """For a model that `iht` cannot fit itself: the features that it picks for logistic regression."""
        logistic = replace(self.settings, loss="logistic", multiclass="softmax")
        (problem,) = problems_of(data, logistic)
        point = problem.origin()
        for step in iht(point, Budget.of(logistic, run, logistic.epsilon, math.inf)):
            point = step.point
        kept = np.flatnonzero(point.coef.any(axis=1)) if point.coef.any() else np.zeros(1, np.intp)
        narrow = data._replace(features=data.features.keep_columns(kept))
        self.problems = problems_of(narrow, self.settings)

        def widen(coef: np.ndarray) -> np.ndarray:
            wide = np.zeros((data.features.width, coef.shape[1]))
            wide[kept] = coef
            return wide

        self._widen = widen


def _mistakes(scoring: Scoring, labels: np.ndarray, shares: np.ndarray, *by_problem: np.ndarray) -> float:
    scores = by_problem[0] if len(by_problem) == 1 else np.hstack(by_problem)
    return float(np.sum(shares * tagging.differ(scoring.decide(scores), labels)))
