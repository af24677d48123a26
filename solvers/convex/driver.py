"""The one monitor: it drives a solver, has each step certified, reports progress and decides when to stop."""

import math
from collections.abc import Callable

import numpy as np

from solvers.compute.jit import clock
from solvers.convex.best_so_far import Solution, Standing, target
from solvers.convex.budget import Budget, Cancelled, Solve
from solvers.convex.problem import ROUNDING, Step
from solvers.core.results import Progress, Stage, StopReason
from solvers.core.run import CLASSES, Share, alone, once
from solvers.core.settings import Epsilon, Recipe, numeric
from solvers.matrix.arrays import Arrays

_PATIENCE = 40  # steps without any gain before a solver has stalled, or a third of all its steps
_FREE_REPORTS = 30  # short fits report every step
_REPORT_SECONDS = 0.1


class Monitor:
    """Watches one job, through all its fits."""

    def __init__(
        self,
        recipe: Recipe,
        report: Callable[[Progress], None],
        cancelled: Callable[[], bool],
        share: Share = alone,
    ):
        self.recipe = recipe
        self.share = share
        self._report = report
        self._cancelled = cancelled
        self._started = clock()
        self._reported = 0.0
        self._iteration = 0
        self._compile_announced = False

    @property
    def seconds(self) -> float:
        return clock() - self._started

    def time_left(self, stage: Stage) -> float:
        """Trying out lambdas must leave time for the final fit."""
        return self.recipe.max_seconds * (1.0 if stage in ("fit", "search") else 0.7) - self.seconds

    def check(self) -> None:
        """For long work that a deadline must not cut short, but cancelling may."""
        if self._cancelled():
            raise Cancelled

    def announce_compiling(self) -> None:
        if not self._compile_announced:
            self._compile_announced = True
            self._report(Progress("compile", self._iteration, 0.0, self.seconds))

    def budget(self, seconds: float, epsilon: float, max_epochs: float) -> Budget:
        random = np.random.default_rng(self.recipe.seed)
        return Budget(
            epsilon, clock() + seconds, self.recipe.max_epochs or max_epochs, self._cancelled, random
        )

    def run(
        self, solution: Solution, solve: Solve, max_epochs: float, stage: Stage, epsilon: Epsilon
    ) -> None:
        """Solve each problem in turn. `max_epochs` holds unless the recipe has its own."""
        self._solution, self._stage, self._iteration = solution, stage, 0
        self._publish_when_due()

        def drive(standing: Standing, left: int) -> None:
            # Each gets an equal part of the time left, so that a short budget leaves no class untrained.
            budget = self.budget(self.time_left(stage) / left, numeric(epsilon), max_epochs)
            budget.epochs, budget.memory = standing.epochs, standing.memory
            standing.stop_reason = self._drive(standing, solve, budget, epsilon)

        self._drive_each(solution.standings, drive)
        while self.time_left(stage) > 0 and (
            waiting := [each for each in solution.standings if each.stop_reason == "max_seconds"]
        ):
            for index, standing in enumerate(waiting):
                drive(standing, len(waiting) - index)
        short: list[StopReason] = [
            each.stop_reason for each in solution.standings if each.stop_reason != "epsilon"
        ]
        # Without a proof, a solver that was cut off may rest at a point that only looks finished.
        trusted = solution.gap is not None or not short
        solution.stop_reason = (
            "epsilon" if trusted and solution.meets(epsilon) else next(iter(short), "stalled")
        )

    def _drive_each(self, standings: list[Standing], drive: Callable[[Standing, int], None]) -> None:
        """Here, or on other workers."""
        driven = set()

        def part(number: int) -> Arrays:
            driven.add(number)
            drive(standings[number], len(standings) - number)
            return standings[number].to_arrays()

        # Another worker could not repeat a warm start, and an SVM's classes share one cache.
        apart = self._stage == "fit" and not (self.recipe.chooses_lambda or self.recipe.is_svm)
        share = self.share if apart and len(standings) > 1 else alone
        results = once(share, CLASSES, len(standings), part, lambda: self.time_left("fit") > 0)
        for number, arrays in enumerate(results):
            if number not in driven:
                standings[number].take_over(arrays)

    def _drive(self, standing: Standing, solve: Solve, budget: Budget, epsilon: Epsilon) -> StopReason:
        def is_done(step: Step) -> bool:
            # Standard errors do not add up as gaps do, so each problem gets its part of its own.
            parts = len(self._solution.standings) if epsilon == "statistical" else 1
            return standing.may_end_on(step, target(epsilon, [standing.best]) / parts)

        if standing.bound and standing.problem.loss.traits.smooth and standing.best.coef.any():
            standing.offer(Step(standing.best))  # a warm start may be good enough already
            if self._stage != "fit" and is_done(Step(standing.best)):
                return "epsilon"
        least_epsilon, least_merit, idle = math.inf, math.inf, 0
        for count, step in enumerate(solve(standing.best, budget)):
            self._iteration += 1
            standing.epochs = budget.epochs
            standing.offer(step)
            if is_done(step):
                if self._stage in ("fit", "search"):
                    standing.settle()
                if is_done(step):
                    return "epsilon"
            self._publish_when_due()
            reached, merit = standing.epsilon_reached, standing.merit(standing.best)
            gained = reached < least_epsilon or merit < least_merit * (1.0 - ROUNDING) or step.provisional
            least_epsilon, least_merit = min(least_epsilon, reached), min(least_merit, merit)
            idle = 0 if gained else idle + 1
            if idle >= max(_PATIENCE, count / 3):
                break
        standing.epochs = budget.epochs
        last = Step(standing.best.with_best_intercept(), provisional=budget.refusal is not None)
        if standing.bound or standing.problem.loss.traits.smooth:
            standing.offer(last)
        standing.settle()
        return "epsilon" if is_done(last) else budget.refusal or "stalled"

    def is_due(self, stage: Stage, iteration: int) -> bool:
        # The pause grows with the job, so that an hour's history is still a few hundred events.
        pause = max(_REPORT_SECONDS, self.seconds / 50)
        return (stage == "fit" and iteration <= _FREE_REPORTS) or self.seconds - self._reported >= pause

    def report(self, progress: Progress) -> Progress:
        self._report(progress)
        self._reported = self.seconds
        return progress

    def _publish_when_due(self) -> None:
        if self.is_due(self._stage, self._iteration):
            self.publish(self._solution, self._stage)

    def publish(self, solution: Solution, stage: Stage) -> Progress:
        progress = Progress(
            stage=stage,
            iteration=self._iteration,
            epochs=max(standing.epochs for standing in solution.standings),
            seconds=self.seconds,
            risk=solution.risk,
            error_rate=solution.error_rate,
            complexity=solution.complexity,
            objective=solution.objective,
            duality_gap=solution.gap,
            epsilon_reached=solution.epsilon_reached,
        )
        return self.report(progress)
