"""The hinge with l1 as Mangasarian posed it, solved by HiGHS:

minimise shares' slack + lambda sum(up + down)  where  y (X (up - down) + b) + slack >= 1, and all but b >= 0.
"""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from solvers.convex.budget import Budget
from solvers.convex.problem import Point, Step

_FIRST_SECONDS = 10.0
_CUT_SHORT = 1  # a status of linprog


def linear_program(start: Point, budget: Budget) -> Iterator[Step]:
    problem = start.problem
    height, width = problem.features.height, problem.features.width
    signs, scales = 2.0 * problem.labels - 1.0, np.sqrt(problem.features.scales)
    # HiGHS's tolerances are absolute, so columns and costs are brought near 1.
    signed = sparse.csr_array(problem.features.values, dtype=np.float64) * signs[:, None] / scales
    costs = problem.penalty.l1 / scales
    program = {
        "c": height * np.concatenate([costs, costs, problem.shares, [0.0]]),
        "A_ub": -sparse.hstack([signed, -signed, sparse.eye_array(height), signs[:, None]], format="csc"),
        "b_ub": -np.ones(height),
        "bounds": np.vstack(
            [
                np.tile([0.0, np.inf], (2 * width + height, 1)),
                [-np.inf, np.inf] if problem.has_intercept else [0, 0],
            ]
        ),
    }
    result = _solve(program, budget)
    if result is not None and result.success:
        coef = (result.x[:width] - result.x[width : 2 * width]) / scales
        alphas = np.clip(-result.ineqlin.marginals / np.maximum(height * problem.shares, 1e-300), 0.0, 1.0)
        yield Step(problem.at(coef[:, None], result.x[-1:]), (-signs * alphas)[:, None])


def _solve(program: dict[str, Any], budget: Budget) -> Any:
    """HiGHS cannot be interrupted, so it runs in a thread that can be left behind.

    Its time limit starts short and grows, so such a thread does not run for long. A pivot counts as an epoch.
    """
    from scipy.optimize import linprog  # slow to import, and seldom needed

    results: list[Any] = []
    seconds, pivots = _FIRST_SECONDS, int(min(budget.max_epochs - budget.epochs, 2**31 - 1))

    def attempt(limit: float) -> None:
        tolerances = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
        results.append(linprog(**program, options={"time_limit": limit, "maxiter": pivots, **tolerances}))

    while budget.take():
        limit = max(min(seconds, budget.run.time_left), 1e-3)
        thread = threading.Thread(target=attempt, args=[limit], name="highs", daemon=True)
        thread.start()
        while thread.is_alive():
            if not budget.take():
                return None
            thread.join(0.05)
        result = results.pop() if results else None
        if result is None:  # the thread raised, and has logged why
            return None
        if result.status != _CUT_SHORT or result.nit >= pivots:
            budget.take(min(result.nit, pivots))
            budget.take(result.status == _CUT_SHORT)
            return result
        seconds *= 4
    return None
