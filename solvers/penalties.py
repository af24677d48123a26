"""Penalties, with their strength: `value` is lambda times `complexity`."""

from typing import NamedTuple

import numpy as np

from solvers.jit import kernel


class ElasticNet(NamedTuple):
    """Every convex penalty: `l1` has ratio 1, `l2` ratio 0."""

    lam: float
    ratio: float

    @property
    def l1(self) -> float:
        return self.lam * self.ratio

    @property
    def l2(self) -> float:
        return self.lam * (1.0 - self.ratio)

    def complexity(self, coef: np.ndarray) -> float:
        return _mixed_norm(coef.ravel(), self.ratio)

    def value(self, coef: np.ndarray) -> float:
        return self.lam * self.complexity(coef)

    def conjugate(self, correlation: np.ndarray) -> tuple[float, float]:
        """The largest t <= 1 that brings t * correlation into the conjugate's domain, and the value there."""
        if self.l2 == 0:
            largest = max(correlation.max(), -correlation.min())
            return (1.0 if largest <= self.l1 else float(self.l1 / largest)), 0.0
        return 1.0, _excess_squared(correlation.ravel(), self.l1) / (4.0 * self.l2)


@kernel
def soft_threshold(value: float, threshold: float) -> float:
    """The proximal map of threshold * abs."""
    return max(value - threshold, 0.0) + min(value + threshold, 0.0)


@kernel
def _mixed_norm(values: np.ndarray, ratio: float) -> float:
    """Not by BLAS, whose rounding here depends on where the array lies in memory."""
    total = 0.0
    for index in range(len(values)):
        total += ratio * abs(values[index]) + (1.0 - ratio) * values[index] ** 2
    return total


@kernel
def _excess_squared(values: np.ndarray, threshold: float) -> float:
    total = 0.0
    for index in range(len(values)):
        total += soft_threshold(values[index], threshold) ** 2
    return total
