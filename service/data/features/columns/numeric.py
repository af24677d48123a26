"""What the column types have in common whose features are numbers, to which a `scale` applies."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.features.batches import Batches, listed
from riskmin.service.data.features.columns.group import ColumnGroup
from riskmin.service.data.matrices import Rows


class Numeric(ColumnGroup[np.ndarray]):
    """Values are rows x entries of float64, column after column, with NaN for what is missing.

    A missing entry becomes its mean in training. If the spec asks, a column that had missing cells in
    training is followed by a flag: a feature that is 1 for those.
    """

    @abstractmethod
    def read_entries(self, dataset: TableDataset, rows: Rows, entries: slice) -> np.ndarray:
        """Of its training table: a new array with some columns of the values."""

    def batches(self, dataset: TableDataset, rows: Rows, filled: bool = True) -> Batches:
        """Likewise, all of them. Once they are `filled`, they are the features but for the flags."""
        fill = np.delete(self.fill, self.flags) if filled else None

        def read(some: Rows, entries: slice) -> np.ndarray:
            values = self.read_entries(dataset, some, entries)
            if fill is not None:
                np.copyto(values, fill[entries], where=np.isnan(values))
            return values

        return Batches(read, listed(rows, dataset.rows), sum(self.lengths))

    def encode(self, values: np.ndarray) -> np.ndarray:
        if len(self.flags):
            values = np.repeat(values, self._copies, axis=1)
            self._mark_missing(values)
        np.copyto(values, self.fill, where=np.isnan(values))
        return values

    def _mark_missing(self, values: np.ndarray) -> None:
        """Each flag is a copy of the entry before it. Where that is NaN it stays so, and is filled with 1."""
        values[:, self.flags] *= 0.0

    def series(self, dataset: TableDataset, rows: Rows) -> np.ndarray:
        return self.read_dataset(dataset, rows, [])

    def divisors(self, own: np.ndarray, constant: np.ndarray) -> np.ndarray:
        """What the entries are divided by, given what would suit each on its `own`."""
        return own

    @property
    def widths(self) -> list[int]:
        return [column.length + column.missing_level for column in self.inputs]

    @cached_property
    def fill(self) -> np.ndarray:
        """By feature: what a missing cell becomes."""
        fills = ([*(each.means or [each.fill]), *[1.0] * each.missing_level] for each in self.inputs)
        return np.array([fill for own in fills for fill in own])

    @cached_property
    def flags(self) -> np.ndarray:
        return np.cumsum(self.widths)[[column.missing_level for column in self.inputs]] - 1

    @cached_property
    def _copies(self) -> np.ndarray:
        """By entry: two of one that a flag follows."""
        return 1 + np.isin(np.arange(sum(self.lengths)), self.flags - np.arange(len(self.flags)) - 1)
