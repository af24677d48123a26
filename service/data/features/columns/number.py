"""A number column is one feature. A missing number becomes the column's mean in training."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from service.data.cells import missing_codes
from service.data.dataset import TableDataset
from service.data.features.columns.group import ColumnGroup, TrainingRows
from service.data.features.instances import as_floats
from service.data.features.scaling import moments
from service.data.matrices import Rows, take
from service.data.messages import show
from solvers.core.results import Notice


class Numbers(ColumnGroup[np.ndarray]):
    """Values are rows x columns of float64, with NaN for a missing cell."""

    standardised = True

    def learn(self, training: TrainingRows) -> Self:
        if training.one_hot:
            fills = _means(self.read_dataset(training.dataset, training.rows, []), training.weights).tolist()
        else:  # a model that takes the codes of levels takes NaN too
            fills = [np.nan] * len(self.inputs)
        inputs = [replace(column, fill=fill) for column, fill in zip(self.inputs, fills, strict=True)]
        return replace(self, inputs=inputs)

    def read_dataset(self, dataset: TableDataset, rows: Rows, warnings: list[Notice]) -> np.ndarray:
        values = np.empty((len(take(dataset.lines, rows)), len(self.inputs)))
        for at, column in enumerate(self.inputs):
            values[:, at] = dataset.numbers(column.name, rows)
        return self._without_missing_codes(values)

    def read_instances(self, rows: list[list[Any]], warnings: list[Notice]) -> np.ndarray:
        values = as_floats(rows, self._field, nullable=True).reshape(len(rows), len(self.inputs))
        return self._without_missing_codes(values)

    def encode(self, values: np.ndarray) -> np.ndarray:
        np.copyto(values, self.fill, where=np.isnan(values))
        return values

    def _field(self, column: int) -> str:
        return f"field {show(self.inputs[column].name)}"

    def _without_missing_codes(self, values: np.ndarray) -> np.ndarray:
        if len(self._missing_codes):
            values[np.isin(values, self._missing_codes)] = np.nan
        return values

    @cached_property
    def _missing_codes(self) -> np.ndarray:
        return missing_codes(self.missing_values)


def _means(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's weighted mean over the values that it has, or 0 if it has none."""
    missing = np.isnan(values)
    means = moments(np.where(missing, 0.0, values), weights)[0]
    for at in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
        present = ~missing[:, at]
        means[at] = moments(values[present, at, None], weights[present])[0][0]
    return means
