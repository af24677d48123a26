"""A loss on any number of classes: the problems that it poses, and what the scores then mean."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from riskmin.solvers.objective import losses, multiclass
from riskmin.solvers.objective.losses import Binary, Loss, Softmax
from riskmin.solvers.objective.margins import LOSSES

_BOTH_SIGNS = np.array([-1.0, 1.0])


class Subproblem(NamedTuple):
    """The classes that one problem tells apart: all at once, one from the rest, or one from another."""

    loss: Loss
    positive: int | None = None
    negative: int | None = None

    def codes(self, labels: np.ndarray) -> np.ndarray:
        if labels.ndim == 2:  # tags
            return labels[:, self.positive].astype(np.int32)
        return (labels if self.positive is None else labels == self.positive).astype(np.int32)

    def weights(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self.negative is None:
            return weights
        return weights * ((labels == self.positive) | (labels == self.negative))


@dataclass(frozen=True)
class Scoring:
    loss: str | None
    multiclass: str  # softmax, ovr or ovo
    classes: int
    tags: bool = False  # a row has any number of the classes, and each is a problem of its own

    @property
    def in_pairs(self) -> bool:
        return self.multiclass == "ovo" and self.classes > 2

    @cached_property
    def subproblems(self) -> list[Subproblem]:
        binary = Binary(LOSSES[str(self.loss)])
        if self.classes == 2 and not self.tags:
            return [Subproblem(binary, 1)]
        if self.multiclass == "softmax":
            return [Subproblem(Softmax(self.classes))]
        if self.in_pairs:
            return [
                Subproblem(binary, second, first) for first, second in combinations(range(self.classes), 2)
            ]
        return [Subproblem(binary, code) for code in range(self.classes)]

    def decide(self, scores: np.ndarray) -> np.ndarray:
        return scores > 0 if self.tags else multiclass.decide(scores, self.classes, self.in_pairs)

    @property
    def has_probabilities(self) -> bool:
        return self.loss == "logistic" and not self.in_pairs

    def probabilities(self, scores: np.ndarray) -> np.ndarray | None:
        if not self.has_probabilities:
            return None
        if self.tags:
            return special.expit(scores)
        if self.classes == 2:
            return special.expit(scores * _BOTH_SIGNS)
        # One-vs-rest: each class's own probability, normalised.
        return special.softmax(scores if self.multiclass == "softmax" else special.log_expit(scores), axis=1)

    def risk(self, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
        """The mean loss, summed over the binary problems if there are several."""
        return self.risks(scores, labels, weights, np.inf)[0]

    def risks(
        self, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, most: float
    ) -> tuple[float, float]:
        """The `risk`, and what it is if no loss counts above `most`."""
        total = limited = 0.0
        by_subproblem = [scores] if len(self.subproblems) == 1 else scores.T[..., None]
        for subproblem, own_scores in zip(self.subproblems, by_subproblem, strict=True):
            if (own := subproblem.weights(labels, weights)).any():
                ordered = np.array(own_scores, np.float64, order="C")
                values, _ = losses.evaluate(subproblem.loss, subproblem.codes(labels), ordered)
                total += float((values * own).sum() / own.sum())
                limited += float((np.minimum(values, most) * own).sum() / own.sum())
        return total, limited
