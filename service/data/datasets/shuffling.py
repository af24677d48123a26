"""Some rows of a dataset, and their features with one column's shuffled."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy import sparse

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.matrices import Features, csr


def of_rows(dataset: Dataset, rows: np.ndarray) -> Dataset:
    """Only to be encoded: it has no labels or empty rows."""
    if isinstance(dataset, TableDataset):
        cells, parsed = (_taken(table, rows) for table in (dataset.cells, dataset.parsed))
        return replace(dataset, cells=cells, parsed=parsed, lines=dataset.lines[rows])
    return replace(dataset, values=dataset.values[rows], labels=None)


def _taken(table: pa.Table, rows: np.ndarray) -> pa.Table:
    return table.take(rows).combine_chunks() if table.num_columns else table


def shuffled(values: Features, features: np.ndarray, order: np.ndarray) -> Features:
    """Each row gets these features from the row that `order` has in its place. Stored zeros stay stored."""
    if isinstance(values, np.ndarray):
        values = values.copy()
        values[:, features] = values[np.ix_(order, features)]
        return values
    entries = values.tocoo()
    rows = np.where(np.isin(entries.col, features), np.argsort(order)[entries.row], entries.row)
    moved = sparse.csr_array((entries.data, (rows, entries.col)), entries.shape)
    return csr(moved.data, moved.indices, moved.indptr, values.shape[1])
