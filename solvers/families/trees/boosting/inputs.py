"""What a solver is shown of some rows: not their values, but riskmin's bins.

Every split that it makes is then a set of bins, which riskmin's trees can hold exactly. XGBoost's input is
its bin plus 1, and 0 stands for the one bin of each column that it takes as missing.
"""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.families.trees import bins
from riskmin.solvers.families.trees.bins import MISSING, Bins
from riskmin.solvers.families.trees.boosting import ratios
from riskmin.solvers.families.trees.boosting.options import MOST_SPARSE_COLUMNS, BoostingOptions
from riskmin.solvers.families.trees.codes import binned, codes_of_zero, sparse_codes
from riskmin.solvers.matrix.arrays import Features, dense, sparse_rows
from riskmin.solvers.matrix.matrix import Matrix
from riskmin.solvers.matrix.telling import most_telling

# Each node scans every bin, which on few rows or entries costs more than the rows do.
_SPARSE_EDGES, _LEAST_EDGES, _ROWS_AN_EDGE = 15, 64, 16


class Inputs:
    """It is learnt from training rows. Arrays by column are in the order of `bins`."""

    def __init__(self, data: TrainingSet, options: BoostingOptions, directions: Mapping[int, int]) -> None:
        features, present = data.features, np.flatnonzero(data.weights)
        self.ratios = ratios.choose(
            features.values, present, {*features.categories, *directions}, options.ratios
        )
        values = ratios.with_ratios(features.values[present], self.ratios)
        self._is_sparse = features.is_sparse
        is_full = np.ones(values.shape[1], bool)
        if not isinstance(values, np.ndarray):
            is_full = np.bincount(values.indices, minlength=features.width) > len(present) / 2
            is_full[[*features.categories, *directions]] = True
            values = _most_telling(values, data.labels[present], data.cases[present], is_full)
        cuts = bins.learn(Matrix(values, categories=features.categories), np.ones(len(present), bool))
        self.fine_bins: Bins = cuts
        self.features = np.flatnonzero(cuts.places >= 0)
        self._is_full = is_full[self.features]
        most = np.where(self._is_full, max(_LEAST_EDGES, len(present) // _ROWS_AN_EDGE), _SPARSE_EDGES)
        self.bins: Bins = bins.thinned(cuts, most)
        self.directions = [directions.get(feature, 0) for feature in self.features.tolist()]
        # A sparse column's zeros are left out, and so go wherever XGBoost sends what is missing.
        self.absent = np.where(self._is_full, MISSING, codes_of_zero(self.bins))
        # A level without a bin of its own is one more level.
        sizes = np.diff(self.bins.starts)
        self.other_level = np.where(self.bins.categorical & (sizes < MISSING), sizes + 1, 0).astype(np.uint8)

    def fine_codes(self, features: Features) -> np.ndarray:
        """Columns x rows: their bins, before those were thinned for XGBoost."""
        features, width = ratios.with_ratios(features, self.ratios), len(self.features)
        own = self.fine_bins._replace(places=np.arange(width, dtype=np.int32))
        codes = np.empty((width, features.shape[0]), np.uint8)
        for rows in threads.chunks(features.shape[0], 1 + 2**21 // width) if width else ():
            codes[:, rows] = binned(own, dense(features[rows][:, self.features], np.float64)).by_column
        return codes

    def of(self, features: Features) -> Features:
        features = ratios.with_ratios(features, self.ratios)
        if not self._is_sparse:
            by_row = binned(self.bins, dense(features, features.dtype.type)).by_row
            return self._of_full(np.asarray(by_row), slice(None))
        (starts, columns, codes), _, of_zero = sparse_codes(self.bins, sparse_rows(features, np.float64))
        shape, full = (features.shape[0], len(of_zero)), np.flatnonzero(self._is_full)
        beyond_zero = sparse.csr_array((codes - of_zero[columns], columns, starts), shape)  # it wraps round
        filled = sparse.coo_array(self._of_full(beyond_zero[:, full].toarray() + of_zero[full], full))
        is_shown = ~self._is_full[columns] & (codes != of_zero[columns])
        inputs = sparse.csr_array((np.where(is_shown, codes + 1, 0), columns, starts), shape)
        return (inputs + sparse.csr_array((filled.data, (filled.row, full[filled.col])), shape)).astype(
            np.float32
        )

    def _of_full(self, codes: np.ndarray, columns: np.ndarray | slice) -> np.ndarray:
        return np.where(codes == MISSING, self.other_level[columns], codes + 1)


def _most_telling(
    values: sparse.csr_array, labels: np.ndarray, cases: np.ndarray, kept: np.ndarray
) -> sparse.csr_array:
    """Of very many columns, all are emptied but those whose presence says most of the class."""
    kept = kept.copy()
    kept[most_telling(values, labels, MOST_SPARSE_COLUMNS, cases)] = True
    stays = kept[values.indices]
    starts = np.r_[0, stays.cumsum()][values.indptr]
    return sparse.csr_array((values.data[stays], values.indices[stays], starts), values.shape)
