"""A fit at one lambda: all of a model's problems, each with its best weights so far."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from riskmin.solvers.convex.best_so_far import BestSoFar
from riskmin.solvers.convex.problem import Point, Problem
from riskmin.solvers.convex.settings import Epsilon
from riskmin.solvers.core.results import PathPoint, StopReason
from riskmin.solvers.core.run import Progress, Run
from riskmin.solvers.matrix.arrays import Arrays
from riskmin.solvers.objective.penalties import L0


def standard_error(points: list[Point]) -> float:
    problem = points[0].problem
    if any(point.problem.shares is not problem.shares for point in points):  # each has rows of its own
        return float(np.linalg.norm([standard_error([point]) for point in points]))
    return problem.standard_error(problem.features.by_row(_added, *(point.row_losses for point in points)))


def _added(*row_losses: np.ndarray) -> np.ndarray:
    return np.sum(row_losses, axis=0)


@dataclass(eq=False)
class Solution:
    """It has one problem, or several binary ones. Figures are sums over the problems."""

    bests: list[BestSoFar]
    mistakes: Callable[[list[Point]], float]  # the error rate of these weights
    solver: str
    solver_reason: str
    stop_reason: StopReason = "max_seconds"
    iterations: int = 0
    refit_of: "Solution | None" = None  # if its rows were chosen by an earlier fit

    @property
    def points(self) -> list[Point]:
        return [best.point for best in self.bests]

    @property
    def problem(self) -> Problem:
        """The first. All have the same kind of loss and penalty."""
        return self.bests[0].problem

    @property
    def lambdas(self) -> list[float]:
        return [point.problem.penalty.lam for point in self.points]

    @property
    def lam(self) -> float:
        """Under `C` each pair has its own. This mean of them keeps objective = risk + lambda * complexity."""
        lambdas, sizes = self.lambdas, [point.complexity for point in self.points]
        if len(set(lambdas)) == 1:
            return lambdas[0]
        return float(np.average(lambdas, weights=sizes if any(sizes) else None))

    @property
    def coef(self) -> np.ndarray:
        coefs = [point.coef for point in self.points]
        return coefs[0] if len(coefs) == 1 else np.hstack(coefs)

    @property
    def intercept(self) -> np.ndarray:
        return np.concatenate([point.intercept for point in self.points])

    @property
    def risk(self) -> float:
        return sum(point.risk for point in self.points)

    @property
    def complexity(self) -> float:
        penalty = self.problem.penalty
        if isinstance(penalty, L0) and penalty.limit is not None:  # the classes share their features
            return penalty.complexity(self.coef)
        return sum(point.complexity for point in self.points)

    @property
    def objective(self) -> float:
        return sum(point.objective for point in self.points)

    @property
    def error_rate(self) -> float:
        return self.mistakes(self.points)

    @property
    def gap(self) -> float | None:
        gaps = [best.gap for best in self.bests if best.gap is not None]
        return sum(gaps) if gaps else None

    @property
    def epsilon_reached(self) -> float:
        if (gap := self.gap) is None:
            return max(best.epsilon_reached for best in self.bests)
        return gap / self.objective if gap else 0.0

    @property
    def is_refuted(self) -> bool:
        return any(best.is_refuted for best in self.bests)

    def meets(self, epsilon: Epsilon) -> bool:
        return self.epsilon_reached <= target(epsilon, self.points)

    def path_point(self, nonzeros: int) -> PathPoint:
        return PathPoint(self.lam, self.risk, self.complexity, nonzeros, None, None)

    def report(self, run: Run, measured: bool = True, penalised: bool = True) -> Progress:
        """Unless `measured`, without a gap or an epsilon. Unless `penalised`, as if lambda were 0."""
        gap, reached = self.gap, self.epsilon_reached
        if gap and (guess := sum(min(best.guess, best.gap or 0.0) for best in self.bests)) < gap:
            gap, reached = None, max(guess, 0.0) / self.objective  # a guess is never shown as a gap
        gap = None if any(best.problem.is_rounded for best in self.bests) else gap
        return run.report(
            self.iterations,
            max(best.epochs for best in self.bests),
            risk=self.risk,
            error_rate=self.error_rate,
            complexity=self.complexity,
            objective=self.objective if penalised else self.risk,
            duality_gap=gap if measured else None,
            epsilon_reached=reached if measured else None,
        )

    def snapshot(self) -> Callable[[], Arrays]:
        """For a checkpoint. No bound is kept: each attempt proves its own.

        It holds the present weights without copying them, and lets go of the rows and their scores.
        """
        coefs, intercepts = [each.coef for each in self.points], [each.intercept for each in self.points]
        lambdas, epochs = self.lambdas, [best.epochs for best in self.bests]
        return lambda: {
            "coef": coefs[0][None] if len(coefs) == 1 else np.array(coefs),
            "intercept": np.array(intercepts),
            "lambdas": np.array(lambdas),
            "epochs": np.array(epochs),
        }

    def can_restore(self, kept: Arrays, at_any_lambda: bool = True) -> bool:
        count, point = len(self.bests), self.bests[0].point
        shapes = {"coef": point.coef.shape, "intercept": point.intercept.shape, "lambdas": (), "epochs": ()}
        is_whole = all(
            name in kept and kept[name].shape == (count, *shape) and np.isfinite(kept[name]).all()
            for name, shape in shapes.items()
        )
        return is_whole and (at_any_lambda or are_same_lambdas(kept["lambdas"], self.lambdas))

    def restore(self, kept: Arrays) -> None:
        """Start each problem from its weights in a snapshot, unless it has better ones."""
        epochs = kept["epochs"] * are_same_lambdas(kept["lambdas"], self.lambdas)
        for index, best in enumerate(self.bests):
            point = best.problem.with_risk_at(kept["coef"][index], kept["intercept"][index])
            if best.merit(point) <= best.merit(best.point):
                self.bests[index] = BestSoFar(point)
                self.bests[index].epochs = float(epochs[index])


def are_same_lambdas(kept: np.ndarray, lambdas: list[float]) -> bool:
    """Another machine may round a grid differently."""
    return len(kept) == len(lambdas) and np.allclose(kept, lambdas, rtol=1e-9, atol=0.0)


def target(epsilon: Epsilon, points: list[Point]) -> float:
    """As a share of the objective."""
    if epsilon != "statistical":
        return epsilon
    return max(standard_error(points) / max(sum(point.objective for point in points), 1e-300), 1e-12)
