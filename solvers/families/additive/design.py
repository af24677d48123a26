"""The design matrix of an additive model. It is never formed, since its two factors are far sparser."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from riskmin.solvers.compute.jit import row_loop
from riskmin.solvers.matrix.matrix import Matrix
from riskmin.solvers.matrix.rows import Rows, add_row


class Design(Matrix):
    """`hats` (rows x places) times the transpose of `shapes` (weights x places).

    A row between two knots is taken to be at each for a share of the time, wherever squares are asked for.
    So those are a little too large, and serve only to precondition.
    """

    is_graded = True

    def __init__(self, hats: Matrix, shapes: sparse.csr_array) -> None:
        super().__init__(hats.values, memory=0.0)
        self.hats, self.shapes, self._by_place = hats, shapes, shapes.T
        self.width, self.is_sparse = shapes.shape[0], False

    @cached_property
    def rows(self) -> Rows:
        raise NotImplementedError("A design is not read row by row.")

    def at_places(self, coef: np.ndarray) -> np.ndarray:
        return self._by_place @ coef

    def times(self, coef: np.ndarray) -> np.ndarray:
        return self.hats.times(self.at_places(coef))

    def rmatvec(
        self, factors: np.ndarray, squared: bool = False, by_row: np.ndarray | None = None
    ) -> np.ndarray:
        return (self._squares if squared else self.shapes) @ self.hats.rmatvec(factors, by_row=by_row)

    def round_trip(self, coef: np.ndarray, respond: Callable[[slice, np.ndarray], None]) -> np.ndarray:
        return self.shapes @ self.hats.round_trip(self.at_places(coef), respond)

    def row_squares(self, factors: np.ndarray) -> np.ndarray:
        return self.hats.times((factors @ self._squares)[:, None])[:, 0]

    def block(self, chosen_rows: np.ndarray, columns: np.ndarray, dtype: type) -> np.ndarray:
        block = np.zeros((len(chosen_rows), len(columns)), np.float64)
        _multiply(self.hats.rows, chosen_rows, Matrix(self.shapes[columns].T.tocsr()).rows, block)
        return block.astype(dtype, copy=False)

    @cached_property
    def _squares(self) -> sparse.csr_array:
        return self.shapes.power(2)


@row_loop
def _multiply(hats: Rows, chosen: np.ndarray, by_place: Rows, block: np.ndarray) -> None:
    for index, row in enumerate(chosen):
        for position in hats.positions(row):
            place, share = hats.entry(row, position)
            add_row(by_place, place, share, block[index])
