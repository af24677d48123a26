"""A model's features inside a graph. A category stays one code a row, however many levels it has."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from riskmin.solvers.graph import products
from riskmin.solvers.graph.values import Value, op, side_by_side
from riskmin.solvers.matrix.arrays import Features


class GraphBlock(NamedTuple):
    """Some features. With `codes` they are one-hot: a row has one value, and its code says whose that is."""

    features: np.ndarray  # their numbers
    values: Value  # doubles: rows x features, or rows x 1 if they are one-hot
    codes: Value | None = None  # int64, rows x 1: a position in `features`

    def times(self, matrix: Features) -> Value:
        own = matrix[self.features]
        if self.codes is None:
            return products.times(self.values, own)
        return products.sum_of_rows(own, self.codes) * self.values

    def take(self, positions: np.ndarray) -> Value:
        if self.codes is not None:
            return op("Equal", self.codes, positions).cast(np.float64) * self.values
        return self.values if len(positions) == len(self.features) else self.values.columns(positions)


@dataclass(frozen=True, eq=False)
class GraphFeatures:
    """Each feature is in exactly one block."""

    blocks: Sequence[GraphBlock]

    @classmethod
    def of(cls, values: Value, width: int) -> Self:
        return cls([GraphBlock(np.arange(width), values)])

    @property
    def width(self) -> int:
        return sum(len(block.features) for block in self.blocks)

    def times(self, matrix: Features) -> Value:
        """features @ matrix"""
        return reduce(Value.__add__, (block.times(matrix) for block in self.blocks))

    def entries(self) -> Value:
        """Each row's values in no order, and without the zeros of one-hot features."""
        return side_by_side([block.values for block in self.blocks])

    def take(self, wanted: np.ndarray) -> Value:
        """Rows x these features, of which there is at least one."""
        parts, found = [], []
        for block in self.blocks:
            if len(positions := np.flatnonzero(np.isin(block.features, wanted))):
                parts.append(block.take(positions))
                found.append(block.features[positions])
        if np.array_equal(features := np.concatenate(found), wanted):
            return side_by_side(parts)
        order = np.argsort(features)
        return side_by_side(parts).columns(order[np.searchsorted(features[order], wanted)])

    def dense(self) -> Value:
        return self.take(np.arange(self.width))

    def moved(self, by: int) -> "GraphFeatures":
        return GraphFeatures([block._replace(features=block.features + by) for block in self.blocks])

    def within(self, span: slice) -> "GraphFeatures":
        """Numbered from 0 again. The span must cut no block."""
        own = [block for block in self.blocks if span.start <= block.features[0] < span.stop]
        return GraphFeatures(own).moved(-span.start)

    def followed_by(self, other: "GraphFeatures") -> "GraphFeatures":
        return GraphFeatures([*self.blocks, *other.moved(self.width).blocks])
