"""A vector column is one feature for each entry.

The entries share one divisor, so that distances and angles between vectors keep their proportions.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from riskmin.service.data.cells import vectors
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.features.batches import Batches
from riskmin.service.data.features.columns.group import MISSING_LEVEL
from riskmin.service.data.features.columns.numeric import Numeric
from riskmin.service.data.features.instances import as_floats, as_strings, fault, places
from riskmin.service.data.features.moments import means
from riskmin.service.data.features.parts import ColumnPart
from riskmin.service.data.features.source import Input, Training
from riskmin.service.data.matrices import Rows, spans, take
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, TooLarge
from riskmin.solvers.core.results import Notice
from riskmin.solvers.graph.features import GraphBlock
from riskmin.solvers.graph.values import Value, op

_MOST_ENTRIES = 2**27  # a missing vector takes a few bytes to send, and as much memory as any other


class Vectors(Numeric):
    def learn(self, training: Training) -> Self:
        def learnt(column: Input) -> Input:
            if not training.wanted.one_hot:  # a model that takes the codes of levels takes NaN too
                return replace(column, means=[np.nan] * column.length)
            batches = Batches.of(training.dataset.vectors(column.name), training.rows)
            fills, lacks = means(batches, training.weights)
            flagged = (
                training.wanted.flags_missing
                and bool(lacks.all())
                and any(batches.each(lambda values, _: np.isnan(values).all(axis=1).any()))
            )
            return replace(column, means=fills.tolist(), missing_level=flagged)

        return replace(self, inputs=[learnt(column) for column in self.inputs])

    def read_dataset(self, dataset: TableDataset, rows: Rows, warnings: list[Notice]) -> np.ndarray:
        return self._joined([_of_dataset(column, dataset, rows) for column in self.inputs], warnings)

    def read_instances(self, rows: list[list[Any]], warnings: list[Notice]) -> np.ndarray:
        columns = [self._of_cells(each, [row[at] for row in rows]) for at, each in enumerate(self.inputs)]
        return self._joined(columns, warnings)

    def _joined(self, columns: list[np.ndarray], warnings: list[Notice]) -> np.ndarray:
        lacks = (
            np.isnan(values).any(axis=1) if column.every_entry else np.isnan(values).all(axis=1)
            for column, values in zip(self.inputs, columns, strict=True)
        )
        warnings += self.lacking([int(rows.sum()) for rows in lacks])
        return np.hstack(columns, dtype=np.float64)

    def _mark_missing(self, values: np.ndarray) -> None:
        for column, span in zip(self.inputs, spans(self.widths), strict=True):
            if column.missing_level:  # a vector is missing only if all its entries are
                values[:, span.stop - 1] = np.where(np.isnan(values[:, span]).all(axis=1), np.nan, 0.0)

    def to_onnx(self, cells: list[Value]) -> list[GraphBlock]:
        blocks = []
        for column, values, span in zip(self.inputs, cells, spans(self.widths), strict=True):
            features, missing = np.arange(span.start, span.stop), op("IsNaN", values)
            entries = features[: column.length]
            blocks.append(GraphBlock(entries, op("Where", missing, self.fill[entries], values)))
            if column.missing_level:
                blocks.append(GraphBlock(features[-1:], op("ReduceMin", missing.cast(np.float64), [1])))
        return blocks

    def read_entries(self, dataset: TableDataset, rows: Rows, entries: slice) -> np.ndarray:
        start, stop, _ = entries.indices(sum(self.lengths))
        parts = [
            take(dataset.vectors(column.name)[:, max(start - span.start, 0) : stop - span.start], rows)
            for column, span in zip(self.inputs, spans(self.lengths), strict=True)
            if start < span.stop and span.start < stop
        ]
        return np.hstack(parts, dtype=np.float64)

    def divisors(self, own: np.ndarray, constant: np.ndarray) -> np.ndarray:
        """The root mean square of a column's, in which a constant entry counts as 0."""
        spreads, shared = np.where(constant, 0.0, own), own.copy()
        for column, entries in zip(self.inputs, spans(self.lengths), strict=True):
            shared[entries] = np.hypot.reduce(spreads[entries] / np.sqrt(column.length)) or own[entries]
        return shared

    def feature_levels(self, column: int, features: np.ndarray) -> pa.Array:
        length = self.inputs[column].length
        return pa.array(
            [str(each) if each < length else MISSING_LEVEL for each in features], pa.large_string()
        )

    def parts(self, column: int) -> list[ColumnPart]:
        """A flag counts as one more entry, which is 1 if all the others are missing, and else 0."""
        own = self.inputs[column]
        entries = [ColumnPart(str(at), at, 1, fill) for at, fill in enumerate(own.means)]
        return entries + [ColumnPart(MISSING_LEVEL, own.length, 1, None, span=(0.0, 1.0))] * own.missing_level

    def _of_cells(self, column: Input, cells: list[Any]) -> np.ndarray:
        field = f"field {show(column.name)}"
        if all(isinstance(cell, list) for cell in cells):
            values = np.empty((len(cells), column.length))
        else:
            for position, cell in enumerate(cells):
                if not isinstance(cell, list | str | None):
                    raise fault(position, f", {field}: {show(cell)} is not an array of numbers")
            others = [None if isinstance(cell, list) else cell for cell in cells]
            text = as_strings(others, column.name, self.conventions.missing_values)
            values = _of_text(column, text, places(column.name))
        for position, cell in enumerate(cells):
            if isinstance(cell, list):
                if len(cell) != column.length:
                    problem = f"the array has {len(cell)} numbers, and the model takes {column.length}"
                    raise fault(position, f", {field}: {problem}")
                values[position] = as_floats([cell], lambda at: f"{field}[{at}]", position, nullable=True)
        return values


def _of_dataset(column: Input, dataset: TableDataset, rows: Rows) -> np.ndarray:
    own = dataset.column(column.name, "column")
    if own.type != "vector" or own.missing == dataset.rows:
        return _of_text(column, dataset.text(own.name, rows), dataset.places(own.name, rows))
    if dataset.length(own) != column.length:
        raise InvalidInput(
            "not_a_vector",
            f"Column {show(own.name)} has vectors of {dataset.length(own)} numbers, and the model takes "
            f"{column.length}.",
        )
    return dataset.vectors(own.name, rows)


def _of_text(column: Input, text: pa.Array, place: Callable[[int], str]) -> np.ndarray:
    if len(text) * column.length > _MOST_ENTRIES:
        raise TooLarge(
            "too_many_vectors",
            f"Column {show(column.name)} has vectors that are missing or were not read as such. The limit is "
            f"then {_MOST_ENTRIES // column.length} rows at a time. Send fewer.",
        )
    return vectors.read(text, place, Limits(columns=column.length), column.length)
