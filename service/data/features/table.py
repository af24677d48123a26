"""The unscaled features of a table: one for a number or a date, and one for each level or n-gram."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from service.data.cells import missing_codes
from service.data.dataset import Column, ColumnType, Dataset, TableDataset, require_dates
from service.data.features import scaling
from service.data.features.instances import as_floats, fault, wrong_width
from service.data.features.scaling import Scaling
from service.data.levels import Label, Levels
from service.data.matrices import Features, Rows, csr, prefers_sparse, take
from service.data.messages import show, show_all
from service.data.options import TextOptions
from service.data.text.vocabulary import Vocabulary
from service.errors import InvalidInput
from solvers.core.results import Notice

MISSING_LEVEL = "(missing)"
NO_LEVEL = -1
_MEASURED = ("number", "date")


@dataclass(frozen=True)
class Input:
    """A column that the model reads."""

    name: str
    type: ColumnType
    fill: float = 0.0  # stands in for a missing number
    levels: Sequence[str] = ()
    missing_level: bool = False  # one more level, after the others
    coded: bool = False  # as one feature that holds the level's position, and not one for each level
    date_order: str | None = None

    @property
    def width(self) -> int:
        """Not counting a text's n-grams."""
        return 1 if self.type in _MEASURED or self.coded else len(self.levels) + self.missing_level

    @cached_property
    def known(self) -> Levels:
        return Levels(self.levels)


class TableFeatures:
    """Features follow the columns' order, except that all n-grams come last."""

    def __init__(
        self, inputs: list[Input], missing_values: list[str], vocabularies: Sequence[Vocabulary] = ()
    ) -> None:
        self.inputs, self.missing_values, self.vocabularies = inputs, missing_values, vocabularies
        self._names = [column.name for column in inputs]
        # Positions in `inputs`.
        self._numbers = [at for at, column in enumerate(inputs) if column.type in _MEASURED]
        self._measured = [inputs[at] for at in self._numbers]
        self._dates = [at for at in self._numbers if inputs[at].type == "date"]
        self._categories = [at for at, column in enumerate(inputs) if column.type in ("category", "boolean")]
        self._vocabularies = dict(
            zip((at for at, each in enumerate(inputs) if each.type == "text"), vocabularies, strict=False)
        )
        self._order = [*sorted(self._numbers + self._categories), *self._vocabularies]
        widths = [self._vocabularies.get(at, inputs[at]).width for at in self._order]
        self._ends = np.cumsum([0, *widths])[1:]
        self.starts = np.zeros(len(inputs), np.int64)
        self.starts[self._order] = self._ends - widths
        self.width = sum(widths)
        self._fill = np.array([inputs[at].fill for at in self._numbers])
        # New rows need not have been read with the training data's options.
        self._missing, self._missing_codes = Levels(missing_values), missing_codes(missing_values)

    @classmethod
    def learn(
        cls,
        dataset: TableDataset,
        columns: list[Column],
        rows: Rows,
        weights: np.ndarray,
        one_hot: bool,
        options: TextOptions,
    ) -> "TableFeatures":
        measured = [
            Input(name, kind, date_order=dataset.date_orders.get(name))
            for name, kind, _ in columns
            if kind in _MEASURED
        ]
        numbers = _number_block(dataset, measured, rows)
        _blank_codes(numbers, measured, missing_codes(dataset.missing_values))
        fills = _means(numbers, weights).tolist()
        inputs = {
            each.name: replace(each, fill=fill if one_hot else np.nan)
            for each, fill in zip(measured, fills, strict=True)
        }
        vocabularies = []
        for name, kind, _ in columns:
            if kind == "text":
                inputs[name] = Input(name, kind)
                vocabularies.append(Vocabulary.learn(dataset.text(name, rows), weights, options))
            elif kind not in _MEASURED:
                text = dataset.text(name, rows)
                levels = pc.unique(text).drop_null().sort().to_pylist()
                inputs[name] = Input(
                    name, kind, levels=levels, missing_level=text.null_count > 0, coded=not one_hot
                )
        learnt = cls([inputs[column.name] for column in columns], dataset.missing_values, vocabularies)
        if not learnt.width:
            raise InvalidInput(
                "no_features", "No word of two or more letters is in `text.min_count` rows of the text."
            )
        return learnt

    def learn_scaling(
        self, dataset: TableDataset, rows: Rows, weights: np.ndarray, scale: str, centre: bool
    ) -> Scaling:
        if scale == "standard" and self._numbers:
            offset, divisor = scaling.standard(self._filled_numbers(dataset, rows), weights, centre)
            return Scaling(scale, self._spread(offset, 0.0), self._spread(divisor, 1.0))
        if scale == "global":
            largest = scaling.largest_magnitude(self._filled_numbers(dataset, rows))
            return Scaling.uniform(scale, max(largest, float(len(self._numbers) < len(self.inputs))) or 1.0)
        return Scaling.uniform(scale)

    @property
    def fill(self) -> np.ndarray:
        return self._spread(self._fill, 0.0) if self._numbers else np.array(0.0)

    def describe(self, features: np.ndarray) -> tuple[pa.Array, pa.Array]:
        """Each feature's column, and its level or n-gram if it has one."""
        owners = np.array(self._order)[np.searchsorted(self._ends, features, side="right")]
        order = np.argsort(owners, kind="stable")
        distinct, firsts = np.unique(owners[order], return_index=True)
        levels = [pa.nulls(0, pa.large_string())]
        for at, own in zip(distinct.tolist(), np.split(features[order], firsts[1:]), strict=False):
            column, own = self.inputs[at], own - self.starts[at]
            if at in self._vocabularies:
                levels.append(self._vocabularies[at].names(own))
            elif column.type in _MEASURED or column.coded:
                levels.append(pa.nulls(len(own), pa.large_string()))
            else:
                names = [
                    column.levels[level] if level < len(column.levels) else MISSING_LEVEL for level in own
                ]
                levels.append(pa.array(names, pa.large_string()))
        return pa.array(self._names, pa.large_string()).take(owners), pa.concat_arrays(levels).take(
            np.argsort(order)
        )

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
            column = self.inputs[at]
            if not dataset.has_text(column.name) and column.known.need_spelling:
                raise InvalidInput(
                    "bad_type",
                    f"Column {show(column.name)} was read as numbers, and the model tells levels such "
                    "as 1.1 and 1.10 apart. Upload the file with `like` or `types`.",
                )
            text = dataset.text(column.name, rows).dictionary_encode(null_encoding="encode")
            found = self._codes(column, text.dictionary.to_pylist(), warnings)
            codes.append(np.array(found, np.int64)[text.indices.to_numpy()])
        texts = [dataset.text(self._names[at], rows) for at in self._vocabularies]
        return self._with_text(self._assemble(self._filled_numbers(dataset, rows), codes), texts), warnings

    def from_instances(self, instances: list[Any]) -> tuple[Features, list[Notice]]:
        rows = [self._cells(instance, position) for position, instance in enumerate(instances)]
        warnings: list[Notice] = []
        codes = [self._codes(self.inputs[at], self._labels(rows, at), warnings) for at in self._categories]
        texts = [self._strings(rows, at) for at in self._vocabularies]
        days = {at: self._days(rows, at) for at in self._dates}
        if len(self._numbers) - len(days) < len(self.inputs):
            rows = [
                [days[at][index] if at in days else row[at] for at in self._numbers]
                for index, row in enumerate(rows)
            ]
        numbers = as_floats(rows, self._number_field, nullable=True).reshape(len(rows), len(self._numbers))
        return self._with_text(self._assemble(self._filled(numbers), codes), texts), warnings

    def _strings(self, rows: list[list[Any]], at: int) -> pa.Array:
        for position, row in enumerate(rows):
            if not isinstance(row[at], str | None):
                raise fault(position, f", field {show(self._names[at])}: {show(row[at])} is not a string")
        cells = (row[at] and row[at].strip() for row in rows)
        return pa.array([None if cell in self.missing_values else cell for cell in cells], pa.large_string())

    def _days(self, rows: list[list[Any]], at: int) -> list[float | None]:
        name, order = show(self._names[at]), self.inputs[at].date_order
        found = require_dates(self._strings(rows, at), order, lambda row: f"instances[{row}], field {name}")
        return pa.array(found.days, from_pandas=True).to_pylist()

    def _with_text(self, others: Features, texts: list[pa.Array]) -> Features:
        if not texts:
            return others
        blocks = [
            vocabulary.vectors(text) for vocabulary, text in zip(self.vocabularies, texts, strict=False)
        ]
        height, width = others.shape
        if width and isinstance(others, np.ndarray):  # zeros too are stored, since they may be centred
            others = csr(
                others.ravel(), np.tile(np.arange(width), height), np.arange(height + 1) * width, width
            )
        blocks = [others] * bool(width) + blocks
        return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, "csr")

    def _assemble(self, numbers: np.ndarray, codes: Sequence[Any]) -> Features:
        """Lay numbers and level codes out in column order. CSR stores every number, ready for centring."""
        if not self._categories:
            return numbers
        rows, own = len(numbers), self._order[: len(self._numbers) + len(self._categories)]
        is_number, width = np.isin(own, self._numbers), int(self._ends[len(own) - 1])
        levels = np.zeros((rows, len(own)), np.int32)
        levels[:, ~is_number] = np.transpose(codes)
        values = np.ones(levels.shape)
        values[:, is_number] = numbers
        if self.inputs[self._categories[0]].coded:
            return np.where(is_number, values, levels)
        stored = levels != NO_LEVEL
        features = (levels + self.starts[own])[stored]
        if prefers_sparse(levels.size, rows, width):
            return csr(values[stored], features, np.r_[0, stored.sum(axis=1).cumsum()], width)
        dense = np.zeros((rows, width))
        dense[stored.nonzero()[0], features] = values[stored]
        return dense

    def _codes(self, column: Input, values: list[Label | None], warnings: list[Notice]) -> list[int]:
        codes, unseen = [], {}
        for value in values:
            code = None if value is None else column.known.find(value)
            if code is None:
                if value is None or self._missing.find(value) is not None:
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
        return self._filled(_number_block(dataset, self._measured, rows))

    def _filled(self, numbers: np.ndarray) -> np.ndarray:
        _blank_codes(numbers, self._measured, self._missing_codes)
        np.copyto(numbers, self._fill, where=np.isnan(numbers))
        return numbers

    def _spread(self, of_numbers: np.ndarray, of_levels: float) -> np.ndarray:
        """One value a feature, from one value a number column."""
        values = np.full(self.width, of_levels)
        values[self.starts[self._numbers]] = of_numbers
        return values


def _number_block(dataset: TableDataset, columns: list[Input], rows: Rows) -> np.ndarray:
    block = np.empty((len(take(dataset.lines, rows)), len(columns)))
    for at, column in enumerate(columns):
        is_date = column.type == "date"
        block[:, at] = (
            dataset.days(column.name, rows, column.date_order)
            if is_date
            else dataset.numbers(column.name, rows)
        )
    return block


def _blank_codes(numbers: np.ndarray, columns: list[Input], codes: np.ndarray) -> None:
    if len(codes):
        is_number = np.array([column.type == "number" for column in columns], bool)  # a date is no code
        numbers[np.isin(numbers, codes) & is_number] = np.nan


def _means(numbers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's weighted mean over the values that it has, or 0 if it has none."""
    missing = np.isnan(numbers)
    means = scaling.moments(np.where(missing, 0.0, numbers), weights)[0]
    for at in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
        present = ~missing[:, at]
        means[at] = scaling.moments(numbers[present, at, None], weights[present])[0][0]
    return means
