"""The way in: labelled rows and a recipe, to a fit."""

from collections.abc import Callable
from dataclasses import fields
from itertools import product

import numpy as np
from scipy import sparse

from solvers import catalogue, folding, formulation, jit
from solvers.matrix import Matrix
from solvers.monitor import Monitor
from solvers.recipe import Recipe
from solvers.results import Fit, Metrics, Notice, Progress


def train(
    features: Matrix,
    labels: np.ndarray,
    weights: np.ndarray | None,
    recipe: Recipe,
    *,
    report: Callable[[Progress], None] = lambda progress: None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Fit:
    """Labels are class codes from 0. Raises `budget.Cancelled` soon after `cancelled()` turns true."""
    recipe = catalogue.resolve(recipe, int(labels.max()) + 1)
    monitor = Monitor(recipe, report, cancelled)
    weights = np.ones(len(labels)) if weights is None else weights.astype(np.float64)
    with jit.on_compile(monitor.announce_compiling):
        folded, unfold = folding.fold(features, formulation.l1_ratio(recipe))
        problems = formulation.problems(folded, labels, weights, recipe)
        solver, reason = catalogue.choose(recipe, problems[0])
        last = monitor.run(problems, catalogue.SOLVERS[solver].solve, labels)

    points = [standing.best for standing in monitor.standings]
    duals = [standing.bound.dual for standing in monitor.standings if standing.bound]
    coef = unfold(np.hstack([point.coef for point in points]))
    metrics = Metrics(
        **{field.name: getattr(last, field.name) for field in fields(Metrics) if hasattr(last, field.name)},
        statistical_error=_standard_error(np.sum([point.row_losses for point in points], axis=0), weights),
        nonzeros=int(np.count_nonzero(coef)),
        solve_seconds=last.seconds,
    )
    lam = problems[0].penalty.lam
    return Fit(
        coef=coef,
        intercept=np.concatenate([point.intercept for point in points]),
        dual=np.hstack(duals) if duals else None,
        lam=lam,
        solver=solver,
        solver_reason=reason,
        converged=monitor.stop_reason == "epsilon",
        stop_reason=monitor.stop_reason,
        criterion="duality_gap" if duals else "stationarity",
        metrics=metrics,
        warnings=_warnings(recipe, lam, metrics, monitor.stop_reason),
    )


def _standard_error(row_losses: np.ndarray, weights: np.ndarray) -> float:
    deviations = row_losses - np.average(row_losses, weights=weights)
    return float(np.sqrt(np.average(deviations**2, weights=weights) / np.count_nonzero(weights)))


def _warnings(recipe: Recipe, lam: float, metrics: Metrics, stop_reason: str) -> list[Notice]:
    warnings = []
    if recipe.lam is None and recipe.C is None:
        message = f"Neither lambda nor C was given, so lambda is {lam:.3g}, as for C = 1."
        warnings.append(Notice("default_lambda", message))
    if stop_reason != "epsilon":
        message = (
            f"The fit stopped ({stop_reason}) at epsilon {metrics.epsilon_reached:.3g}, short of the target "
            f"{recipe.epsilon:.3g}. The model is the best one found."
        )
        warnings.append(Notice("not_converged", message))
    if lam == 0 and metrics.error_rate == 0:
        message = (
            "The classes are separable, so without a penalty the weights' size is arbitrary. Give lambda."
        )
        warnings.append(Notice("separable", message))
    return warnings


def warm_up(everything: bool = False) -> None:
    """Compile or load the kernels of a plain table's job, or of every job, by training on made-up rows."""
    random = np.random.default_rng(0)
    if not everything:
        train(Matrix(random.random((20, 3))), np.arange(20) % 2, None, Recipe(lam=0.01))
        return
    recipes = [
        Recipe(loss, penalty, lam=1e-5, solver=name, max_epochs=8)
        for name, solver in catalogue.SOLVERS.items()
        for loss, penalty in product(solver.losses, solver.penalties)
    ]
    # The shapes lead the solvers down each of their paths.
    shapes = [(40, 4), (20_000, 150), (600, 5_000)]
    for shape, dtype, layout in product(
        shapes, (np.uint8, np.float32, np.float64), (np.array, sparse.csr_array)
    ):
        features = Matrix(layout((random.random(shape) < 0.1).astype(dtype)))
        for recipe, classes in product(recipes, (2, 3)):
            train(features, np.arange(shape[0]) % classes, None, recipe)
