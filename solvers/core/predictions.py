"""What a model answers for some rows, and the figures by which models of any family are compared."""

import math
from typing import NamedTuple, Self

import numpy as np

from riskmin.solvers.core import metrics, tagging
from riskmin.solvers.core.decisions import Rule
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.results import HeldOut
from riskmin.solvers.core.settings import RANKING_METRICS, Metric


class Predictions(NamedTuple):
    rows: HeldOut
    answers: np.ndarray  # each row's class, or its tags
    probabilities: np.ndarray | None  # rows x classes
    positive: int = 1  # as in `Rule`

    @classmethod
    def of(cls, model: Model, rows: HeldOut, rule: Rule, probabilities: np.ndarray | None = None) -> Self:
        """`probabilities`, if given, stand in for the model's own."""
        answers = rule.answers(model, rows.scores, probabilities)
        probabilities = model.probabilities(rows.scores) if probabilities is None else probabilities
        return cls(rows, answers, probabilities, rule.positive)

    @property
    def is_wrong(self) -> np.ndarray:
        return tagging.differ(self.answers, self.rows.labels)

    def of_rows(self, some: np.ndarray) -> "Predictions":
        probabilities = None if self.probabilities is None else self.probabilities[some]
        return Predictions(self.rows.of_rows(some), self.answers[some], probabilities, self.positive)

    def figure(self, metric: Metric) -> float | None:
        """Rows count by their weights. None where the figure is undefined."""
        labels, weights = self.rows.labels, self.rows.weights
        if metric == "error_rate":
            return float(np.average(self.is_wrong, weights=weights))
        if metric in RANKING_METRICS:
            return self.ranking(weights)[RANKING_METRICS.index(metric)]
        if self.probabilities is None:
            return None
        return float(np.average(metrics.log_losses(self.probabilities, labels), weights=weights))

    def ranking(self, weights: np.ndarray) -> tuple[float | None, float | None]:
        """The area under the ROC curve, and the positive class's average precision."""
        labels, ranks = self.rows.labels, self.rows.ranks
        if self.rows.scores.shape[1] > 1 or labels.ndim == 2:
            return None, None
        return metrics.ranking(ranks if self.positive else -ranks, labels == self.positive, weights)

    def loss(self, metric: Metric) -> float:
        """The figure, turned so that less is better."""
        return as_loss(metric, self.figure(metric))

    def by_row(self, metric: Metric) -> HeldOut | None:
        """The rows, each with its part in `loss` as its score. Their weighted mean is that loss."""
        rows, loss = self.rows, self.loss(metric)
        if loss == math.inf:
            return None
        if metric in RANKING_METRICS:
            ranked = rows.ranks if self.positive else -rows.ranks, rows.labels == self.positive, rows.weights
            own = loss - metrics.ranking_influences(*ranked)[RANKING_METRICS.index(metric)]
        elif metric == "error_rate":
            own = self.is_wrong
        else:
            own = metrics.log_losses(np.asarray(self.probabilities), rows.labels)
        return rows._replace(scores=own[:, None].astype(np.float64))


def as_loss(metric: Metric, figure: float | None) -> float:
    if figure is None:
        return math.inf
    return 1.0 - figure if metric in RANKING_METRICS else figure
