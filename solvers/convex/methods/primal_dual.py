"""The hinge with an l2 penalty, by a primal-dual interior point method (Ferris and Munson, 2002).

Each row has an alpha between 0 and 1, and a margin of 1 - loss + surplus. At the optimum alpha * surplus and
(1 - alpha) * loss are 0. Each step is Newton's for making those products a little smaller.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.methods.tools import hessian, preconditioners
from riskmin.solvers.convex.methods.tools.conjugate_gradients import conjugate_gradients
from riskmin.solvers.convex.problem import Point, Step
from riskmin.solvers.convex.row_hessians import RowHessians

_INSIDE = 0.99  # of the way to the nearest bound
_MOST_DENSE = 8000  # weights
_FLOPS_AN_ENTRY = 40  # that BLAS does in the time of a pass


def primal_dual(start: Point, budget: Budget) -> Iterator[Step]:
    problem = start.problem
    point, signs, shares, l2 = problem.zero(), 2.0 * problem.labels - 1.0, problem.shares, problem.penalty.l2
    lengths = np.sqrt(problem.features.square_norms)
    alphas = 0.5 / np.maximum(lengths / (np.median(lengths) or 1.0), 1.0)
    spare, surpluses, losses = 1.0 - alphas, 0.5 / alphas, np.full(len(signs), 2.0)  # spare is 1 - alphas
    equations, length = _Equations(budget), 0.5
    while budget.take(1):
        gap = problem.mean(alphas * surpluses + spare * losses)
        if not gap > 1e-15 * point.objective:
            return
        # After a short step, aim nearer the middle.
        goal = gap / 2 * min(max((1.0 - length) ** 2, 0.1), 0.8)
        freedoms = 1.0 / (surpluses / alphas + losses / spare)
        shortfalls = 1.0 - signs * point.scores[:, 0] + goal / alphas - goal / spare
        pulls = (signs * (alphas + freedoms * shortfalls))[:, None]

        curved = point.with_hessians(RowHessians((shares * freedoms)[:, None], None, problem.has_intercept))
        shift = curved.intercept_inverse @ (shares @ pulls)
        wanted = problem.rmatvec(pulls - freedoms[:, None] * shift) - 2.0 * l2 * point.coef
        # What is left of the equations costs the bound its square over 4 lambda.
        move = equations.solve(curved, wanted, 2.0 * l2 * gap)
        score_move = problem.features.times(move)
        shift = shift + curved.intercept_move(score_move)

        change = freedoms * (shortfalls - signs * (score_move[:, 0] + shift))
        values = alphas, spare, surpluses, losses
        changes = (
            change,
            -change,
            (goal - surpluses * change) / alphas - surpluses,
            (goal + losses * change) / spare - losses,
        )
        steepest = max((-each / value).max() for value, each in zip(values, changes, strict=True))
        if not np.isfinite(steepest):
            return
        length = _INSIDE / max(steepest, _INSIDE)
        alphas, spare, surpluses, losses = (
            value + length * each for value, each in zip(values, changes, strict=True)
        )
        point = problem.at(point.coef + length * move, point.intercept + length * shift)
        yield Step(point, (-signs * np.minimum(alphas, 1.0))[:, None], provisional=True)


class _Equations:
    """By conjugate gradients while those are cheaper than a dense factor. Near the optimum they are not."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self._are_hard = budget, False

    def solve(self, point: Point, wanted: np.ndarray, allowed: float) -> np.ndarray:
        problem, width, budget = point.problem, len(wanted), self._budget
        attempt = partial(conjugate_gradients, partial(hessian.product, point), wanted, most_square=allowed)
        if not (self._are_hard or preconditioners.exact_is_cheap(problem, width)):
            can_factor = width <= _MOST_DENSE and 24.0 * width**2 < budget.run.memory
            as_costly = 20 + width**3 // (6 * _FLOPS_AN_ENTRY * problem.features.entries + 1)
            move, is_accurate = attempt(
                lambda vector: vector / point.hessian_diagonal,
                budget,
                as_costly if can_factor else 10 * width,
            )
            if is_accurate or not (can_factor and budget.take()):
                return move
            self._are_hard = True
        return attempt(preconditioners.exact(point), budget, 20).solution
