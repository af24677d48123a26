"""A table's column as the units or the times of a `Split`."""

import numpy as np

from riskmin.service.data.cells.numbers import EXACT_INTEGERS
from riskmin.service.data.datasets.table_dataset import Column, TableDataset


def units_of(table: TableDataset, column: Column) -> np.ndarray:
    """A row without a value is a unit of its own."""
    if column.type == "number" and not (np.abs(table.numbers(column.name)) >= EXACT_INTEGERS).any():
        return np.unique(table.numbers(column.name), return_inverse=True, equal_nan=False)[1]
    cells, places = table.coded(column.name)
    is_missing = np.array([cell is None for cell in cells])[places]
    return np.where(is_missing, len(cells) + np.arange(table.rows), places)


def times_of(table: TableDataset, column: Column) -> np.ndarray:
    """A row without a time comes first, and so is never held out."""
    times = table.numbers(column.name) if column.type == "number" else table.days(column.name, None, None)
    return np.where(np.isnan(times), -np.inf, times)
