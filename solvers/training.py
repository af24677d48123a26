"""The way in: labelled rows and a recipe, to a fit."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from solvers.compute import jit, threads
from solvers.convex.best_so_far import Solution, standard_error
from solvers.convex.driver import Monitor
from solvers.convex.fitter import Fitter
from solvers.convex.primal_fitter import LinearFitter
from solvers.convex.regularisation import constraints, rademacher
from solvers.convex.regularisation.selection import (
    Fold,
    HeldRows,
    Validation,
    choose_lambda,
    path_point,
    pooled,
    validated,
)
from solvers.core.results import Fit, HeldOut, Metrics, Notice, PathPoint, Progress, Stage
from solvers.core.run import FOLDS, Share, alone, once
from solvers.core.settings import Recipe
from solvers.families import registry
from solvers.families.kernel.cache import Workspace
from solvers.families.kernel.nystrom import NystromFitter
from solvers.families.kernel.svm import SvmFitter
from solvers.families.memory import cache_limit
from solvers.families.neural.training import train_network
from solvers.families.trees.training import train_forest
from solvers.matrix.arrays import Arrays
from solvers.matrix.matrix import Matrix

_LEARNERS = {"mlp": train_network, "forest": train_forest}  # they follow a schedule, not a gap


def train(
    features: Matrix,
    labels: np.ndarray,
    weights: np.ndarray | None,
    recipe: Recipe,
    validation: Validation = (),
    *,
    report: Callable[[Progress], None] = lambda progress: None,
    cancelled: Callable[[], bool] = lambda: False,
    memory: float = math.inf,
    share: Share = alone,
) -> Fit:
    """Labels are class codes from 0. Raises `budget.Cancelled` soon after `cancelled()` turns true."""
    monitor = Monitor(registry.resolve(recipe, int(labels.max()) + 1), report, cancelled, share)
    weights = np.ones(len(labels)) if weights is None else weights.astype(np.float64)
    job = _Job(labels, monitor, Workspace(cache_limit(memory)))
    with jit.on_compile(monitor.announce_compiling), threads.checked_by(monitor.check):
        if monitor.recipe.chooses_lambda and validation:
            return job.at_chosen_lambda(features, weights, validation)
        if isinstance(validation, HeldRows):
            fit = job.fit(features, weights)
            return _completed(fit, validation.scored(fit.scorer))
        held, complete = job.cross_validate(validation) if validation else (None, True)
        return _completed(job.fit(features, weights), held, complete)


class _Job(NamedTuple):
    """What the fits of one call to `train` have in common."""

    labels: np.ndarray
    monitor: Monitor
    workspace: Workspace

    def fitter(self, features: Matrix, weights: np.ndarray) -> Fitter:
        recipe = self.monitor.recipe
        if recipe.is_svm:
            return SvmFitter(features, self.labels, weights, self.monitor, self.workspace)
        return (NystromFitter if recipe.landmarks else LinearFitter)(
            features, self.labels, weights, self.monitor
        )

    def fit(self, features: Matrix, weights: np.ndarray) -> Fit:
        if learn := _LEARNERS.get(self.monitor.recipe.model):
            return learn(features, self.labels, weights, self.monitor, "fit", self.monitor.time_left("fit"))
        whole = self.fitter(features, weights)
        return _describe(whole, _solve(whole, "fit"), [])

    def at_chosen_lambda(self, features: Matrix, weights: np.ndarray, validation: Validation) -> Fit:
        whole = self.fitter(features, weights)
        choice = choose_lambda(whole, validation, self.fitter)
        solution = whole.at(choice.solution.lam, earlier=[choice.solution])
        return _completed(_describe(whole, solution, choice.path), choice.held_out, choice.complete)

    def cross_validate(self, folds: Sequence[Callable[[], Fold]]) -> tuple[HeldOut, bool]:
        """Each row's scores, and whether the time sufficed."""
        monitor = self.monitor

        def validate(number: int) -> Arrays:
            features, weights, held = folds[number]()
            if learn := _LEARNERS.get(monitor.recipe.model):
                seconds = monitor.time_left("validation") / (len(folds) - number)
                fit = learn(features, self.labels, weights, monitor, "validation", seconds)
                scorer, stop_reason = fit.scorer, fit.stop_reason
            else:
                fitter = self.fitter(features, weights)
                solution = _solve(fitter, "validation")
                scorer, stop_reason = fitter.scorer(solution), solution.stop_reason
            return held.scored(scorer)._asdict() | {"complete": np.array(stop_reason != "max_seconds")}

        results = once(
            monitor.share, FOLDS, len(folds), validate, lambda: monitor.time_left("validation") > 0
        )
        return pooled(results), all(result["complete"] for result in results)


def _completed(fit: Fit, held: HeldOut | None, complete: bool = True) -> Fit:
    path = [
        validated(fit.recipe, point, held) if held and point.validation_risk is None else point
        for point in fit.path
    ]
    fit = replace(fit, held_out=held, path=path)
    return replace(fit, warnings=[*fit.warnings, *_warnings(fit, complete)])


def _solve(fitter: Fitter, stage: Stage) -> Solution:
    recipe = fitter.recipe
    if recipe.max_risk is None and (recipe.max_complexity is None or recipe.feature_limit is not None):
        return fitter.at(stage=stage)
    return constraints.constrained(fitter, "search" if stage == "fit" else stage)


def _describe(whole: Fitter, solution: Solution, path: list[PathPoint]) -> Fit:
    trivial, scorer = constraints.is_trivial(whole.recipe, solution), whole.scorer(solution)
    if trivial:  # the optimum of the constrained problem, but of no penalised one
        for standing in solution.standings:
            standing.bound = None
    error_rate = whole.error_rate(solution, scorer)
    last = whole.monitor.publish(replace(solution, mistakes=lambda _: error_rate), "fit")
    own = path_point(solution, scorer.nonzeros)
    lambdas = {"lambdas": np.array([point.problem.penalty.lam for point in solution.points])}
    return Fit(
        scorer=scorer,
        recipe=whole.recipe,
        lam=None if trivial else solution.lam,
        solver=solution.solver,
        solver_reason=solution.solver_reason,
        stop_reason=solution.stop_reason,
        criterion="none" if trivial else solution.standings[0].criterion,
        metrics=Metrics.of(last, standard_error(solution.points), own.nonzeros),
        proof={} if solution.gap is None else whole.proof(solution) | lambdas,
        path=[] if trivial else [own if point.lam == own.lam else point for point in path or [own]],
        risk_bound=rademacher.risk_bound(solution),
        warnings=whole.warnings(solution),
    )


def _warnings(fit: Fit, complete: bool) -> Iterator[Notice]:
    recipe = fit.recipe
    if recipe.chooses_lambda and fit.held_out is None:
        yield Notice("default_lambda", f"No rows can be held out, so lambda is {fit.lam:.3g}, as for C = 1.")
    if not complete:
        yield Notice(
            "validation_cut_short",
            "Time ran out during validation. A larger max_seconds may change its figures, and lambda.",
        )
    if fit.solver == "pocket":
        yield Notice(
            "heuristic", "The pocket algorithm is a heuristic: a model with fewer mistakes may exist."
        )
    if not fit.converged and fit.metrics.epsilon_reached is None:
        yield Notice(
            "not_converged", f"Training was cut short ({fit.stop_reason}). The model is the best so far."
        )
    elif not fit.converged:
        tight = " with the constraint tight" * any(name.startswith("max_") for name in recipe.strengths)
        yield Notice(
            "not_converged",
            f"The fit stopped ({fit.stop_reason}) at epsilon {fit.metrics.epsilon_reached:.3g}, and its "
            f"target was {recipe.epsilon}{tight}. The model is the best one found.",
        )
    if fit.lam == 0 and fit.metrics.error_rate == 0 and fit.criterion == "stationarity":
        yield Notice(
            "separable", "The classes are separable, so without a penalty the weights' size is arbitrary."
        )
