"""Losses of two classes, as functions of the margin m = y * score.

A row's dual variable is `alpha`; at the optimum it is -L'(m). Each loss has
- `at(m)`: L(m) and -L'(m).
A convex one has
- `conjugate(alpha)`: L*(-alpha), infinite outside its domain;
- `dual_step(alpha, m, q)`: the a that minimises L*(-a) + m (a - alpha) + q (a - alpha)^2 / 2;
- `slack(alpha, m)`: how far m may move before alpha must; if negative, how far m is from suiting alpha.
A smooth one has
- `curvature(alphas)`: L''(m), from an array of -L'(m).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from riskmin.solvers.compute.elementary import exp, log, log1p
from riskmin.solvers.compute.jit import compiled, in_order, method
from riskmin.solvers.objective.names import LOSS_TRAITS, Traits


@in_order
def x_log_x(x: float) -> float:
    """0 at 0."""
    return x * log(x)


@compiled
def _small_logistic_dual(alpha: float, margin: float, q: float) -> float:
    """The logistic dual step, where it is at most 1/2: Newton's method on its logit, convex there."""
    highest = min(0.0, q * alpha - margin)
    logit = min(math.log(alpha), highest) if alpha > 0.0 else highest
    for _ in range(100):
        odds = math.exp(logit)
        new = odds / (1.0 + odds)
        step = (logit + margin + q * (new - alpha)) / (1.0 + q * new * (1.0 - new))
        if abs(step) < 1e-5:
            return new - step * new * (1.0 - new)
        logit = min(logit - step, highest)
    return new


class Logistic(NamedTuple):
    traits: Traits = LOSS_TRAITS["logistic"]

    @method
    def at(self, margin: float) -> tuple[float, float]:
        small = exp(-abs(margin))
        return max(-margin, 0.0) + log1p(small), (small if margin > 0.0 else 1.0) / (1.0 + small)

    @method
    def conjugate(self, alpha: float) -> float:
        value = x_log_x(alpha) + (1.0 - alpha) * log1p(-alpha)
        return value if 0.0 <= alpha < 1.0 else 0.0 if alpha == 1.0 else math.inf

    @method
    def dual_step(self, alpha: float, margin: float, q: float) -> float:
        if margin + q * (0.5 - alpha) < 0.0:
            return 1.0 - _small_logistic_dual(1.0 - alpha, -margin, q)
        return _small_logistic_dual(alpha, margin, q)

    @method
    def slack(self, alpha: float, margin: float) -> float:
        return -abs(self.at(margin)[1] - alpha)

    def curvature(self, alphas: np.ndarray) -> np.ndarray:
        return alphas * (1.0 - alphas)


class SquaredHinge(NamedTuple):
    traits: Traits = LOSS_TRAITS["squared_hinge"]

    @method
    def at(self, margin: float) -> tuple[float, float]:
        shortfall = max(1.0 - margin, 0.0)
        return shortfall * shortfall, 2.0 * shortfall

    @method
    def conjugate(self, alpha: float) -> float:
        return alpha * alpha / 4.0 - alpha if alpha >= 0.0 else math.inf

    @method
    def dual_step(self, alpha: float, margin: float, q: float) -> float:
        return max(alpha + (1.0 - margin - alpha / 2.0) / (q + 0.5), 0.0)

    @method
    def slack(self, alpha: float, margin: float) -> float:
        return margin - 1.0 if alpha == 0.0 else -abs(1.0 - margin - alpha / 2.0)

    def curvature(self, alphas: np.ndarray) -> np.ndarray:
        return 2.0 * (alphas > 0.0)


class Hinge(NamedTuple):
    traits: Traits = LOSS_TRAITS["hinge"]

    @method
    def at(self, margin: float) -> tuple[float, float]:
        return (1.0 - margin, 1.0) if margin < 1.0 else (0.0, 0.0)

    @method
    def conjugate(self, alpha: float) -> float:
        return -alpha if 0.0 <= alpha <= 1.0 else math.inf

    @method
    def dual_step(self, alpha: float, margin: float, q: float) -> float:
        if q == 0.0:
            return self.at(margin)[1]
        return min(max(alpha + (1.0 - margin) / q, 0.0), 1.0)

    @method
    def slack(self, alpha: float, margin: float) -> float:
        if alpha == 0.0:
            return margin - 1.0
        return 1.0 - margin if alpha == 1.0 else -abs(1.0 - margin)


class Sigmoid(NamedTuple):
    traits: Traits = LOSS_TRAITS["sigmoid"]

    @method
    def at(self, margin: float) -> tuple[float, float]:
        small = exp(-abs(margin))
        return (small if margin > 0.0 else 1.0) / (1.0 + small), small / (1.0 + small) ** 2

    def curvature(self, alphas: np.ndarray) -> np.ndarray:
        """A bound on its size: the curvature itself is negative for a misclassified row."""
        return alphas


class Perceptron(NamedTuple):
    """Convex, but its minimum is w = 0, so no solver treats it as such."""

    traits: Traits = LOSS_TRAITS["perceptron"]

    @method
    def at(self, margin: float) -> tuple[float, float]:
        return (0.0, 0.0) if margin > 0.0 else (abs(margin), 1.0)


class ZeroOne(NamedTuple):
    traits: Traits = LOSS_TRAITS["zero_one"]

    @method
    def at(self, margin: float) -> tuple[float, float]:
        return 0.0 if margin > 0.0 else 1.0, 0.0


LOSSES: dict[str, Any] = {
    "logistic": Logistic(),
    "hinge": Hinge(),
    "squared_hinge": SquaredHinge(),
    "perceptron": Perceptron(),
    "sigmoid": Sigmoid(),
    "zero_one": ZeroOne(),
}
