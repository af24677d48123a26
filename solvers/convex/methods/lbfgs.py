"""Limited-memory BFGS (Liu and Nocedal, 1989), from a preconditioner rather than from the identity."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from solvers.convex.budget import Budget
from solvers.convex.methods.tools import hessian, preconditioners
from solvers.convex.methods.tools.line_search import line_search
from solvers.convex.problem import Point, Step

Secants = deque[tuple[np.ndarray, np.ndarray]]  # the last moves, each with the change in the gradient

_MEMORY = 20
_STALE = 0.5  # the preconditioner is rebuilt once the curvatures have drifted this far
_STALE_PENALTY = 3.0  # or, along a path, lambda has fallen by this factor


def lbfgs(start: Point, budget: Budget) -> Iterator[Step]:
    secants: Secants = deque(maxlen=_MEMORY)
    point, l2 = start, start.problem.penalty.l2
    built_at, precondition = budget.leftovers.get("preconditioner", (None, None))
    if built_at and not l2 <= built_at.problem.penalty.l2 <= _STALE_PENALTY * l2:
        built_at = None
    while budget.take(1):
        if built_at is None or hessian.drift(built_at, point) > _STALE:
            built_at, precondition = point, preconditioners.cheap(point, budget.random)
            budget.leftovers["preconditioner"] = built_at, precondition
            secants.clear()
        moved = line_search(point, -_two_loops(point.gradient, secants, precondition))
        if moved is None:
            return
        move, change = moved.coef - point.coef, moved.gradient - point.gradient
        if np.vdot(move, change) > 0:
            secants.append((move, change))
        point = moved
        yield Step(point)


def _two_loops(gradient: np.ndarray, secants: Secants, precondition: preconditioners.Inverse) -> np.ndarray:
    """The estimate of the inverse Hessian, times the gradient."""
    vector, shares = gradient.copy(), []
    for move, change in reversed(secants):
        shares.append(np.vdot(move, vector) / np.vdot(move, change))
        vector -= shares[-1] * change
    vector = precondition(vector)
    if secants:
        move, change = secants[-1]
        vector *= np.vdot(move, change) / np.vdot(change, precondition(change))
    for move, change in secants:
        vector += (shares.pop() - np.vdot(change, vector) / np.vdot(move, change)) * move
    return vector
