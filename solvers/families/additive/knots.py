"""Choosing each column's knots."""

from collections.abc import Collection, Iterator

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.core.effects import Axis
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.families.additive.knobs import K
from riskmin.solvers.families.additive.options import MOST_SPARSE_COLUMNS
from riskmin.solvers.matrix.arrays import dense, is_constant
from riskmin.solvers.matrix.telling import most_telling

_MOST_KNOTS, _LEAST_KNOTS, _ALL_KNOTS = 160, 6, 4000  # the last is for all columns together
_MOST_LEVELS = 20_000
_LARGEST = 1e150  # of a knot, so that no difference or square overflows
_BLOCK_ENTRIES = 2**21


def axes(data: TrainingSet, named: Collection[int]) -> Iterator[tuple[Axis, Axis]]:
    """For each column that is not constant: the axis of its curve, and a coarser one for its pairs."""
    present, categories = np.flatnonzero(data.weights), set(data.features.categories)
    values, counts, columns = data.features.values, data.cases[present], np.arange(data.features.width)
    if data.features.is_sparse:
        values = values[present]
        is_full = np.bincount(values.indices, minlength=len(columns)) > len(present) / 2
        is_full[[*categories, *named]] = True
        columns = np.union1d(
            columns[is_full], most_telling(values, data.labels[present], MOST_SPARSE_COLUMNS)
        )
        values = values.tocsc()
    fine = int(max(min(K.fine * np.sqrt(counts.sum()), _MOST_KNOTS, _ALL_KNOTS / len(columns)), _LEAST_KNOTS))
    coarse = int(min(max(K.coarse * np.cbrt(counts.sum()), 4), K.most_coarse))
    for block in threads.chunks(len(columns), 1 + _BLOCK_ENTRIES // len(present)):
        threads.check()
        own = columns[block]
        cells = values[:, own] if data.features.is_sparse else values[np.ix_(present, own)]
        for feature, column in zip(own.tolist(), dense(cells.T, np.float64), strict=True):
            is_known = ~np.isnan(column)
            distinct, places = np.unique(column[is_known].clip(-_LARGEST, _LARGEST), return_inverse=True)
            if not len(distinct) or (is_known.all() and is_constant(distinct[:1], distinct[-1:])[0]):
                continue
            totals, is_category = np.bincount(places, counts[is_known]), feature in categories
            if is_category:
                chosen = _commonest(totals, _MOST_LEVELS), _commonest(totals, int(K.levels * coarse))
            else:
                chosen = _spread_out(totals, fine), _spread_out(totals, coarse)
            yield (
                Axis(feature, distinct[chosen[0]], is_category),
                Axis(feature, distinct[chosen[1]], is_category),
            )


def _commonest(totals: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.argsort(-totals, kind="stable")[:most])


def _spread_out(totals: np.ndarray, most: int) -> np.ndarray:
    """Evenly by a mean of two ranks: among the rows, and among the distinct values.

    The first alone would miss a column that is mostly 0. Both ends are among them.
    """
    if len(totals) <= most:
        return np.arange(len(totals))
    ranks = np.minimum(totals / totals.sum(), 1.0 / most)
    ranks = (ranks / ranks.sum() + 1.0 / len(totals)).cumsum()
    return np.unique(np.searchsorted(ranks, np.linspace(ranks[0], ranks[-1], most)))
