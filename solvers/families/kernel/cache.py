"""Kernel values, kept within a limit of memory.

A sample's rows lie in groups: its classes for one-vs-one, and else a single group. A cached line is one row's
kernel with one group, so every binary problem that has the group shares it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import row_loop
from riskmin.solvers.families.kernel.functions import Kernel, Points, square_lengths, tiles
from riskmin.solvers.families.kernel.options import LEAST_LINES
from riskmin.solvers.matrix.arrays import Features

Kept = TypeVar("Kept")


@dataclass(frozen=True, eq=False)
class Sample:
    kernel: Kernel
    fetch: Callable[[np.ndarray], Features]  # the rows that have these ids
    ids: np.ndarray
    groups: list[slice]  # of `ids`
    terms: int  # the most that a product of two rows has

    def rows(self, places: np.ndarray | slice) -> Features:
        return self.fetch(self.ids[places])

    def points(self, dtype: type) -> Points:
        whole = tiles(len(self.ids)) or [slice(0)]
        made = threads.each(lambda tile: self.kernel.points(self.rows(tile), dtype), whole)
        stack = np.vstack if self.kernel.origin is not None else partial(sparse.vstack, format="csr")
        return Points(stack([each.values for each in made]), np.concatenate([each.squares for each in made]))

    @cached_property
    def squares(self) -> np.ndarray:
        return square_lengths(self.kernel, self.rows, len(self.ids))

    @cached_property
    def lengths(self) -> np.ndarray:
        """Of the rows, in the kernel's space."""
        return np.sqrt(self.kernel.diagonal(self.squares))


class Workspace:
    """A job's one cache. It serves one sample at a time, so folds and refits share its limit."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self._kept: Any = None
        self._key: tuple[Sample, type] | None = None

    def lines(self, sample: Sample, dtype: type) -> list["LineCache"]:
        """For each group."""

        def empty() -> list[LineCache]:
            count, points = len(sample.ids), sample.points(dtype)
            capacity = min(count, max(LEAST_LINES, int(self.limit / (count * points.squares.itemsize))))
            return [LineCache(sample.kernel, points, group, capacity) for group in sample.groups]

        return self.kept(sample, dtype, empty)

    def kept(self, sample: Sample, kind: type, make: Callable[[], Kept]) -> Kept:
        if self._key != (sample, kind):
            self.release()
            self._kept, self._key = make(), (sample, kind)
        return self._kept

    def release(self) -> None:
        self._kept = self._key = None


class LineCache:
    """The kernel between some of a sample's rows and all of one group. The longest unused line goes first."""

    def __init__(self, kernel: Kernel, points: Points, group: slice, capacity: int) -> None:
        self._kernel, self.points = kernel, points
        size, own = group.stop - group.start, points.take(group)
        self._tiles = [(tile, own.take(tile)) for tile in tiles(size)]
        self.values = np.empty((capacity, size), points.squares.dtype)
        self.slots = np.full(len(points.squares), -1, np.int32)  # by row of the sample
        self._owners = np.full(capacity, -1)
        self._last_used = np.zeros(capacity, np.int64)
        self._time = 0

    def add(self, places: np.ndarray, coef: np.ndarray, scores: np.ndarray) -> int:
        """scores += coef @ K[places, the group], for at most LEAST_LINES rows. Returns the lines made."""
        made = self._bring(places)
        slots = self.slots[places]
        threads.each(
            lambda own: _add_lines(self.values, slots, coef, own.start, scores[own]),
            threads.split(len(scores), len(scores) * len(slots), most=4),
        )
        return made

    def _bring(self, places: np.ndarray) -> int:
        self._time += 1
        slots = self.slots[places]
        self._last_used[slots[slots >= 0]] = self._time
        missing = places[slots < 0]
        if not len(missing):
            return 0
        free = np.argsort(self._last_used, kind="stable")[: len(missing)]
        evicted = self._owners[free]
        self.slots[evicted[evicted >= 0]] = -1
        rows = self.points.take(missing)

        def fill(tile: tuple[slice, Points]) -> None:
            # This way round, only the few new rows are made dense, and they stay in the processor's cache.
            _store_transposed(self._kernel.block(tile[1], rows), free, tile[0].start, self.values)

        threads.each(fill, self._tiles)
        self.slots[missing], self._owners[free], self._last_used[free] = free, missing, self._time
        return len(missing)


@row_loop
def _store_transposed(block: np.ndarray, slots: np.ndarray, start: int, values: np.ndarray) -> None:
    for index, slot in enumerate(slots):
        line = values[slot][start:]
        for column in range(len(block)):
            line[column] = block[column, index]


@row_loop
def _add_lines(
    values: np.ndarray, slots: np.ndarray, coef: np.ndarray, start: int, scores: np.ndarray
) -> None:
    for index, slot in enumerate(slots):
        line, factor = values[slot][start : start + len(scores)], coef[index]
        for column in range(len(scores)):
            scores[column] += factor * line[column]
