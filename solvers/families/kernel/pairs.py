"""Many small one-vs-one SVMs as one problem, since Python would spend longer on each than its solver does.

The pairs' rows lie end to end, K has one block for each pair, and each pair has its own intercept. So the
objective is the sum of theirs, and so is the bound.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import compiled, inlined, row_loop, subroutine
from riskmin.solvers.convex.budget import Budget
from riskmin.solvers.convex.problem import Point, Step
from riskmin.solvers.families.kernel import smo
from riskmin.solvers.families.kernel.cache import Sample
from riskmin.solvers.families.kernel.problem import Gram, KernelProblem
from riskmin.solvers.families.kernel.smo import Dual

_MOST_MEAN_ROWS, _MOST_ROWS = 200, 1000  # of a class
_STEPS_A_ROW = 20  # in a round
_CHUNK_ENTRIES = 1_000_000  # of K, between looks at the clock


def are_small(sizes: np.ndarray, memory: float) -> bool:
    """Whether classes of these sizes suit this way."""
    return sizes.mean() <= _MOST_MEAN_ROWS and sizes.max() <= _MOST_ROWS and 5.0 * sizes.sum() ** 2 <= memory


class UpperBlocks(NamedTuple):
    """Of K: for each class, its rows against its own and all later ones."""

    values: np.ndarray
    starts: np.ndarray  # by class: in `values`
    firsts: np.ndarray  # by class: its first row. The last entry is the number of rows


def _upper_blocks(sample: Sample) -> UpperBlocks:
    points, firsts = sample.points(np.float64), np.array([0, *(group.stop for group in sample.groups)])
    starts = np.r_[0, np.cumsum(np.diff(firsts) * (firsts[-1] - firsts[:-1]))]
    values = np.empty(starts[-1])

    def fill(code: int) -> None:
        block = sample.kernel.block(points.take(sample.groups[code]), points.take(slice(firsts[code], None)))
        values[starts[code] : starts[code + 1]] = block.ravel()

    threads.each(fill, range(len(sample.groups)))
    return UpperBlocks(values, starts, firsts)


class PairsGram(Gram):
    @cached_property
    def chunks(self) -> list[slice]:
        """Of the pairs."""
        return threads.chunks(len(self.sizes), 1 + int(_CHUNK_ENTRIES / np.mean(self.sizes**2)))

    def upper(self) -> UpperBlocks:
        return self._workspace.kept(self.sample, UpperBlocks, partial(_upper_blocks, self.sample))

    def add(self, rows: np.ndarray, coef: np.ndarray, scores: np.ndarray) -> None:
        upper, whole = self.upper(), np.zeros(self.height)
        whole[rows] = coef
        threads.each(
            lambda own: _add_products(upper, self.groups[own], self.starts[own], whole, scores), self.chunks
        )


@dataclass(frozen=True, eq=False)
class PairsProblem(KernelProblem):
    """Each pair's shares sum to 1."""

    features: PairsGram

    def at(self, coef: np.ndarray, intercept: np.ndarray) -> Point:
        products = self.features.scores(coef[:, 0], 0.0, self.labels)
        return Point(self, coef, intercept, (products + self._by_row(intercept))[:, None])

    def origin(self) -> Point:
        sides = np.sign(2.0 * self._means(self.labels) - 1.0) * self.has_intercept
        return replace(self.zero(), intercept=sides, scores=self._by_row(sides)[:, None])

    def complexity(self, point: Point) -> float:
        return max(float(point.coef[:, 0] @ (point.scores[:, 0] - self._by_row(point.intercept))), 0.0)

    def balanced(self, dual: np.ndarray, may_overwrite: bool = False) -> np.ndarray:
        if not self.has_intercept:
            return dual
        sizes = np.abs(dual[:, 0])
        positive, negative = self._means(sizes * self.labels), self._means(sizes * (1 - self.labels))
        least = np.minimum(positive, negative)
        factors = (self._by_row(least / np.maximum(each, 1e-300)) for each in (positive, negative))
        return dual * np.where(self.labels, *factors)[:, None]

    def sums_by_intercept(self, dual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._means(dual[:, 0]), self._means(np.abs(dual[:, 0]))

    def standard_error(self, row_losses: np.ndarray) -> float:
        variances = self._means((row_losses - self._by_row(self._means(row_losses))) ** 2)
        return float(np.sqrt(np.sum(variances / np.add.reduceat(self.cases, self.features.starts))))

    def _means(self, per_row: np.ndarray) -> np.ndarray:
        return np.add.reduceat(self.shares * per_row, self.features.starts)

    def _by_row(self, per_pair: np.ndarray) -> np.ndarray:
        return per_pair.repeat(self.features.sizes)


def smo_by_pairs(start: Point, budget: Budget) -> Iterator[Step]:
    """In each round, every pair takes steps on its whole block of K."""
    problem = start.problem
    assert isinstance(problem, PairsProblem)
    gram, room = problem.features, smo.room(problem)
    dual, reach = smo.warm_start(start, start.intercept.repeat(gram.sizes))
    intercepts, tolerance = start.intercept.copy(), 2.0 * budget.epsilon

    def improve(upper: UpperBlocks, own: slice) -> bool:
        arguments = upper, gram.groups[own], gram.starts[own], dual, intercepts[own], tolerance, room
        return budget.take() and _improve(*arguments)

    while budget.take(1):
        are_done = threads.each(partial(improve, gram.upper()), gram.chunks)
        yield Step(problem.at(dual.coef[:, None].copy(), intercepts.copy()), (-dual.coef / reach)[:, None])
        tolerance /= 4.0 if all(are_done) else 1.0


@compiled
def _improve(
    upper: UpperBlocks,
    pairs: np.ndarray,
    starts: np.ndarray,
    dual: Dual,
    intercepts: np.ndarray,
    tolerance: float,
    room: float,
) -> bool:
    """Whether all these pairs came within tolerance. As in `smo.py`, each has a phantom as its last row."""
    are_done = True
    for index, start in enumerate(starts):
        size = _size(upper, pairs[index, 0]) + _size(upper, pairs[index, 1])
        square, arrays = np.zeros((size + 1, size + 1)), np.zeros((4, size + 1))
        _gather(upper, pairs[index, 0], pairs[index, 1], square)
        own = Dual(arrays[0], arrays[1], arrays[2], arrays[3])
        own.low[size], own.high[size] = -room, room
        for row in range(size):
            own.coef[row], own.slopes[row] = dual.coef[start + row], dual.slopes[start + row]
            own.low[row], own.high[row] = dual.low[start + row], dual.high[start + row]
        are_done &= smo.steps(square, own, tolerance, _STEPS_A_ROW * size)
        top, bottom = -np.inf, np.inf
        for row in range(size):
            dual.coef[start + row], dual.slopes[start + row] = own.coef[row], own.slopes[row]
            top = max(top, own.slopes[row]) if own.coef[row] < own.high[row] else top
            bottom = min(bottom, own.slopes[row]) if own.coef[row] > own.low[row] else bottom
        intercepts[index] = 0.0 if room else (top + bottom) / 2
    return are_done


@subroutine
def _size(upper: UpperBlocks, code: int) -> int:
    return upper.firsts[code + 1] - upper.firsts[code]


@inlined
def _line(upper: UpperBlocks, code: int, row: int, other: int) -> np.ndarray:
    """K between one of a class's rows and those of the same or a later class."""
    first = upper.firsts[code]
    start = upper.starts[code] + row * (upper.firsts[-1] - first) + upper.firsts[other] - first
    return upper.values[start : start + _size(upper, other)]


@subroutine
def _gather(upper: UpperBlocks, first: int, second: int, square: np.ndarray) -> None:
    middle = np.uint64(_size(upper, first))
    for row in range(_size(upper, first)):
        line = _line(upper, first, row, first)
        for column in range(len(line)):
            square[row, column] = line[column]
        line = _line(upper, first, row, second)
        for column in range(np.uint64(len(line))):
            square[row, middle + column] = square[middle + column, row] = line[column]
    for row in range(_size(upper, second)):
        line = _line(upper, second, row, second)
        for column in range(np.uint64(len(line))):
            square[middle + np.uint64(row), middle + column] = line[column]


@row_loop
def _add_products(
    upper: UpperBlocks, pairs: np.ndarray, starts: np.ndarray, coef: np.ndarray, scores: np.ndarray
) -> None:
    for index, start in enumerate(starts):
        first, second = pairs[index, 0], pairs[index, 1]
        middle = start + _size(upper, first)
        for code, other, rows, columns in (
            (first, first, start, start),
            (first, second, start, middle),
            (second, second, middle, middle),
        ):
            column_coef, column_scores = coef[columns:], scores[columns:]
            for row in range(_size(upper, code)):
                line, factor, total = _line(upper, code, row, other), coef[rows + row], 0.0
                if factor != 0.0:
                    for column in range(len(line)):
                        column_scores[column] += factor * line[column]
                if code != other:
                    for column in range(len(line)):
                        total += line[column] * column_coef[column]
                    scores[rows + row] += total
