"""From a model's scores to its answers: the likeliest class, a threshold, or the least expected cost."""

from typing import NamedTuple

import numpy as np

from riskmin.solvers.core.model import Model


class Rule(NamedTuple):
    """It has a threshold, or costs, or neither."""

    positive: int = 1  # of two classes, the one of interest
    threshold: float | None = None  # above this `support`, that class is the answer
    costs: np.ndarray | None = None  # true class x answer

    def answers(
        self, model: Model, scores: np.ndarray, probabilities: np.ndarray | None = None
    ) -> np.ndarray:
        """`probabilities`, if given, stand in for the model's own."""
        if self.threshold is None and self.costs is None:
            return model.decide(scores) if probabilities is None else probabilities.argmax(axis=1)
        probabilities = model.probabilities(scores) if probabilities is None else probabilities
        if self.threshold is None:
            return (np.asarray(probabilities) @ np.asarray(self.costs)).argmin(axis=1)
        return np.where(
            support(scores, probabilities, self.positive) > self.threshold, self.positive, 1 - self.positive
        )


def support(scores: np.ndarray, probabilities: np.ndarray | None, code: int) -> np.ndarray:
    """For one of two classes: its probability, or else the score, turned so that more speaks for it."""
    if probabilities is not None:
        return probabilities[:, code]
    return scores[:, 0] if code else -scores[:, 0]
