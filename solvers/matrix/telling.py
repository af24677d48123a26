"""Of very many sparse columns, the few that say most of the class."""

import numpy as np
from scipy import sparse


def most_telling(values: sparse.csr_array, labels: np.ndarray, most: int) -> np.ndarray:
    """By the chi-squared of their presence. Empty columns are left out."""
    counts = np.bincount(values.indices, minlength=values.shape[1])
    if len(used := np.flatnonzero(counts)) <= most:
        return used
    owners = np.repeat(labels, np.diff(values.indptr))
    by_class = sparse.csr_array((np.ones(values.nnz), (owners, values.indices)))
    shares = np.repeat(np.bincount(labels)[: by_class.shape[0]] / len(labels), np.diff(by_class.indptr))
    squares = np.bincount(by_class.indices, by_class.data**2 / shares, len(counts))
    chi_squared = squares[used] / counts[used] - counts[used]
    return used[np.argsort(-chi_squared, kind="stable")[:most]]
