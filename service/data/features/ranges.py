"""The ranges of the numbers that training saw, and which new numbers lie far outside them."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np

from riskmin.service.data.features.batches import Batches
from riskmin.service.data.matrices import Features
from riskmin.solvers.matrix.arrays import is_constant

_MOST_OWN_RANGES = 256  # a wider matrix holds pixels, counts or an embedding, which share a scale
_SAMPLE_ROWS = 10_000
# "Far" is this many times the range's length beyond its end, and more for a long tail.
_LEAST_MARGIN, _TAIL_MARGIN = 3.0, 30.0


@dataclass(frozen=True, eq=False)
class Ranges:
    """By unscaled feature, as far as any is checked. A single entry serves all."""

    low: np.ndarray
    high: np.ndarray
    margin: np.ndarray  # infinite for a feature that is not checked

    @classmethod
    def of_matrix(cls, batches: Batches) -> Self:
        if batches.ends is None and batches.width <= _MOST_OWN_RANGES:
            return cls.of_columns(batches)
        count = batches.entries_before(batches.height)
        step = 1 + count // _SAMPLE_ROWS

        def look(values: Features, own: slice) -> tuple[float, float, np.ndarray]:
            entries = values.reshape(-1) if isinstance(values, np.ndarray) else values.data
            sample = entries[-batches.entries_before(own.start) % step :: step].astype(np.float64)
            return float(entries.min(initial=0)), float(entries.max(initial=0)), sample

        lows, highs, samples = zip(*batches.each(look), strict=True)
        low, high = np.array([min(lows)]), np.array([max(highs)])
        sample = np.concatenate(samples)[:, None] if count else np.zeros((1, 1))
        return cls._with_margins(low, high, count, Batches.of(sample, None))

    @classmethod
    def of_columns(cls, batches: Batches) -> Self:
        """Of dense rows. NaN is passed over."""
        ends = batches.each(lambda values, _: (np.fmin.reduce(values), np.fmax.reduce(values)))
        low, high = np.array(
            reduce(lambda a, b: (np.fmin(a[0], b[0]), np.fmax(a[1], b[1])), ends), np.float64
        )
        return cls._with_margins(low, high, batches.height, batches.every(1 + batches.height // _SAMPLE_ROWS))

    @classmethod
    def _with_margins(cls, low: np.ndarray, high: np.ndarray, rows: int, sample: Batches) -> Self:
        def sums(values: np.ndarray, _: slice) -> np.ndarray:
            with np.errstate(all="ignore"):
                shares = np.nan_to_num((values - low) / (high - low), copy=False)
                return np.array([shares.sum(axis=0), np.einsum("ij,ij->j", shares, shares)])

        with np.errstate(all="ignore"):
            mean, mean_square = reduce(np.add, sample.each(sums)) / sample.height
            # As many rows, all at the far end, would give the column its variance. A long tail has few.
            rows_at_the_end = np.maximum(rows * (mean_square - mean**2), 1.0)
            margin = (high - low) * (_LEAST_MARGIN + _TAIL_MARGIN / rows_at_the_end)
            is_unused = np.isnan(low) | is_constant(low, high)
        return cls(np.nan_to_num(low), np.nan_to_num(high), np.where(is_unused, np.inf, margin))

    def placed(self, features: np.ndarray) -> "Ranges":
        """As the ranges of these features. The others are not checked."""
        spread = np.zeros((3, features.max(initial=-1) + 2))  # the last serves a sparse row's later features
        spread[2] = np.inf
        spread[:, features] = self.low, self.high, self.margin
        return Ranges(*spread)

    @cached_property
    def _limits(self) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(over="ignore"):
            return self.low - self.margin, self.high + self.margin

    def outside(self, values: Features, most: int) -> list[tuple[int, int, str]]:
        """For each feature that has a value far outside: the first such row, the feature, and how far."""
        least, greatest = self._limits
        if isinstance(values, np.ndarray):
            entries = values if len(least) == 1 else values[:, : len(least)]
            least, greatest = least[: values.shape[1]], greatest[: values.shape[1]]
        else:
            entries = values.data
            least, greatest = (each.take(values.indices, mode="clip") for each in self._limits)
        if not np.count_nonzero(is_far := (entries < least) | (entries > greatest)):
            return []
        if isinstance(values, np.ndarray):
            rows, features = is_far.nonzero()
        else:
            rows, features = (
                values.indptr.searchsorted(is_far.nonzero()[0], "right") - 1,
                values.indices[is_far],
            )
        far, found = entries[is_far], []
        for first in np.unique(features, return_index=True)[1][:most]:
            low, high = (each.take(features[first], mode="clip") for each in (self.low, self.high))
            told = f"{far[first]:g} lies far outside the {low:g} to {high:g} that training saw"
            found.append((int(rows[first]), int(features[first]), told))
        return found

    def to_array(self) -> np.ndarray:
        return np.array([self.low, self.high, self.margin])
