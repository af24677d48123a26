"""Fitting a support vector machine, and refitting it on virtual support vectors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.convex.best_so_far import BestSoFar
from riskmin.solvers.convex.fitter import Fitter
from riskmin.solvers.convex.grid import LambdaGrid
from riskmin.solvers.convex.problem import Point, Problem
from riskmin.solvers.convex.settings import ConvexSettings, Epsilon
from riskmin.solvers.convex.solution import Solution
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.loss_model import scoring_of
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.results import ASKED_FOR, Notice
from riskmin.solvers.core.run import Run
from riskmin.solvers.families.kernel import pairs
from riskmin.solvers.families.kernel.cache import Sample, Workspace
from riskmin.solvers.families.kernel.expansion import Expansion, compact
from riskmin.solvers.families.kernel.functions import Kernel, check_range, with_kernel
from riskmin.solvers.families.kernel.model import KernelModel
from riskmin.solvers.families.kernel.options import SVM_SOLVERS
from riskmin.solvers.families.kernel.problem import Gram, KernelNorm, KernelProblem
from riskmin.solvers.matrix import images
from riskmin.solvers.matrix.arrays import Arrays, Features
from riskmin.solvers.objective.losses import Binary
from riskmin.solvers.objective.margins import LOSSES

_NO_REFIT = Notice("no_refit", "Time ran out before the refit on shifted images ended, so it is not used.")
_REFITTED = Notice(
    "virtual_support_vectors",
    "The risk and the gap are those of the refit, whose rows are support vectors and their shifts.",
)


class SvmFitter(Fitter):
    """A vector's id is its row times the number of shifts, plus its shift. Shift 0 is the row itself."""

    solvers = SVM_SOLVERS

    def __init__(self, data: TrainingSet, settings: ConvexSettings, workspace: Workspace) -> None:
        features, labels, weights, *_ = data
        self._features, self._labels, self._weights, self._cases = features, labels, weights, data.cases
        self._kernel = Kernel.learn(settings.options, features, weights)
        self.settings, self._scoring = with_kernel(settings, self._kernel), scoring_of(settings, data.classes)
        self._workspace, self._shifts = workspace, images.shifts(settings.jitter)

        in_pairs = self._scoring.in_pairs
        rows = np.flatnonzero(weights)
        groups = [slice(0, len(rows))]
        if in_pairs:
            rows = rows[np.argsort(labels[rows], kind="stable")]
            groups = [slice(*ends) for ends in pairwise([0, *np.bincount(labels[rows]).cumsum().tolist()])]
        is_sparse = features.is_sparse and self._kernel.origin is None
        terms = int(np.diff(sparse.csr_array(features.values).indptr).max()) if is_sparse else features.width
        self._sample = Sample(self._kernel, self._fetch, rows * len(self._shifts), groups, terms)
        check_range(self._kernel, self._sample.squares)
        are_small = in_pairs and pairs.are_small(np.bincount(labels[rows]), workspace.limit)
        if are_joined := are_small and not settings.jitter:
            self.solvers = {"smo": replace(SVM_SOLVERS["smo"], function="pairs:smo_by_pairs")}
        self._subproblems, self.problems = zip(*self._posed(data, rows, are_joined), strict=True)

    def _posed(
        self, data: TrainingSet, rows: np.ndarray, are_joined: bool
    ) -> Iterator[tuple[np.ndarray, Problem]]:
        """Each problem, with its subproblems: one, or if they `are_joined`, all that share a lambda."""
        (_, labels, weights, counts, *_), settings, in_pairs = data, self.settings, self._scoring.in_pairs
        if in_pairs:
            groups = np.column_stack(np.triu_indices(data.classes, 1))
            positives, totals = groups[:, 1], np.bincount(labels, weights)[groups].sum(axis=1)
        else:
            positives = np.array([each.positive for each in self._scoring.subproblems])
            groups, totals = np.zeros((len(positives), 1), int), np.full(len(positives), weights.sum())
        kinds = np.arange(len(groups))
        if are_joined:
            kinds = np.unique(totals if settings.C else 0.0 * totals, return_inverse=True)[1]
        common, loss = weights[rows] / weights.sum(), Binary(LOSSES["hinge"])
        for numbers in np.split(np.argsort(kinds, kind="stable"), np.bincount(kinds).cumsum()[:-1]):
            threads.check()
            gram = (pairs.PairsGram if are_joined else Gram)(self._sample, groups[numbers], self._workspace)
            own, lam = rows[gram.places], settings.strength(float(totals[numbers].mean()))
            wanted = positives[numbers].repeat(gram.sizes)
            codes = (labels[own, wanted] if settings.tags else labels[own] == wanted).astype(np.int32)
            shares = weights[own] / totals[numbers].repeat(gram.sizes) if in_pairs else common
            kind: Any = pairs.PairsProblem if are_joined else KernelProblem
            problem = kind(gram, codes, shares, loss, KernelNorm(lam, gram), settings.intercept)
            problem = problem.of_tag() if settings.tags else problem
            yield numbers, problem if counts is None else replace(problem, counts=counts[own])

    def choose_solver(self, problem: Problem, epsilon: Epsilon, is_rough: bool = False) -> tuple[str, str]:
        reason = "A kernel's space may have no end of dimensions, but the dual has one variable a row."
        return "smo", reason if self.settings.solver == "auto" else ASKED_FOR

    def at(
        self,
        run: Run,
        lam: float | None = None,
        epsilon: Epsilon | None = None,
        earlier: Sequence[Solution] = (),
        is_rough: bool = False,
    ) -> Solution:
        run = run.without_helpers()  # the binary problems use one cache
        if not self.settings.jitter:
            return super().at(run, lam, epsilon, earlier)
        warm = [each.refit_of for each in earlier if each.refit_of]
        plain = super().at(run.trial("support") if run.stage == "fit" else run, lam, epsilon, warm)
        bests = [BestSoFar(self._virtual(point).origin()) for point in plain.points]
        refit = replace(plain, bests=bests, iterations=0, refit_of=plain)
        self._driver(refit, epsilon or self.settings.epsilon, run).drive()
        # A refit that time cut short can be far worse than the model that it set out from.
        return refit if refit.stop_reason != "max_seconds" else replace(plain, stop_reason="max_seconds")

    def _virtual(self, point: Point) -> Problem:
        """DeCoste and Schölkopf (2002): the support vectors and their shifts, each with its row's share."""
        problem, support, count = point.problem, np.flatnonzero(point.coef), len(self._shifts)
        support = support if len(support) else np.arange(len(point.coef))
        ids = (_ids(point)[support, None] + np.arange(count)).ravel()
        sample = replace(self._sample, ids=ids, groups=[slice(0, len(ids))])
        gram = Gram(sample, np.zeros((1, 1), int), self._workspace)
        labels, shares = problem.labels[support].repeat(count), problem.shares[support].repeat(count)
        penalty = KernelNorm(problem.penalty.lam, gram)
        return KernelProblem(
            gram, labels, shares, problem.loss, penalty, problem.has_intercept, side=problem.side
        )

    def _fetch(self, ids: np.ndarray) -> Features:
        rows, shifts = np.divmod(ids, len(self._shifts))
        values = self._features.values[rows]
        if self.settings.image is None or not shifts.any():
            return values
        return images.shifted(values, self.settings.image.shape, self._shifts[shifts])

    def grid(self) -> LambdaGrid:
        """From C = 0.1 to 1000, were the rows of length 1. Below that, every row is a support vector."""
        cases = self._cases[self._sample.ids // len(self._shifts)]
        size = float(np.average(self._sample.lengths**2, weights=cases)) or 1.0
        mean_cases = sum(each.cases.sum() for each in self.problems) / len(self._scoring.subproblems)
        light = size / (2.0 * mean_cases)
        return LambdaGrid(10.0 * light, light, light / 1e3, points=9)

    def mistakes(self, points: list[Point]) -> float:
        """Rows that any of their binary problems gets wrong. With more classes, the vote saves some."""
        return self._share(self._doubtful(points))

    def error_rate(self, solution: Solution, model: Model) -> float:
        rows = self._doubtful(solution.points)
        if len(self.problems) > 1 and not model.tags:
            rows = rows[model.decide(model.scores(self._features.values[rows])) != self._labels[rows]]
        return self._share(rows)

    def _doubtful(self, points: list[Point]) -> np.ndarray:
        wrong = np.zeros(len(self._labels) * len(self._shifts), bool)
        for point in points:
            wrong[_ids(point)[(point.scores[:, 0] > 0) != point.problem.labels]] = True
        return np.flatnonzero(wrong[:: len(self._shifts)])

    def _share(self, rows: np.ndarray) -> float:
        return float(self._weights[rows].sum() / self._weights.sum())

    def model(self, solution: Solution) -> KernelModel:
        self._workspace.release()
        coef = np.concatenate([point.coef[:, 0] for point in solution.points])
        support = np.flatnonzero(coef)
        intercept = self._by_subproblem([point.intercept for point in solution.points])
        ids = np.concatenate(list(map(_ids, solution.points)))[support]
        is_vector = np.bincount(ids) > 0
        places = (is_vector.cumsum() - 1)[ids], self._subproblem_by_row(solution)[support]
        vectors = replace(self._sample, ids=np.flatnonzero(is_vector)).points(np.float64)
        by_vector = sparse.coo_array((coef[support], places), (len(vectors.squares), len(intercept)))
        return KernelModel(self._scoring, Expansion(self._kernel, vectors, compact(by_vector), intercept))

    def proof(self, solution: Solution) -> Arrays:
        def joined(of: Callable[[Point], np.ndarray]) -> np.ndarray:
            return np.concatenate([of(point) for point in solution.points])

        rows, shifts = np.divmod(joined(_ids), len(self._shifts))
        lambdas = [np.full(len(point.intercept), point.problem.penalty.lam) for point in solution.points]
        return {
            "lambdas": self._by_subproblem(lambdas),
            "problem": self._subproblem_by_row(solution),
            "row": rows,
            "shift": self._shifts.astype(np.int8)[shifts],
            "sign": joined(lambda point: 2 * point.problem.labels - 1).astype(np.int8),
            "share": joined(lambda point: point.problem.shares),
            "coef": joined(lambda point: point.coef[:, 0]),
            "dual": np.concatenate([each.bound.dual[:, 0] for each in solution.bests if each.bound]),
        }

    def _by_subproblem(self, by_problem: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(by_problem)[np.argsort(np.concatenate(self._subproblems))]

    def _subproblem_by_row(self, solution: Solution) -> np.ndarray:
        sizes = [_gram(point).sizes for point in solution.points]
        return np.concatenate(self._subproblems).repeat(np.concatenate(sizes))

    def warnings(self, solution: Solution) -> list[Notice]:
        return [_REFITTED if solution.refit_of else _NO_REFIT] if self.settings.jitter else []


def _gram(point: Point) -> Gram:
    assert isinstance(point.problem, KernelProblem)
    return point.problem.features


def _ids(point: Point) -> np.ndarray:
    gram = _gram(point)
    return gram.sample.ids[gram.places]
