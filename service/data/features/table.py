"""The unscaled features of a table. Each column type makes its own; this file only arranges them."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic_core import to_json

from riskmin.service.data import storage
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.renaming import named_as
from riskmin.service.data.datasets.table_dataset import ARRAY, Column, TableDataset, public_type
from riskmin.service.data.features import blocks, scaling
from riskmin.service.data.features.columns import GROUPS
from riskmin.service.data.features.columns.group import ColumnGroup, Input, TrainingRows
from riskmin.service.data.features.columns.text import Texts
from riskmin.service.data.features.conventions import Conventions
from riskmin.service.data.features.instances import Fields, fault, wrong_width
from riskmin.service.data.features.moments import moments
from riskmin.service.data.features.ranges import Ranges
from riskmin.service.data.features.readings import Readings
from riskmin.service.data.features.scaling import Scaling
from riskmin.service.data.features.vocabulary import Vocabulary
from riskmin.service.data.matrices import Features, Rows
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice, merged
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value

Group = ColumnGroup[Any]

_FIRST_ROWS = 100  # which show most columns to hold other numbers than 0 and 1


class TableFeatures:
    """Features follow the columns' order, except that those of sparse groups (n-grams) come last."""

    def __init__(self, names: list[str], groups: list[Group], conventions: Conventions) -> None:
        self._names, self._groups, self._conventions = names, groups, conventions
        self._fields = Fields(names, conventions.types)
        position = {name: at for at, name in enumerate(names)}
        # Where each group's columns stand among all columns; and for each column, its group and place there.
        self._columns = {group: [position[column.name] for column in group.inputs] for group in groups}
        self._owners = {at: (group, own) for group in groups for own, at in enumerate(self._columns[group])}
        self.inputs = [group.inputs[own] for _, (group, own) in sorted(self._owners.items())]
        self._arrays_as_text = [
            at
            for at, column in enumerate(self.inputs)
            if conventions.stated.get(column.name) == ARRAY and column.type != "vector"
        ]

        self._interleaved = [group for group in groups if not group.sparse]
        self._appended = [group for group in groups if group.sparse]
        widths = np.zeros(len(names), np.int64)
        for group in groups:
            widths[self._columns[group]] = group.widths
        self._order = np.array(
            sorted(self._all_columns(self._interleaved)) + self._all_columns(self._appended)
        )
        self._ends = widths[self._order].cumsum()
        self._starts = np.zeros(len(names), np.int64)
        self._starts[self._order] = self._ends - widths[self._order]
        self._places = {group: self._place(group) for group in self._interleaved}
        self._interleaved_width = int(widths[self._all_columns(self._interleaved)].sum())
        self.width = int(widths.sum())

    @classmethod
    def learn(cls, columns: list[Column], training: TrainingRows) -> Self:
        learnt = [group.learn(training) for group in groups_of(training.dataset, columns)]
        if not any(sum(group.widths) for group in learnt):
            raise InvalidInput(
                "no_features", "No word of two or more letters is in `text.min_count` rows of the text."
            )
        return cls([column.name for column in columns], learnt, learnt[0].conventions)

    def learn_scaling(self, training: TrainingRows, scale: str, centre: bool) -> Scaling:
        standardised = [group for group in self._groups if group.standardised]
        dataset, rows, weights, *_ = training
        if scale in scaling.BY_COLUMN and standardised:
            offset, divisor = np.zeros(self.width), np.ones(self.width)
            for group in standardised:
                own, batches = self._without_flags(group), group.batches(dataset, rows, filled=True)
                found = moments(batches, weights)
                offset[own], each_alone = scaling.by_column(scale, found, batches, weights, centre)
                divisor[own] = group.divisors(each_alone, found.deviation == 0)
            return Scaling(scale, offset, divisor)
        if scale == "global":
            sizes = [
                scaling.largest_magnitude(each.batches(dataset, rows, filled=True)) for each in standardised
            ]
            if any(not group.standardised or len(group.flags) for group in self._groups):
                sizes.append(1.0)
            return Scaling.uniform(scale, max(sizes) or 1.0)
        return Scaling.uniform(scale)

    def from_dataset(self, dataset: Dataset, rows: Rows) -> tuple[Features, list[Notice]]:
        table = _as_read(dataset, self.inputs, self._conventions)
        warnings: list[Notice] = []
        values = [group.read_dataset(table, rows, warnings) for group in self._groups]
        return self.encode(values), merged(warnings)

    def named(self, dataset: Dataset) -> Dataset:
        return named_as(dataset, self._conventions.types or self._names)

    def to_onnx(self, inputs: list[Value]) -> GraphFeatures:
        return GraphFeatures(
            [
                block._replace(features=self._places[group].features[block.features])
                for group, columns in self._columns.items()
                for block in group.to_onnx([inputs[at] for at in columns])
            ]
        )

    def readings(self, dataset: Dataset, rows: Rows) -> Readings:
        table, groups = _as_read(dataset, self.inputs, self._conventions), self._groups
        return Readings(
            np.vstack([group.readings(table, rows).T for group in groups]),
            np.concatenate([np.repeat(self._columns[group], group.series) for group in groups]),
            np.repeat([group.has_levels for group in groups], [sum(group.series) for group in groups]),
        )

    def reading(self, dataset: Dataset, inputs: list[Input]) -> tuple[TableDataset, list[Group]]:
        """The dataset as the model reads it, and what reads these of its inputs."""
        return _as_read(dataset, self.inputs, self._conventions), _grouped(inputs, self._conventions)

    def ranges(self, dataset: Dataset, rows: Rows) -> Ranges | None:
        """Of the features that are numbers, in the training table."""
        assert isinstance(dataset, TableDataset)
        if not (groups := [group for group in self._groups if group.standardised]):
            return None
        found = [Ranges.of_columns(group.batches(dataset, rows, filled=True)).to_array() for group in groups]
        return Ranges(*np.hstack(found)).placed(np.concatenate([*map(self._without_flags, groups)]))

    def from_instances(self, instances: list[Any]) -> tuple[Features, list[Notice]]:
        values, warnings = self.read_instances(instances)
        return self.encode(values), warnings

    def read_instances(self, instances: list[Any]) -> tuple[list[Any], list[Notice]]:
        """Each group's values."""
        rows = [self._cells(instance, position) for position, instance in enumerate(instances)]
        for at in self._arrays_as_text:  # as in a JSON Lines file
            rows = [
                [*row[:at], to_json(row[at]).decode(), *row[at + 1 :]] if isinstance(row[at], list) else row
                for row in rows
            ]
        warnings: list[Notice] = []
        values = []
        for group, columns in self._columns.items():
            own = rows if len(self._groups) == 1 else [[row[at] for at in columns] for row in rows]
            values.append(group.read_instances(own, warnings))
        return values, warnings and merged(warnings)

    def as_like(self, target: str | None) -> TableDataset:
        """What an upload takes as `like`, so that a file is read without the training dataset."""
        return self._conventions.as_like({column.name: column.type for column in self.inputs}, target)

    def public_inputs(self) -> list[dict[str, Any]]:
        notations = self._conventions.notations
        return [
            public_type(each.type, notations.get(each.name), each.length) | {"name": each.name}
            for each in self.inputs
        ]

    def columns_of(self, features: np.ndarray) -> np.ndarray:
        """The position, among the inputs, of each feature's column."""
        return self._order[np.searchsorted(self._ends, features, side="right")]

    def describe(self, features: np.ndarray) -> tuple[pa.Array, pa.Array]:
        """Each feature's column, and its level or n-gram if it has one."""
        columns = self.columns_of(features)
        by_column = np.argsort(columns, kind="stable")
        distinct, firsts = np.unique(columns[by_column], return_index=True)
        levels = [pa.nulls(0, pa.large_string())]
        for at, of_column in zip(distinct.tolist(), np.split(features[by_column], firsts[1:]), strict=False):
            group, own = self._owners[at]
            levels.append(group.feature_levels(own, of_column - self._starts[at]))
        names = pa.array(self._names, pa.large_string())
        return names.take(columns), pa.concat_arrays(levels).take(np.argsort(by_column))

    @property
    def coded(self) -> list[int]:
        return self._starts[[column.coded for column in self.inputs]].tolist()

    @property
    def fill(self) -> np.ndarray:
        standardised = [group for group in self._groups if group.standardised]
        fill = np.zeros(self.width if standardised else ())
        for group in standardised:
            fill[self._places[group].features] = group.fill
        return fill

    @property
    def vocabularies(self) -> list[Vocabulary]:
        return [each for group in self._groups if isinstance(group, Texts) for each in group.vocabularies]

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: array for group in self._groups for name, array in group.arrays().items()}

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the groups' files, and return the fields for the encoder's manifest."""
        for group in self._groups:
            group.save(folder)
        return {
            "inputs": [asdict(column) for column in self.inputs],
            "conventions": asdict(self._conventions),
        }

    @classmethod
    def load(cls, folder: Path, fields: dict[str, Any]) -> Self:
        inputs = storage.build(list[Input], fields["inputs"])
        conventions = storage.build(Conventions, fields["conventions"])
        groups = [group.load(folder) for group in _grouped(inputs, conventions)]
        return cls([column.name for column in inputs], groups, conventions)

    def encode(self, by_group: list[Any]) -> Features:
        """It may overwrite the values."""
        values = dict(zip(self._groups, by_group, strict=True))
        matrices = [group.encode(values[group]) for group in self._appended]
        if self._interleaved:
            encoded = [group.encode(values[group]) for group in self._interleaved]
            matrices.insert(0, blocks.interleave(encoded, [*self._places.values()], self._interleaved_width))
        return blocks.side_by_side(matrices)

    def _cells(self, instance: Any, position: int) -> list[Any]:
        if isinstance(instance, dict):
            return self._fields.values(instance, position)
        if not isinstance(instance, list):
            raise fault(position, " must be an object by column name, or an array in the order of the inputs")
        if len(instance) != len(self._names):
            raise wrong_width(position, len(instance), len(self._names))
        return instance

    def _without_flags(self, group: Group) -> np.ndarray:
        """Where a standardised group's series stand among the features."""
        return np.delete(self._places[group].features, group.flags)

    def _all_columns(self, groups: Iterable[Group]) -> list[int]:
        return [at for group in groups for at in self._columns[group]]

    def _place(self, group: Group) -> blocks.Place:
        starts, widths = self._starts[self._columns[group]], np.array(group.widths)
        starts_in_group = widths.cumsum() - widths
        return blocks.Place(starts, np.arange(widths.sum()) + np.repeat(starts - starts_in_group, widths))


def groups_of(dataset: TableDataset, columns: list[Column]) -> list[Group]:
    """They can read, and have learnt nothing."""
    return _grouped(_inputs(dataset, columns), Conventions.of(dataset))


def check_readable(dataset: TableDataset, columns: list[Column], other: Dataset) -> None:
    """Refuse `other` if it lacks one of these columns, or its first row cannot be read as their types."""
    inputs, conventions = _inputs(dataset, columns), Conventions.of(dataset)
    table = _as_read(other, inputs, conventions)
    for group in _grouped(inputs, conventions):
        group.read_dataset(table, slice(0, 1), [])


def _inputs(dataset: TableDataset, columns: list[Column]) -> list[Input]:
    return [
        Input(
            each.name,
            each.type,
            date_order=dataset.date_orders.get(each.name),
            length=dataset.length(each),
            complete=not each.missing,
            every_entry=each.type == "vector" and _has_every_entry(dataset, each.name),
            zero_or_one=each.type == "number" and _is_zero_or_one(dataset, each.name),
        )
        for each in columns
    ]


def _has_every_entry(dataset: TableDataset, name: str) -> bool:
    return dataset.kept(("every entry", name), lambda: not np.isnan(dataset.vectors(name).min(initial=0)))


def _is_zero_or_one(dataset: TableDataset, name: str) -> bool:
    def look() -> bool:
        values = dataset.numbers(name)
        parts = (values[rows] for rows in (slice(_FIRST_ROWS), slice(None)))
        return not any(((np.abs(each) > 0) & (each != 1)).any() for each in parts)

    return dataset.kept(("zero or one", name), look)


def _grouped(inputs: list[Input], conventions: Conventions) -> list[Group]:
    members: dict[type[Group], list[Input]] = {group: [] for group in GROUPS.values()}
    for column in inputs:
        members[GROUPS[column.type]].append(column)
    return [group(columns, conventions) for group, columns in members.items() if columns]


def _as_read(dataset: Dataset, inputs: list[Input], conventions: Conventions) -> TableDataset:
    if not isinstance(dataset, TableDataset):
        raise InvalidInput("wrong_kind", "The model was trained on a table, and this dataset is a matrix.")
    return conventions.applied(dataset, {column.name: column.type for column in inputs})
