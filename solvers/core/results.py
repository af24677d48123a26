"""What a fit gives back."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from riskmin.solvers.core.model import Model
from riskmin.solvers.core.options import option
from riskmin.solvers.core.run import Progress
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.core.split import SHUFFLE, InnerFold, Split
from riskmin.solvers.matrix.arrays import Arrays

StopReason = Literal["epsilon", "max_seconds", "max_epochs", "stalled"]
Criterion = Literal["duality_gap", "stationarity", "mistakes", "none"]

FINISHED: StopReason = "epsilon"  # as the API says it of any fit that was not cut short
_COUNTS_SHOWN = 10
ASKED_FOR = "You chose the solver."  # the reason for a solver that was not left to `auto`


class Notice(NamedTuple):
    """A warning for the user."""

    code: str
    message: str
    about: str | None = None  # the column, where one code may be given for several
    rows: dict[str, int] | None = None  # how many it concerns, by column

    def shown(self) -> dict[str, Any]:
        """The client writes the counts in the same way, when it adds up those of several requests."""
        if not self.rows:
            return {"code": self.code, "message": self.message}
        rows = sorted(self.rows.items(), key=lambda each: (-each[1], each[0]))
        counts = [f"{count} in {json.dumps(name[:60], ensure_ascii=False)}" for name, count in rows]
        listed = ", ".join(counts[:_COUNTS_SHOWN] + ["and more"] * (len(rows) > _COUNTS_SHOWN))
        return {"code": self.code, "message": f"{self.message} Rows: {listed}.", "rows": dict(rows)}


def merged(notices: Iterable[Notice]) -> list[Notice]:
    """Of several slices of the rows or columns: the first of each kind, with the rows of all."""
    firsts: dict[tuple[str, str | None], Notice] = {}
    for notice in notices:
        if (first := firsts.get(key := (notice.code, notice.about))) is None:
            firsts[key] = notice
        elif notice.rows:
            firsts[key] = first._replace(rows=Counter(first.rows) + Counter(notice.rows))
    return list(firsts.values())


def validation_cut_short(consequence: str) -> Notice:
    return Notice(
        "validation_cut_short", f"Time ran out during validation, so {consequence}. Raise max_seconds."
    )


@dataclass(frozen=True, kw_only=True)
class Metrics:
    risk: float
    error_rate: float
    complexity: float
    objective: float
    duality_gap: float | None = option("No model's objective is below `objective - duality_gap`.")
    epsilon_reached: float | None = option("Null where `criterion` is `none`.")
    statistical_error: float = option("The standard error of the risk.")
    nonzeros: int = option("The model's size: its non-zero weights, support vectors or leaves.")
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

    def by_cell(self) -> "HeldOut":
        """Of tags: a row of two classes for each row and tag. Those of one row stay together."""
        rows, scores = np.arange(len(self.labels)).repeat(self.labels.shape[1]), self.scores.reshape(-1, 1)
        split = self.split[rows] if self.split.units is not None else replace(self.split[rows], units=rows)
        labels = self.labels.ravel().astype(np.int8)
        return HeldOut(scores, labels, self.weights[rows], self.cases[rows], scores[:, 0], split)

    def inner_folds(self) -> list[InnerFold]:
        return self.split.inner_folds(self.labels, self.cases)

    def as_in_file(self) -> "HeldOut":
        """With each of a row's copies as a case, so that figures are of rows like the file's."""
        return self if self.split.copies is None else self._replace(cases=self.cases * self.split.copies)

    def to_arrays(self) -> Arrays:
        """`folds.pooled` takes them."""
        return dict(zip(self._fields, self[:-1], strict=False)) | self.split.to_arrays()


@dataclass(frozen=True)
class RiskBound:
    """Rademacher's bound on the risk on new rows."""

    value: float
    confidence: float
    norm: str
    assumptions: str
    vacuous: bool = option("The bound is no lower than the risk of scoring every row 0.")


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
    held_probabilities: np.ndarray | None = None  # if the model's own learnt from those rows, and so flatter
    proof: Arrays = field(default_factory=dict)  # the feasible `dual` behind the gap, and what it refers to
    path: list[PathPoint] = field(default_factory=list)
    risk_bound: RiskBound | None = None
    warnings: list[Notice] = field(default_factory=list)
    separating: np.ndarray | None = None  # if there is no minimum: the features that each alone cause that
    maximum: tuple[np.ndarray, np.ndarray] | None = None  # coef and intercept: see convex/likelihood.py

    @property
    def converged(self) -> bool:
        return self.stop_reason == FINISHED

    def with_warning(self, warning: Notice) -> "Fit":
        return replace(self, warnings=[*self.warnings, warning])
