"""A trained kernel machine."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskmin.solvers.core import checks
from riskmin.solvers.core.loss_model import LossModel, scoring_of
from riskmin.solvers.core.model import Outputs
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.kernel import graph
from riskmin.solvers.families.kernel.expansion import Expansion
from riskmin.solvers.graph.features import GraphFeatures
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
        return self.outputs(graph.scores(self.expansion, features))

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
