"""What a model answers for some rows, and the figures by which models of any family are compared."""

import math
from typing import NamedTuple, Self

import numpy as np

from solvers.core import metrics
from solvers.core.model import Model
from solvers.core.results import HeldOut
from solvers.core.settings import RANKING_METRICS, Metric


class Verdicts(NamedTuple):
    rows: HeldOut
    answers: np.ndarray  # each row's class
    chances: np.ndarray | None  # rows x classes

    @classmethod
    def of(cls, model: Model, rows: HeldOut, chances: np.ndarray | None = None) -> Self:
        """`chances`, if given, stand in for the model's own."""
        if chances is not None:
            return cls(rows, chances.argmax(axis=1), chances)
        return cls(rows, model.decide(rows.scores), model.probabilities(rows.scores))

    def of_rows(self, some: np.ndarray) -> "Verdicts":
        chances = None if self.chances is None else self.chances[some]
        return Verdicts(HeldOut(*(each[some] for each in self.rows)), self.answers[some], chances)

    def figure(self, metric: Metric) -> float | None:
        """Rows count by their weights. None where the figure is undefined."""
        scores, labels, weights, _, ranks = self.rows
        if metric == "error_rate":
            return float(np.average(self.answers != labels, weights=weights))
        if metric in RANKING_METRICS:
            both = metrics.ranking(ranks, labels, weights) if scores.shape[1] == 1 else (None, None)
            return both[RANKING_METRICS.index(metric)]
        if self.chances is None:
            return None
        return float(np.average(metrics.log_losses(self.chances, labels), weights=weights))

    def fault(self, metric: Metric) -> float:
        """The figure, turned so that less is better."""
        return as_fault(metric, self.figure(metric))


def as_fault(metric: Metric, figure: float | None) -> float:
    if figure is None:
        return math.inf
    return 1.0 - figure if metric in RANKING_METRICS else figure
