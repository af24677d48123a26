"""Nyström's features (Williams and Seeger, 2001): K(x, L) K(L, L)^(-1/2), for landmarks L among the rows."""

import numpy as np
from scipy import linalg

from solvers.convex.primal_fitter import PrimalFitter
from solvers.convex.solution import Solution
from solvers.core.folds import TrainingSet
from solvers.core.results import Notice
from solvers.core.run import Run
from solvers.core.settings import FitSettings
from solvers.families.kernel.expansion import Expansion
from solvers.families.kernel.functions import Kernel, check_range, with_kernel
from solvers.families.kernel.model import KernelModel
from solvers.matrix.arrays import Arrays
from solvers.matrix.matrix import Matrix

_LEAST_EIGENVALUE = 1e-10  # of the largest; directions below it would only magnify rounding


class NystromFitter(PrimalFitter):
    def __init__(self, data: TrainingSet, settings: FitSettings, run: Run) -> None:
        features, options = data.features, settings.options
        self._kernel = kernel = Kernel.learn(options, features, data.weights)
        shuffled = np.random.default_rng(settings.seed).permutation(np.flatnonzero(data.weights))
        self._rows = np.sort(shuffled[: options.landmarks])
        self._landmarks = kernel.points(features.values[self._rows])
        check_range(kernel, features.square_norms)

        values, vectors = linalg.eigh(kernel.block(self._landmarks, self._landmarks), driver="evd")
        kept = values > max(_LEAST_EIGENVALUE * values[-1], 0.0)
        self._whitening = (vectors[:, kept] / np.sqrt(values[kept])) @ vectors[:, kept].T
        mapping = Expansion(kernel, self._landmarks, self._whitening, np.zeros(len(values)))
        mapped = data._replace(features=Matrix(mapping.scores(features.values)))
        super().__init__(mapped, with_kernel(settings, kernel), run)

    def model(self, solution: Solution) -> KernelModel:
        coef = self._whitening @ self.coef(solution)
        return KernelModel(self.scoring, Expansion(self._kernel, self._landmarks, coef, solution.intercept))

    def proof(self, solution: Solution) -> Arrays:
        own = {"landmarks": self._rows, "whitening": self._whitening, "coef": self.coef(solution)}
        return super().proof(solution) | own

    def warnings(self, solution: Solution) -> list[Notice]:
        message = (
            f"The kernel is approximated through {len(self._rows)} landmarks. The objective and the gap are "
            "for that approximation, and say nothing of the exact kernel machine."
        )
        return [Notice("approximate_kernel", message)]
