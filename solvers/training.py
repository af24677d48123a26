"""The way in: labelled rows and a recipe, to a fit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace

import numpy as np

from solvers import catalogue, jit
from solvers.fitter import Fitter
from solvers.matrix import Matrix
from solvers.monitor import Monitor
from solvers.recipe import Recipe
from solvers.results import Fit, HeldOut, Metrics, Notice, PathPoint, Progress
from solvers.selection import constraints, rademacher
from solvers.selection.validation import Split, Validator, choose_lambda, path_point
from solvers.standing import Solution, standard_error


def train(
    features: Matrix,
    labels: np.ndarray,
    weights: np.ndarray | None,
    recipe: Recipe,
    splits: Sequence[Split] = (),
    *,
    report: Callable[[Progress], None] = lambda progress: None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Fit:
    """Labels are class codes from 0. Raises `budget.Cancelled` soon after `cancelled()` turns true."""
    recipe = catalogue.resolve(recipe, int(labels.max()) + 1)
    monitor = Monitor(recipe, report, cancelled)
    weights = np.ones(len(labels)) if weights is None else weights.astype(np.float64)
    with jit.on_compile(monitor.announce_compiling):
        whole = Fitter(features, labels, weights, monitor)
        validator = Validator(whole, splits)
        if recipe.chooses_lambda and splits:
            choice = choose_lambda(whole, validator)
            solution = whole.at(choice.solution.lam, earlier=[choice.solution])
            return _describe(whole, solution, choice.held_out, choice.path, choice.complete)
        others = {fitter: _solve(fitter, "validation") for fitter in validator.fitters if fitter is not whole}
        complete = not others or monitor.time_left("validation") > 0
        solution = _solve(whole, "fit")
        held = (
            validator.held_out([others.get(each, solution) for each in validator.fitters]) if splits else None
        )
        return _describe(whole, solution, held, [], complete)


def _solve(fitter: Fitter, stage: str) -> Solution:
    recipe = fitter.recipe
    if recipe.max_risk is None and (recipe.max_complexity is None or recipe.feature_limit is not None):
        return fitter.at(stage=stage)
    return constraints.constrained(fitter, "search" if stage == "fit" else stage)


def _describe(
    whole: Fitter, solution: Solution, held: HeldOut | None, path: list[PathPoint], complete: bool
) -> Fit:
    recipe, trivial = whole.recipe, constraints.is_trivial(whole.recipe, solution)
    if trivial:  # the optimum of the constrained problem, but of no penalised one
        for standing in solution.standings:
            standing.bound = None
    last = whole.monitor.publish(solution, "fit")
    coef = whole.unfold(solution.coef)
    own = path_point(recipe, solution, coef, held)
    metrics = Metrics(
        **{field.name: getattr(last, field.name) for field in fields(Metrics) if hasattr(last, field.name)},
        statistical_error=standard_error(solution.points),
        nonzeros=own.nonzeros,
        solve_seconds=last.seconds,
    )
    duals = [standing.bound.dual for standing in solution.standings if standing.bound]
    fit = Fit(
        coef=coef,
        intercept=solution.intercept,
        dual=np.hstack(duals) if duals else None,
        lam=None if trivial else solution.lam,
        solver=solution.solver,
        solver_reason=solution.solver_reason,
        converged=solution.stop_reason == "epsilon",
        stop_reason=solution.stop_reason,
        criterion="none" if trivial else solution.standings[0].criterion,
        metrics=metrics,
        path=[] if trivial else [own if point.lam == own.lam else point for point in path or [own]],
        held_out=held,
        risk_bound=rademacher.risk_bound(solution),
        warnings=[],
    )
    return replace(fit, warnings=list(_warnings(recipe, fit, complete)))


def _warnings(recipe: Recipe, fit: Fit, complete: bool) -> Iterator[Notice]:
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
    if not fit.converged:
        tight = " with the constraint tight" * any(name.startswith("max_") for name in recipe.strengths)
        yield Notice(
            "not_converged",
            f"The fit stopped ({fit.stop_reason}) at epsilon {fit.metrics.epsilon_reached:.3g}, and its "
            f"target was {recipe.epsilon}{tight}. The model is the best one found.",
        )
    if fit.lam == 0 and fit.metrics.error_rate == 0 and fit.criterion != "mistakes":
        yield Notice(
            "separable", "The classes are separable, so without a penalty the weights' size is arbitrary."
        )
