"""What a caller asks of a convex family's fit."""

from dataclasses import dataclass, field
from typing import Literal

from riskmin.solvers.core.settings import PenalisedSettings
from riskmin.solvers.objective.names import L1_RATIOS

Epsilon = float | Literal["statistical"]


@dataclass(frozen=True)
class ConvexSettings(PenalisedSettings):
    family: str = field(default="linear", kw_only=True)
    l1_ratio: float | None = None
    max_complexity: float | None = None
    max_risk: float | None = None
    intercept: bool = True
    epsilon: Epsilon = 1e-4

    @property
    def constraints(self) -> list[str]:
        return [name for name in ("max_complexity", "max_risk") if getattr(self, name) is not None]

    @property
    def strengths(self) -> list[str]:
        return super().strengths + self.constraints

    @property
    def l1_share(self) -> float | None:
        """The l1 term's share of the penalty. None unless the penalty is a norm."""
        return L1_RATIOS.get(str(self.penalty)) if self.l1_ratio is None else float(self.l1_ratio)

    @property
    def feature_limit(self) -> int | None:
        return int(self.max_complexity) if self.penalty == "l0" and self.max_complexity is not None else None

    def strength(self, total_weight: float) -> float:
        return super().strength(total_weight) if self.feature_limit is None else 0.0


def numeric(epsilon: Epsilon) -> float:
    """For planning, where "statistical" has no value yet."""
    return 1e-2 if epsilon == "statistical" else epsilon
