"""The unscaled features of a matrix: its own columns, held to the width of the training data."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import PositiveInt
from scipy.sparse import csr_array

from riskmin.service.data import storage
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.service.data.datasets.table_dataset import Column
from riskmin.service.data.features import fingerprints
from riskmin.service.data.features.batches import Batches
from riskmin.service.data.features.instances import as_floats, fault, wrong_width
from riskmin.service.data.features.ranges import Ranges
from riskmin.service.data.features.scaling import Scaling
from riskmin.service.data.features.source import (
    WORK_AN_ENTRY,
    FeatureSource,
    Preparation,
    Series,
    Stored,
    Training,
    Values,
)
from riskmin.service.data.matrices import Features, Rows, csr, prefers_sparse, resize, take
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core import checks
from riskmin.solvers.core.family import Size
from riskmin.solvers.core.results import Notice
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value
from riskmin.solvers.matrix.arrays import dense
from riskmin.solvers.matrix.genotypes import Genotypes

Tally = tuple[np.ndarray, np.ndarray]  # the columns that have entries, and how many each has

_VERY_WIDE = 2**16


def is_mostly_empty(dataset: Dataset) -> bool:
    """Whether it is a matrix with more columns than entries, as hashed features can be."""
    return isinstance(dataset, MatrixDataset) and dataset.width > max(_VERY_WIDE, dataset.values.size)


def used_columns(dataset: MatrixDataset) -> np.ndarray:
    """Of a sparse matrix. There is at least one."""
    if not dataset.values.size:
        return np.zeros(1, np.int32)
    return dataset.kept("used columns", lambda: _filled_columns(dataset.values, None)[0])


def fullest_columns(values: Features, most: int, rows: Rows = None) -> np.ndarray:
    """Those with most entries that are not 0, in order. An empty one is left out, unless all are."""
    if isinstance(values, Genotypes):  # all are about as full, so these are spread over the genome
        return np.unique(np.linspace(0, values.shape[1] - 1, most).astype(np.intp))
    columns, counts = _filled_columns(values, rows)
    fullest = np.argsort(-counts, kind="stable")[:most]
    return np.sort(columns[fullest]) if len(fullest) else np.zeros(1, np.intp)


def _filled_columns(values: Features, rows: Rows) -> Tally:
    """A sparse matrix may have too many columns for each to have a counter."""
    batches = Batches.of(values, rows)
    if isinstance(values, np.ndarray):
        counts = reduce(np.add, batches.each(lambda batch, _: np.count_nonzero(batch, axis=0)))
        return np.flatnonzero(counts), counts[counts > 0]

    def tally(batch: csr_array, _: slice) -> Tally:
        return np.unique(batch.indices, return_counts=True)

    def merged(first: Tally, second: Tally) -> Tally:
        columns, owners = np.unique(np.r_[first[0], second[0]], return_inverse=True)
        return columns, np.bincount(owners, np.r_[first[1], second[1]])

    return reduce(merged, batches.each(tally))


@dataclass(frozen=True, eq=False)
class MatrixFeatures(FeatureSource):
    marker = "width"
    nullable: ClassVar[bool] = False  # whether an instance may lack a value

    columns: int
    used: np.ndarray | None = None

    @property
    def width(self) -> int:  # type: ignore[override]
        return self.columns if self.used is None else len(self.used)

    @classmethod
    def size(cls, dataset: MatrixDataset, columns: list[Column], wanted: Preparation, classes: int) -> Size:
        width, entries = len(used_columns(dataset)) if wanted.narrows else dataset.width, dataset.values.size
        copied = 0 if wanted.scale in ("auto", "none") and not wanted.deskew else entries
        entry_bytes = 8 if isinstance(dataset.values, np.ndarray) else 12
        return Size(dataset.rows, width, entries, classes, 1, entry_bytes * copied, WORK_AN_ENTRY * copied)

    @classmethod
    def of(cls, dataset: MatrixDataset, columns: list[Column], wanted: Preparation) -> Self:
        return cls(dataset.width, used_columns(dataset) if wanted.narrows else None)

    def learn_scaling(self, training: Training) -> Scaling:
        dataset, rows, weights, _, wanted, fences = training
        stored = Batches.of(dataset.values, rows)
        batches = replace(stored, read=lambda *which: self._narrowed(stored.read(*which)), width=self.width)
        return Scaling.learn(
            wanted.scale, fences.of_batches(batches) if fences else batches, weights, wanted.centre
        )

    def ranges(self, dataset: MatrixDataset, rows: Rows) -> Ranges:
        return Ranges.of_matrix(Batches.of(dataset.values, rows))

    def read_dataset(self, dataset: Dataset, rows: Rows) -> tuple[Values, list[Notice]]:
        if not isinstance(dataset, MatrixDataset):
            raise InvalidInput(
                "wrong_kind", "The model was trained on a matrix, and this dataset is a table."
            )
        if isinstance(dataset, GenotypeDataset):
            raise InvalidInput(
                "wrong_kind", "The dataset holds genotypes, and the model was not trained on any."
            )
        self._check_width(dataset)
        warnings = [self._unknown_features()] if dataset.width > self.columns else []
        return [self._fitted(take(dataset.values, rows), dataset)], warnings

    def _check_width(self, dataset: MatrixDataset) -> None:
        if dataset.width != self.columns and not dataset.sparse_format:
            raise InvalidInput(
                "wrong_width",
                f"The dataset has {dataset.width} features, and the model takes {self.columns}.",
            )

    def _fitted(self, values: Features, dataset: MatrixDataset) -> Features:
        """Some of the dataset's rows, with the model's columns."""
        return resize(values, self.columns)

    def read_instances(self, instances: list[Any]) -> tuple[Values, list[Notice]]:
        if all(isinstance(instance, list) for instance in instances):
            return [self._dense(instances)], []
        entries = [self._entries(instance, position) for position, instance in enumerate(instances)]
        indices, data = (np.concatenate(part) for part in zip(*entries, strict=True))
        indptr = np.cumsum([0, *(len(row) for row, _ in entries)])
        values = csr(data, indices, indptr, self.columns)
        unknown = any(
            isinstance(instance, dict) and len(instance["indices"]) > len(known)
            for instance, (known, _) in zip(instances, entries, strict=True)
        )
        if not prefers_sparse(len(data), len(instances), self.columns):
            values = values.toarray()
        return [values], [self._unknown_features()] if unknown else []

    def encode(self, values: Values) -> Features:
        return self._narrowed(values[0])

    def to_onnx(self, inputs: list[Value]) -> GraphFeatures:
        (values,) = inputs
        values = values if self.used is None else values.columns(self.used)
        return GraphFeatures.of(values.cast(np.float64), self.width)

    def columns_of(self, features: np.ndarray) -> np.ndarray:
        return features if self.used is None else self.used[features]

    def series(self, dataset: Dataset, rows: Rows, columns: np.ndarray) -> Series:
        assert isinstance(dataset, MatrixDataset)
        watched = MatrixFeatures(self.columns, columns)
        batches = Batches.of(dataset.values, rows).each(
            lambda values, _: dense(watched._narrowed(self._fitted(values, dataset)).T, np.float64)
        )
        return Series(np.hstack(list(batches)), columns, np.zeros(len(columns), bool))

    def series_of_instances(self, instances: list[Any], columns: np.ndarray) -> Series:
        values = MatrixFeatures(self.columns, columns)._narrowed(self.read_instances(instances)[0][0])
        return Series(dense(values.T, np.float64), columns, np.zeros(len(columns), bool))

    def fingerprints(self, dataset: MatrixDataset, columns: slice) -> np.ndarray:
        return fingerprints.of_matrix(dataset.values, columns)

    def leaves_as_stored(self, dataset: Dataset) -> bool:
        return self.used is None and self.columns == dataset.width and not self.reshapes(dataset)

    def stored(self) -> Stored:
        return {} if self.used is None else {"columns": self.columns, "used": self.used}

    @classmethod
    def from_stored(cls, fields: Stored, files: Stored) -> Self:
        columns = storage.build(PositiveInt, fields.get("columns", fields["width"]))
        return cls(columns, files["used"] if "columns" in fields else None)

    def check(self) -> None:
        if self.used is not None:
            checks.indices("used", self.used, (None,), self.columns)
            checks.require((np.diff(self.used) > 0).all(), "used is out of order")

    def _narrowed(self, values: Features) -> Features:
        """scipy's own selection of columns takes time and memory for each that there is."""
        if self.used is None:
            return values
        if isinstance(values, np.ndarray):
            return values[:, self.used]
        places = np.minimum(np.searchsorted(self.used, values.indices), len(self.used) - 1)
        kept = np.flatnonzero(self.used[places] == values.indices)
        return csr(values.data[kept], places[kept], np.searchsorted(kept, values.indptr), len(self.used))

    def _dense(self, instances: list[list[Any]], first: int = 0) -> np.ndarray:
        for position, instance in enumerate(instances, first):
            if len(instance) != self.columns:
                raise wrong_width(position, len(instance), self.columns)
        return as_floats(instances, "feature {}".format, first, self.nullable).reshape(-1, self.columns)

    def _entries(self, instance: Any, position: int) -> tuple[np.ndarray, np.ndarray]:
        """The sorted indices that the model knows, and their values."""
        if isinstance(instance, list):
            row = self._dense([instance], position)[0]
            return np.flatnonzero(row), row[row != 0]
        if not isinstance(instance, dict):
            raise fault(position, ' must be an array of numbers, or {"indices": [...], "values": [...]}')
        for field in ("indices", "values"):
            if not isinstance(instance.get(field), list):
                raise fault(position, f' needs the array "{field}": a matrix has no column names')
        indices, values = instance["indices"], instance["values"]
        if len(indices) != len(values):
            raise fault(position, f" has {len(indices)} indices but {len(values)} values")
        for entry, index in enumerate(indices):
            if type(index) not in (int, float) or not 0 <= index < 2**31 or index % 1:
                problem = f"{show(index)} is not a whole number from 0 to {2**31 - 1}"
                raise fault(position, f", indices[{entry}]: {problem}")
        data = as_floats([values], "values[{}]".format, position, self.nullable)[0]
        columns, order, counts = np.unique(np.array(indices, np.int64), return_index=True, return_counts=True)
        if len(columns) < len(indices):
            raise fault(position, f", indices: {columns[counts.argmax()]} is repeated")
        known = columns < self.columns
        return columns[known], data[order[known]]

    def _unknown_features(self) -> Notice:
        return Notice(
            "unknown_features",
            f"The model knows features 0 to {self.columns - 1}; those with a higher index are ignored.",
        )
