"""What the solvers give back."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

StopReason = Literal["epsilon", "max_seconds", "max_epochs", "stalled"]
Criterion = Literal["duality_gap", "stationarity"]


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


@dataclass(frozen=True)
class Fit:
    """A linear model of the features as given: scores = features @ coef + intercept."""

    coef: np.ndarray  # features x scores
    intercept: np.ndarray  # scores
    dual: np.ndarray | None  # rows x scores: the feasible dual point behind the gap
    lam: float
    solver: str
    solver_reason: str
    converged: bool
    stop_reason: StopReason
    criterion: Criterion
    metrics: Metrics
    warnings: list[Notice]
