"""A trained boosting model: a score is the intercept plus one leaf's value from each tree."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from riskmin.solvers.core import checks
from riskmin.solvers.core.loss_model import LossModel, scoring_of
from riskmin.solvers.core.model import Columns, Explainer, Outputs
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.trees import graph, shapley
from riskmin.solvers.families.trees.bins import Bins
from riskmin.solvers.families.trees.boosting.ratios import with_ratios
from riskmin.solvers.families.trees.soundness import check_bins, check_trees
from riskmin.solvers.families.trees.trees import BY_FEATURE, Trees, from_arrays, to_arrays, totals
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import is_finite, op
from riskmin.solvers.matrix.arrays import Arrays, Features
from riskmin.solvers.matrix.matrix import Matrix


@dataclass(frozen=True, eq=False)
class BoostedTrees(LossModel):
    bins: Bins  # of the features, and then of the ratios
    trees: Trees
    ratios: np.ndarray  # for each, the feature above the line and the one below
    intercept: np.ndarray
    gains: np.ndarray  # by feature: its share of the loss that the splits removed

    @property
    def nonzeros(self) -> int:
        return self.trees.leaves

    @property
    def by_feature(self) -> dict[str, float]:
        return BY_FEATURE

    def scores(self, features: Features) -> np.ndarray:
        extended = with_ratios(features, self.ratios)
        return self.intercept + totals(self.bins, self.trees, extended, len(self.intercept))

    def to_onnx(self, features: GraphFeatures) -> Outputs:
        if len(self.ratios):
            quotients = features.take(self.ratios[:, 0]) / features.take(self.ratios[:, 1])
            quotients = op("Where", is_finite(quotients), quotients, np.nan)
            features = features.followed_by(GraphFeatures.of(quotients, len(self.ratios)))
        sums = graph.totals(self.bins, self.trees, features, len(self.intercept))
        return self.outputs(sums + self.intercept)

    def importances(self) -> np.ndarray:
        return self.gains

    def average(self, rows: Matrix, weights: np.ndarray) -> Arrays:
        features, weights = shapley.sample(self.trees, rows, weights)
        return shapley.leaf_shares(self.bins, self.trees, with_ratios(features, self.ratios), weights)

    def explainer(self, average: Arrays, columns: Columns) -> Explainer:
        """A ratio's contribution is shared equally between its two columns."""
        owners = np.vstack([np.column_stack([columns.of_features] * 2), columns.of_features[self.ratios]])
        has_one_score = len(self.trees.leaf_values) == self.trees.leaves
        of_totals = shapley.attribution(self.bins, self.trees, average, owners, columns.size, has_one_score)
        return Explainer(
            self.intercept + shapley.mean_totals(self.trees, average, len(self.intercept)),
            lambda features, directions: of_totals(with_ratios(features, self.ratios), directions),
        )

    def to_arrays(self) -> Arrays:
        return to_arrays(self.bins, self.trees) | {"ratios": self.ratios, "intercept": self.intercept}

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: FitSettings, classes: int) -> Self:
        own = arrays["ratios"], arrays["intercept"], arrays["importances"]
        return cls(scoring_of(settings, classes), *from_arrays(arrays), *own)

    def check(self, width: int, average: Arrays | None) -> None:
        super().check(width, average)
        checks.indices("ratios", self.ratios, (None, 2), width)
        checks.numbers("intercept", self.intercept, (self.score_count,))
        checks.numbers("importances", self.gains, (width,))
        check_bins(self.bins, width + len(self.ratios))
        check_trees(self.trees, self.bins, self.score_count, average)
