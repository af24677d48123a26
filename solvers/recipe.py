"""What a caller asks of the solvers."""

from dataclasses import dataclass, field
from typing import Literal

Epsilon = float | Literal["statistical"]
Metric = Literal["risk", "error_rate", "auc"]


@dataclass(frozen=True)
class Recipe:
    """The numerical half of a spec. `catalogue.resolve` checks it and fills in what was left out."""

    loss: str | None = None
    penalty: str | None = None
    l1_ratio: float | None = None
    lam: float | None = None
    C: float | None = None
    max_complexity: float | None = None
    max_risk: float | None = None
    solver: str = "auto"
    solver_options: dict[str, float] = field(default_factory=dict)
    intercept: bool = True
    multiclass: str = "auto"
    epsilon: Epsilon = 1e-4
    metric: Metric = "risk"
    max_seconds: float = 3600.0
    max_epochs: int | None = None
    seed: int = 0

    @property
    def strengths(self) -> list[str]:
        """Which of the fields that say how much to regularise are given."""
        given = {
            "lambda": self.lam,
            "C": self.C,
            "max_complexity": self.max_complexity,
            "max_risk": self.max_risk,
        }
        return [name for name, value in given.items() if value is not None]

    @property
    def chooses_lambda(self) -> bool:
        return not self.strengths and self.penalty != "none"

    @property
    def feature_limit(self) -> int | None:
        return int(self.max_complexity) if self.penalty == "l0" and self.max_complexity is not None else None


def numeric(epsilon: Epsilon) -> float:
    """For planning, where "statistical" has no value yet."""
    return 1e-2 if epsilon == "statistical" else epsilon


class Unsupported(ValueError):
    """A recipe that no solver can take. The message names the field and what would work."""


class Infeasible(ValueError):
    """No model meets the recipe's constraint."""
