"""The one monitor: it drives a solver, certifies each step, reports progress and decides when to stop."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from solvers import duality, scoring
from solvers.budget import Budget
from solvers.jit import clock
from solvers.problem import ROUNDING, Point, Problem, Step
from solvers.recipe import Recipe
from solvers.results import Progress, StopReason

Solve = Callable[[Point, Budget], Iterator[Step]]

_PATIENCE = 40  # steps without any gain before a solver has stalled
_FREE_REPORTS = 30  # short fits report every step
_REPORT_SECONDS = 0.1


class Standing:
    """The best weights and the best bound so far, for one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.best = self._origin = problem.origin()
        self.bound = duality.trivial_bound(problem) if problem.penalty.lam > 0 else None
        self.epochs = 0.0
        self.stop_reason: StopReason = "max_seconds"

    @property
    def gap(self) -> float | None:
        return None if self.bound is None else max(self.best.objective - self.bound.value, 0.0)

    @property
    def epsilon_reached(self) -> float:
        if self.gap is not None:
            return self.gap / self.best.objective if self.gap else 0.0
        initial = self._slope(self._origin)
        return self._slope(self.best) / initial if initial > ROUNDING else 0.0

    def offer(self, step: Step) -> None:
        # Where objectives tie to within rounding, the later point is the more accurate.
        if step.point.objective <= self.best.objective * (1.0 + ROUNDING):
            self.best = step.point
        if self.bound is not None:
            bound = duality.lower_bound(step)
            if bound.value > self.bound.value:
                self.bound = bound

    def settle(self) -> None:
        """Score the weights afresh: a solver's running scores drift by rounding."""
        intercept = self.best.intercept
        self.best = self.problem.at(self.best.coef, intercept - intercept.mean() * (len(intercept) > 1))

    def _slope(self, point: Point) -> float:
        """The gradient's length, with every column scaled alike."""
        return float(np.linalg.norm(point.gradient / self._column_norms))

    @cached_property
    def _column_norms(self) -> np.ndarray:
        squares = self.problem.features.correlate(self.problem.shares[:, None], squared=True)
        return np.sqrt(np.where(squares > 0, squares, 1.0))


class Monitor:
    """Watches one fit: a single problem, or one a class. Figures are sums over the problems."""

    def __init__(self, recipe: Recipe, report: Callable[[Progress], None], cancelled: Callable[[], bool]):
        self.recipe = recipe
        self.standings: list[Standing] = []
        self._report = report
        self._cancelled = cancelled
        self._started = clock()
        self._reported = -math.inf
        self._iteration = 0
        self._compile_announced = False

    @property
    def seconds(self) -> float:
        return clock() - self._started

    @property
    def stop_reason(self) -> StopReason:
        if self._epsilon_reached() <= self.recipe.epsilon:
            return "epsilon"
        return next(each.stop_reason for each in self.standings if each.stop_reason != "epsilon")

    def announce_compiling(self) -> None:
        if not self._compile_announced:
            self._compile_announced = True
            self._report(Progress("compile", self._iteration, 0.0, self.seconds))

    def run(self, problems: list[Problem], solve: Solve, labels: np.ndarray) -> Progress:
        """Solve each problem in turn, and return the last event."""
        self._labels = labels
        self.standings = [Standing(problem) for problem in problems]
        self._publish()
        # Each problem gets an equal part of the time left, so that a short budget leaves no class untrained.
        waiting = self.standings
        while waiting:
            for index, standing in enumerate(waiting):
                seconds = (self.recipe.max_seconds - self.seconds) / (len(waiting) - index)
                standing.stop_reason = self._drive(standing, solve, seconds)
            in_time = self.seconds < self.recipe.max_seconds
            waiting = [each for each in waiting if in_time and each.stop_reason == "max_seconds"]
        return self._publish()

    def _drive(self, standing: Standing, solve: Solve, seconds: float) -> StopReason:
        recipe = self.recipe
        random = np.random.default_rng(recipe.seed)
        max_epochs = recipe.max_epochs or math.inf
        budget = Budget(
            recipe.epsilon, clock() + seconds, max_epochs, self._cancelled, random, standing.epochs
        )
        least_epsilon, least_objective, idle = math.inf, math.inf, 0
        for step in solve(standing.best, budget):
            self._iteration += 1
            standing.epochs = budget.epochs
            standing.offer(step)
            if standing.epsilon_reached <= recipe.epsilon:
                standing.settle()
                if standing.epsilon_reached <= recipe.epsilon:
                    return "epsilon"
            self._publish_when_due()
            reached, objective = standing.epsilon_reached, standing.best.objective
            gained = reached < least_epsilon or objective < least_objective * (1.0 - ROUNDING)
            least_epsilon, least_objective = min(least_epsilon, reached), min(least_objective, objective)
            idle = 0 if gained else idle + 1
            if idle == _PATIENCE:
                break
        standing.epochs = budget.epochs
        standing.settle()
        standing.offer(Step(standing.best))
        return "epsilon" if standing.epsilon_reached <= recipe.epsilon else budget.refusal or "stalled"

    def _publish_when_due(self) -> None:
        # The pause grows with the job, so that an hour's history is still a few hundred events.
        pause = max(_REPORT_SECONDS, self.seconds / 50)
        if self._iteration <= _FREE_REPORTS or self.seconds - self._reported >= pause:
            self._publish()

    def _publish(self) -> Progress:
        points = [standing.best for standing in self.standings]
        scores = np.hstack([point.scores for point in points])
        progress = Progress(
            stage="fit",
            iteration=self._iteration,
            epochs=max(standing.epochs for standing in self.standings),
            seconds=self.seconds,
            risk=sum(point.risk for point in points),
            error_rate=points[0].problem.mean(scoring.decide(scores) != self._labels),
            complexity=sum(point.complexity for point in points),
            objective=sum(point.objective for point in points),
            duality_gap=self._gap(),
            epsilon_reached=self._epsilon_reached(),
        )
        self._report(progress)
        self._reported = self.seconds
        return progress

    def _gap(self) -> float | None:
        gaps = [standing.gap for standing in self.standings if standing.gap is not None]
        return sum(gaps) if gaps else None

    def _epsilon_reached(self) -> float:
        gap = self._gap()
        if gap is None:
            return max(standing.epsilon_reached for standing in self.standings)
        return gap / sum(standing.best.objective for standing in self.standings) if gap else 0.0
