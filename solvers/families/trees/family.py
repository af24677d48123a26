"""The forest family: the mean of trees that were each grown on a sample of the rows."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from annotated_types import Interval

from riskmin.solvers.core.family import CheaperSettings, Cost, Family, Size, halvings
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.options import Count, option
from riskmin.solvers.core.results import Fit
from riskmin.solvers.core.run import Run
from riskmin.solvers.core.settings import FitSettings

if TYPE_CHECKING:
    from riskmin.solvers.core.folds import TrainingSet

_LEAST_TREES, _MOST_TREES = 30, 200  # of a candidate
_MOST_LEAVES = 700_000  # in all of a candidate's trees


@dataclass(frozen=True)
class ForestOptions:
    """For `model: "forest"`."""

    trees: Annotated[int, Interval(ge=1, le=100_000)] = 100
    max_depth: Count | None = None
    min_leaf: Count | None = option("The fewest rows in a leaf. Left out, it is chosen.", None)
    max_features: Count | None = option("Tried at each split; the root of their number.", None)
    splits: Literal["best", "random"] = option("`random` gives extremely randomised trees.", "best")


class ForestFamily(Family):
    name = "forest"
    Options = ForestOptions
    raw_columns = skips_empty_columns = True
    out_of_bag = True

    def model_class(self) -> type[Model]:
        from riskmin.solvers.families.trees.forest import Forest

        return Forest

    def fit(self, data: "TrainingSet", settings: FitSettings, run: Run) -> Fit:
        from riskmin.solvers.families.trees.training import train_forest

        return train_forest(data, settings, run)

    def memory(self, settings: FitSettings, size: Size) -> float:
        options = settings.options
        leaves = min(0.3 * size.rows / (options.min_leaf or 1), 2.0 ** min(options.max_depth or 60, 60))
        per_row = 2.0 * min(size.width, 35 * size.entries / size.rows) + 100.0 * size.classes
        return size.rows * per_row + 30.0 * size.entries + 150.0 * leaves * options.trees

    def cost(self, settings: FitSettings, size: Size) -> Cost:
        """For a first model the columns are binned, and a few trees are grown."""
        options = settings.options
        a_tree = _a_tree(size, options.min_leaf or 1, options.max_features or math.isqrt(size.width))
        return Cost(100 * size.entries + 2000 * size.rows, options.trees * a_tree)

    def sized(
        self, settings: FitSettings, size: Size, work: float, times: Mapping[str, float]
    ) -> dict[str, Any]:
        min_leaf = int(times.get("min_leaf", 1) * (1 + size.rows // 15_000))
        tried = int(times.get("max_features", 1) * math.isqrt(size.width))
        tried = max(min(tried, round(0.6 * size.width)), 1)
        trees = min(
            work / _a_tree(size, min_leaf, tried), _MOST_LEAVES * 2 * min_leaf / size.rows, _MOST_TREES
        )
        return {
            self.name: {"trees": max(int(trees), _LEAST_TREES), "min_leaf": min_leaf, "max_features": tried}
        }

    def cheaper_settings(self, settings: FitSettings) -> Iterator[Iterator[CheaperSettings]]:
        yield halvings(settings, "trees", settings.options.trees)


def _a_tree(size: Size, min_leaf: int, tried: int) -> float:
    """The work for all fits, if so many columns are tried at each split."""
    reads = tried * size.entries / max(size.rows * size.width, 1) * (50 if size.is_sparse else 1)
    a_row = math.log2(size.rows) * (50 + 10 * reads) + (70 + 10 * size.classes) * tried / min_leaf
    return size.fits * (1.5e6 + size.rows * a_row) / 2
