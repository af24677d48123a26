"""Choosing each column's knots."""

from collections.abc import Collection, Iterator

import numpy as np
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.core.effects import Axis
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.families.additive.options import MOST_LEVELS, MOST_SPARSE_COLUMNS, paired_knots
from riskmin.solvers.matrix.arrays import dense, is_constant
from riskmin.solvers.matrix.telling import most_telling

_LEAST_KNOTS, _MOST_KNOTS = 6, 160
_ALL_KNOTS = 4000  # of all curves together
_LARGEST = 1e150  # of a knot, so that no difference or square overflows
_BLOCK_ENTRIES = 2**21


def axes(data: TrainingSet, named: Collection[int]) -> tuple[list[Axis], list[Axis]]:
    """For each column that is not constant: the axis of its curve; and a coarser one, for its pairs."""
    present, categories = np.flatnonzero(data.weights), set(data.features.categories)
    columns, counts = _columns(data, present, [*categories, *named]), data.cases[present]
    of_curve = max(min(np.sqrt(counts.sum()), _MOST_KNOTS, _ALL_KNOTS / max(len(columns), 1)), _LEAST_KNOTS)
    of_pair = paired_knots(counts.sum())
    fine, coarse = list[Axis](), list[Axis]()
    for feature, cells in zip(columns.tolist(), _cells(data, present, columns), strict=True):
        is_known, is_category = ~np.isnan(cells), feature in categories
        distinct, places = np.unique(cells[is_known].clip(-_LARGEST, _LARGEST), return_inverse=True)
        if len(distinct) and not (is_known.all() and is_constant(distinct[:1], distinct[-1:])[0]):
            totals, pick = np.bincount(places, counts[is_known]), _commonest if is_category else _spread_out
            for found, most in (fine, MOST_LEVELS if is_category else of_curve), (coarse, of_pair):
                found.append(Axis(feature, distinct[pick(totals, int(most))], is_category))
    nothing = [Axis(0, np.zeros(1), False)]  # a problem needs one weight
    return fine or nothing, coarse or nothing


def _columns(data: TrainingSet, present: np.ndarray, wanted: list[int]) -> np.ndarray:
    """Of many sparse ones, such as a text's words, only some."""
    if not data.features.is_sparse:
        return np.arange(data.features.width)
    values = sparse.csr_array(data.features.values[present])
    is_kept = np.bincount(values.indices, minlength=data.features.width) > len(present) / 2
    telling = most_telling(values, data.labels[present], MOST_SPARSE_COLUMNS, data.cases[present])
    is_kept[wanted] = is_kept[telling] = True
    return np.flatnonzero(is_kept)


def _cells(data: TrainingSet, present: np.ndarray, columns: np.ndarray) -> Iterator[np.ndarray]:
    for block in threads.chunks(len(columns), 1 + _BLOCK_ENTRIES // data.features.height):
        threads.check()
        yield from dense(data.features.values[:, columns[block]][present].T, np.float64)


def _commonest(totals: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.argsort(-totals, kind="stable")[:most])


def _spread_out(totals: np.ndarray, most: int) -> np.ndarray:
    """Evenly by the sum of two ranks: among the rows, and among the distinct values. Both ends are in.

    By rows alone, a column that is mostly 0 would have few knots.
    """
    if len(totals) <= most:
        return np.arange(len(totals))
    shares = np.minimum(totals / totals.sum(), 1.0 / most)
    ranks = (shares / shares.sum() + 1.0 / len(totals)).cumsum()
    return np.unique(np.searchsorted(ranks, np.linspace(ranks[0], ranks[-1], most)))
