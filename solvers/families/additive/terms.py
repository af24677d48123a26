"""Where rows fall in a model's tables. A row touches only the two knots around it, on each axis."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import in_order, row_loop
from riskmin.solvers.core.effects import Axis
from riskmin.solvers.matrix.arrays import Features, dense, take_rows
from riskmin.solvers.matrix.genotypes import Genotypes

_BLOCK_ENTRIES = 2**17


class Terms(NamedTuple):
    """The axes of some tables, whose places lie end to end.

    Each term has two axes. A curve's second has no knots, and so only one place.
    """

    features: np.ndarray  # by axis
    categorical: np.ndarray
    starts: np.ndarray  # of each axis's knots
    knots: np.ndarray

    @classmethod
    def of(cls, terms: Sequence[tuple[Axis, ...]]) -> Self:
        axes = [axis for own in terms for axis in (*own, own[0]._replace(knots=np.empty(0)))[:2]]
        return cls(
            np.array([axis.feature for axis in axes], np.int64),
            np.array([axis.is_category for axis in axes], bool),
            np.cumsum([0, *(len(axis.knots) for axis in axes)], dtype=np.int64),
            np.concatenate([np.empty(0), *(axis.knots for axis in axes)]),
        )

    def axes(self) -> list[tuple[Axis, ...]]:
        knots = np.split(self.knots, self.starts[1:-1])
        axes = [*map(Axis, self.features.tolist(), knots, self.categorical.tolist())]
        return [(a, b) if len(b.knots) else (a,) for a, b in zip(axes[::2], axes[1::2], strict=True)]

    def offsets(self) -> np.ndarray:
        """Each term's first place, and then the end."""
        places = np.diff(self.starts).astype(np.int64) + 1
        return np.concatenate([[0], (places[::2] * places[1::2]).cumsum()])

    def tables(self, values: np.ndarray) -> list[np.ndarray]:
        """Views of an array that has a row for each place."""
        return [
            own.reshape(*(axis.places for axis in axes), *values.shape[1:])
            for axes, own in zip(self.axes(), np.split(values, self.offsets()[1:-1]), strict=False)
        ]


class Locator:
    def __init__(self, terms: Terms) -> None:
        self._used, columns = np.unique(terms.features, return_inverse=True)
        # Copies, since numba compiles anew for arrays that are read-only or of another type.
        starts, knots = terms.starts.astype(np.int64), terms.knots.astype(np.float64)
        self._terms = Terms(columns.astype(np.int64), terms.categorical.copy(), starts, knots)
        self._offsets = terms.offsets()

    def hats(self, features: Features, present: np.ndarray | None = None) -> sparse.csr_array:
        """Rows x places: each place's share in a row's effect. Rows that are not `present` are empty."""
        sides = np.where(self._terms.categorical | (np.diff(self._terms.starts) == 0), 1, 2)
        most, width = int(sides[::2] @ sides[1::2]), int(self._offsets[-1])
        present = np.ones(features.shape[0], bool) if present is None else present

        def of_block(rows: slice) -> sparse.csr_array:
            values = self._values(features, rows)
            ends, places = np.zeros(len(values) + 1, np.int32), np.empty(len(values) * most, np.int32)
            shares = np.empty(len(places))
            _spread(self._terms, self._offsets, values, present[rows], ends, places, shares)
            return sparse.csr_array((shares[: ends[-1]], places[: ends[-1]], ends), (len(values), width))

        blocks = threads.each(of_block, self._blocks(features))
        return blocks[0] if len(blocks) == 1 else sparse.vstack(blocks, format="csr")

    def sums(self, features: Features, values: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
        """Rows x `count` x scores: each term's effect, added to its owner's. `values` are by place."""
        sums = np.zeros((features.shape[0], count, values.shape[1]))

        def fill(rows: slice) -> None:
            _add_effects(self._terms, self._offsets, self._values(features, rows), values, owners, sums[rows])

        threads.each(fill, self._blocks(features))
        return sums

    def _blocks(self, features: Features) -> list[slice]:
        return threads.chunks(features.shape[0], 1 + _BLOCK_ENTRIES // len(self._offsets))

    def _values(self, features: Features, rows: slice) -> np.ndarray:
        own = take_rows(features, rows)
        own = own.toarray() if isinstance(own, Genotypes) else own
        return dense(own[:, self._used], np.float64)


@in_order
def _locate(terms: Terms, axis: int, row: np.ndarray) -> tuple[int, float]:
    """A place, and how far the row's value is on the way to the next."""
    first, stop, value = terms.starts[axis], terms.starts[axis + 1], row[terms.features[axis]]
    if first == stop or math.isnan(value):
        return stop - first, 0.0
    low, length = first, stop - first
    while length > 1:
        half = length // 2
        low += half * (terms.knots[low + half] <= value)
        length -= half
    if terms.categorical[axis]:
        return (low if terms.knots[low] == value else stop) - first, 0.0
    if low == stop - 1 or value <= terms.knots[low]:
        return low - first, 0.0
    return low - first, (value - terms.knots[low]) / (terms.knots[low + 1] - terms.knots[low])


@in_order
def _between(values: np.ndarray, place: int, way: float, stride: int, score: int) -> float:
    """In this form, rounding cannot make a monotone curve turn back."""
    low = values[place, score]
    if way == 0.0:
        return low
    high = values[place + stride, score]
    return min(max(low + way * (high - low), min(low, high)), max(low, high))


@row_loop
def _add_effects(
    terms: Terms,
    offsets: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    owners: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(rows)):
        for term in range(len(owners)):
            (first, down), (second, across) = (
                _locate(terms, 2 * term, rows[row]),
                _locate(terms, 2 * term + 1, rows[row]),
            )
            stride = terms.starts[2 * term + 2] - terms.starts[2 * term + 1] + 1
            place = offsets[term] + first * stride + second
            for score in range(values.shape[1]):
                effect = _between(values, place, down, stride, score)
                if across:
                    effect += across * (_between(values, place + 1, down, stride, score) - effect)
                sums[row, owners[term], score] += effect


@row_loop
def _spread(
    terms: Terms,
    offsets: np.ndarray,
    rows: np.ndarray,
    present: np.ndarray,
    ends: np.ndarray,
    places: np.ndarray,
    shares: np.ndarray,
) -> None:
    count = 0
    for row in range(len(rows)):
        for term in range((len(offsets) - 1) * present[row]):
            (first, down), (second, across) = (
                _locate(terms, 2 * term, rows[row]),
                _locate(terms, 2 * term + 1, rows[row]),
            )
            stride = terms.starts[2 * term + 2] - terms.starts[2 * term + 1] + 1
            for below in range(1 + (down > 0)):
                for beside in range(1 + (across > 0)):
                    places[count] = offsets[term] + (first + below) * stride + second + beside
                    shares[count] = (down if below else 1.0 - down) * (across if beside else 1.0 - across)
                    count += 1
        ends[row + 1] = count
