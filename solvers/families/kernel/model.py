"""A trained kernel machine."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskmin.solvers.core import checks
from riskmin.solvers.core.loss_model import LossModel, scoring_of
from riskmin.solvers.core.model import Outputs
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.kernel.expansion import Expansion
from riskmin.solvers.graph import products
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import op
from riskmin.solvers.matrix.arrays import Arrays, Features, dense


@dataclass(frozen=True, eq=False)
class KernelModel(LossModel):
    expansion: Expansion

    @property
    def nonzeros(self) -> int:
        return self.expansion.coef.shape[0]

    def scores(self, features: Features) -> np.ndarray:
        return self.expansion.scores(features)

    def to_onnx(self, features: GraphFeatures) -> Outputs:
        kernel, vectors = self.expansion.kernel, self.expansion.vectors
        if kernel.origin is not None:
            features = GraphFeatures.of(features.dense() - kernel.origin, features.width)
        by_feature = vectors.values.T if isinstance(vectors.values, np.ndarray) else vectors.values.T.tocsr()
        dots = features.times(by_feature)
        # One gamma for each vector: onnxruntime would fold a lone number into the product, in float32.
        gammas = np.full(len(vectors.squares), kernel.gamma, np.float64)
        if kernel.gaussian:
            entries = features.entries()
            distances = (entries * entries).sum() + vectors.squares.astype(np.float64) - dots - dots
            similarities = op("Exp", op("Max", distances, 0.0) * -gammas)
        else:
            similarities = op("Pow", dots * gammas + float(kernel.coef0), float(kernel.degree))
        return self.outputs(products.times(similarities, self.expansion.coef) + self.expansion.intercept)

    def certified_arrays(self) -> Arrays:
        return {"intercept": self.expansion.intercept, **self.expansion.kernel.to_arrays()}

    def shown_arrays(self) -> Arrays:
        return replace(self.expansion, coef=dense(self.expansion.coef, np.float64)).to_arrays()

    def to_arrays(self) -> Arrays:
        return self.expansion.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: FitSettings, classes: int) -> Self:
        return cls(scoring_of(settings, classes), Expansion.from_arrays(arrays))

    def check(self, width: int, average: Arrays | None) -> None:
        super().check(width, average)
        self.expansion.check(width, self.score_count)
        checks.means(average, width)
