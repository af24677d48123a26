"""The forest family: the mean of trees that were each grown on a sample of the rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Interval

from riskmin.solvers.core.family import Candidate, CheaperSettings, Family, Shape, Size, halvings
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

    def candidates(self, shape: Shape, seconds: float) -> Iterator[Candidate]:
        """Random splits: boosting covers what the best splits would find, and these find something else."""
        rows, width, entries, classes, fits, *_ = shape.size
        root = max(math.isqrt(width), 1)
        kinds = [("randomised trees", 1, root)]
        if not shape.is_sparse:
            kinds.append(("randomised trees, smoother", 2, max(min(round(0.6 * width), 4 * root), 1)))
        for name, least, tried in kinds:
            min_leaf = least * (1 + rows // 15_000)
            reads = tried * entries / (rows * width) * (50 if shape.is_sparse else 1)
            a_row = math.log2(rows) * (5e-8 + 1e-8 * reads) + (7e-8 + 1e-8 * classes) * tried / min_leaf
            a_tree = fits * (1.5e-3 + rows * a_row) / 2
            trees = min(0.15 * seconds / a_tree, _MOST_LEAVES * 2 * min_leaf / rows, _MOST_TREES)
            options = {"trees": max(int(trees), _LEAST_TREES), "min_leaf": min_leaf, "max_features": tried}
            yield Candidate(name, {self.name: options | {"splits": "random"}}, options["trees"] * a_tree)

    def memory(self, settings: FitSettings, size: Size) -> float:
        options = settings.options
        leaves = min(0.3 * size.rows / (options.min_leaf or 1), 2.0 ** min(options.max_depth or 60, 60))
        per_row = 2.0 * min(size.width, 35 * size.entries / size.rows) + 100.0 * size.classes
        return size.rows * per_row + 30.0 * size.entries + 150.0 * leaves * options.trees

    def least_seconds(self, settings: FitSettings, size: Size) -> float:
        """To bin the columns, and grow a few trees."""
        return 1e-7 * size.entries + 2e-6 * size.rows

    def cheaper_settings(self, settings: FitSettings) -> Iterator[Iterator[CheaperSettings]]:
        yield halvings(settings, "trees", settings.options.trees)
