"""A model that was trained on one of the losses, which says what its scores mean."""

from dataclasses import dataclass

import numpy as np

from riskmin.solvers.core import checks
from riskmin.solvers.core.model import Model, Outputs
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.graph import multiclass
from riskmin.solvers.graph.values import Value
from riskmin.solvers.matrix.arrays import Arrays
from riskmin.solvers.objective.names import LOSS_TRAITS
from riskmin.solvers.objective.scoring import Scoring


def scoring_of(settings: FitSettings, classes: int) -> Scoring:
    return Scoring(settings.loss, settings.multiclass, classes, settings.tags)


@dataclass(frozen=True, eq=False)
class LossModel(Model):
    scoring: Scoring

    @property
    def classes(self) -> int:
        return self.scoring.classes

    @property
    def in_pairs(self) -> bool:
        return self.scoring.in_pairs

    @property
    def tags(self) -> bool:
        return self.scoring.tags

    def check(self, width: int, average: Arrays | None) -> None:
        """A subclass goes on to its arrays."""
        checks.require(self.scoring.loss in LOSS_TRAITS, "the loss is not known")
        may_be_softmax = self.scoring.loss == "logistic" or self.classes == 2
        ways = ("softmax", "ovr", "ovo") if may_be_softmax else ("ovr", "ovo")
        checks.require(self.scoring.multiclass == "ovr" or not self.tags, "multiclass does not suit tags")
        checks.require(self.scoring.multiclass in ways, "multiclass does not suit the loss")

    def probabilities(self, scores: np.ndarray) -> np.ndarray | None:
        return self.scoring.probabilities(scores)

    def outputs(self, scores: Value) -> Outputs:
        """For `to_onnx`."""
        return Outputs(scores, multiclass.probabilities(self.scoring, scores))

    def risk(self, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
        return self.scoring.risk(scores, labels, weights)
