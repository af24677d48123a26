"""What the mlp family takes, and the sizes of a committee's work."""

import math
from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval, Len

from riskmin.solvers.core.options import Count, option
from riskmin.solvers.core.settings import PenalisedSettings

_BATCH_SIZE, _MOST_EPOCHS, _LEAST_UPDATES = 128, 60, 600
SAMPLE_ROWS = 6000  # from which the ramps are learnt
_RAMPS = 8  # for a number
_MOST_RAMPS, _MOST_LEVELS, _MOST_COLUMNS = 600, 300, 2000


@dataclass(frozen=True)
class MlpOptions:
    """For `model: "mlp"`."""

    hidden: Annotated[list[Count], Len(1, 20)] = option("The number of units in each hidden layer.", [800])
    members: Annotated[int, Interval(ge=1, le=32)] | None = option(
        "For tables: the mean of so many networks, on ramps of the columns.", None
    )


def batch_size(settings: PenalisedSettings, rows: int) -> int:
    return min(math.ceil(settings.solver_options.get("batch_size") or min(_BATCH_SIZE, rows / 4)), rows)


def most_updates(settings: PenalisedSettings, rows: int) -> int:
    batches = math.ceil(rows / batch_size(settings, rows))
    return batches * (settings.max_epochs or max(_MOST_EPOCHS, _LEAST_UPDATES // batches))


def kept_columns(width: int, entries_a_row: float) -> int:
    return int(min(width, entries_a_row + _MOST_LEVELS, _MOST_COLUMNS))


def ramps_each(numbers: int) -> int:
    return min(_MOST_RAMPS // max(numbers, 1), _RAMPS)


def input_count(width: int, entries_a_row: float) -> int:
    """At most."""
    return kept_columns(width, entries_a_row) + int(entries_a_row) * ramps_each(int(entries_a_row))
