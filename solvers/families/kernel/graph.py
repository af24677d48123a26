"""An expansion's scores as a graph."""

import numpy as np

from riskmin.solvers.families.kernel.expansion import Expansion
from riskmin.solvers.graph import products
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value, op


def scores(expansion: Expansion, features: GraphFeatures) -> Value:
    kernel, vectors = expansion.kernel, expansion.vectors
    if kernel.origin is not None:
        features = GraphFeatures.of(features.dense() - kernel.origin, features.width)
    by_feature = vectors.values.T if isinstance(vectors.values, np.ndarray) else vectors.values.T.tocsr()
    dots = features.times(by_feature)
    # One gamma for each vector: onnxruntime would fold a lone number into the product, in single precision.
    gammas = np.full(len(vectors.squares), kernel.gamma, np.float64)
    if kernel.gaussian:
        entries = features.entries()
        distances = (entries * entries).sum() + vectors.squares.astype(np.float64) - dots - dots
        similarities = op("Exp", op("Max", distances, 0.0) * -gammas)
    else:
        similarities = op("Pow", dots * gammas + float(kernel.coef0), float(kernel.degree))
    return products.times(similarities, expansion.coef) + expansion.intercept
