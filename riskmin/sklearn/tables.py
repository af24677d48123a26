"""Arrays as tables. On a server, only a table's rows can have weights."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from riskmin.payloads import TEXT_COLUMN, with_labels
from riskmin.wire import Json

_MOST_ZEROS = 2**26  # that are written out for a sparse matrix


def of_array(X: np.ndarray, names: list[str]) -> pa.Table:
    return pa.table([pa.array(column, from_pandas=True) for column in X.T], names)


def of_matrix(X: Any) -> pa.Table:
    """A number column for each of its own."""
    if sparse.issparse(X):
        if (zeros := X.shape[0] * X.shape[1] - X.nnz) > _MOST_ZEROS:
            raise ValueError(
                f"With sample_weight, a sparse matrix is made dense. This one has {zeros} zeros, and the "
                f"limit is {_MOST_ZEROS}. Use class_weight, or fewer rows or columns."
            )
        X = X.toarray()
    return of_array(X.astype(np.float64, copy=False), [f"x{at}" for at in range(X.shape[1])])


def of_texts(X: Any) -> pa.Table:
    """From a series, or from a frame or an array of one column."""
    cells = np.asarray(X, object)
    if cells.ndim == 0 or cells.size != len(cells):
        raise ValueError("The model was fitted on texts. Give a list or a series of them, even for one.")
    return of_array(cells.reshape(-1, 1), [TEXT_COLUMN])


def for_training(table: Any, labels: np.ndarray, weights: np.ndarray | None) -> tuple[pa.Table, Json]:
    """With the labels and weights as columns, and the fields of a spec that name those."""
    labelled = with_labels(table, labels)
    assert labelled
    table, target = labelled
    if weights is None:
        return table, {"target": target}
    weight = "sample_weight"
    while weight in table.column_names:
        weight += "_"
    return table.append_column(weight, pa.array(weights)), {"target": target, "weight": weight}
