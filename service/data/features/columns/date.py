"""A date column is a number column that is read differently: as days since 1970.

New rows come after those of training, and no trend is known to go on. So a date counts as the nearest in the
span that training saw.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from riskmin.service.data.datasets.table_dataset import TableDataset, require_dates
from riskmin.service.data.features.columns.number import Numbers
from riskmin.service.data.features.instances import as_strings, places
from riskmin.service.data.features.parts import DAYS, ColumnPart
from riskmin.service.data.features.source import Input, Training
from riskmin.service.data.matrices import Rows, take
from riskmin.service.data.messages import show
from riskmin.solvers.core.results import Notice
from riskmin.solvers.graph.features import GraphBlock
from riskmin.solvers.graph.values import Value, op

_FAR = 3.0  # spans beyond its end, from where a date may be a mistake


class Dates(Numbers):
    def learn(self, training: Training) -> Self:
        def spanned(column: Input) -> Input:
            days = training.dataset.days(column.name, training.rows, column.date_order)
            known = days[~np.isnan(days)]
            return replace(column, span=(float(known.min()), float(known.max())) if len(known) else None)

        learnt = super().learn(training)
        return replace(learnt, inputs=list(map(spanned, learnt.inputs)))

    def read_dataset(self, dataset: TableDataset, rows: Rows, warnings: list[Notice]) -> np.ndarray:
        days = np.column_stack([dataset.days(column.name, rows, column.date_order) for column in self.inputs])
        warnings += self._far_off(days, lambda row: f"Line {take(dataset.lines, rows)[row]}")
        return self._counted(days, warnings)

    def read_instances(self, rows: list[list[Any]], warnings: list[Notice]) -> np.ndarray:
        days = np.column_stack([self._days(rows, at) for at in range(len(self.inputs))])
        warnings += self._far_off(days, "instances[{}]".format)
        return self._counted(days, warnings)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return super().encode(values.clip(*self._spans))

    def to_onnx(self, cells: list[Value]) -> list[GraphBlock]:
        def within(cell: Value, first: float, last: float) -> Value:
            return op("Where", cell < first, first, op("Where", cell > last, last, cell))  # NaN stays

        spanned = zip(cells, self.inputs, strict=True)
        return super().to_onnx(
            [within(cell, *column.span) if column.span else cell for cell, column in spanned]
        )

    def parts(self, column: int) -> list[ColumnPart]:
        return [
            each._replace(name=DAYS, span=tuple(self._spans[:, column])) for each in super().parts(column)
        ]

    def arrays(self) -> dict[str, np.ndarray]:
        return {"date_spans": self._spans.T}

    @cached_property
    def _spans(self) -> np.ndarray:
        return np.array([column.span or (-np.inf, np.inf) for column in self.inputs]).T

    def _far_off(self, days: np.ndarray, place: Callable[[int], str]) -> Iterator[Notice]:
        first, last = self._spans
        is_far = np.abs(days - days.clip(first, last)) > np.where(last > first, _FAR * (last - first), np.inf)
        for at in np.flatnonzero(is_far.any(axis=0)):
            name = self.inputs[at].name
            message = (
                f"{place(int(is_far[:, at].argmax()))}, column {show(name)}: the date lies far outside those "
                "that training saw, and counts as the nearest of them."
            )
            yield Notice("out_of_range", message, about=name)

    @cached_property
    def _missing_codes(self) -> np.ndarray:
        """A code such as -999 stands for a number. As a count of days it is a real date."""
        return np.zeros(0)

    def _days(self, rows: list[list[Any]], at: int) -> np.ndarray:
        column = self.inputs[at]
        text = as_strings([row[at] for row in rows], column.name, self.conventions.missing_values)
        return require_dates(text, column.date_order, places(column.name)).days
