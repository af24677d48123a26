"""A trained forest."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from riskmin.solvers.core import checks
from riskmin.solvers.core.model import Columns, Explainer, Model, Outputs
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.trees import graph, shapley
from riskmin.solvers.families.trees.bins import Bins
from riskmin.solvers.families.trees.soundness import check_bins, check_trees
from riskmin.solvers.families.trees.trees import BY_FEATURE, Trees, from_arrays, to_arrays, totals
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.multiclass import difference
from riskmin.solvers.matrix.arrays import Arrays, Features
from riskmin.solvers.matrix.matrix import Matrix


def mean_probabilities(sums: np.ndarray, floors: np.ndarray) -> np.ndarray:
    return floors + (1.0 - floors.sum()) * (sums / sums.sum(axis=1, keepdims=True))


def as_scores(probabilities: np.ndarray) -> np.ndarray:
    """The probabilities; for two classes, their difference."""
    return probabilities[:, 1:] - probabilities[:, :1] if probabilities.shape[1] == 2 else probabilities


@dataclass(frozen=True, eq=False)
class Forest(Model):
    bins: Bins
    trees: Trees
    floors: np.ndarray  # by class: its least probability. The trees share out the rest
    gains: np.ndarray  # by feature: its share of the impurity that the splits removed

    @property
    def classes(self) -> int:
        return len(self.floors)

    @property
    def nonzeros(self) -> int:
        return self.trees.leaves

    @property
    def by_feature(self) -> dict[str, float]:
        return BY_FEATURE

    def scores(self, features: Features) -> np.ndarray:
        return as_scores(
            mean_probabilities(totals(self.bins, self.trees, features, self.classes), self.floors)
        )

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return (1.0 + scores * [-1.0, 1.0]) / 2 if self.classes == 2 else scores

    def to_onnx(self, features: GraphFeatures) -> Outputs:
        sums = graph.totals(self.bins, self.trees, features, self.classes)
        probabilities = self.floors + (1.0 - self.floors.sum()) * (sums / sums.sum())
        if self.classes > 2:
            return Outputs(probabilities, probabilities)
        return Outputs(difference(probabilities), (1.0 + difference(probabilities) * [-1.0, 1.0]) / 2.0)

    def importances(self) -> np.ndarray:
        return self.gains

    def average(self, rows: Matrix, weights: np.ndarray) -> Arrays:
        return shapley.leaf_shares(self.bins, self.trees, *shapley.sample(self.trees, rows, weights))

    def explainer(self, average: Arrays, columns: Columns) -> Explainer:
        owners = np.column_stack([columns.of_features] * 2)
        of_totals = shapley.attribution(self.bins, self.trees, average, owners, columns.size)
        # Each tree's values add up to 1, so the scores are linear in the totals.
        slopes = as_scores(np.eye(self.classes)) * (1.0 - self.floors.sum()) / len(self.trees.roots)
        probabilities = mean_probabilities(
            shapley.mean_totals(self.trees, average, self.classes)[None], self.floors
        )
        return Explainer(
            as_scores(probabilities)[0],
            lambda features, directions: of_totals(features, directions @ slopes.T),
        )

    def to_arrays(self) -> Arrays:
        return to_arrays(self.bins, self.trees) | {"classes": np.array(self.classes), "floors": self.floors}

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: FitSettings, classes: int) -> Self:
        floors = arrays.get("floors", np.zeros(classes))  # format 1 had none
        return cls(*from_arrays(arrays), floors, arrays["importances"])

    def check(self, width: int, average: Arrays | None) -> None:
        checks.numbers("floors", self.floors, (None,), 0, 1)
        checks.numbers("importances", self.gains, (width,))
        check_bins(self.bins, width)
        check_trees(self.trees, self.bins, self.classes, average)
        checks.within("leaf values", self.trees.leaf_values, 0, 1 + 1e-9)
        checks.require(len(self.trees.roots) and self.floors.sum() <= 1, "it is no forest")
