"""A weighted sum of kernel functions: scores = K(x, vectors) @ coef + intercept."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.core import checks
from riskmin.solvers.families.kernel.functions import Kernel, Points, tiles
from riskmin.solvers.matrix.arrays import Arrays, Features, from_arrays, to_arrays
from riskmin.solvers.matrix.products import MOST_PANEL_ROWS

_SPARSE_COEF = "coef_"


def compact(coef: sparse.coo_array) -> Features:
    """With many classes, each vector counts in few of the pairs' scores."""
    return coef.tocsr() if 20 * coef.size < coef.shape[0] * coef.shape[1] else coef.toarray()


@dataclass(frozen=True, eq=False)
class Expansion:
    kernel: Kernel
    vectors: Points  # each once, however many scores use it
    coef: Features  # vectors x scores
    intercept: np.ndarray

    @cached_property
    def _tiled(self) -> list[tuple[Features, Points]]:
        return [(self.coef[tile].T, self.vectors.take(tile)) for tile in tiles(self.coef.shape[0])]

    def scores(self, features: Features) -> np.ndarray:
        return self.scores_of(features.__getitem__, features.shape[0])

    def scores_of(self, fetch: Callable[[slice], Features], count: int) -> np.ndarray:
        """Of `count` rows, which are fetched a tile at a time."""
        scores, tiled = np.tile(self.intercept, (count, 1)), self._tiled

        def fill(tile: slice) -> None:
            rows = self._points(fetch(tile))
            for coef, vectors in tiled:
                threads.check()
                scores[tile] += (coef @ self.kernel.block(vectors, rows)).T

        threads.each(fill, tiles(count))
        return scores

    def _points(self, features: Features) -> Points:
        """Products would make narrow rows dense again, so they are not made sparse first."""
        is_narrow = features.shape[1] <= MOST_PANEL_ROWS
        if self.kernel.origin is None and isinstance(features, np.ndarray) and is_narrow:
            return Points.of_dense(features.astype(np.float64, copy=False))
        return self.kernel.points(features)

    def to_arrays(self) -> Arrays:
        values, squares = self.vectors.values, self.vectors.squares
        vectors = {"vectors": values} if isinstance(values, np.ndarray) else to_arrays(values)
        coef = (
            {"coef": self.coef} if isinstance(self.coef, np.ndarray) else to_arrays(self.coef, _SPARSE_COEF)
        )
        return self.kernel.to_arrays() | vectors | coef | {"squares": squares, "intercept": self.intercept}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        vectors = Points(arrays["vectors"] if "vectors" in arrays else from_arrays(arrays), arrays["squares"])
        coef = arrays["coef"] if "coef" in arrays else from_arrays(arrays, _SPARSE_COEF)
        return cls(Kernel.from_arrays(arrays), vectors, coef, arrays["intercept"])

    def check(self, width: int, scores: int) -> None:
        kernel, vectors = self.kernel, self.vectors.values
        checks.matrix("vectors", vectors, (None, width))
        checks.numbers("squares", self.vectors.squares, (vectors.shape[0],))
        checks.matrix("coef", self.coef, (vectors.shape[0], scores))
        checks.numbers("intercept", self.intercept, (scores,))
        checks.numbers("gamma", np.array([kernel.gamma, kernel.coef0], float), (2,))
        checks.require(type(kernel.degree) is int and 1 <= kernel.degree <= 100, "degree is out of range")
        checks.require(
            isinstance(vectors, np.ndarray) == (kernel.origin is not None), "origin does not suit vectors"
        )
        if kernel.origin is not None:
            checks.numbers("origin", kernel.origin, (width,))
