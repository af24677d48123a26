"""What the solvers give back."""

from dataclasses import dataclass, field, fields
from typing import Literal, NamedTuple

import numpy as np

from solvers.core.model import Scorer
from solvers.core.settings import Recipe
from solvers.matrix.arrays import Arrays

StopReason = Literal["epsilon", "max_seconds", "max_epochs", "stalled"]
Stage = Literal["compile", "path", "validation", "search", "support", "fit"]
Criterion = Literal["duality_gap", "stationarity", "mistakes", "none"]


class Notice(NamedTuple):
    """A warning for the user."""

    code: str
    message: str


@dataclass(frozen=True)
class Progress:
    """The best model so far. While kernels compile, `stage` is "compile" and the figures are None."""

    stage: Stage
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
    epsilon_reached: float | None
    statistical_error: float
    nonzeros: int
    epochs: float
    solve_seconds: float

    @classmethod
    def of(cls, last: Progress, statistical_error: float, nonzeros: int) -> "Metrics":
        shared = {each.name: getattr(last, each.name) for each in fields(cls) if hasattr(last, each.name)}
        return cls(
            **shared, statistical_error=statistical_error, nonzeros=nonzeros, solve_seconds=last.seconds
        )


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
    """A model of the features as given."""

    scorer: Scorer
    recipe: Recipe  # with the model's options as they were chosen
    lam: float | None  # None for a forest, and if w = 0 meets `max_risk`
    solver: str
    solver_reason: str
    stop_reason: StopReason
    criterion: Criterion
    metrics: Metrics
    held_out: HeldOut | None = None
    proof: Arrays = field(default_factory=dict)  # the feasible `dual` behind the gap, and what it refers to
    path: list[PathPoint] = field(default_factory=list)
    risk_bound: RiskBound | None = None
    importances: np.ndarray | None = None  # a forest's, by feature
    warnings: list[Notice] = field(default_factory=list)

    @property
    def converged(self) -> bool:
        return self.stop_reason == "epsilon"
