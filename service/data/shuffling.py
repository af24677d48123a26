"""Some rows of a dataset, and the same rows with one column shuffled."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy import sparse

from service.data.dataset import Dataset
from service.data.matrices import csr
from service.data.table_dataset import TableDataset


def of_rows(dataset: Dataset, rows: np.ndarray) -> Dataset:
    """Only to be encoded: it has no labels or empty rows."""
    if isinstance(dataset, TableDataset):
        cells, parsed = (_taken(table, rows) for table in (dataset.cells, dataset.parsed))
        return replace(dataset, cells=cells, parsed=parsed, lines=dataset.lines[rows])
    return replace(dataset, values=dataset.values[rows], labels=None)


def _taken(table: pa.Table, rows: np.ndarray) -> pa.Table:
    return table.take(rows).combine_chunks() if table.num_columns else table


def shuffled(dataset: Dataset, column: str | int, order: np.ndarray) -> Dataset:
    """Each row gets the cell of the row that `order` has in its place."""
    if isinstance(dataset, TableDataset):
        if (found := dataset.find(str(column))) is None:  # a nested object that is null in every row
            return dataset
        cells, parsed = (_reordered(table, found.name, order) for table in (dataset.cells, dataset.parsed))
        return replace(dataset, cells=cells, parsed=parsed)
    if (column := int(column)) >= dataset.width:  # a sparse file ends at its last entry
        return dataset
    if isinstance(dataset.values, np.ndarray):
        values = dataset.values.copy()
        values[:, column] = values[order, column]
        return replace(dataset, values=values)
    entries = dataset.values.tocoo()
    rows = np.where(entries.col == column, np.argsort(order)[entries.row], entries.row)
    moved = sparse.csr_array((entries.data, (rows, entries.col)), entries.shape)
    return replace(dataset, values=csr(moved.data, moved.indices, moved.indptr, dataset.width))


def _reordered(table: pa.Table, name: str, order: np.ndarray) -> pa.Table:
    at = table.schema.get_field_index(name)
    return table if at < 0 else table.set_column(at, name, table[name].chunk(0).take(order))
