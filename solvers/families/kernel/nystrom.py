"""Nyström's features (Williams and Seeger, 2001): K(x, L) K(L, L)^(-1/2), for landmarks L among the rows."""

import numpy as np
from scipy import linalg

from solvers.convex.best_so_far import Solution
from solvers.convex.driver import Monitor
from solvers.convex.primal_fitter import LinearFitter
from solvers.core.model import Scorer
from solvers.core.results import Notice
from solvers.core.settings import KernelOptions
from solvers.families.kernel.expansion import Expansion
from solvers.families.kernel.functions import Kernel, check_range, with_kernel
from solvers.matrix.arrays import Arrays
from solvers.matrix.matrix import Matrix

_LEAST_EIGENVALUE = 1e-10  # of the largest; directions below it would only magnify rounding


class NystromFitter(LinearFitter):
    def __init__(self, features: Matrix, labels: np.ndarray, weights: np.ndarray, monitor: Monitor) -> None:
        recipe, present = monitor.recipe, np.flatnonzero(weights)
        self._kernel = kernel = Kernel.learn(recipe.kernel or KernelOptions(), features, weights)
        self._rows = np.sort(np.random.default_rng(recipe.seed).permutation(present)[: recipe.landmarks])
        self._landmarks = kernel.points(features.values[self._rows])
        check_range(kernel, features.square_norms)

        values, vectors = linalg.eigh(kernel.block(self._landmarks, self._landmarks), driver="evd")
        kept = values > max(_LEAST_EIGENVALUE * values[-1], 0.0)
        self._whitening = (vectors[:, kept] / np.sqrt(values[kept])) @ vectors[:, kept].T
        mapping = Expansion(kernel, self._landmarks, self._whitening, np.zeros(len(values)))
        super().__init__(Matrix(mapping.scores(features.values)), labels, weights, monitor)
        self.recipe = with_kernel(recipe, kernel)

    def scorer(self, solution: Solution) -> Scorer:
        return Expansion(
            self._kernel, self._landmarks, self._whitening @ self.unfold(solution.coef), solution.intercept
        )

    def proof(self, solution: Solution) -> Arrays:
        own = {"landmarks": self._rows, "whitening": self._whitening, "coef": self.unfold(solution.coef)}
        return super().proof(solution) | own

    def warnings(self, solution: Solution) -> list[Notice]:
        message = (
            f"The kernel is approximated through {len(self._rows)} landmarks. The objective and the gap are "
            "for that approximation, and say nothing of the exact kernel machine."
        )
        return [Notice("approximate_kernel", message)]
