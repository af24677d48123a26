"""Penalties, with their strength: `value` is lambda times `complexity`.

Each is a smooth part, which solvers treat like the risk, and a rest that has a proximal map.
"""

from dataclasses import dataclass

import numpy as np

from riskmin.solvers.compute.jit import compiled


@dataclass(frozen=True)
class Penalty:
    """As it stands, this is `none`."""

    lam: float

    @property
    def convex(self) -> bool:
        return True

    @property
    def l1(self) -> float:
        return 0.0

    @property
    def l2(self) -> float:
        """Half the smooth part's largest curvature."""
        return 0.0

    def complexity(self, coef: np.ndarray) -> float:
        return 0.0

    def value(self, coef: np.ndarray) -> float:
        return self.lam * self.complexity(coef)

    def smooth_value(self, coef: np.ndarray) -> float:
        return self.l2 * _mixed_norm(coef.ravel(), 0.0)

    def smooth_gradient(self, coef: np.ndarray) -> np.ndarray:
        return 2.0 * self.l2 * coef

    def prox(self, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The w that minimises rest(w) + sum (w - values)^2 / (2 steps), with one step a feature."""
        return values

    def least_slope(self, coef: np.ndarray, gradient: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The objective's slope, from that of its smooth part. For any steps, it is 0 where stationary."""
        return gradient

    def conjugate(self, correlation: np.ndarray) -> tuple[float, float]:
        """The largest t <= 1 that brings t * correlation into the conjugate's domain, and the value there."""
        if self.l2 == 0:
            largest = max(correlation.max(), -correlation.min())
            return (1.0 if largest <= self.l1 else float(self.l1 / largest)), 0.0
        return 1.0, _excess_squared(correlation.ravel(), self.l1) / (4.0 * self.l2)


@dataclass(frozen=True)
class ElasticNet(Penalty):
    """`l1` has ratio 1, `l2` ratio 0."""

    ratio: float

    @property
    def l1(self) -> float:
        return self.lam * self.ratio

    @property
    def l2(self) -> float:
        return self.lam * (1.0 - self.ratio)

    def complexity(self, coef: np.ndarray) -> float:
        return _mixed_norm(coef.ravel(), self.ratio)

    def prox(self, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return values - np.clip(values, -steps * self.l1, steps * self.l1) if self.l1 else values

    def least_slope(self, coef: np.ndarray, gradient: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return gradient + np.clip(coef / steps - gradient, -self.l1, self.l1)


@dataclass(frozen=True, eq=False)
class BoundedRidge(Penalty):
    """`l2`, under which some weights may not be negative. Only `projected_bfgs` keeps them so."""

    bounded: np.ndarray  # by feature, and true for one at least

    @property
    def l2(self) -> float:
        return self.lam

    def complexity(self, coef: np.ndarray) -> float:
        return np.inf if (coef[self.bounded] < 0).any() else _mixed_norm(coef.ravel(), 0.0)

    def conjugate(self, correlation: np.ndarray) -> tuple[float, float]:
        """A bounded weight gains nothing from a slope that pushes it below 0."""
        return super().conjugate(np.where(self.bounded[:, None], np.minimum(correlation, 0.0), correlation))


@dataclass(frozen=True)
class NonConvex(Penalty):
    @property
    def convex(self) -> bool:
        return self.lam == 0


@dataclass(frozen=True)
class ExpSquare(NonConvex):
    @property
    def l2(self) -> float:
        return self.lam

    def complexity(self, coef: np.ndarray) -> float:
        return float(-np.expm1(-(coef**2)).sum())

    def smooth_value(self, coef: np.ndarray) -> float:
        return self.value(coef)

    def smooth_gradient(self, coef: np.ndarray) -> np.ndarray:
        return 2.0 * self.lam * np.exp(-(coef**2)) * coef


@dataclass(frozen=True)
class LHalf(NonConvex):
    def complexity(self, coef: np.ndarray) -> float:
        return float(np.sqrt(np.abs(coef)).sum())

    def prox(self, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Half thresholding (Xu, Chang, Xu and Zhang, 2012)."""
        strengths = self.lam * steps
        kept = np.abs(values) > 1.5 * strengths ** (2 / 3)
        angles = np.arccos(kept * strengths / 4 * (np.where(kept, np.abs(values), 1.0) / 3) ** -1.5)
        return kept * (2 / 3) * values * (1.0 + np.cos(2 / 3 * (np.pi - angles)))

    def least_slope(self, coef: np.ndarray, gradient: np.ndarray, steps: np.ndarray) -> np.ndarray:
        own = self.lam * np.sign(coef) / (2.0 * np.sqrt(np.abs(coef)) + 1e-300)
        return (gradient + own) * (coef != 0) if self.lam else gradient


@dataclass(frozen=True)
class L0(NonConvex):
    """Counts features, each with all its scores' weights. With a `limit`, no more than that may be used."""

    limit: int | None = None

    @property
    def convex(self) -> bool:
        return self.lam == 0 and self.limit is None

    def complexity(self, coef: np.ndarray) -> float:
        return float(np.count_nonzero(coef.any(axis=1)))

    def prox(self, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        worth = (values**2 / (2.0 * steps)).sum(axis=1)
        if self.limit is not None and self.limit < len(worth):
            worth[np.argpartition(-worth, self.limit)[self.limit :]] = 0.0
        return values * (worth > self.lam)[:, None]

    def least_slope(self, coef: np.ndarray, gradient: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return gradient if self.convex else gradient * coef.any(axis=1, keepdims=True)


@compiled
def soft_threshold(value: float, threshold: float) -> float:
    """The proximal map of threshold * abs."""
    return max(value - threshold, 0.0) + min(value + threshold, 0.0)


def _mixed_norm(values: np.ndarray, ratio: float) -> float:
    """Mixed here, since the compiler would multiply out (1 - ratio), and large squares would then cancel."""
    sizes, squares = _norms(values)
    return ratio * sizes + (1.0 - ratio) * squares


@compiled
def _norms(values: np.ndarray) -> tuple[float, float]:
    """Not by BLAS, whose rounding here depends on where the array lies in memory."""
    sizes, squares = 0.0, 0.0
    for index in range(len(values)):
        sizes += abs(values[index])
        squares += values[index] ** 2
    return sizes, squares


@compiled
def _excess_squared(values: np.ndarray, threshold: float) -> float:
    total = 0.0
    for index in range(len(values)):
        total += soft_threshold(values[index], threshold) ** 2
    return total
