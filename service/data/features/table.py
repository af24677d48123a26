"""The unscaled features of a table. Each column type makes its own; this file only arranges them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic_core import to_json

from riskmin.service.data import storage
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.renaming import named_as
from riskmin.service.data.datasets.table_dataset import Column, ColumnType, TableDataset, public_type
from riskmin.service.data.features import fingerprints, scaling
from riskmin.service.data.features.columns import GROUPS, encoded_text
from riskmin.service.data.features.columns.group import ColumnGroup
from riskmin.service.data.features.columns.numeric import Numeric
from riskmin.service.data.features.columns.text import Texts
from riskmin.service.data.features.conventions import Conventions
from riskmin.service.data.features.instances import Fields, fault, wrong_width
from riskmin.service.data.features.layout import Layout
from riskmin.service.data.features.moments import moments
from riskmin.service.data.features.parts import ColumnPart
from riskmin.service.data.features.ranges import Ranges
from riskmin.service.data.features.scaling import Scaling
from riskmin.service.data.features.source import (
    FeatureSource,
    Input,
    Preparation,
    Series,
    Stored,
    Training,
    Values,
)
from riskmin.service.data.formats.pieces import ARRAY
from riskmin.service.data.matrices import Features, Rows
from riskmin.service.encoders.catalogue import ENCODERS
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core import checks
from riskmin.solvers.core.family import Size
from riskmin.solvers.core.results import Notice, merged
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value

Group = ColumnGroup[Any]

_FIRST_ROWS = 100  # which show most columns to hold other numbers than 0 and 1


@dataclass(frozen=True, eq=False)
class TableFeatures(FeatureSource):
    marker = "inputs"

    inputs: Sequence[Input] = field()
    conventions: Conventions
    groups: list[Group]

    @classmethod
    def size(cls, dataset: TableDataset, columns: list[Column], wanted: Preparation, classes: int) -> Size:
        dataset.code_categories(columns)
        sizes = [GROUPS[column.type].size(dataset, column, wanted) for column in columns]
        width, entries, work = map(sum, zip((0, 0, 0.0), *sizes, strict=True))
        size = Size(
            dataset.rows, width, entries, classes, 1, min(8 * dataset.rows * width, 24 * entries), work
        )
        if not wanted.one_hot:
            categories = (column.name for column in columns if column.type == "category")
            size = size._replace(levels=sum(len(dataset.coded(each)[0]) for each in categories))
        if not wanted.encoder:
            return size
        texts = (column.name for column in columns if column.type == "text")
        return size._replace(
            encoder_work=sum(encoded_text.work(dataset, each, wanted.encoder) for each in texts)
        )

    @classmethod
    def of(cls, dataset: TableDataset, columns: list[Column], wanted: Preparation) -> Self:
        inputs = [_input(dataset, column) for column in columns]
        conventions = dataset.kept("conventions", lambda: Conventions.of(dataset))
        return cls(inputs, conventions, _grouped(inputs, conventions))

    def learn(self, training: Training) -> Self:
        groups = [group.learn(training) for group in self.groups]
        if not any(sum(group.widths) for group in groups):
            raise InvalidInput(
                "no_features", "No word of two or more letters is in `text.min_count` rows of the text."
            )
        learnt = {column.name: column for group in groups for column in group.inputs}
        return replace(self, inputs=[learnt[column.name] for column in self.inputs], groups=groups)

    def learn_scaling(self, training: Training) -> Scaling:
        dataset, rows, weights, _, (scale, centre, *_), _ = training
        if scale == "global":
            sizes = [scaling.largest_magnitude(group.batches(dataset, rows)) for group in self._numeric]
            if any(not isinstance(group, Numeric) or len(group.flags) for group in self.groups):
                sizes.append(1.0)
            return Scaling.uniform(scale, max(sizes) or 1.0)
        if not self._numeric:
            return Scaling.uniform(scale)
        offset, divisor = np.zeros(self.width), np.ones(self.width)
        for group in self._numeric:
            own, batches = self._without_flags(group), group.batches(dataset, rows)
            found = moments(batches, weights)
            offset[own], each_alone = scaling.by_column(scale, found, batches, weights, centre)
            divisor[own] = group.divisors(each_alone, found.deviation == 0)
        return Scaling(scale, offset, divisor)

    def ranges(self, dataset: TableDataset, rows: Rows) -> Ranges | None:
        if not (groups := self._numeric):
            return None
        found = [Ranges.of_columns(group.batches(dataset, rows)).to_array() for group in groups]
        return Ranges(*np.hstack(found)).placed(np.concatenate([*map(self._without_flags, groups)]))

    def as_read(self, dataset: Dataset) -> TableDataset:
        """As if it had been uploaded with `like`."""
        if not isinstance(dataset, TableDataset):
            raise InvalidInput(
                "wrong_kind", "The model was trained on a table, and this dataset is a matrix."
            )
        return self.conventions.applied(dataset, self._types)

    def read_dataset(self, dataset: Dataset, rows: Rows) -> tuple[Values, list[Notice]]:
        table, warnings = self.as_read(dataset), list[Notice]()
        return [group.read_dataset(table, rows, warnings) for group in self.groups], merged(warnings)

    def read_instances(self, instances: list[Any]) -> tuple[Values, list[Notice]]:
        warnings = list[Notice]()
        values = [group.read_instances(own, warnings) for group, own in self._by_group(instances)]
        return values, warnings and merged(warnings)

    def _by_group(self, instances: list[Any]) -> list[tuple[Group, list[list[Any]]]]:
        rows = [self._cells(instance, position) for position, instance in enumerate(instances)]
        for at in self._arrays_as_text:  # as in a JSON Lines file
            rows = [
                [*row[:at], to_json(row[at]).decode(), *row[at + 1 :]] if isinstance(row[at], list) else row
                for row in rows
            ]
        if len(self.groups) == 1:
            return [(self.groups[0], rows)]
        return [(group, [[row[at] for at in group.positions] for row in rows]) for group in self.groups]

    def _cells(self, instance: Any, position: int) -> list[Any]:
        if isinstance(instance, dict):
            return self._fields.values(instance, position)
        if not isinstance(instance, list):
            raise fault(position, " must be an object by column name, or an array in the order of the inputs")
        if len(instance) != len(self.inputs):
            raise wrong_width(position, len(instance), len(self.inputs))
        return instance

    def encode(self, values: Values) -> Features:
        return self.layout.joined([group.encode(own) for group, own in zip(self.groups, values, strict=True)])

    def to_onnx(self, inputs: list[Value]) -> GraphFeatures:
        return GraphFeatures(
            [
                block._replace(features=self.layout.features[group][block.features])
                for group in self.groups
                for block in group.to_onnx([inputs[at] for at in group.positions])
            ]
        )

    def series(self, dataset: Dataset, rows: Rows, columns: np.ndarray | None = None) -> Series:
        table = self.as_read(dataset)
        texts = [table.text(each.name, rows) for each in self.inputs if each.type == "text"]
        return self._series([group.series(table, rows) for group in self.groups], texts)

    def series_of_instances(self, instances: list[Any], columns: np.ndarray) -> Series:
        cells = self._by_group(instances)
        texts = [each for group, own in cells if isinstance(group, Texts) for each in group.texts_in(own)]
        return self._series([group.series_of_instances(own) for group, own in cells], texts)

    def _series(self, by_group: list[np.ndarray], texts: list[pa.Array]) -> Series:
        groups = self.groups
        return Series(
            np.vstack([each.T for each in by_group]),
            np.concatenate([np.repeat(group.positions, group.lengths) for group in groups]),
            np.repeat([group.has_levels for group in groups], [sum(group.lengths) for group in groups]),
            texts,
        )

    def fingerprints(self, dataset: Dataset, columns: slice) -> np.ndarray:
        return fingerprints.of_table(self.as_read(dataset), _grouped(self.inputs[columns], self.conventions))

    def as_like(self, target: str | None) -> TableDataset:
        return self.conventions.as_like(self._types, target)

    def named(self, dataset: Dataset) -> Dataset:
        return named_as(dataset, self.conventions.types or self._types)

    def columns_of(self, features: np.ndarray) -> np.ndarray:
        return self.layout.columns_of(features)

    def levels_of(self, features: np.ndarray) -> pa.Array:
        return self.layout.levels_of(features)

    def parts(self, features: np.ndarray, some: slice = slice(None)) -> list[ColumnPart]:
        parts, firsts = self._parts
        return [parts[at] for at in np.unique(firsts.searchsorted(features, "right") - 1)[some]]

    def public_inputs(self) -> list[dict[str, Any]]:
        notations = self.conventions.notations
        return [
            public_type(each.type, notations.get(each.name), each.length) | {"name": each.name}
            for each in self.inputs
        ]

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: array for group in self.groups for name, array in group.arrays().items()}

    def stored(self) -> Stored:
        files = {name: each for group in self.groups for name, each in group.stored().items()}
        return files | {"inputs": self.inputs, "conventions": self.conventions}

    @classmethod
    def from_stored(cls, fields: Stored, files: Stored) -> Self:
        inputs = storage.build(list[Input], fields["inputs"])
        conventions = storage.build(Conventions, fields["conventions"])
        _check_inputs(inputs, conventions)
        return cls(inputs, conventions, [group.with_stored(files) for group in _grouped(inputs, conventions)])

    def check(self) -> None:
        for group in self.groups:
            group.check()

    @cached_property
    def columns(self) -> int:  # type: ignore[override]
        return len(self.inputs)

    @cached_property
    def width(self) -> int:  # type: ignore[override]
        return self.layout.width

    @cached_property
    def names(self) -> pa.Array:  # type: ignore[override]
        return pa.array(self._types, pa.large_string())

    @cached_property
    def encoder(self) -> str | None:  # type: ignore[override]
        return next((column.encoder for column in self.inputs if column.encoder), None)

    @cached_property
    def growth(self) -> int:  # type: ignore[override]
        return max(group.growth for group in self.groups)

    @cached_property
    def coded(self) -> list[int]:  # type: ignore[override]
        return self.layout.starts[[column.coded for column in self.inputs]].tolist()

    @cached_property
    def fill(self) -> np.ndarray:  # type: ignore[override]
        fill = np.zeros(self.width if self._numeric else ())
        for group in self._numeric:
            fill[self.layout.features[group]] = group.fill
        return fill

    @cached_property
    def _types(self) -> dict[str, ColumnType]:
        return {column.name: column.type for column in self.inputs}

    @cached_property
    def _fields(self) -> Fields:
        return Fields(list(self._types), self.conventions.types)

    @cached_property
    def _arrays_as_text(self) -> list[int]:
        stated = self.conventions.stated | dict.fromkeys(self.conventions.tag_columns, ARRAY)
        return [
            at
            for at, each in enumerate(self.inputs)
            if stated.get(each.name) == ARRAY and each.type != "vector"
        ]

    @cached_property
    def _numeric(self) -> list[Numeric]:
        return [group for group in self.groups if isinstance(group, Numeric)]

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.groups)

    @cached_property
    def _parts(self) -> tuple[list[ColumnPart], np.ndarray]:
        """In the features' order, and the first feature of each."""
        placed = (
            part._replace(first=part.first + int(self.layout.starts[at]))
            for group in self.groups
            for column, at in enumerate(group.positions)
            for part in group.parts(column)
        )
        parts = sorted(placed, key=lambda part: part.first)
        return parts, np.array([part.first for part in parts])

    def _without_flags(self, group: Numeric) -> np.ndarray:
        return np.delete(self.layout.features[group], group.flags)


def _grouped(inputs: Sequence[Input], conventions: Conventions) -> list[Group]:
    """The one place that says which group encodes a column."""
    members: dict[type[Group], list[int]] = {group: [] for group in GROUPS.values()}
    for at, column in enumerate(inputs):
        members[GROUPS[column.type]].append(at)
    return [group([inputs[at] for at in own], own, conventions) for group, own in members.items() if own]


def _input(dataset: TableDataset, column: Column) -> Input:
    name, kind, missing = column

    def is_zero_or_one() -> bool:
        values = dataset.numbers(name)
        return not any(((np.abs(each) > 0) & (each != 1)).any() for each in (values[:_FIRST_ROWS], values))

    def make() -> Input:
        return Input(
            name,
            kind,
            date_order=dataset.date_orders.get(name),
            length=dataset.length(column),
            complete=not missing,
            every_entry=kind == "vector" and not np.isnan(dataset.vectors(name).min(initial=0)),
            zero_or_one=kind == "number" and is_zero_or_one(),
        )

    return dataset.kept(("input", column), make)


def _check_inputs(inputs: list[Input], conventions: Conventions) -> None:
    names = {each.name for each in inputs}
    checks.require(0 < len(names) == len(inputs), "two inputs have one name, or there are none")
    categories = {each.name: each.coded for each in inputs if GROUPS[each.type].has_levels}
    checks.require(len(set(categories.values())) < 2, "only some categories are coded")
    known = [{name} for name, encoder in ENCODERS.items() if encoder.reads == "text"]
    of_texts, of_others = (
        {each.encoder for each in inputs if (each.type == "text") == is_text} for is_text in (True, False)
    )
    checks.require(of_texts in (set(), {None}, *known) and of_others <= {None}, "an encoder is not known")
    for each in inputs:
        is_vector = each.type == "vector"
        fits = 0 < each.length == len(each.means) if is_vector else each.length == 1 and not each.means
        checks.require(fits and (each.name in categories or not each.coded), "an input has the wrong length")
        first, last = each.span or (0, 0)
        checks.require(-np.inf < first <= last < np.inf, "a date's span is out of order")
    decimals = {conventions.decimal, *(each.decimal for each in conventions.notations.values())}
    orders = {*conventions.date_orders.values(), *(each.date_order for each in inputs)}
    checks.require(
        decimals <= {None, ".", ","} and orders <= {None, "dmy", "mdy"}, "a convention is not known"
    )
