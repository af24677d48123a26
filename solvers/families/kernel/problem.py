"""An SVM as a `Problem`, so that the one driver and the one gap routine serve it.

The weights are w = sum_i coef_i phi(x_i), and vectors of the kernel's space are held as such coefficients.
So the scores are K coef + b, Omega is coef' K coef, and X' u is u itself.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import row_loop
from riskmin.solvers.convex.problem import Point, Problem
from riskmin.solvers.families.kernel.cache import LineCache, Sample, Workspace
from riskmin.solvers.families.kernel.expansion import Expansion
from riskmin.solvers.families.kernel.functions import Points, tiles
from riskmin.solvers.families.kernel.options import LEAST_LINES
from riskmin.solvers.matrix.row_sums import RowSums
from riskmin.solvers.objective.penalties import Penalty

_ENOUGH_VECTORS = 50  # to show how far the cache errs
_READ_COST = 16  # of a cached value, in BLAS's multiply-adds


class _Scored(NamedTuple):
    coef: np.ndarray
    intercept: float
    products: np.ndarray


class Gram(RowSums):
    """K, for the rows of one or more binary problems laid end to end. It is 0 outside their blocks."""

    def __init__(self, sample: Sample, groups: np.ndarray, workspace: Workspace) -> None:
        """`groups` has a line for each block: those of the sample's groups that it is made of."""
        self.sample, self.groups, self._workspace = sample, groups, workspace
        everyone = np.arange(len(sample.ids))
        by_group = [everyone[sample.groups[group]] for group in groups.flat]
        self.places = np.concatenate(by_group)
        self.sizes = np.reshape(list(map(len, by_group)), groups.shape).sum(axis=1)
        self.starts = self.sizes.cumsum() - self.sizes
        self.height = self.width = len(self.places)
        self.lengths = sample.lengths[self.places]
        self.dtype: type = np.float64  # of the cache; the solver may lower it
        self.work = 0.0  # multiply-adds so far
        self._last = _Scored(np.zeros(self.height), 0.0, np.zeros(self.height))

    def add(self, rows: np.ndarray, coef: np.ndarray, scores: np.ndarray) -> None:
        """scores += K[:, rows] @ coef, in the cache's precision."""
        for lines, own in self._lines():
            # Cached lines go first, before the others push them out.
            order = np.argsort(lines.slots[self.places[rows]] < 0, kind="stable")
            for chunk in threads.chunks(len(rows), LEAST_LINES):
                made = lines.add(self.places[rows[order[chunk]]], coef[order[chunk]], scores[own])
                self.work += len(scores[own]) * (made * self.sample.terms + _READ_COST * len(order[chunk]))

    def square(self, rows: np.ndarray) -> np.ndarray:
        """K[rows, rows] for ascending rows, and a last row and column of zeros. Nothing new is cached."""
        square: np.ndarray = np.zeros((len(rows) + 1, len(rows) + 1), self.dtype)
        caches, places = list(self._lines()), self.places[rows]
        is_cached = np.all([lines.slots[places] >= 0 for lines, _ in caches], axis=0)
        known, others = np.flatnonzero(is_cached), np.flatnonzero(~is_cached)
        points = caches[0][0].points.take(places[others])

        def compute(tile: slice) -> None:
            block = self.sample.kernel.block(points, points.take(tile))
            _copy(block, np.arange(len(block)), np.arange(block.shape[1]), square, others, others[tile])

        def gather(tile: slice) -> None:
            for lines, own in caches:
                inside = np.arange(*np.searchsorted(rows, [own.start, own.stop]))
                slots = lines.slots[places[known[tile]]].astype(np.intp)
                _copy(lines.values, slots, rows[inside] - own.start, square, known[tile], inside)

        threads.each(compute, tiles(len(others)))
        threads.each(gather, tiles(len(known)))
        _copy(square.T, others, known, square, others, known)
        return square

    def _lines(self) -> Iterator[tuple[LineCache, slice]]:
        """Each of its groups' cache, and where that group's rows lie."""
        start, caches = 0, self._workspace.lines(self.sample, self.dtype)
        for group in self.groups.flat:
            size = caches[group].values.shape[1]
            yield caches[group], slice(start, start + size)
            start += size

    def scores(self, coef: np.ndarray, intercept: float, signs: np.ndarray) -> np.ndarray:
        """K coef + intercept. It is in float64 for every row that has a loss or a coefficient."""
        if intercept == self._last.intercept and np.array_equal(coef, self._last.coef):
            return self._last.products + intercept
        support, products = np.flatnonzero(coef), np.zeros(self.height)
        self.add(support, coef[support], products)
        if self.dtype is not np.float64 and len(support):
            vectors = replace(self.sample, ids=self.sample.ids[self.places[support]]).points(np.float64)
            exact = self._among(vectors, coef[support])
            # The support vectors show how far the cache errs. Where they are few, the worst case stands in.
            doubt = self._rounding(np.float32, self.sample.terms + 4) * (self.lengths @ np.abs(coef))
            if len(support) >= _ENOUGH_VECTORS and self.lengths[support].all():
                doubt = min(doubt, 100.0 * np.abs((exact - products[support]) / self.lengths[support]).max())
            near = np.flatnonzero(
                (coef == 0) & (signs * (products + intercept) <= 1.0 + doubt * self.lengths)
            )
            expansion = Expansion(self.sample.kernel, vectors, coef[support, None], np.zeros(1))
            places = self.places[near]
            products[near] = expansion.scores_of(lambda tile: self.sample.rows(places[tile]), len(near))[:, 0]
            products[support] = exact
        self._last = _Scored(coef, intercept, products)
        return products + intercept

    def _among(self, vectors: Points, coef: np.ndarray) -> np.ndarray:
        """K(vectors, vectors) @ coef, from one triangle of K."""
        tiled = [(tile, vectors.take(tile)) for tile in tiles(len(coef))]

        def of_columns(index: int) -> np.ndarray:
            own = tiled[index][0]
            columns, sums = vectors.take(own), np.zeros(own.stop)
            for tile, rows in tiled[: index + 1]:
                block = self.sample.kernel.block(rows, columns)
                sums[tile] += block @ coef[own]
                sums[own] += coef[tile] @ block if tile is not own else 0.0
            return sums

        total = np.zeros(len(coef))
        for sums in threads.each(of_columns, range(len(tiled))[::-1]):
            total[: len(sums)] += sums
        return total

    def length_bound(self, coef: np.ndarray) -> float:
        """At least sqrt(coef' K coef), by the triangle inequality. Tight along the last one scored."""
        known, omega = self._last.coef, float(self._last.coef @ self._last.products)
        multiple = float(coef @ known / (known @ known)) if known @ known > 0 else 0.0
        by_block = np.add.reduceat(self.lengths * np.abs(known), self.starts)
        rounding = self._rounding(np.float64, 16) * np.sum(by_block**2)
        along = abs(multiple) * math.sqrt(max(omega, 0.0) + rounding)
        return along + float(self.lengths @ np.abs(coef - multiple * known))

    def _rounding(self, dtype: type, roundings: float) -> float:
        sensitivity = self.sample.kernel.sensitivity(float(self.sample.squares.max()))
        return float(np.finfo(dtype).eps) / 2 * roundings * sensitivity


@row_loop
def _copy(
    source: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    target: np.ndarray,
    to_rows: np.ndarray,
    to_columns: np.ndarray,
) -> None:
    """target[np.ix_(to_rows, to_columns)] = source[np.ix_(rows, columns)], several times as quickly."""
    for line in range(len(rows)):
        old, new = source[rows[line]], target[to_rows[line]]
        for index in range(len(columns)):
            new[np.uint64(to_columns[index])] = old[np.uint64(columns[index])]


@dataclass(frozen=True)
class KernelNorm(Penalty):
    """`l2` in the kernel's space."""

    gram: Gram

    @property
    def l2(self) -> float:
        return self.lam

    def conjugate(self, correlation: np.ndarray) -> tuple[float, float]:
        return 1.0, self.gram.length_bound(correlation[:, 0]) ** 2 / (4.0 * self.lam)


@dataclass(frozen=True, eq=False)
class KernelProblem(Problem):
    features: Gram  # type: ignore[assignment]

    def at(self, coef: np.ndarray, intercept: np.ndarray) -> Point:
        scores = self.features.scores(coef[:, 0], intercept[0], 2.0 * self.labels - 1.0)
        return Point(self, coef, intercept, scores[:, None])

    def rmatvec(self, residuals: np.ndarray) -> np.ndarray:
        return self.shares[:, None] * residuals

    def most_terms(self, coef: np.ndarray) -> float:
        return 0.0  # `Gram.length_bound` allows for its own rounding

    def mean_terms(self, coef: np.ndarray, dual: np.ndarray) -> float:
        return 0.0

    def complexity(self, point: Point) -> float:
        return max(float(np.vdot(point.coef, point.scores - point.intercept)), 0.0)
