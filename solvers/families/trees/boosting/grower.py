"""What boosting's solvers have in common."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.loss_model import scoring_of
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.trees.boosting.model import BoostedTrees
from riskmin.solvers.matrix.arrays import Features


class Grower(ABC):
    """It adds trees for one set of rows. `settings` must have all options chosen."""

    solver: str
    trees_a_round = 1
    training: Any  # its own `rows`

    def __init__(self, data: TrainingSet, settings: FitSettings) -> None:
        self.scoring, self.rounds = scoring_of(settings, data.classes), 0
        logs, present = np.log(data.shares), np.flatnonzero(data.weights)
        self._intercept = logs[1:] - logs[0] if data.classes == 2 else logs - logs.mean()
        self.labels, self.cases = data.labels[present], data.cases[present]
        self.weights = data.weights[present] / data.weights.sum() * self.cases.sum()

    @abstractmethod
    def rows(self, features: Features) -> Any:
        """For `scores`. They keep their last scores, so that only the new trees need be added."""

    @abstractmethod
    def grow(self) -> None:
        """One round."""

    @abstractmethod
    def scores(self, rows: Any) -> np.ndarray: ...

    @abstractmethod
    def model(self, rounds: int) -> BoostedTrees:
        """Of the first rounds."""
