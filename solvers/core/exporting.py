"""The ability of a model to write its predictions as a graph of ONNX operators."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from riskmin.solvers.core.decisions import Rule
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.model import Model
from riskmin.solvers.graph import multiclass
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value, op
from riskmin.solvers.objective.scoring import Scoring


class Outputs(NamedTuple):
    """What a model's `scores`, `probabilities` and `decide` give."""

    scores: Value
    probabilities: Value | None = None
    decisions: Value | None = None  # only from a model that has a `decide` of its own

    @classmethod
    def of_loss(cls, scoring: Scoring, scores: Value) -> "Outputs":
        return cls(scores, multiclass.probabilities(scoring, scores))


@runtime_checkable
class Exports(Protocol):
    def to_onnx(self, features: GraphFeatures) -> Outputs: ...


def outputs_of(model: Model, features: GraphFeatures) -> Outputs:
    """It does not ask by `Model.having`, which would leave out what a wrapping model does."""
    if not isinstance(model, Exports):
        raise Unsupported("Its family has no ONNX graph.")
    return model.to_onnx(features)


def answers(rule: Rule, model: Model, outputs: Outputs) -> Value:
    """`Rule.answers` as a graph: each row's class, in int64."""
    scores, probabilities, decisions = outputs
    if rule.threshold is not None:
        if probabilities is None:
            support = scores if rule.above else -scores
        else:
            support = probabilities.columns([rule.above])
        return op("Where", support > float(rule.threshold), rule.above, 1 - rule.above).flat()
    if rule.costs is not None:
        return (-op("MatMul", probabilities, rule.costs.astype(np.float64))).argmax()
    return multiclass.decide(scores, model.classes, model.in_pairs) if decisions is None else decisions
