"""The additive family's options, and the limits that its size follows from."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval, Len

from riskmin.solvers.core.options import option

USUAL_PAIRS, MOST_PAIRS = 20, 200  # the first is the most that "auto" takes
MOST_MONOTONE = 100  # a step of their solver takes time in the cube of their number
MOST_SPARSE_COLUMNS, MOST_LEVELS = 300, 20_000
MOST_SHAPES_OF_PAIR = 300

Pair = Annotated[list[str], Len(2, 2)]
Pairs = (
    Literal["auto"]
    | Annotated[int, Interval(ge=0, le=MOST_PAIRS)]
    | Annotated[list[Pair], Len(0, MOST_PAIRS)]
)


@dataclass(frozen=True)
class AdditiveOptions:
    """For `model: "additive"`."""

    pairs: Pairs = option(
        "The pairs of columns that get a table: those that the data supports, the best so many, or a list.",
        "auto",
    )
    monotone: dict[str, Literal[1, -1]] | None = option(
        "For some number columns: 1 if `classes[1]` may only grow likelier with it, or -1 if less likely.",
        None,
    )

    @property
    def listed_pairs(self) -> list[list[str]]:
        return self.pairs if isinstance(self.pairs, list) else []


def paired_knots(cases: float) -> int:
    """The most on each axis of a pair."""
    return int(min(max(1.5 * math.cbrt(cases), 6), 24))
