"""What the solvers give back."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

StopReason = Literal["epsilon", "max_seconds", "max_epochs", "stalled"]
Criterion = Literal["duality_gap", "stationarity", "mistakes", "none"]


class Notice(NamedTuple):
    """A warning for the user."""

    code: str
    message: str


@dataclass(frozen=True)
class Progress:
    """The best model so far. While kernels compile, `stage` is "compile" and the figures are None."""

    stage: str
    iteration: int
    epochs: float
    seconds: float
    risk: float | None = None
    error_rate: float | None = None
    complexity: float | None = None
    objective: float | None = None
    duality_gap: float | None = None
    epsilon_reached: float | None = None


@dataclass(frozen=True)
class Metrics:
    risk: float
    error_rate: float
    complexity: float
    objective: float
    duality_gap: float | None
    epsilon_reached: float
    statistical_error: float
    nonzeros: int
    epochs: float
    solve_seconds: float


class PathPoint(NamedTuple):
    lam: float
    risk: float
    complexity: float
    nonzeros: int
    validation_risk: float | None
    validation_error_rate: float | None


class HeldOut(NamedTuple):
    """Rows, each scored by a model that did not see it."""

    scores: np.ndarray
    labels: np.ndarray
    weights: np.ndarray


class RiskBound(NamedTuple):
    value: float
    confidence: float
    norm: str
    vacuous: bool  # no lower than the risk of answering 0
    assumptions: str


@dataclass(frozen=True)
class Fit:
    """A linear model of the features as given: scores = features @ coef + intercept."""

    coef: np.ndarray  # features x scores
    intercept: np.ndarray  # scores
    dual: np.ndarray | None  # rows x scores: the feasible dual point behind the gap
    lam: float | None  # None if w = 0 meets `max_risk`
    solver: str
    solver_reason: str
    converged: bool
    stop_reason: StopReason
    criterion: Criterion
    metrics: Metrics
    path: list[PathPoint]
    held_out: HeldOut | None
    risk_bound: RiskBound | None
    warnings: list[Notice]
