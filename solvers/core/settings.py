"""What a caller asks of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Annotated, Any, Literal

from annotated_types import Interval, Len

from riskmin.solvers.core.options import Count, option
from riskmin.solvers.objective.names import L1_RATIOS

Epsilon = float | Literal["statistical"]
Metric = Literal["risk", "log_loss", "error_rate", "auc", "average_precision"]
RANKING_METRICS = ("auc", "average_precision")  # more is better, and they are for two classes

# The fields that not every family takes: each one's name in a spec, and here.
OPTIONAL_FIELDS = {
    "l1_ratio": "l1_ratio",
    "max_complexity": "max_complexity",
    "max_risk": "max_risk",
    "epsilon": "epsilon",
    "intercept": "intercept",
    "validation.metric": "metric",
    "loss": "loss",
    "penalty": "penalty",
    "solver": "solver",
    "multiclass": "multiclass",
    "lambda": "lam",
    "C": "C",
    "solver_options": "solver_options",
    "max_epochs": "max_epochs",
    "image.jitter": "jitter",
}
STRENGTHS = ("lambda", "C", "max_complexity", "max_risk")  # each says how much to regularise


def full_shape(shape: Sequence[int]) -> tuple[int, int, int]:
    """Height, width and channels. A grey image's shape may leave the last out."""
    return shape[0], shape[1], shape[2] if len(shape) > 2 else 1


@dataclass(frozen=True)
class ImageOptions:
    """Each row is an image, line by line, with the channels of a pixel side by side."""

    shape: Annotated[list[Count], Len(2, 3)] = option("Height, width and perhaps channels.")
    deskew: bool = option("Centre and straighten each image, at prediction too.", False)
    jitter: Annotated[int, Interval(ge=0, le=5)] = option(
        "Refit an SVM on shifts of up to this many pixels.", 0
    )

    @property
    def channels(self) -> int:
        return full_shape(self.shape)[2]


@dataclass(frozen=True)
class FitSettings:
    """The numerical half of a spec. `families.registry.resolve` checks it and fills in what was left out."""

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
    positive_code: int = 1  # of two classes, the one that average precision is about
    calibrate: bool = False
    max_seconds: float = 3600.0
    max_epochs: int | None = None
    seed: int = 0
    image: ImageOptions | None = None
    family: str = "linear"
    options: Any = None  # an instance of the family's `Options`
    named: dict[str, int] = field(default_factory=dict)  # the feature of each column that the options name

    @property
    def given(self) -> list[str]:
        """Those of OPTIONAL_FIELDS that do not have their default."""
        getters = {name: attrgetter(attribute) for name, attribute in OPTIONAL_FIELDS.items()}
        return [name for name, get in getters.items() if get(self) != get(_DEFAULTS)]

    @property
    def strengths(self) -> list[str]:
        return [name for name in STRENGTHS if getattr(self, OPTIONAL_FIELDS[name]) is not None]

    @property
    def l1_share(self) -> float | None:
        """The l1 term's share of the penalty. None unless the penalty is a norm."""
        return L1_RATIOS.get(str(self.penalty)) if self.l1_ratio is None else float(self.l1_ratio)

    @property
    def jitter(self) -> int:
        return self.image.jitter if self.image else 0

    @property
    def feature_limit(self) -> int | None:
        return int(self.max_complexity) if self.penalty == "l0" and self.max_complexity is not None else None

    def strength(self, total_weight: float) -> float:
        """Lambda: as given, or from C, which is 1 if neither is given."""
        if self.penalty == "none" or self.feature_limit is not None:
            return 0.0
        if self.lam is not None:
            return float(self.lam)
        return 1.0 / ((self.C or 1.0) * total_weight * (2.0 if self.penalty == "l2" else 1.0))


_DEFAULTS = FitSettings()


def numeric(epsilon: Epsilon) -> float:
    """For planning, where "statistical" has no value yet."""
    return 1e-2 if epsilon == "statistical" else epsilon
