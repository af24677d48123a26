"""A date column is a number column that is read differently: as days since 1970."""

from functools import cached_property
from typing import Any

import numpy as np

from service.data.features.columns.number import Numbers
from service.data.features.instances import as_strings
from service.data.matrices import Rows
from service.data.messages import show
from service.data.table_dataset import TableDataset, require_dates
from solvers.core.results import Notice


class Dates(Numbers):
    def read_dataset(self, dataset: TableDataset, rows: Rows, warnings: list[Notice]) -> np.ndarray:
        return np.column_stack([dataset.days(column.name, rows, column.date_order) for column in self.inputs])

    def read_instances(self, rows: list[list[Any]], warnings: list[Notice]) -> np.ndarray:
        return np.column_stack([self._days(rows, at) for at in range(len(self.inputs))])

    @cached_property
    def _missing_codes(self) -> np.ndarray:
        """A code such as -999 stands for a number. As a count of days it is a real date."""
        return np.zeros(0)

    def _days(self, rows: list[list[Any]], at: int) -> np.ndarray:
        column = self.inputs[at]
        text = as_strings([row[at] for row in rows], column.name, self.conventions.missing_values)
        return require_dates(
            text, column.date_order, lambda row: f"instances[{row}], field {show(column.name)}"
        ).days
