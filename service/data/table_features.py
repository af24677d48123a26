"""The unscaled features of a table: one for a number column, and one for each level of a category."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.data import scaling
from service.data.dataset import Column, ColumnType, Dataset, TableDataset
from service.data.instances import as_floats, fault, wrong_width
from service.data.levels import Label, Levels
from service.data.matrices import Features, Rows, csr, prefers_sparse, take
from service.data.messages import show, show_all
from service.data.scaling import Scaling
from service.errors import InvalidInput
from solvers.results import Notice

MISSING_LEVEL = "(missing)"
NO_LEVEL = -1


@dataclass(frozen=True)
class Input:
    """A column that the model reads."""

    name: str
    type: ColumnType
    fill: float = 0.0  # stands in for a missing number
    levels: Sequence[str] = ()
    missing_level: bool = False  # one more level, after the others
    coded: bool = False  # as one feature that holds the level's position, and not one for each level

    @property
    def width(self) -> int:
        return 1 if self.type == "number" or self.coded else len(self.levels) + self.missing_level

    @cached_property
    def known(self) -> Levels:
        return Levels(self.levels)


class TableFeatures:
    def __init__(self, inputs: list[Input], missing_values: list[str]) -> None:
        self.inputs = inputs
        self.missing_values = missing_values
        self._names = [column.name for column in inputs]
        ends = np.cumsum([column.width for column in inputs])
        self._starts = np.r_[0, ends[:-1]]
        self.width = int(ends[-1])
        # Positions in `inputs`.
        self._numbers = [at for at, column in enumerate(inputs) if column.type == "number"]
        self._categories = [at for at, column in enumerate(inputs) if column.type == "category"]
        self._fill = np.array([inputs[at].fill for at in self._numbers])

    @classmethod
    def learn(
        cls, dataset: TableDataset, columns: list[Column], rows: Rows, weights: np.ndarray, one_hot: bool
    ) -> "TableFeatures":
        names = [column.name for column in columns if column.type == "number"]
        fills = dict(zip(names, _means(_number_block(dataset, names, rows), weights), strict=True))
        inputs = []
        for name, kind, _ in columns:
            if kind == "number":
                inputs.append(Input(name, kind, fill=float(fills[name]) if one_hot else np.nan))
            else:
                text = _text(dataset, name, rows)
                levels = pc.unique(text).drop_null().sort().to_pylist()
                inputs.append(
                    Input(name, kind, levels=levels, missing_level=text.null_count > 0, coded=not one_hot)
                )
        return cls(inputs, dataset.missing_values)

    def learn_scaling(
        self, dataset: TableDataset, rows: Rows, weights: np.ndarray, scale: str, centre: bool
    ) -> Scaling:
        if scale == "standard":
            offset, divisor = scaling.standard(self._filled_numbers(dataset, rows), weights, centre)
            return Scaling(scale, self._spread(offset, 0.0), self._spread(divisor, 1.0))
        if scale == "global":
            largest = scaling.largest_magnitude(self._filled_numbers(dataset, rows))
            return Scaling.uniform(scale, max(largest, 1.0 if self._categories else 0.0) or 1.0)
        return Scaling.uniform(scale)

    @property
    def fill(self) -> np.ndarray:
        return self._spread(self._fill, 0.0)

    def describe(self, feature: int) -> tuple[str, str | None]:
        at = int(np.searchsorted(self._starts, feature, side="right")) - 1
        column, level = self.inputs[at], feature - self._starts[at]
        if column.type == "number" or column.coded:
            return column.name, None
        return column.name, column.levels[level] if level < len(column.levels) else MISSING_LEVEL

    def from_dataset(self, dataset: Dataset, rows: Rows) -> tuple[Features, list[Notice]]:
        if not isinstance(dataset, TableDataset):
            raise InvalidInput(
                "wrong_kind", "The model was trained on a table, and this dataset is a matrix."
            )
        for name in self._names:
            dataset.column(name, "The model's inputs")
        warnings: list[Notice] = []
        codes = []
        for at in self._categories:
            text = _text(dataset, self._names[at], rows).dictionary_encode(null_encoding="encode")
            found = self._codes(self.inputs[at], text.dictionary.to_pylist(), warnings)
            codes.append(np.array(found, np.int64)[text.indices.to_numpy()])
        return self._assemble(self._filled_numbers(dataset, rows), codes), warnings

    def from_instances(self, instances: list[Any]) -> tuple[Features, list[Notice]]:
        rows = [self._cells(instance, position) for position, instance in enumerate(instances)]
        warnings: list[Notice] = []
        codes = [self._codes(self.inputs[at], self._labels(rows, at), warnings) for at in self._categories]
        if codes:
            rows = [[row[at] for at in self._numbers] for row in rows]
        numbers = as_floats(rows, self._number_field, self._fill).reshape(len(rows), len(self._numbers))
        return self._assemble(numbers, codes), warnings

    def _assemble(self, numbers: np.ndarray, codes: Sequence[Any]) -> Features:
        """Lay numbers and level codes out in column order. CSR stores every number, ready for centring."""
        if not self._categories:
            return numbers
        rows = len(numbers)
        levels = np.zeros((rows, len(self.inputs)), np.int32)
        levels[:, self._categories] = np.transpose(codes)
        values = np.ones(levels.shape)
        values[:, self._numbers] = numbers
        if self.inputs[self._categories[0]].coded:
            values[:, self._categories] = levels[:, self._categories]
            return values
        stored = levels != NO_LEVEL
        features = (levels + self._starts)[stored]
        if prefers_sparse(levels.size, rows, self.width):
            return csr(values[stored], features, np.r_[0, stored.sum(axis=1).cumsum()], self.width)
        dense = np.zeros((rows, self.width))
        dense[stored.nonzero()[0], features] = values[stored]
        return dense

    def _codes(self, column: Input, values: list[Label | None], warnings: list[Notice]) -> list[int]:
        codes, unseen = [], {}
        for value in values:
            code = None if value is None else column.known.find(value)
            if code is None:
                if value is None or (isinstance(value, str) and value.strip() in self.missing_values):
                    code = len(column.levels) if column.missing_level else NO_LEVEL
                else:
                    code = unseen[value] = NO_LEVEL
            codes.append(code)
        if unseen:
            message = (
                f"Column {show(column.name)} has values that training never saw, which count as none of "
                f"the known ones: {show_all(list(unseen))}."
            )
            warnings.append(Notice("unseen_category", message))
        return codes

    def _cells(self, instance: Any, position: int) -> list[Any]:
        if isinstance(instance, dict):
            try:
                return [instance[name] for name in self._names]
            except KeyError:
                absent = show_all([name for name in self._names if name not in instance])
                raise fault(position, f" lacks {absent}. Give null for a missing value") from None
        if not isinstance(instance, list):
            raise fault(position, " must be an object by column name, or an array in the order of the inputs")
        if len(instance) != len(self._names):
            raise wrong_width(position, len(instance), len(self._names))
        return instance

    def _labels(self, rows: list[list[Any]], at: int) -> list[Label | None]:
        values = [row[at] for row in rows]
        for position, value in enumerate(values):
            if isinstance(value, list | dict) or (isinstance(value, float) and not np.isfinite(value)):
                raise fault(position, f", field {show(self._names[at])}: {show(value)} is not a category")
        return values

    def _number_field(self, number: int) -> str:
        return f"field {show(self._names[self._numbers[number]])}"

    def _filled_numbers(self, dataset: TableDataset, rows: Rows) -> np.ndarray:
        numbers = _number_block(dataset, [self._names[at] for at in self._numbers], rows)
        np.copyto(numbers, self._fill, where=np.isnan(numbers))
        return numbers

    def _spread(self, of_numbers: np.ndarray, of_levels: float) -> np.ndarray:
        """One value a feature, from one value a number column."""
        values = np.full(self.width, of_levels)
        values[self._starts[self._numbers]] = of_numbers
        return values


def _text(dataset: TableDataset, name: str, rows: Rows) -> pa.Array:
    text = dataset.text(name)
    return text.take(np.arange(len(text))[rows]) if isinstance(rows, np.ndarray) else take(text, rows)


def _number_block(dataset: TableDataset, names: list[str], rows: Rows) -> np.ndarray:
    block = np.empty((len(take(dataset.lines, rows)), len(names)))
    for at, name in enumerate(names):
        block[:, at] = take(dataset.numbers(name), rows)
    return block


def _means(numbers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's weighted mean over the values that it has, or 0 if it has none."""
    missing = np.isnan(numbers)
    means = scaling.moments(np.where(missing, 0.0, numbers), weights)[0]
    for at in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
        present = ~missing[:, at]
        means[at] = scaling.moments(numbers[present, at, None], weights[present])[0][0]
    return means
