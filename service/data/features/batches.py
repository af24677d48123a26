"""Going over the rows of a dataset of any size, with only a few megabytes of them in memory at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self, TypeVar

import numpy as np

from riskmin.service.data.matrices import Features, Rows, take
from riskmin.solvers.compute import threads

Result = TypeVar("Result")

ENTRIES = 2**20  # of a batch
_MOST_BATCHES = 8  # whose entries are read at once
ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Batches:
    """Rows of a dataset, as numbers. A batch is a few of those rows."""

    read: Callable[[Rows, slice], Features]  # these rows of the dataset, in these columns
    rows: np.ndarray | range
    width: int
    ends: np.ndarray | None = None  # if it is sparse: the entries up to the end of each of `rows`

    @classmethod
    def of(cls, values: Features, rows: Rows) -> Self:
        def read(some: Rows, columns: slice) -> Features:
            return take(values if columns == ALL else values[:, columns], some)

        height, width = values.shape
        if isinstance(values, np.ndarray):
            return cls(read, listed(rows, height), width)
        lengths = take(values.indptr[1:], rows) - take(values.indptr[:-1], rows)
        return cls(read, listed(rows, height), width, lengths.cumsum(dtype=np.int64))

    @property
    def height(self) -> int:
        return len(self.rows)

    def entries_before(self, position: int) -> int:
        """In the rows before this one of `rows`."""
        return position * self.width if self.ends is None or not position else int(self.ends[position - 1])

    def every(self, step: int) -> Self:
        """With only every so many of its dense rows."""
        rows = self.rows[::step]
        return self if step == 1 else replace(self, rows=np.array(rows))

    def each(self, function: Callable[[Features, slice], Result]) -> Iterator[Result]:
        """In order, function(a batch, where it stands among `rows`). It must not write to the batch."""
        if len(self._slices) == 1:
            yield function(self._whole, self._slices[0])
            return
        # A result may be as large as a batch, so only a few are made ahead.
        for wave in threads.chunks(len(self._slices), 2 * threads.count()):
            yield from threads.each(lambda own: function(self._read(own, ALL), own), self._slices[wave])

    def by_columns(self) -> Iterator[np.ndarray]:
        """Of dense rows: all the values of some columns, from left to right."""
        for columns in threads.chunks(self.width, 1 + _MOST_BATCHES * ENTRIES // self.height):
            threads.check()
            yield self._whole[:, columns] if len(self._slices) == 1 else self._read(ALL, columns)

    def _read(self, own: slice, columns: slice) -> Features:
        rows = self.rows[own]
        return self.read(slice(rows.start, rows.stop) if isinstance(rows, range) else rows, columns)

    @cached_property
    def _whole(self) -> Features:
        threads.check()
        return self._read(ALL, ALL)

    @cached_property
    def _slices(self) -> list[slice]:
        if self.ends is None:
            return threads.chunks(self.height, 1 + ENTRIES // self.width)
        # Work on a batch may take some time for each column, even an empty one.
        size = min(max(ENTRIES, self.width), _MOST_BATCHES * ENTRIES)
        cuts = np.searchsorted(self.ends, np.arange(size, self.entries_before(self.height), size), "right")
        return [slice(*ends) for ends in pairwise(sorted({0, *cuts.tolist(), self.height}))]


def listed(rows: Rows, height: int) -> np.ndarray | range:
    """The numbers of these rows, out of so many."""
    return rows if isinstance(rows, np.ndarray) else range(height)[rows or ALL]
