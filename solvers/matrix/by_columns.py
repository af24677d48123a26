"""A sparse matrix that is held by its columns. Few solvers' steps need rows, and making them costs passes."""

from functools import cached_property

import numpy as np
from scipy import sparse

from riskmin.solvers.matrix.matrix import Matrix


def some_columns(features: Matrix, chosen: np.ndarray) -> Matrix:
    """As `keep_columns`, for work that is mostly by column."""
    is_plain = features.is_sparse and not features.is_sharded
    return _ByColumns(features.columns(chosen)) if is_plain else features.keep_columns(chosen)


class _ByColumns(Matrix):
    def __init__(self, transpose: Matrix) -> None:
        super().__init__(transpose.values.T)
        self._transpose, self._transposed = transpose, transpose.values
        del self.values

    @cached_property
    def values(self) -> sparse.csr_array:  # type: ignore[override]
        return self._transposed.T.tocsr()

    @cached_property
    def densities(self) -> np.ndarray:
        return np.diff(self._transposed.indptr) / self.height

    def times(self, coef: np.ndarray) -> np.ndarray:
        return self._transpose.rmatvec(coef)

    def row_squares(self, factors: np.ndarray) -> np.ndarray:
        return self._transpose.rmatvec(factors[:, None], squared=True)[:, 0]

    def rmatvec(
        self, factors: np.ndarray, squared: bool = False, by_row: np.ndarray | None = None
    ) -> np.ndarray:
        if squared:
            return super().rmatvec(factors, squared, by_row)
        return self._transpose.times(factors if by_row is None else by_row[:, None] * factors)
