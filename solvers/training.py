"""The way in: labelled rows and a recipe, to a fit."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from solvers import jit, models
from solvers.fitter import Fitter
from solvers.forest.training import train_forest
from solvers.kernel.cache import Workspace
from solvers.kernel.nystrom import NystromFitter
from solvers.kernel.svm import SvmFitter
from solvers.linear import LinearFitter
from solvers.matrix import Matrix
from solvers.memory import cache_limit
from solvers.mlp.training import train_network
from solvers.monitor import Monitor
from solvers.recipe import Recipe
from solvers.results import Fit, HeldOut, Metrics, Notice, PathPoint, Progress
from solvers.selection import constraints, rademacher
from solvers.selection.validation import Split, Validator, choose_lambda, held_out, path_point
from solvers.standing import Solution, standard_error

_LEARNERS = {"mlp": train_network, "forest": train_forest}  # they follow a schedule, not a gap


def train(
    features: Matrix,
    labels: np.ndarray,
    weights: np.ndarray | None,
    recipe: Recipe,
    splits: Sequence[Split] = (),
    *,
    report: Callable[[Progress], None] = lambda progress: None,
    cancelled: Callable[[], bool] = lambda: False,
    memory: float = math.inf,
) -> Fit:
    """Labels are class codes from 0. Raises `budget.Cancelled` soon after `cancelled()` turns true."""
    monitor = Monitor(models.resolve(recipe, int(labels.max()) + 1), report, cancelled)
    weights = np.ones(len(labels)) if weights is None else weights.astype(np.float64)
    workspace = Workspace(cache_limit(memory), monitor.check)

    def fitter(features: Matrix, weights: np.ndarray) -> Fitter:
        if recipe.is_svm:
            return SvmFitter(features, labels, weights, monitor, workspace)
        return (NystromFitter if recipe.landmarks else LinearFitter)(features, labels, weights, monitor)

    with jit.on_compile(monitor.announce_compiling):
        if recipe.model in _LEARNERS:
            fit, complete = _learn(features, labels, weights, monitor, splits)
        else:
            whole = fitter(features, weights)
            fit, complete = _minimise(whole, Validator(whole, splits, fitter))
    return replace(fit, warnings=[*fit.warnings, *_warnings(fit, complete)])


def _learn(
    features: Matrix, labels: np.ndarray, weights: np.ndarray, monitor: Monitor, splits: Sequence[Split]
) -> tuple[Fit, bool]:
    """The fit, and whether validation had all the time that it needed."""
    learn, parts, complete = _LEARNERS[monitor.recipe.model], [], True
    for index, split in enumerate(splits):
        if split.features is not None and split.weights is not None:
            seconds = monitor.time_left("validation") / (len(splits) - index)
            fit = learn(split.features, labels, split.weights, monitor, "validation", seconds)
            parts.append(held_out([split], [fit.scorer]))
            complete = complete and fit.stop_reason != "max_seconds"
    fit = learn(features, labels, weights, monitor, "fit", monitor.time_left("fit"))
    parts += [held_out([split], [fit.scorer]) for split in splits if split.features is None]
    held = HeldOut(*map(np.concatenate, zip(*parts, strict=True))) if parts else None
    return replace(fit, held_out=held), complete


def _minimise(whole: Fitter, validator: Validator) -> tuple[Fit, bool]:
    """Likewise."""
    if whole.recipe.chooses_lambda and validator.fitters:
        choice = choose_lambda(whole, validator)
        solution = whole.at(choice.solution.lam, earlier=[choice.solution])
        return _describe(whole, solution, choice.held_out, choice.path), choice.complete
    others = {fitter: _solve(fitter, "validation") for fitter in validator.fitters if fitter is not whole}
    complete = not others or whole.monitor.time_left("validation") > 0
    solution = _solve(whole, "fit")
    solutions = [others.get(each, solution) for each in validator.fitters]
    return _describe(whole, solution, validator.held_out(solutions) if solutions else None, []), complete


def _solve(fitter: Fitter, stage: str) -> Solution:
    recipe = fitter.recipe
    if recipe.max_risk is None and (recipe.max_complexity is None or recipe.feature_limit is not None):
        return fitter.at(stage=stage)
    return constraints.constrained(fitter, "search" if stage == "fit" else stage)


def _describe(whole: Fitter, solution: Solution, held: HeldOut | None, path: list[PathPoint]) -> Fit:
    trivial, scorer = constraints.is_trivial(whole.recipe, solution), whole.scorer(solution)
    if trivial:  # the optimum of the constrained problem, but of no penalised one
        for standing in solution.standings:
            standing.bound = None
    error_rate = whole.error_rate(solution, scorer)
    last = whole.monitor.publish(replace(solution, mistakes=lambda _: error_rate), "fit")
    own = path_point(whole.recipe, solution, scorer.nonzeros, held)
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
        held_out=held,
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
