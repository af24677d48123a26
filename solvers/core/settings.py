"""What a caller asks of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from annotated_types import Interval, Len

from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.options import Count, option

Metric = Literal["risk", "log_loss", "error_rate", "auc", "average_precision"]
RANKING_METRICS = ("auc", "average_precision")  # more is better, and they are for two classes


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
    """The numerical half of a spec, as far as every family has it. `ModelType.Settings` may add to it.

    `ModelType.resolved` checks it and fills in what was left out.
    """

    loss: str | None = None
    penalty: str | None = None
    solver: str = "auto"
    multiclass: str = "auto"
    tags: bool = False  # a row has any number of the classes
    metric: Metric = "risk"
    positive_code: int = 1  # of two classes, the one that average precision is about
    calibrate: bool = False
    max_seconds: float = 3600.0
    max_epochs: int | None = None
    seed: int = 0
    image: ImageOptions | None = None
    family: str = field(kw_only=True)
    options: Any = None  # an instance of the family's `Options`
    named: dict[str, int] = field(default_factory=dict)  # the feature of each column that the options name

    @property
    def strengths(self) -> list[str]:
        """The spec's fields that were given to say how much to regularise."""
        return []

    @property
    def is_unpenalised(self) -> bool:
        return False

    @property
    def jitter(self) -> int:
        return self.image.jitter if self.image else 0


@dataclass(frozen=True)
class PenalisedSettings(FitSettings):
    """For a family whose solver minimises risk + lambda * complexity."""

    lam: float | None = None
    C: float | None = None
    solver_options: dict[str, float] = field(default_factory=dict)

    @property
    def strengths(self) -> list[str]:
        return [name for name, value in (("lambda", self.lam), ("C", self.C)) if value is not None]

    @property
    def is_unpenalised(self) -> bool:
        return self.penalty == "none" or self.lam == 0

    def strength(self, total_weight: float) -> float:
        """Lambda: as given, or from C, which is 1 if neither is given."""
        if self.penalty == "none":
            return 0.0
        if self.lam is not None:
            return float(self.lam)
        return 1.0 / ((self.C or 1.0) * total_weight * (2.0 if self.penalty == "l2" else 1.0))

    def check_strength(self) -> None:
        given = self.strengths
        if len(given) > 1:
            raise Unsupported(f"{' and '.join(given)} each say how much to regularise. Give one of them.")
        if self.penalty == "none" and given and self.lam != 0:
            raise Unsupported(
                f"{given[0]} has no meaning with penalty none. Leave it out, or name a penalty."
            )
        if self.C is not None and self.penalty not in ("l2", "l1"):
            raise Unsupported(
                f"C has a meaning only for the penalties l2 and l1. For {self.penalty}, give lambda."
            )
