"""Fitting a support vector machine, and refitting it on virtual support vectors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from solvers.convex import formulation
from solvers.convex.best_so_far import Solution, Standing
from solvers.convex.driver import Monitor
from solvers.convex.fitter import Fitter
from solvers.convex.problem import Point, Problem
from solvers.convex.regularisation.grid import Span
from solvers.core import scoring
from solvers.core.model import Scorer
from solvers.core.results import Notice, Stage
from solvers.core.settings import Epsilon, KernelOptions
from solvers.families.kernel.cache import Sample, Workspace
from solvers.families.kernel.expansion import Expansion
from solvers.families.kernel.functions import Kernel, check_range, with_kernel
from solvers.families.kernel.problem import Gram, KernelNorm, KernelProblem
from solvers.matrix import images
from solvers.matrix.arrays import Arrays, Features
from solvers.matrix.matrix import Matrix


class SvmFitter(Fitter):
    """A vector's id is its row times the number of shifts, plus its shift. Shift 0 is the row itself."""

    def __init__(
        self,
        features: Matrix,
        labels: np.ndarray,
        weights: np.ndarray,
        monitor: Monitor,
        workspace: Workspace,
    ) -> None:
        self.monitor, self._features, self._labels, self._weights = monitor, features, labels, weights
        self._kernel = Kernel.learn(monitor.recipe.kernel or KernelOptions(), features, weights)
        self.recipe = recipe = with_kernel(monitor.recipe, self._kernel)
        self._workspace, self._shifts = workspace, images.shifts(recipe.jitter)
        self._plain: dict[Solution, Solution] = {}  # behind the last refit

        parts = formulation.split(recipe, int(labels.max()) + 1)
        in_pairs = parts[0].negative is not None
        rows = np.flatnonzero(weights)
        groups = [slice(0, len(rows))]
        if in_pairs:
            rows = rows[np.argsort(labels[rows], kind="stable")]
            groups = [slice(*ends) for ends in pairwise([0, *np.bincount(labels[rows]).cumsum().tolist()])]
        is_sparse = features.is_sparse and self._kernel.origin is None
        terms = int(np.diff(sparse.csr_array(features.values).indptr).max()) if is_sparse else features.width
        self._sample = Sample(self._kernel, self._fetch, rows * len(self._shifts), groups, terms)
        check_range(self._kernel, self._sample.squares)
        common, self.problems = weights[rows] / weights.sum(), []
        for part in parts:
            gram = Gram(
                self._sample, [part.negative or 0, part.positive or 0] if in_pairs else [0], workspace
            )
            own = rows[gram.places]
            total = float(weights[own].sum())
            penalty = KernelNorm(formulation.strength(recipe, total), gram)
            shares = weights[own] / total if in_pairs else common
            self.problems.append(
                KernelProblem(gram, part.codes(labels[own]), shares, part.loss, penalty, recipe.intercept)
            )

    def at(
        self,
        lam: float | None = None,
        stage: Stage = "fit",
        epsilon: Epsilon | None = None,
        earlier: Sequence[Solution] = (),
    ) -> Solution:
        if not self.recipe.jitter:
            return super().at(lam, stage, epsilon, earlier)
        warm = [self._plain[each] for each in earlier if each in self._plain]
        plain = super().at(lam, "support" if stage == "fit" else stage, epsilon, warm)
        standings = [Standing(self._virtual(point).origin()) for point in plain.points]
        refit = self._run(replace(plain, standings=standings), stage, epsilon or self.recipe.epsilon)
        self._plain = {refit: plain}
        # A refit that time cut short can be far worse than the model that it set out from.
        return refit if refit.stop_reason != "max_seconds" else replace(plain, stop_reason="max_seconds")

    def _virtual(self, point: Point) -> Problem:
        """DeCoste and Schölkopf (2002): the support vectors and their shifts, each with its row's share."""
        problem, support, count = point.problem, np.flatnonzero(point.coef), len(self._shifts)
        support = support if len(support) else np.arange(len(point.coef))
        ids = (_ids(point)[support, None] + np.arange(count)).ravel()
        gram = Gram(replace(self._sample, ids=ids, groups=[slice(0, len(ids))]), [0], self._workspace)
        labels, shares = problem.labels[support].repeat(count), problem.shares[support].repeat(count)
        penalty = KernelNorm(problem.penalty.lam, gram)
        return KernelProblem(gram, labels, shares, problem.loss, penalty, problem.has_intercept)

    def _fetch(self, ids: np.ndarray) -> Features:
        rows, shifts = np.divmod(ids, len(self._shifts))
        values = self._features.values[rows]
        if self.recipe.image is None or not shifts.any():
            return values
        return images.shifted(values, self.recipe.image.shape, self._shifts[shifts])

    def span(self) -> Span:
        """From C = 0.1 to 1000, were the rows of length 1. Below that, every row is a support vector."""
        size = float(np.mean(self._sample.lengths**2)) or 1.0
        light = size / (2.0 * float(np.mean([len(problem.labels) for problem in self.problems])))
        return Span(10.0 * light, light, light / 1e3, points=9)

    def mistakes(self, points: list[Point]) -> float:
        """Rows that any of their binary problems gets wrong. With more classes, the vote saves some."""
        return self._share(self._doubtful(points))

    def error_rate(self, solution: Solution, scorer: Scorer) -> float:
        rows = self._doubtful(solution.points)
        if len(self.problems) > 1:
            rows = rows[
                scoring.decide(self.recipe, scorer.scores(self._features.values[rows])) != self._labels[rows]
            ]
        return self._share(rows)

    def _doubtful(self, points: list[Point]) -> np.ndarray:
        wrong = np.zeros(len(self._labels) * len(self._shifts), bool)
        for point in points:
            wrong[_ids(point)[(point.scores[:, 0] > 0) != point.problem.labels]] = True
        return np.flatnonzero(wrong[:: len(self._shifts)])

    def _share(self, rows: np.ndarray) -> float:
        return float(self._weights[rows].sum() / self._weights.sum())

    def scorer(self, solution: Solution) -> Scorer:
        self._workspace.release()
        supports = [_ids(point)[point.coef[:, 0] != 0] for point in solution.points]
        ids = np.unique(np.concatenate(supports))
        coef = np.zeros((len(ids), len(supports)))
        for score, (point, support) in enumerate(zip(solution.points, supports, strict=True)):
            coef[np.searchsorted(ids, support), score] = point.coef[point.coef != 0]
        vectors = replace(self._sample, ids=ids).points(np.float64)
        return Expansion(self._kernel, vectors, coef, solution.intercept)

    def proof(self, solution: Solution) -> Arrays:
        def joined(of: Callable[[Point], np.ndarray]) -> np.ndarray:
            return np.concatenate([of(point) for point in solution.points])

        rows, shifts = np.divmod(joined(_ids), len(self._shifts))
        return {
            "problem": np.repeat(
                np.arange(len(self.problems)), [len(point.coef) for point in solution.points]
            ),
            "row": rows,
            "shift": self._shifts[shifts].astype(np.int8),
            "sign": joined(lambda point: 2 * point.problem.labels - 1).astype(np.int8),
            "share": joined(lambda point: point.problem.shares),
            "coef": joined(lambda point: point.coef[:, 0]),
            "dual": np.concatenate([each.bound.dual[:, 0] for each in solution.standings if each.bound]),
        }

    def warnings(self, solution: Solution) -> list[Notice]:
        if not self.recipe.jitter:
            return []
        if solution not in self._plain:
            return [
                Notice(
                    "no_refit", "Time ran out before the refit on shifted images ended, so it is not used."
                )
            ]
        message = (
            "The risk and the gap are those of the refit, whose rows are support vectors and their shifts."
        )
        return [Notice("virtual_support_vectors", message)]


def _ids(point: Point) -> np.ndarray:
    assert isinstance(point.problem, KernelProblem)
    gram = point.problem.features
    return gram.sample.ids[gram.places]
