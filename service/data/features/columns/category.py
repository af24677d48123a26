"""A category or boolean column is one 0/1 feature for each level, or one feature with a level's code."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pyarrow as pa

from riskmin.service.data.cells.levels import BOOLEANS, TRUTHS, Label, Levels, composed, without_twins
from riskmin.service.data.cells.missing import MISSING
from riskmin.service.data.datasets.labels import spelling_lost
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.features.columns.group import MISSING_LEVEL, NO_LEVEL, Block, ColumnGroup, OneHot
from riskmin.service.data.features.instances import fault
from riskmin.service.data.features.parts import ColumnPart
from riskmin.service.data.features.source import UNSEEN, Input, Preparation, Training
from riskmin.service.data.matrices import Rows, take
from riskmin.service.data.messages import show, show_all
from riskmin.solvers.core.results import Notice
from riskmin.solvers.graph.features import GraphBlock
from riskmin.solvers.graph.values import Value, op, side_by_side

_MISSING = NO_LEVEL - 1


class Categories(ColumnGroup[np.ndarray]):
    """Values are rows x columns of codes. A code is a level's position among the column's, or NO_LEVEL."""

    has_levels = True

    @classmethod
    def size(cls, dataset: TableDataset, column: Column, wanted: Preparation) -> tuple[int, int, float]:
        _, entries, work = super().size(dataset, column, wanted)
        return len(dataset.coded(column.name)[0]) if wanted.one_hot else 1, entries, work

    def learn(self, training: Training) -> Self:
        def learnt(column: Input) -> Input:
            distinct, places = training.dataset.coded(column.name, training.rows)
            seen = list(compress(distinct, _occurs(distinct, places)))
            levels = sorted(cell for cell in seen if cell is not None)
            levels = without_twins(levels) if self.conventions.rules.composes else levels
            return replace(
                column, levels=levels, missing_level=None in seen, coded=not training.wanted.one_hot
            )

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
            own = self._codes(at, distinct)
            codes[:, at] = np.array(own, np.int32).take(places)
            if NO_LEVEL in own:
                warnings.append(self._unseen(at, distinct, own, int((codes[:, at] == NO_LEVEL).sum())))
        return self._settled(codes, warnings)

    def read_instances(self, rows: list[list[Any]], warnings: list[Notice]) -> np.ndarray:
        codes = np.empty((len(rows), len(self.inputs)), np.int32)
        for at, column in enumerate(self.inputs):
            cells = [row[at] for row in rows]
            for position, cell in enumerate(cells):
                if isinstance(cell, list | dict) or (isinstance(cell, float) and not np.isfinite(cell)):
                    raise fault(position, f", field {show(column.name)}: {show(cell)} is not a category")
            codes[:, at] = own = self._codes(at, cells)
            if NO_LEVEL in own:
                warnings.append(self._unseen(at, cells, own, own.count(NO_LEVEL)))
        return self._settled(codes, warnings)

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
        cased = (case(each) for each in (*levels, *TRUTHS) for case in (str.lower, str.upper, str.title))
        spellings = dict.fromkeys([*levels, *self.conventions.missing_values, *cased, ""])
        meant = [None if each == "" and each not in levels else each for each in spellings]
        codes = [
            int(self._missing_codes[at]) if code == _MISSING else code for code in self._codes(at, meant)
        ]
        return op(
            "LabelEncoder", cells, keys_strings=list(spellings), values_int64s=codes, default_int64=NO_LEVEL
        )

    def series(self, dataset: TableDataset, rows: Rows) -> np.ndarray:
        coded = (dataset.coded(each.name, rows) for each in self.inputs)
        return np.column_stack([self._series(at, cells)[places] for at, (cells, places) in enumerate(coded)])

    def series_of_instances(self, rows: list[list[Any]]) -> np.ndarray:
        columns = zip(*rows, strict=True)
        return np.column_stack([self._series(at, list(cells)) for at, cells in enumerate(columns)])

    def _series(self, at: int, cells: list[Any]) -> np.ndarray:
        codes = np.array(self._codes(at, cells))
        return np.select([codes == _MISSING, codes == NO_LEVEL], [np.nan, UNSEEN], codes)

    def canonical(self, column: int, cells: list[str | None]) -> list[str | None]:
        if not (levels := self.inputs[column].levels):
            return cells
        # Training took its fingerprints before it merged the two compositions of a level.
        return [
            levels[code] if cell and code >= 0 and composed(cell) != composed(levels[code]) else cell
            for cell, code in zip(cells, self._codes(column, cells), strict=True)
        ]

    def as_cells(self, column: int, values: list[Label | None]) -> list[Label | None]:
        """The values of instances, with each level in its own spelling, and None for what is missing."""
        levels = self.inputs[column].levels
        return [
            levels[code] if code >= 0 else None if code == _MISSING else value
            for value, code in zip(values, self._codes(column, values), strict=True)
        ]

    @property
    def widths(self) -> list[int]:
        return [1 if column.coded else len(column.levels) + column.missing_level for column in self.inputs]

    def feature_levels(self, column: int, features: np.ndarray) -> pa.Array:
        if self.inputs[column].coded:
            return super().feature_levels(column, features)
        levels = self.inputs[column].levels
        names = [levels[code] if code < len(levels) else MISSING_LEVEL for code in features]
        return pa.array(names, pa.large_string())

    def parts(self, column: int) -> list[ColumnPart]:
        own = self.inputs[column]
        levels = [BOOLEANS.get(each, each) for each in own.levels] if own.type == "boolean" else own.levels
        width = 1 if own.coded else len(levels) + own.missing_level
        return [ColumnPart(None, 0, width, int(self._missing_codes[column]), levels, not own.coded)]

    def _check_numbers(self, at: int, dataset: TableDataset, warnings: list[Notice]) -> None:
        """For a column that was read as plain numbers, which keep no spelling."""
        name, levels = self.inputs[at].name, self._levels[at]
        if levels.need_spelling:
            raise spelling_lost(name)
        lost = [each for each in MISSING if levels.find(each) is not None]
        if lost and dataset.column(name, "column").missing and dataset.has_locale:
            message = (
                f"Column {show(name)} was read as numbers, so any {show_all(lost)} in it counts as missing, "
                "and not as that level. Upload the file for this model (`like`)."
            )
            warnings.append(Notice("level_as_missing", message, about=name))

    def _codes(self, at: int, cells: Sequence[Label | None]) -> list[int]:
        """Or `_MISSING`, which `_settled` turns into a code."""
        levels, codes = self._levels[at], []
        for cell in cells:
            code = None if cell is None else levels.find(cell)
            codes.append(self._other(at, cell) if code is None else code)
        return codes

    def _other(self, at: int, cell: Label | None) -> int:
        if cell is None or self._missing.find(cell) is not None:
            return _MISSING
        fitting = self._fitting(at, cell)
        return fitting[0] if len(fitting) == 1 else NO_LEVEL

    def _fitting(self, at: int, cell: Label) -> list[int]:
        return self._levels[at].fitting(cell) if self.conventions.rules.tolerant else []

    def _settled(self, codes: np.ndarray, warnings: list[Notice]) -> np.ndarray:
        if np.count_nonzero(is_missing := codes == _MISSING):
            warnings += self.lacking(is_missing.sum(axis=0))
            np.copyto(codes, self._missing_codes, where=is_missing)
        return codes

    def _unseen(self, at: int, cells: Sequence[Any], codes: list[int], rows: int) -> Notice:
        name, levels = self.inputs[at].name, self.inputs[at].levels
        unseen = list({cell: None for cell, code in zip(cells, codes, strict=True) if code == NO_LEVEL})
        message = (
            f"Column {show(name)} has values that training never saw, which count as none of the known "
            f"ones: {show_all(unseen)}."
        )
        for cell in unseen:
            if rivals := [levels[code] for code in self._fitting(at, cell)]:
                message += f" {show(cell)} could be any of {show_all(rivals)}, so write it exactly."
                break
        return Notice("unseen_category", message, about=name, rows={name: rows})

    @cached_property
    def _missing_codes(self) -> np.ndarray:
        return np.array(
            [len(each.levels) if each.missing_level else NO_LEVEL for each in self.inputs], np.int32
        )

    @cached_property
    def _levels(self) -> list[Levels]:
        return [Levels(column.levels, self.conventions.rules.composes) for column in self.inputs]

    @cached_property
    def _missing(self) -> Levels:
        return Levels(self.conventions.missing_values, self.conventions.rules.composes)


def _occurs(distinct: list[str | None], places: np.ndarray) -> np.ndarray:
    return np.bincount(places, minlength=len(distinct)) > 0
