"""`objective.multiclass` and the probabilities of `objective.scoring`, as graphs."""

import numpy as np

from riskmin.solvers.graph.values import Value, op
from riskmin.solvers.objective.scoring import Scoring


def softmax(logits: Value) -> Value:
    return op("Softmax", logits, axis=1)


def log_at_least(probabilities: Value, least: float) -> Value:
    return op("Log", op("Max", probabilities, least))


def difference(of_two: Value) -> Value:
    """The second class's figure less the first's."""
    return of_two.columns([1]) - of_two.columns([0])


def probabilities(scoring: Scoring, scores: Value) -> Value | None:
    if not scoring.has_probabilities:
        return None
    if scoring.tags:  # onnxruntime's Sigmoid loses the digits of a small probability
        return op("Exp", op("Min", scores, 0.0)) / (1.0 + op("Exp", -abs(scores)))
    if scoring.classes == 2:
        return softmax(scores * [0.0, 1.0])
    if scoring.multiclass == "softmax":
        return softmax(scores)
    return softmax(op("Min", scores, 0.0) - op("Log", 1.0 + op("Exp", -abs(scores))))


def decide(scores: Value, classes: int, in_pairs: bool) -> Value:
    if classes == 2:
        return (scores > 0.0).cast(np.int64).flat()
    if not in_pairs:
        return scores.argmax()
    # A class starts with the pairs in which it is the first. A score above 0 hands one to the second.
    gains = for_each_class((scores > 0.0).cast(np.float64), classes).sum(2, keepdims=False)
    return (gains + np.arange(classes - 1.0, -1.0, -1.0)).argmax()


def for_each_class(by_pair: Value, classes: int) -> Value:
    """Rows x classes x opponents: a pair's figure, negated for its first class. Against itself, 0."""
    pairs = np.zeros((classes, classes), np.int32)
    pairs[np.triu_indices(classes, 1)] = np.arange(classes * (classes - 1) // 2)
    codes = np.arange(classes, dtype=np.float64)
    return by_pair.columns(pairs + pairs.T) * np.sign(codes[:, None] - codes)
