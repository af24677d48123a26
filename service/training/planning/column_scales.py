"""Whether a matrix's columns are measurements in units of their own, as those of a table are."""

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.solvers.matrix.arrays import dense

_SAMPLE_ENTRIES, _LEAST_ROWS = 2**16, 100
_NARROW, _WIDEST = 256, 2**16  # columns
_LEAST_VARYING = 0.1  # of the rows. A column that varies in fewer, like an edge's pixel, shows no scale
# How many times the largest spread must be the smallest. An embedding has a few long axes, and counts of
# words fall off further still. Scaling those would only magnify their noise.
_IF_NARROW, _IF_WIDE, _IF_COUNTS = 5.0, 30.0, 200.0


def differ(dataset: Dataset) -> bool:
    """From evenly spaced rows, so that it is quick, and the same for every worker."""
    if not isinstance(dataset, MatrixDataset) or isinstance(dataset, GenotypeDataset) or dataset.image_shape:
        return False
    values, width = dataset.values, dataset.width
    if width > (_WIDEST if isinstance(values, np.ndarray) else _NARROW):
        return False
    count = min(dataset.rows, max(_SAMPLE_ENTRIES // width, _LEAST_ROWS))
    sample = np.sort(
        dense(values[np.linspace(0, dataset.rows - 1, count, dtype=np.intp)], np.float64), axis=0
    )
    low, middle, high = sample[[count // 50, count // 2, -1 - count // 50]]  # past any outliers
    spreads = (high / 2 - low / 2)[((sample != middle).mean(axis=0) >= _LEAST_VARYING) & (low < high)]
    if not len(spreads):
        return False
    is_flag = ((sample == 0) | (sample == 1)).all(axis=0)
    are_counts = 2 * np.count_nonzero((middle == 0) & (low == 0) & ~is_flag) > np.count_nonzero(~is_flag)
    ratio = _IF_COUNTS if are_counts else _IF_NARROW if width <= _NARROW else _IF_WIDE
    return bool(spreads.max() / ratio > spreads.min())
