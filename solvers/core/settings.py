"""What a caller asks of the solvers."""

from dataclasses import dataclass, field
from typing import Literal

Epsilon = float | Literal["statistical"]
Model = Literal["linear", "kernel", "mlp", "forest"]
Metric = Literal["risk", "error_rate", "auc"]


@dataclass(frozen=True)
class KernelOptions:
    type: Literal["rbf", "polynomial", "linear"] = "rbf"
    gamma: float | None = None
    degree: int | None = None
    coef0: float | None = None
    landmarks: int | None = None


@dataclass(frozen=True)
class ImageOptions:
    shape: tuple[int, int]
    deskew: bool = False
    jitter: int = 0


@dataclass(frozen=True)
class MlpOptions:
    hidden: tuple[int, ...] = (800,)


@dataclass(frozen=True)
class ForestOptions:
    trees: int = 100
    max_depth: int | None = None
    min_leaf: int | None = None
    max_features: int | None = None


@dataclass(frozen=True)
class Recipe:
    """The numerical half of a spec. `models.resolve` checks it and fills in what was left out."""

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
    model: Model = "linear"
    kernel: KernelOptions | None = None
    image: ImageOptions | None = None
    mlp: MlpOptions | None = None
    forest: ForestOptions | None = None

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
        return not self.strengths and self.penalty != "none" and self.model in ("linear", "kernel")

    @property
    def landmarks(self) -> int | None:
        return self.kernel.landmarks if self.kernel else None

    @property
    def is_svm(self) -> bool:
        """Whether it is solved in the kernel's own space."""
        return self.model == "kernel" and not self.landmarks

    @property
    def jitter(self) -> int:
        return self.image.jitter if self.image else 0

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
