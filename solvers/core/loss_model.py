"""A model that was trained on one of the losses, which says what its scores mean."""

from dataclasses import dataclass

import numpy as np

from solvers.core.model import Model
from solvers.core.settings import FitSettings
from solvers.objective.scoring import Scoring


def scoring_of(settings: FitSettings, classes: int) -> Scoring:
    return Scoring(settings.loss, settings.multiclass, classes)


@dataclass(frozen=True, eq=False)
class LossModel(Model):
    scoring: Scoring

    @property
    def classes(self) -> int:
        return self.scoring.classes

    @property
    def in_pairs(self) -> bool:
        return self.scoring.in_pairs

    def probabilities(self, scores: np.ndarray) -> np.ndarray | None:
        return self.scoring.probabilities(scores)

    def risk(self, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
        return self.scoring.risk(scores, labels, weights)
