"""A trained boosting model: a score is the intercept plus one leaf's value from each tree."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from solvers.core.loss_model import LossModel, scoring_of
from solvers.core.settings import FitSettings
from solvers.families.trees.bins import Bins
from solvers.families.trees.boosting.ratios import with_ratios
from solvers.families.trees.trees import BY_FEATURE, Trees, from_arrays, to_arrays, totals
from solvers.matrix.arrays import Arrays, Features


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

    def importances(self) -> np.ndarray:
        return self.gains

    def to_arrays(self) -> Arrays:
        return to_arrays(self.bins, self.trees) | {"ratios": self.ratios, "intercept": self.intercept}

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: FitSettings, classes: int) -> Self:
        own = arrays["ratios"], arrays["intercept"], arrays["importances"]
        return cls(scoring_of(settings, classes), *from_arrays(arrays), *own)
