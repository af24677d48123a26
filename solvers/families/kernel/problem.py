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
from riskmin.solvers.families.kernel.cache import Lines, Sample, Workspace
from riskmin.solvers.families.kernel.expansion import Expansion
from riskmin.solvers.families.kernel.functions import Points, tiles
from riskmin.solvers.families.kernel.options import LEAST_LINES
from riskmin.solvers.matrix.row_sums import RowSums
from riskmin.solvers.objective.penalties import Penalty

_WITNESSES = 50
_READ_COST = 16  # of a cached value, in BLAS's multiply-adds


class _Scored(NamedTuple):
    coef: np.ndarray
    intercept: float
    products: np.ndarray


class Gram(RowSums):
    """K, for the rows of some of a sample's groups."""

    def __init__(self, sample: Sample, groups: list[int], workspace: Workspace) -> None:
        self.sample, self._groups, self._workspace = sample, groups, workspace
        everyone = np.arange(len(sample.ids))
        self.places = np.concatenate([everyone[sample.groups[group]] for group in groups])
        self.starts = np.zeros(1, np.intp)  # of K's diagonal blocks, outside which it is 0
        self.height = self.width = len(self.places)
        self.lengths = sample.lengths[self.places]
        self.terms = sample.terms
        self.dtype: type = np.float64  # of the cache; the solver may lower it
        self.work = 0.0  # multiply-adds so far
        self._last = _Scored(np.zeros(self.height), 0.0, np.zeros(self.height))

    def add(self, rows: np.ndarray, coef: np.ndarray, scores: np.ndarray) -> None:
        """scores += K[:, rows] @ coef, in the cache's precision."""
        for lines, own in self._parts():
            # Cached lines go first, before the others push them out.
            order = np.argsort(lines.slots[self.places[rows]] < 0, kind="stable")
            for chunk in threads.chunks(len(rows), LEAST_LINES):
                made = lines.add(self.places[rows[order[chunk]]], coef[order[chunk]], scores[own])
                self.work += len(scores[own]) * (made * self.terms + _READ_COST * len(order[chunk]))

    def square(self, rows: np.ndarray) -> np.ndarray:
        """K[rows, rows] for ascending rows, and a last row and column of zeros. Nothing new is cached."""
        square: np.ndarray = np.zeros((len(rows) + 1, len(rows) + 1), self.dtype)
        parts, places = list(self._parts()), self.places[rows]
        cached = np.all([lines.slots[places] >= 0 for lines, _ in parts], axis=0)
        known, others = np.flatnonzero(cached), np.flatnonzero(~cached)
        points = self._workspace.cache(self.sample, self.dtype).points.take(places[others])

        def compute(tile: slice) -> None:
            _place(self.sample.kernel.block(points, points.take(tile)), others, others[tile], square)

        def gather(tile: slice) -> None:
            for lines, own in parts:
                first, last = np.searchsorted(rows, [own.start, own.stop])
                columns = rows[first:last] - own.start
                _gather(lines.values, lines.slots[places], known[tile], columns, first, square)

        threads.each(compute, tiles(len(others)))
        threads.each(gather, tiles(len(known)))
        _mirror(known, others, square)
        return square

    def _parts(self) -> Iterator[tuple[Lines, slice]]:
        start, cache = 0, self._workspace.cache(self.sample, self.dtype)
        for group in self._groups:
            size = cache.lines[group].values.shape[1]
            yield cache.lines[group], slice(start, start + size)
            start += size

    def scores(self, coef: np.ndarray, intercept: float, signs: np.ndarray) -> np.ndarray:
        """K coef + intercept. It is in float64 for every row that has a loss or a coefficient."""
        if intercept == self._last.intercept and np.array_equal(coef, self._last.coef):
            return self._last.products + intercept
        support, products = np.flatnonzero(coef), np.zeros(self.height)
        self.add(support, coef[support], products)
        if self.dtype is not np.float64 and len(support):
            vectors = self._points(support)
            exact = self._among(vectors, coef[support])
            # The support vectors show how far the cache errs. Where they are few, the worst case stands in.
            doubt = self._rounding(np.float32, self.terms + 4) * (self.lengths @ np.abs(coef))
            if len(support) >= _WITNESSES and self.lengths[support].all():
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

    def _points(self, rows: np.ndarray) -> Points:
        return replace(self.sample, ids=self.sample.ids[self.places[rows]]).points(np.float64)

    def _among(self, vectors: Points, coef: np.ndarray) -> np.ndarray:
        """K(vectors, vectors) @ coef, from one triangle of K."""
        parts = [(tile, vectors.take(tile)) for tile in tiles(len(coef))]

        def strip(index: int) -> np.ndarray:
            own = parts[index][0]
            columns, sums = vectors.take(own), np.zeros(own.stop)
            for tile, rows in parts[: index + 1]:
                block = self.sample.kernel.block(rows, columns)
                sums[tile] += block @ coef[own]
                sums[own] += coef[tile] @ block if tile is not own else 0.0
            return sums

        total = np.zeros(len(coef))
        for sums in threads.each(strip, range(len(parts))[::-1]):
            total[: len(sums)] += sums
        return total

    def length_bound(self, coef: np.ndarray) -> float:
        """At least sqrt(coef' K coef), by the triangle inequality. Tight along the last one scored."""
        known, omega = self._last.coef, float(self._last.coef @ self._last.products)
        multiple = float(coef @ known / (known @ known)) if known @ known > 0 else 0.0
        rounding = self._rounding(np.float64, 16) * np.sum(
            np.add.reduceat(self.lengths * np.abs(known), self.starts) ** 2
        )
        along = abs(multiple) * math.sqrt(max(omega, 0.0) + rounding)
        return along + float(self.lengths @ np.abs(coef - multiple * known))

    def _rounding(self, dtype: type, roundings: float) -> float:
        sensitivity = self.sample.kernel.sensitivity(float(self.sample.squares.max()))
        return float(np.finfo(dtype).eps) / 2 * roundings * sensitivity


@row_loop
def _place(block: np.ndarray, rows: np.ndarray, columns: np.ndarray, square: np.ndarray) -> None:
    for line, row in enumerate(rows):
        for index, column in enumerate(columns):
            square[row, column] = block[line, index]


@row_loop
def _mirror(known: np.ndarray, others: np.ndarray, square: np.ndarray) -> None:
    for row in others:
        for column in known:
            square[row, column] = square[column, row]


@row_loop
def _gather(
    values: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    first: int,
    square: np.ndarray,
) -> None:
    for row in rows:
        line, own = values[slots[row]], square[row][first:]
        for index in range(len(columns)):
            own[index] = line[np.uint64(columns[index])]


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

    def complexity(self, point: Point) -> float:
        return max(float(np.vdot(point.coef, point.scores - point.intercept)), 0.0)
