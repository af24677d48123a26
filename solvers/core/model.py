"""What every kind of model is once trained: a map from features to scores."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from solvers.matrix.arrays import Arrays, Features

_BLOCK_ENTRIES = 2**17  # narrow rows are widened to float64 a cache-sized block at a time


class Scorer(Protocol):
    @property
    def nonzeros(self) -> int:
        """Its size: non-zero weights, support vectors or leaves."""

    def scores(self, features: Features) -> np.ndarray:
        """Rows x scores, in float64."""

    def to_arrays(self) -> Arrays: ...

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self: ...


@dataclass(frozen=True, eq=False)
class Linear:
    coef: np.ndarray  # features x scores, in C order, or every sparse product would copy it
    intercept: np.ndarray

    @property
    def nonzeros(self) -> int:
        return int(np.count_nonzero(self.coef))

    def scores(self, features: Features) -> np.ndarray:
        if not isinstance(features, np.ndarray) or features.dtype == np.float64:
            return features @ self.coef + self.intercept
        scores = np.empty((len(features), len(self.intercept)))
        step = max(1, _BLOCK_ENTRIES // len(self.coef))
        for start in range(0, len(features), step):
            scores[start : start + step] = features[start : start + step] @ self.coef
        return scores + self.intercept

    def to_arrays(self) -> Arrays:
        return {"coef": self.coef, "intercept": self.intercept}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(**arrays)
