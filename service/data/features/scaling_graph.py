"""`Scaling.apply` as a graph."""

import numpy as np

from riskmin.service.data.features.scaling import Scaling
from riskmin.solvers.graph.features import GraphBlock, GraphFeatures
from riskmin.solvers.graph.values import Value, op


def scaled(scaling: Scaling, features: GraphFeatures) -> GraphFeatures:
    if scaling.name == "none":
        return features
    if scaling.name == "unit_rows":
        lengths = _lengths(features.entries())
        return GraphFeatures([each._replace(values=each.values / lengths) for each in features.blocks])
    return GraphFeatures([each._replace(values=_by_column(scaling, each)) for each in features.blocks])


def _by_column(scaling: Scaling, block: GraphBlock) -> Value:
    offset, divisor = (
        (each[block.features] if each.ndim else np.full(len(block.features), each)).astype(np.float64)
        for each in (scaling.offset, scaling.divisor)
    )
    # A category's features have no offset, and share their divisor.
    values = (block.values - offset) / divisor if block.codes is None else block.values / divisor[0]
    return _asinh(values) if scaling.name == "robust" else values


def _lengths(entries: Value) -> Value:
    """1 for a row of zeros. In units of the largest entry, squares neither overflow nor vanish."""
    largest = abs(entries).max()
    shares = entries / largest
    return op("Where", op("Equal", largest, 0.0), 1.0, largest * op("Sqrt", (shares * shares).sum()))


def _asinh(values: Value) -> Value:
    """onnxruntime has the operator Asinh only in single precision."""
    unit = op("Max", abs(values), 1.0)
    size, one = abs(values) / unit, op("Div", 1.0, unit)
    return op("Sign", values) * (op("Log", unit) + op("Log", size + op("Sqrt", size * size + one * one)))
