"""Fitting one set of weighted rows, at any lambda."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from solvers import catalogue, choice, folding, formulation
from solvers.batch.hard_thresholding import iht
from solvers.batch.relaxation import from_convex_start
from solvers.matrix import Matrix
from solvers.monitor import Monitor
from solvers.problem import Point, Problem, blend
from solvers.recipe import Epsilon, numeric
from solvers.standing import Solution, Standing


class Fitter:
    """It may work on fewer columns than it was given. `unfold` gives weights for them all."""

    def __init__(self, features: Matrix, labels: np.ndarray, weights: np.ndarray, monitor: Monitor) -> None:
        self.monitor, self.recipe, self.labels = monitor, monitor.recipe, labels
        narrow, self.unfold = folding.fold(features, formulation.l1_ratio(self.recipe))
        self.problems = formulation.problems(narrow, labels, weights, self.recipe)
        if self.recipe.feature_limit is not None and (
            len(self.problems) > 1 or choice.choose(self.recipe, self.problems[0])[0] != "iht"
        ):
            self._keep_best_features(features, weights)

    def at(
        self,
        lam: float | None = None,
        stage: str = "fit",
        epsilon: Epsilon | None = None,
        earlier: Sequence[Solution] = (),
    ) -> Solution:
        """By default, at the recipe's lambda and epsilon. The last of `earlier` is a warm start."""
        epsilon = epsilon or self.recipe.epsilon
        solution = self.unsolved(lam, epsilon, earlier)
        solver = catalogue.SOLVERS[solution.solver]
        options = {
            name: value for name, value in self.recipe.solver_options.items() if name in solver.options
        }
        solve = partial(solver.solve, **options)
        if solver.wants_convex_start and not solution.problem.convex:
            solve = partial(from_convex_start, solve)
        self.monitor.run(solution, solve, solver.max_epochs, stage, epsilon)
        return solution

    def unsolved(self, lam: float | None, epsilon: Epsilon, earlier: Sequence[Solution] = ()) -> Solution:
        problems = self.problems
        if lam is not None:
            problems = [replace(each, penalty=replace(each.penalty, lam=lam)) for each in problems]
        standings = [
            Standing(
                _start(problem, [each.points[index] for each in earlier]),
                dict(earlier[-1].standings[index].memory) if earlier else None,
            )
            for index, problem in enumerate(problems)
        ]
        return Solution(
            standings, self.labels, *choice.choose(replace(self.recipe, epsilon=epsilon), problems[0])
        )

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


def _start(problem: Problem, earlier: list[Point]) -> Point:
    """From two earlier optima, the line through them is followed on in log lambda, if that is better."""
    if not earlier or not problem.convex:
        return problem.origin()
    last = earlier[-1].of(problem)
    if len(earlier) < 2 or not (problem.certified and problem.loss.traits.smooth):
        return last
    before, lam = earlier[-2], earlier[-1].problem.penalty.lam
    share = math.log(problem.penalty.lam / lam) / math.log(before.problem.penalty.lam / lam)
    ahead = blend(last, before, share)
    if problem.penalty.l1:
        ahead = problem.at(ahead.coef * (ahead.coef * last.coef > 0), ahead.intercept)
    return (ahead if ahead.objective < last.objective else last).with_best_intercept()
