"""A feature matrix whose rows are on a cluster's shards."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from riskmin.service.cluster import reading
from riskmin.service.cluster.shards import Shards
from riskmin.solvers.matrix.matrix import Cache, Matrix


class ShardedMatrix(Matrix):
    """It has no `values`. What it can do, each shard's own `Matrix` does for its rows."""

    is_sharded = True

    def __init__(self, shards: Shards, on_shards: Any, cache: Cache | None = None) -> None:
        self._shards, self.on_shards, self._cache = shards, on_shards, cache
        self._known = {}
        heights, widths, entries, are_sparse = zip(*shards.now(_sizes, on_shards), strict=True)
        self.height, self.width, self.entries = sum(heights), widths[0], sum(entries)
        self.is_sparse, self.can_be_copied, self.categories = any(are_sparse), False, ()

    def by_shard(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self._shards.now(function, *arguments)

    def summed(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return _total(self.by_shard(function, *arguments))

    def by_row(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._shards.later(function, *arguments)

    def placed(self, per_row: np.ndarray) -> np.ndarray:
        return self._shards.placed(per_row)

    def gathered(self, per_row: np.ndarray) -> np.ndarray:
        return np.concatenate(self.by_shard(np.asarray, per_row))

    def times(self, coef: np.ndarray) -> np.ndarray:
        return self.by_row(Matrix.times, self, coef)

    def rmatvec(
        self, factors: np.ndarray, squared: bool = False, by_row: np.ndarray | None = None
    ) -> np.ndarray:
        by_row = None if by_row is None else self.placed(by_row)
        return self.summed(Matrix.rmatvec, self, self.placed(factors), squared, by_row)

    def presence(self, weights: np.ndarray) -> np.ndarray:
        if not self.is_sparse:
            return super().presence(weights)
        return self.summed(Matrix.presence, self, self.placed(weights))

    def row_squares(self, factors: np.ndarray) -> np.ndarray:
        return self.gathered(self.by_row(Matrix.row_squares, self, factors))

    def keep_columns(self, chosen: np.ndarray) -> Matrix:
        return ShardedMatrix(self._shards, self.by_row(reading.some_columns, self, chosen))


def _sizes(shard: Matrix) -> tuple[int, int, int, bool]:
    return shard.height, shard.width, shard.entries, shard.is_sparse


def _total(terms: Sequence[Any]) -> Any:
    """By halves, so that rounding hardly grows with the number of shards."""
    if len(terms) == 1:
        return terms[0]
    if isinstance(terms[0], tuple):
        return tuple(map(_total, zip(*terms, strict=True)))
    return _total(terms[: len(terms) // 2]) + _total(terms[len(terms) // 2 :])
