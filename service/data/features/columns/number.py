"""A number column is one feature."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from riskmin.service.data.cells import truths
from riskmin.service.data.cells.arrays import matches
from riskmin.service.data.cells.levels import DIGIT_TRUTHS
from riskmin.service.data.cells.missing import with_nulls
from riskmin.service.data.cells.numbers import parse_numbers
from riskmin.service.data.datasets.table_dataset import TableDataset, require_numbers
from riskmin.service.data.features import new_amounts
from riskmin.service.data.features.batches import ALL
from riskmin.service.data.features.columns.group import MISSING_LEVEL
from riskmin.service.data.features.columns.numeric import Numeric
from riskmin.service.data.features.instances import as_floats, places
from riskmin.service.data.features.moments import means
from riskmin.service.data.features.parts import ColumnPart
from riskmin.service.data.features.source import Input, Training
from riskmin.service.data.matrices import Rows, take
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice
from riskmin.solvers.graph.features import GraphBlock
from riskmin.solvers.graph.values import Value, op, side_by_side


class Numbers(Numeric):
    def learn(self, training: Training) -> Self:
        if not training.wanted.one_hot:  # a model that takes the codes of levels takes NaN too
            return replace(self, inputs=[replace(column, fill=np.nan) for column in self.inputs])
        is_complete = all(column.complete for column in self.inputs) and not len(self._missing_codes)
        if is_complete and not training.wanted.meets_new_rows:
            return self
        fills, lacks = means(self.batches(training.dataset, training.rows, filled=False), training.weights)
        learnt = zip(
            self.inputs, fills.tolist(), (lacks & training.wanted.flags_missing).tolist(), strict=True
        )
        return replace(
            self, inputs=[replace(each, fill=fill, missing_level=flag) for each, fill, flag in learnt]
        )

    def read_dataset(self, dataset: TableDataset, rows: Rows, warnings: list[Notice]) -> np.ndarray:
        values = np.empty((len(take(dataset.lines, rows)), len(self.inputs)), order="F")
        for at, column in enumerate(self.inputs):
            values[:, at] = self._of_dataset(column, dataset, rows, warnings)
        values = self._without_missing_codes(values)
        for at, name in self._shares:
            written, place = partial(dataset.written, name, rows), dataset.places(name, rows)
            warnings += new_amounts.lost_signs(name, values[:, at], written, place, self.conventions)
        return self._counted(values, warnings)

    def _of_dataset(
        self, column: Input, table: TableDataset, rows: Rows, warnings: list[Notice]
    ) -> np.ndarray:
        name = column.name
        if table.has_text(name) and table.kept(("truths", name), lambda: truths.has_words(table.text(name))):
            text = table.text(name, rows)
            text = truths.respelled(text, "0", "1", DIGIT_TRUTHS) if column.zero_or_one else text
            return require_numbers(name, text, take(table.lines, rows), table.read_as["decimal"])
        return new_amounts.of_dataset(table, name, rows, self.conventions, warnings)

    def read_instances(self, rows: list[list[Any]], warnings: list[Notice]) -> np.ndarray:
        try:
            values = as_floats(rows, self._field, nullable=True)
        except InvalidInput:  # strings are rare, so they are looked for only now
            read = self._with_plain_numbers_read(rows)
            self._read_truths(read)
            for at in sorted({at for row in read for at, cell in enumerate(row) if isinstance(cell, str)}):
                new_amounts.read_field(read, at, self.inputs[at].name, self.conventions, warnings)
            values = as_floats(read, self._field, nullable=True)
        values = self._without_missing_codes(values.reshape(len(rows), len(self.inputs)))
        for at, name in self._shares:
            written = partial(_written, rows, at)
            warnings += new_amounts.lost_signs(name, values[:, at], written, places(name), self.conventions)
        return self._counted(values, warnings)

    def _counted(self, values: np.ndarray, warnings: list[Notice]) -> np.ndarray:
        if np.count_nonzero(is_missing := np.isnan(values)):
            warnings += self.lacking(is_missing.sum(axis=0))
        return values

    def _read_truths(self, rows: list[list[Any]]) -> None:
        for at in (at for at, column in enumerate(self.inputs) if column.zero_or_one):
            for row in rows:
                if isinstance(row[at], bool | str) and (word := str(row[at]).strip().lower()) in DIGIT_TRUTHS:
                    row[at] = int(DIGIT_TRUTHS[word])

    def to_onnx(self, cells: list[Value]) -> list[GraphBlock]:
        values = side_by_side(cells)
        missing = op("IsNaN", values)
        for code in self._missing_codes.tolist():
            missing = op("Or", missing, op("Equal", values, code))
        firsts = np.cumsum(self.widths) - self.widths
        blocks = [GraphBlock(firsts, op("Where", missing, self.fill[firsts], values))]
        if len(self.flags):
            flagged = np.flatnonzero([column.missing_level for column in self.inputs])
            blocks.append(GraphBlock(self.flags, missing.columns(flagged).cast(np.float64)))
        return blocks

    def read_entries(self, dataset: TableDataset, rows: Rows, entries: slice) -> np.ndarray:
        return (self if entries == ALL else replace(self, inputs=self.inputs[entries])).series(dataset, rows)

    def feature_levels(self, column: int, features: np.ndarray) -> pa.Array:
        return pa.array([MISSING_LEVEL if feature else None for feature in features], pa.large_string())

    def parts(self, column: int) -> list[ColumnPart]:
        own = self.inputs[column]
        return [ColumnPart(None, 0, 1 + own.missing_level, own.fill)]

    def _with_plain_numbers_read(self, rows: list[list[Any]]) -> list[list[Any]]:
        """Each string as a cell of the training file would be read. One that is no number stays."""
        strings = list({cell for row in rows for cell in row if isinstance(cell, str)})
        text = pa.array([string.strip() for string in strings], pa.large_string())
        text = with_nulls(text, self.conventions.missing_values)
        values, unparsed = parse_numbers(text, self.conventions.decimal or ".")
        unread = np.isinf(values)
        unread[unparsed] = True
        if self.conventions.decimal is None:  # the model does not know what a mark meant in its file
            unread |= matches(text, "[.,]") & ~np.isnan(values)
        elif self.conventions.decimal == "." and self.conventions.decimal_guessed:  # its file had no comma
            unread |= matches(text, ",") & ~np.isnan(values)
        read = {
            string: None if np.isnan(value) else value
            for string, value, stays in zip(strings, values.tolist(), unread, strict=True)
            if not stays
        }
        # A column of amounts may have another decimal mark than the rest.
        known = [{} if column.name in self.conventions.notations else read for column in self.inputs]
        return [
            [
                own.get(cell, cell) if isinstance(cell, str) else cell
                for own, cell in zip(known, row, strict=True)
            ]
            for row in rows
        ]

    def _field(self, column: int) -> str:
        return f"field {show(self.inputs[column].name)}"

    def _without_missing_codes(self, values: np.ndarray) -> np.ndarray:
        if len(self._missing_codes):
            values[np.isin(values, self._missing_codes)] = np.nan
        return values

    @cached_property
    def _shares(self) -> list[tuple[int, str]]:
        shares = set(self.conventions.shares)
        return [(at, column.name) for at, column in enumerate(self.inputs) if column.name in shares]

    @cached_property
    def _missing_codes(self) -> np.ndarray:
        return self.conventions.missing_codes


def _written(rows: list[list[Any]], at: int) -> pa.Array:
    return pa.array([str(row[at]).strip() for row in rows], pa.large_string())
