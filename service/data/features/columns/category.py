"""A category or boolean column is one 0/1 feature for each level, or one feature with a level's code."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pyarrow as pa

from service.data.cells import MISSING
from service.data.features.blocks import NO_LEVEL, Block, OneHot
from service.data.features.columns.group import MISSING_LEVEL, ColumnGroup, Input, TrainingRows
from service.data.features.instances import fault
from service.data.features.readings import UNSEEN
from service.data.levels import Label, Levels, without_twins
from service.data.matrices import Rows, take
from service.data.messages import show, show_all
from service.data.table_dataset import TableDataset
from service.data.targets import spelling_lost
from solvers.core.results import Notice
from solvers.graph.features import GraphBlock
from solvers.graph.values import Value, op, side_by_side

_BOOLEAN_SPELLINGS = ("true", "True", "TRUE", "false", "False", "FALSE")


class Categories(ColumnGroup[np.ndarray]):
    """Values are rows x columns of codes. A code is a level's position among the column's, or NO_LEVEL."""

    has_levels = True

    def learn(self, training: TrainingRows) -> Self:
        def learnt(column: Input) -> Input:
            distinct, places = training.dataset.coded(column.name, training.rows)
            seen = list(compress(distinct, _occurs(distinct, places)))
            levels = sorted(cell for cell in seen if cell is not None)
            levels = levels if self.conventions.legacy else without_twins(levels)
            return replace(column, levels=levels, missing_level=None in seen, coded=not training.one_hot)

        return replace(self, inputs=[learnt(column) for column in self.inputs])

    def read_dataset(self, dataset: TableDataset, rows: Rows, warnings: list[Notice]) -> np.ndarray:
        codes = np.empty((len(take(dataset.lines, rows)), len(self.inputs)), np.int32, order="F")
        for at, column in enumerate(self.inputs):
            if not dataset.has_text(column.name):
                self._check_numbers(at, dataset, warnings)
            distinct, places = dataset.coded(column.name, rows)
            if isinstance(rows, np.ndarray):  # a cell of other rows must give no warning
                distinct = [
                    cell if occurs else None
                    for cell, occurs in zip(distinct, _occurs(distinct, places), strict=True)
                ]
            codes[:, at] = np.array(self._codes(at, distinct, warnings), np.int32).take(places)
        return codes

    def read_instances(self, rows: list[list[Any]], warnings: list[Notice]) -> np.ndarray:
        codes = np.empty((len(rows), len(self.inputs)), np.int32)
        for at, column in enumerate(self.inputs):
            cells = [row[at] for row in rows]
            for position, cell in enumerate(cells):
                if isinstance(cell, list | dict) or (isinstance(cell, float) and not np.isfinite(cell)):
                    raise fault(position, f", field {show(column.name)}: {show(cell)} is not a category")
            codes[:, at] = self._codes(at, cells, warnings)
        return codes

    def encode(self, values: np.ndarray) -> Block:
        return values.astype(np.float64) if self.inputs[0].coded else OneHot(values)

    def to_onnx(self, cells: list[Value]) -> list[GraphBlock]:
        codes = [self._codes_graph(at, cell) for at, cell in enumerate(cells)]
        if self.inputs[0].coded:
            return [GraphBlock(np.arange(len(codes)), side_by_side(codes).cast(np.float64))]
        return [
            GraphBlock(np.arange(end - width, end), (own > NO_LEVEL).cast(np.float64), op("Max", own, 0))
            for own, width, end in zip(codes, self.widths, np.cumsum(self.widths), strict=True)
        ]

    def _codes_graph(self, at: int, cells: Value) -> Value:
        """A graph can only look a string up, so it knows each level by a few spellings at most."""
        levels = self.inputs[at].levels
        spellings = dict.fromkeys([*levels, *self.conventions.missing_values, *_BOOLEAN_SPELLINGS, ""])
        meant = [None if each == "" and each not in levels else each for each in spellings]
        codes = self._codes(at, meant, [])
        return op(
            "LabelEncoder", cells, keys_strings=list(spellings), values_int64s=codes, default_int64=NO_LEVEL
        )

    def readings(self, dataset: TableDataset, rows: Rows) -> np.ndarray:
        def reading(at: int, cell: str | None) -> float:
            if cell is not None and (code := self._levels[at].find(cell)) is not None:
                return code
            return np.nan if cell is None or self._missing.find(cell) is not None else UNSEEN

        codings = enumerate(dataset.coded(column.name, rows) for column in self.inputs)
        return np.column_stack(
            [
                np.array([reading(at, cell) for cell in cells], float)[places]
                for at, (cells, places) in codings
            ]
        )

    @property
    def widths(self) -> list[int]:
        return [1 if column.coded else len(column.levels) + column.missing_level for column in self.inputs]

    def feature_levels(self, column: int, features: np.ndarray) -> pa.Array:
        if self.inputs[column].coded:
            return super().feature_levels(column, features)
        levels = self.inputs[column].levels
        names = [levels[code] if code < len(levels) else MISSING_LEVEL for code in features]
        return pa.array(names, pa.large_string())

    def _check_numbers(self, at: int, dataset: TableDataset, warnings: list[Notice]) -> None:
        """For a column that was read as plain numbers, which keep no spelling."""
        name, levels = self.inputs[at].name, self._levels[at]
        if levels.need_spelling:
            raise spelling_lost(name)
        lost = [each for each in MISSING if levels.find(each) is not None]
        if lost and dataset.column(name, "column").missing and dataset.has_locale:
            message = (
                f"Column {show(name)} was read as numbers, so any {show_all(lost)} in it counts as missing, "
                "and not as that level. Upload the file with `like`."
            )
            warnings.append(Notice("level_as_missing", message, about=name))

    def _codes(self, at: int, cells: Sequence[Label | None], warnings: list[Notice]) -> list[int]:
        column, levels = self.inputs[at], self._levels[at]
        codes, unseen = [], {}
        for cell in cells:
            code = None if cell is None else levels.find(cell)
            if code is None:
                if cell is None or self._missing.find(cell) is not None:
                    code = len(column.levels) if column.missing_level else NO_LEVEL
                else:
                    code = unseen[cell] = NO_LEVEL
            codes.append(code)
        if unseen:
            message = (
                f"Column {show(column.name)} has values that training never saw, which count as none of "
                f"the known ones: {show_all(list(unseen))}."
            )
            warnings.append(Notice("unseen_category", message, about=column.name))
        return codes

    @cached_property
    def _levels(self) -> list[Levels]:
        return [Levels(column.levels, self.conventions.legacy) for column in self.inputs]

    @cached_property
    def _missing(self) -> Levels:
        return Levels(self.conventions.missing_values, self.conventions.legacy)


def _occurs(distinct: list[str | None], places: np.ndarray) -> np.ndarray:
    return np.bincount(places, minlength=len(distinct)) > 0
