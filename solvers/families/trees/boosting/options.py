"""Boosting's options, and the estimates by which those that were left out are chosen."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Interval

from riskmin.solvers.core.family import PACE, Size
from riskmin.solvers.core.options import Count, option
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.objective.multiclass import score_count

if TYPE_CHECKING:
    from riskmin.solvers.core.folds import TrainingSet

MOST_ROUNDS = 5000  # where held-out rows choose them
MOST_SPARSE_COLUMNS = 1000
USUAL_STEP, FINEST_STEP, _LONGEST_STEP = 0.1, 0.04, 0.5
_MANY_ROWS = 50_000  # with more, each tree is sure enough for a longer step

Share = Annotated[float, Interval(gt=0, le=1)]


@dataclass(frozen=True)
class BoostingOptions:
    """For `model: "boosting"`. What is left out is chosen."""

    rounds: Annotated[int, Interval(ge=1, le=100_000)] | None = option(
        "Each adds a tree for each score, or one symmetric tree.", None
    )
    step: Share | None = option("The share of each tree's correction that is taken.", None)
    leaves: Annotated[int, Interval(ge=2, le=2**17)] | None = option("The most in a tree.", None)
    min_leaf: Count | None = option("The fewest rows in a leaf.", None)
    monotone: dict[str, Literal[1, -1]] | None = option(
        "For some number columns: 1 if the score may only rise with it, or -1 if it may only fall.", None
    )
    column_share: Share = option("The share of the columns that is tried at each split.", 0.5)
    levels: Literal["single", "sets"] = option(
        "Whether a split parts one level from the rest, or two sets.", "single"
    )
    ratios: Annotated[int, Interval(ge=0, le=200)] = option(
        "The most ratios of closely correlated columns that the trees may also split on.", 12
    )


def chosen_options(settings: FitSettings, data: "TrainingSet", fits: int) -> BoostingOptions:
    """All but the rounds. Where time is short, steps are longer, so that fewer will do."""
    options, size = settings.options, Size.of(data, fits)
    options = replace(
        options, leaves=options.leaves or usual_leaves(data.cases.sum()), min_leaf=options.min_leaf or 1
    )
    if data.split.copies is not None:
        size = size.of_share((data.weights > 0).mean())
    affordable = 0.7 * settings.max_seconds * PACE / a_round(options, size, settings.solver)
    usual = USUAL_STEP * max(size.rows / _MANY_ROWS, 1.0) ** 0.6
    return replace(options, step=options.step or step_near(distance(options, size) / affordable, usual))


def usual_leaves(rows: int) -> int:
    return min(max(2 ** round(math.log2(math.sqrt(rows) / 3.5)), 8), 256)


def distance(options: BoostingOptions, size: Size) -> float:
    """Rounds times step: enough for most data. More rows and smaller trees need more."""
    smallness = usual_leaves(size.rows) / options.leaves if options.leaves else 1.0
    return 25.0 * max(size.rows / 20_000, 1.0) ** 0.2 * smallness**0.3


def step_near(wanted: float, least: float) -> float:
    return float(f"{min(max(wanted, least), _LONGEST_STEP):.2g}")


def bin_count(size: Size) -> float:
    """In all columns, roughly."""
    full = min(size.entries / size.rows, size.width)
    sparse = min(size.width - full, MOST_SPARSE_COLUMNS)
    return 0.7 * full * min(max(size.rows / 16, 64), 256) * (size.width < 10 * full) + 12.0 * sparse + 1.0


def a_round(options: BoostingOptions, size: Size, solver: str) -> float:
    """The work for all of `size.fits`: each level passes over the rows, and each node over the bins."""
    scores, at_once = score_count(size.classes, in_pairs=False), max(size.fits / 2, 0.7)
    if solver == "symmetric":
        leaves: float = options.leaves or usual_leaves(size.rows)
        tried = 1 + 1.5 * options.column_share * min(
            size.width, size.entries / size.rows + MOST_SPARSE_COLUMNS
        )
        a_level = tried * (450 + 0.55 * size.rows) + 2 * size.rows
        return at_once * (
            6e4 + size.rows * (8 + 7 * scores) + math.log2(leaves) * a_level + 50 * tried * leaves
        )
    leaves = min(options.leaves or usual_leaves(size.rows), 2 + size.rows / (8 * size.classes))
    passes = 110 * size.rows + 1.6 * math.log2(leaves) * size.entries
    columns = min(size.width, size.entries / size.rows)
    a_node = 5000 + 300 * columns + bin_count(size) * (3 + 12 * options.column_share)
    a_tree = 2e5 + passes + 2 * leaves * a_node
    return a_tree * scores * at_once
