"""Of very many sparse columns, the few that say most of the class."""

import numpy as np
from scipy import sparse


def most_telling(
    values: sparse.csr_array, labels: np.ndarray, most: int, cases: np.ndarray | None = None
) -> np.ndarray:
    """By the chi-squared of their presence, where a row counts for its `cases`. Empty ones are left out."""
    cases = np.ones(len(labels)) if cases is None else cases.astype(np.float64)
    by_entry = np.repeat(cases, np.diff(values.indptr))
    counts = np.bincount(values.indices, by_entry, values.shape[1])
    if len(used := np.flatnonzero(counts)) <= most:
        return used
    owners = np.repeat(labels, np.diff(values.indptr))
    by_class = sparse.csr_array((by_entry, (owners, values.indices)))
    totals = np.bincount(labels, cases)[: by_class.shape[0]]
    shares = np.repeat(totals / cases.sum(), np.diff(by_class.indptr))
    squares = np.bincount(by_class.indices, by_class.data**2 / shares, len(counts))
    chi_squared = squares[used] / counts[used] - counts[used]
    return used[np.argsort(-chi_squared, kind="stable")[:most]]
