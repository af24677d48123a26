"""What a fit gives back."""

from dataclasses import dataclass, field, fields, replace
from typing import Literal, NamedTuple

import numpy as np

from solvers.core.model import Model
from solvers.core.run import Progress
from solvers.core.settings import FitSettings
from solvers.core.split import SHUFFLE, Part, Split
from solvers.matrix.arrays import Arrays

StopReason = Literal["epsilon", "max_seconds", "max_epochs", "stalled"]
Criterion = Literal["duality_gap", "stationarity", "mistakes", "none"]

ASKED_FOR = "The spec asked for it."  # the reason for a solver that was not left to `auto`


class Notice(NamedTuple):
    """A warning for the user."""

    code: str
    message: str
    about: str | None = None  # the column, where one code may be given for several

    def shown(self) -> dict[str, str]:
        return {"code": self.code, "message": self.message}


def validation_cut_short(consequence: str) -> Notice:
    return Notice(
        "validation_cut_short", f"Time ran out during validation, so {consequence}. Raise max_seconds."
    )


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

    def validated(self, model: Model, held: "HeldOut") -> "PathPoint":
        rows = held.scores, held.labels, held.weights
        return self._replace(validation_risk=model.risk(*rows), validation_error_rate=model.error_rate(*rows))


class HeldOut(NamedTuple):
    """Rows, each scored by a model that did not see it."""

    scores: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    cases: np.ndarray  # how many independent cases each row stands for
    ranks: np.ndarray  # for two classes: in the order of the scores, and comparable between folds
    split: Split = SHUFFLE

    def of_rows(self, some: np.ndarray) -> "HeldOut":
        return HeldOut._make(each[some] for each in self)

    def parts(self) -> list[Part]:
        return self.split.parts(self.labels, self.cases)

    def as_in_file(self) -> "HeldOut":
        """With each of a row's copies as a case, so that figures are of rows like the file's."""
        return self if self.split.copies is None else self._replace(cases=self.cases * self.split.copies)

    def to_arrays(self) -> Arrays:
        """`folds.pooled` takes them."""
        return dict(zip(self._fields, self[:-1], strict=False)) | self.split.to_arrays()


class RiskBound(NamedTuple):
    value: float
    confidence: float
    norm: str
    vacuous: bool  # no lower than the risk of answering 0
    assumptions: str


@dataclass(frozen=True)
class Fit:
    """A model of the features as given."""

    model: Model
    settings: FitSettings  # with the family's options as they were chosen
    lam: float | None  # None if the family has no penalty, and if w = 0 meets `max_risk`
    solver: str
    solver_reason: str
    stop_reason: StopReason
    criterion: Criterion
    metrics: Metrics
    held_out: HeldOut | None = None
    held_chances: np.ndarray | None = (
        None  # if the model's own would flatter those rows, having learnt from them
    )
    proof: Arrays = field(default_factory=dict)  # the feasible `dual` behind the gap, and what it refers to
    path: list[PathPoint] = field(default_factory=list)
    risk_bound: RiskBound | None = None
    warnings: list[Notice] = field(default_factory=list)

    @property
    def converged(self) -> bool:
        return self.stop_reason == "epsilon"

    def with_warning(self, warning: Notice) -> "Fit":
        return replace(self, warnings=[*self.warnings, warning])
