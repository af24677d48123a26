"""A solution's weights as a checkpoint's entry, and back. No bound is kept: each attempt proves its own."""

from collections.abc import Callable

import numpy as np

from riskmin.solvers.convex.best_so_far import BestSoFar
from riskmin.solvers.convex.solution import Solution
from riskmin.solvers.matrix.arrays import Arrays


def snapshot(solution: Solution) -> Callable[[], Arrays]:
    """It holds the present weights without copying them, and lets go of the rows and their scores."""
    coefs, intercepts, lambdas, epochs = zip(
        *(
            (each.point.coef, each.point.intercept, each.problem.penalty.lam, each.epochs)
            for each in solution.bests
        ),
        strict=True,
    )
    return lambda: {
        "coef": coefs[0][None] if len(coefs) == 1 else np.array(coefs),
        "intercept": np.array(intercepts),
        "lambdas": np.array(lambdas),
        "epochs": np.array(epochs),
    }


def fits(solution: Solution, arrays: Arrays) -> bool:
    count, point = len(solution.bests), solution.bests[0].point
    shapes = {"coef": point.coef.shape, "intercept": point.intercept.shape, "lambdas": (), "epochs": ()}
    return all(
        name in arrays and arrays[name].shape == (count, *shape) and np.isfinite(arrays[name]).all()
        for name, shape in shapes.items()
    )


def are_same_lambdas(kept: np.ndarray, lambdas: list[float]) -> bool:
    """Another machine may round a grid differently."""
    return len(kept) == len(lambdas) and np.allclose(kept, lambdas, rtol=1e-9, atol=0.0)


def is_at_same_lambda(solution: Solution, arrays: Arrays) -> bool:
    return are_same_lambdas(arrays["lambdas"], [best.problem.penalty.lam for best in solution.bests])


def restore(solution: Solution, arrays: Arrays) -> None:
    """Start each problem from its kept weights, unless it has better ones. The arrays must `fit`."""
    epochs = arrays["epochs"] * is_at_same_lambda(solution, arrays)
    for index, best in enumerate(solution.bests):
        kept = best.problem.at(arrays["coef"][index], arrays["intercept"][index])
        if best.merit(kept) <= best.merit(best.point):
            solution.bests[index] = BestSoFar(kept)
            solution.bests[index].epochs = float(epochs[index])
