"""The feature matrix of genotypes. Its products work on the packed bytes, a variant at a time.

It has no `rows` and no `columns` of plain numbers, so only some solvers take it: see `Family.takes_packed`.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from riskmin.solvers.matrix.arrays import Features
from riskmin.solvers.matrix.genotypes import Genotypes
from riskmin.solvers.matrix.matrix import Cache, Matrix
from riskmin.solvers.matrix.rows import Rows


def matrix_of(
    values: Features, cache: Cache | None = None, categories: Sequence[int] = (), memory: float = math.inf
) -> Matrix:
    """Of the class that suits the values."""
    return (
        PackedMatrix(values) if isinstance(values, Genotypes) else Matrix(values, cache, categories, memory)
    )


class PackedMatrix(Matrix):
    values: Genotypes
    is_packed = True

    def __init__(self, values: Genotypes) -> None:
        super().__init__(values, memory=0.0)

    @cached_property
    def rows(self) -> Rows:
        raise NotImplementedError("Packed genotypes are not read row by row.")

    def times(self, coef: np.ndarray) -> np.ndarray:
        return self.values.times(coef)

    def rmatvec(
        self, factors: np.ndarray, squared: bool = False, by_row: np.ndarray | None = None
    ) -> np.ndarray:
        return self.values.rmatvec(factors if by_row is None else by_row[:, None] * factors, squared)

    def round_trip(self, coef: np.ndarray, respond: Callable[[slice, np.ndarray], None]) -> np.ndarray:
        """In two passes, since no row's product is known before the last variant has been read."""
        products = self.times(coef)
        respond(slice(0, self.height), products)
        return self.rmatvec(products)

    def row_squares(self, factors: np.ndarray) -> np.ndarray:
        return self.values.times(factors[:, None], squared=True)[:, 0]

    def block(self, chosen_rows: np.ndarray, columns: np.ndarray, dtype: type) -> np.ndarray:
        return self.values.keep_columns(columns)[chosen_rows].toarray().astype(dtype, copy=False)

    def keep_columns(self, chosen: np.ndarray) -> Matrix:
        return PackedMatrix(self.values.keep_columns(chosen))
