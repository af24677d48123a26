"""Second derivatives of the risk in the rows' scores."""

from functools import cached_property

import numpy as np

from riskmin.solvers.compute.jit import compiled


class RowHessians:
    """Row i's weighted Hessian is `diagonal[i]` on its diagonal, and -v v' off it, v = `coupling[i]`.

    A free intercept is eliminated rather than solved for: it follows the weights to its own optimum, which
    centres the features implicitly and leaves second-order solvers with the weights alone.
    """

    def __init__(self, diagonal: np.ndarray, coupling: np.ndarray | None, has_intercept: bool) -> None:
        self.diagonal = diagonal
        self.coupling = coupling
        self.has_intercept = has_intercept

    def of_rows(self, rows: np.ndarray, factors: np.ndarray) -> "RowHessians":
        coupling = None if self.coupling is None else self.coupling[rows] * np.sqrt(factors)[:, None]
        return RowHessians(self.diagonal[rows] * factors[:, None], coupling, self.has_intercept)

    def of_score(self, score: int) -> "RowHessians":
        """As if the other scores were fixed."""
        return RowHessians(self.diagonal[:, [score]], None, self.has_intercept)

    def times(self, moves: np.ndarray) -> np.ndarray:
        """Each row's Hessian times its move in the scores."""
        if self.coupling is None:
            return self.diagonal * moves
        return _coupled_times(self.diagonal, self.coupling, moves)

    def pull(self, moves: np.ndarray) -> np.ndarray:
        """How much a move in the scores changes the slope in the intercept."""
        return np.ones(len(moves)) @ self.times(moves)

    @cached_property
    def totals(self) -> np.ndarray:
        """Of the diagonals."""
        return np.ones(len(self.diagonal)) @ self.diagonal

    @cached_property
    def of_intercept(self) -> np.ndarray:
        """The Hessian in the intercept; zero without one."""
        total = np.zeros((self.diagonal.shape[1],) * 2)
        if self.has_intercept:
            if self.coupling is not None:
                total -= self.coupling.T @ self.coupling
            np.fill_diagonal(total, self.totals)
        return total


def intercept_inverse(of_intercept: np.ndarray) -> np.ndarray:
    """The pseudo-inverse."""
    if not of_intercept.max() > 1e-200:  # flat: the inverse would overflow
        return np.zeros_like(of_intercept)
    if len(of_intercept) == 1:
        return 1.0 / of_intercept
    return np.linalg.pinv(of_intercept, rtol=1e-13, hermitian=True)


@compiled
def _coupled_times(diagonal: np.ndarray, coupling: np.ndarray, moves: np.ndarray) -> np.ndarray:
    product = np.empty_like(diagonal)
    for row in range(len(moves)):
        coupled = 0.0
        for score in range(moves.shape[1]):
            coupled += coupling[row, score] * moves[row, score]
        for score in range(moves.shape[1]):
            own, move = coupling[row, score], moves[row, score]
            product[row, score] = diagonal[row, score] * move - own * (coupled - own * move)
    return product
