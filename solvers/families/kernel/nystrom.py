"""Nyström's features (Williams and Seeger, 2001): K(x, L) K(L, L)^(-1/2), for landmarks L among the rows."""

import numpy as np
from scipy import linalg

from riskmin.solvers.compute import threads
from riskmin.solvers.convex.primal_fitter import PrimalFitter
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.convex.solution import Solution
from riskmin.solvers.core import cases
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.kernel.expansion import Expansion
from riskmin.solvers.families.kernel.functions import Kernel, Points, check_range, with_kernel
from riskmin.solvers.families.kernel.model import KernelModel
from riskmin.solvers.matrix.arrays import Arrays
from riskmin.solvers.matrix.matrix import Matrix

_LEAST_EIGENVALUE = 1e-10  # of the largest; directions below it would only magnify rounding
_BLOCK = 1024  # landmarks. One decomposition cannot be interrupted, and this size takes a moment
_MOST_COPIES = 1_000_000


class NystromFitter(PrimalFitter):
    def __init__(self, data: TrainingSet, settings: ConvexSettings, run: Run) -> None:
        features, options = data.features, settings.options
        self._kernel = kernel = Kernel.learn(options, features, data.weights)
        copies, _ = cases.copies(data.cases, max(features.height, _MOST_COPIES))
        self._rows = np.unique(np.random.default_rng(settings.seed).permutation(copies)[: options.landmarks])
        self._landmarks = kernel.points(features.values[self._rows])
        check_range(kernel, features.square_norms)

        self._whitening = _whitening(kernel, self._landmarks)
        mapping = Expansion(kernel, self._landmarks, self._whitening, np.zeros(len(self._rows)))
        mapped = data._replace(features=Matrix(mapping.scores(features.values)))
        super().__init__(mapped, with_kernel(settings, kernel), run)

    def model(self, solution: Solution) -> KernelModel:
        coef = self._whitening @ self.coef(solution)
        return KernelModel(self.scoring, Expansion(self._kernel, self._landmarks, coef, solution.intercept))

    def proof(self, solution: Solution) -> Arrays:
        own = {"landmarks": self._rows, "whitening": self._whitening, "coef": self.coef(solution)}
        return super().proof(solution) | own

    def separating(self, solution: Solution, run: Run) -> np.ndarray | None:
        """Its features stand for landmarks, and not for columns."""
        found = super().separating(solution, run)
        return None if found is None else found[:0]

    def warnings(self, solution: Solution) -> list[Notice]:
        message = (
            f"The kernel is approximated through {len(self._rows)} landmarks. The objective and the gap are "
            "for that approximation, and say nothing of the exact kernel machine."
        )
        return [Notice("approximate_kernel", message)]


def _whitening(kernel: Kernel, landmarks: Points) -> np.ndarray:
    """W such that the landmarks' combinations in its columns are orthonormal, or 0, in the kernel's space.

    For one block that is K^(-1/2). Each later block first loses its part along those before (Gram-Schmidt).
    """
    count, largest = len(landmarks.squares), 0.0
    whitening = np.zeros((count, count))
    for block in threads.chunks(count, _BLOCK):
        threads.check()
        own, earlier = landmarks.take(block), slice(0, block.start)
        between = kernel.block(landmarks.take(slice(0, block.stop)), own)
        along = _product(whitening[earlier, earlier].T, between[earlier])
        values, vectors = linalg.eigh(between[block] - _product(along.T, along), driver="evd")
        largest = max(largest, values[-1])
        kept = values > _LEAST_EIGENVALUE * largest
        whitening[block, block] = root = (vectors[:, kept] / np.sqrt(values[kept])) @ vectors[:, kept].T
        whitening[earlier, block] = -_product(whitening[earlier, earlier], _product(along, root))
    return whitening


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    chunks = threads.chunks(len(left), 256) or [slice(0)]
    return np.vstack(threads.each(lambda rows: left[rows] @ right, chunks))
