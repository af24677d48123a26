"""The forest family: the mean of trees that were each grown on a bootstrap sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from annotated_types import Interval

from solvers.core.family import Economy, Family, Size, halvings
from solvers.core.model import Model
from solvers.core.options import Count, option
from solvers.core.results import Fit
from solvers.core.run import Run
from solvers.core.settings import FitSettings

if TYPE_CHECKING:
    from solvers.core.folds import TrainingSet


@dataclass(frozen=True)
class ForestOptions:
    """For `model: "forest"`."""

    trees: Annotated[int, Interval(ge=1, le=100_000)] = 100
    max_depth: Count | None = None
    min_leaf: Count | None = option("The fewest rows in a leaf. Left out, it is chosen.", None)
    max_features: Count | None = option("Tried at each split; the root of their number.", None)


class ForestFamily(Family):
    name = "forest"
    Options = ForestOptions
    raw_columns = True
    out_of_bag = True

    def model_class(self) -> type[Model]:
        from solvers.families.trees.forest import Forest

        return Forest

    def fit(self, data: "TrainingSet", settings: FitSettings, run: Run) -> Fit:
        from solvers.families.trees.training import train_forest

        return train_forest(data, settings, run)

    def memory(self, settings: FitSettings, size: Size) -> float:
        options = settings.options
        leaves = min(0.3 * size.rows / (options.min_leaf or 1), 2.0 ** min(options.max_depth or 60, 60))
        per_row = 2.0 * min(size.width, 35 * size.entries / size.rows) + 100.0 * size.classes
        return size.rows * per_row + 30.0 * size.entries + 150.0 * leaves * options.trees

    def least_seconds(self, settings: FitSettings, size: Size) -> float:
        """To bin the columns, and grow a few trees."""
        return 1e-7 * size.entries + 2e-6 * size.rows

    def economies(self, settings: FitSettings) -> Iterator[Iterator[Economy]]:
        yield halvings(settings, "trees", settings.options.trees)
