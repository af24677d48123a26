"""From a model's scores to its answers: the likeliest class, a threshold, or the least expected cost."""

from typing import NamedTuple

import numpy as np

from riskmin.solvers.core.model import Model, Outputs
from riskmin.solvers.graph import multiclass
from riskmin.solvers.graph.values import Value, op
from riskmin.solvers.objective.multiclass import by_class

UNANSWERED = -1


class Rule(NamedTuple):
    """It has at most one of a threshold, costs and `min_probability`."""

    positive: int = 1  # of two classes, the one that figures and explanations are about
    threshold: float | None = None
    above: int = 1  # the class that is the answer where its `support` passes the threshold
    costs: np.ndarray | None = None  # true class x answer
    min_probability: float | None = None  # a row whose answer has less of `supports` is UNANSWERED
    least_in_set: float | None = None  # a row's set has the classes with so much of `supports`

    def answers(
        self, model: Model, scores: np.ndarray, probabilities: np.ndarray | None = None
    ) -> np.ndarray:
        """`probabilities`, if given, stand in for the model's own."""
        if model.tags:
            probabilities = model.probabilities(scores) if probabilities is None else probabilities
            return (scores if probabilities is None else probabilities) > self._for_tags(model)
        if self.threshold is None and self.costs is None:
            codes = model.decide(scores) if probabilities is None else probabilities.argmax(axis=1)
            if self.min_probability is None:
                return codes
        probabilities = model.probabilities(scores) if probabilities is None else probabilities
        if self.threshold is not None:
            is_above = support(scores, probabilities, self.above) > self.threshold
            return np.where(is_above, self.above, 1 - self.above)
        if self.costs is not None:
            assert probabilities is not None
            return (probabilities @ self.costs).argmin(axis=1)
        figures = supports(model, scores) if probabilities is None else probabilities
        return np.where(figures[np.arange(len(codes)), codes] < self.min_probability, UNANSWERED, codes)

    def sets(self, model: Model, scores: np.ndarray) -> np.ndarray:
        """Rows x classes, in bools."""
        return supports(model, scores) >= self.least_in_set

    def to_onnx(self, model: Model, outputs: Outputs) -> Value:
        """`answers`, in int64, or for tags in bools."""
        scores, probabilities, decisions = outputs
        if model.tags:
            return (scores if probabilities is None else probabilities) > self._for_tags(model)
        if self.threshold is not None:
            signed = scores if self.above else -scores
            own = signed if probabilities is None else probabilities.columns([self.above])
            return op("Where", own > float(self.threshold), self.above, 1 - self.above).flat()
        if self.costs is not None:
            return (-op("MatMul", probabilities, self.costs)).argmax()
        return multiclass.decide(scores, model.classes, model.in_pairs) if decisions is None else decisions

    def _for_tags(self, model: Model) -> float:
        return 0.5 * model.has_probabilities if self.threshold is None else float(self.threshold)


def supports(model: Model, scores: np.ndarray) -> np.ndarray:
    """Rows x classes: the probabilities, or else each class's score or the pairs that it wins."""
    if (probabilities := model.probabilities(scores)) is not None:
        return probabilities
    return scores if model.tags else by_class(scores, model.classes, model.in_pairs)


def support(scores: np.ndarray, probabilities: np.ndarray | None, code: int) -> np.ndarray:
    """For one of two classes: its probability, or else the score, turned so that more speaks for it."""
    if probabilities is not None:
        return probabilities[:, code]
    return scores[:, 0] if code else -scores[:, 0]
