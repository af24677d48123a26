"""Second derivatives of the risk in the rows' scores."""

from functools import cached_property

import numpy as np


class RowHessians:
    """Row i's weighted Hessian is `diagonal[i]` on its diagonal, and -v v' off it, v = `coupling[i]`.

    A free intercept is eliminated rather than solved for: it follows the weights to its own optimum, which
    centres the features implicitly and leaves second-order solvers with the weights alone.
    """

    def __init__(
        self, shares: np.ndarray, diagonal: np.ndarray, coupling: np.ndarray | None, has_intercept: bool
    ) -> None:
        self.diagonal = shares[:, None] * diagonal
        self.coupling = None if coupling is None else np.sqrt(shares)[:, None] * coupling
        self.has_intercept = has_intercept

    def times(self, moves: np.ndarray) -> np.ndarray:
        """Each row's Hessian times its move in the scores."""
        product = self.diagonal * moves
        if self.coupling is not None:
            coupled = self.coupling * moves
            product -= self.coupling * (coupled.sum(axis=1, keepdims=True) - coupled)
        return product

    @cached_property
    def _total(self) -> np.ndarray:
        count = self.diagonal.shape[1]
        total = np.zeros((count, count)) if self.coupling is None else -self.coupling.T @ self.coupling
        np.fill_diagonal(total, np.ones(len(self.diagonal)) @ self.diagonal)
        return total

    @cached_property
    def intercept_inverse(self) -> np.ndarray:
        """The pseudo-inverse of the Hessian in the intercept; zero without one."""
        if not self.has_intercept:
            return np.zeros((self.diagonal.shape[1],) * 2)
        if not self._total.max() > 1e-200:  # flat: the inverse would overflow
            return np.zeros_like(self._total)
        return np.linalg.pinv(self._total, rtol=1e-13, hermitian=True)

    def intercept_move(self, moves: np.ndarray) -> np.ndarray:
        """How the best intercept answers a move in the scores, to first order."""
        if not self.has_intercept:
            return np.zeros(moves.shape[1])
        return -self.intercept_inverse @ (np.ones(len(moves)) @ self.times(moves))
