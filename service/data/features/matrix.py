"""The unscaled features of a matrix: its own columns, held to the width of the training data."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.service.data.datasets.table_dataset import ImageShape
from riskmin.service.data.features.batches import Batches
from riskmin.service.data.features.instances import as_floats, fault, wrong_width
from riskmin.service.data.features.pixel_range import OF_PICTURES, PixelRange
from riskmin.service.data.features.ranges import Ranges
from riskmin.service.data.features.readings import Readings
from riskmin.service.data.formats import pictures
from riskmin.service.data.matrices import Features, Rows, csr, prefers_sparse, resize, take
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.settings import full_shape
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value
from riskmin.solvers.matrix.arrays import dense
from riskmin.solvers.matrix.genotypes import Genotypes

Tally = tuple[np.ndarray, np.ndarray]  # the columns that have entries, and how many each has

_VERY_WIDE = 2**16
_MOST_COUNTERS = 2**22  # columns. Of a wider sparse matrix, only those that have entries are counted


def is_mostly_empty(dataset: Dataset) -> bool:
    """Whether it is a matrix with more columns than entries, as hashed features can be."""
    return isinstance(dataset, MatrixDataset) and dataset.width > max(_VERY_WIDE, dataset.values.size)


def used_columns(dataset: MatrixDataset) -> np.ndarray:
    """Of a sparse matrix. There is at least one."""
    return _filled_columns(dataset.values, None)[0] if dataset.values.size else np.zeros(1, np.int32)


def fullest_columns(values: Features, most: int, rows: Rows = None) -> np.ndarray:
    """Those with most entries that are not 0, in order. An empty one is left out, unless all are."""
    if isinstance(values, Genotypes):  # all are about as full, so these are spread over the genome
        return np.unique(np.linspace(0, values.shape[1] - 1, most).astype(np.intp))
    columns, counts = _filled_columns(values, rows)
    fullest = np.argsort(-counts, kind="stable")[:most]
    return np.sort(columns[fullest]) if len(fullest) else np.zeros(1, np.intp)


def _filled_columns(values: Features, rows: Rows) -> Tally:
    def by_column(batch: Features, _: slice) -> np.ndarray:
        if isinstance(batch, np.ndarray):
            return np.count_nonzero(batch, axis=0)
        return np.bincount(batch.indices, minlength=batch.shape[1])

    def tally(batch: csr_array, _: slice) -> Tally:
        return np.unique(batch.indices, return_counts=True)

    def merged(first: Tally, second: Tally) -> Tally:
        columns, owners = np.unique(np.r_[first[0], second[0]], return_inverse=True)
        return columns, np.bincount(owners, np.r_[first[1], second[1]])

    batches = Batches.of(values, rows)
    if (
        batches.width > min(batches.entries_before(batches.height), _MOST_COUNTERS)
        and batches.ends is not None
    ):
        return reduce(merged, batches.each(tally))
    counts = reduce(np.add, batches.each(by_column))
    return np.flatnonzero(counts), counts[counts > 0]


@dataclass(frozen=True, eq=False)
class MatrixFeatures:
    columns: int  # that a row has
    used: np.ndarray | None = None  # those that are features, in order, if not all
    _: KW_ONLY
    image_shape: ImageShape | None = None
    pixel_range: PixelRange | None = None  # without one, pictures are whole numbers from 0 to 255

    @property
    def width(self) -> int:
        return self.columns if self.used is None else len(self.used)

    @property
    def fill(self) -> np.ndarray:
        """What stands for a missing value."""
        return np.array(0.0)

    @property
    def names(self) -> pa.Array | None:
        """Of the columns."""
        return None

    def widened(self, by_feature: np.ndarray, elsewhere: float) -> np.ndarray:
        """With a row for each column."""
        if self.used is None or not by_feature.ndim:
            return by_feature
        wide = np.full((self.columns, *by_feature.shape[1:]), elsewhere, by_feature.dtype)
        wide[self.used] = by_feature
        return wide

    def from_dataset(self, dataset: Dataset, rows: Rows) -> tuple[Features, list[Notice]]:
        if not isinstance(dataset, MatrixDataset):
            raise InvalidInput(
                "wrong_kind", "The model was trained on a matrix, and this dataset is a table."
            )
        if isinstance(dataset, GenotypeDataset):
            raise InvalidInput(
                "wrong_kind", "The dataset holds genotypes, and the model was not trained on any."
            )
        if self.reshapes(dataset):
            return self._narrowed(self._reshaped(take(dataset.values, rows), dataset)), self._resized(dataset)
        self.check_width(dataset)
        warnings = [self._unknown_features()] if dataset.width > self.columns else []
        values = resize(take(dataset.values, rows), self.columns)
        warnings += self._other_scale(values) if dataset.files is None and values.dtype != np.uint8 else []
        return self._narrowed(values), warnings

    def reshapes(self, dataset: Dataset) -> bool:
        """Whether it holds pictures from a zip, with another size, channels or scale than the model's."""
        if not isinstance(dataset, MatrixDataset) or dataset.files is None:
            return False
        suits = (
            self.pixel_range.scale == OF_PICTURES if self.pixel_range else dataset.values.dtype == np.uint8
        )
        return self._resizes(dataset) or (not suits and dataset.width == self.columns)

    def _resizes(self, dataset: MatrixDataset) -> bool:
        shape = self.image_shape
        return shape is not None and pictures.can_make(shape) and full_shape(shape) != dataset.image_shape

    def rescaled(self, pixels: np.ndarray) -> np.ndarray:
        """A picture's, on the scale of the training rows."""
        return self.pixel_range.rescaled(pixels) if self.pixel_range else pixels.astype(np.uint8)

    def _other_scale(self, values: Features) -> list[Notice]:
        return self.pixel_range.mismatch(values) if self.image_shape and self.pixel_range else []

    def _reshaped(self, values: Features, dataset: MatrixDataset) -> np.ndarray:
        rows = values if isinstance(values, np.ndarray) else values.toarray()
        if self._resizes(dataset):
            assert dataset.image_shape and self.image_shape
            rows = rows if self.pixel_range else self.rescaled(rows)  # whole bytes, before they are resized
            rows = pictures.reshaped(rows, dataset.image_shape, self.image_shape)
        return self.rescaled(rows)

    def _resized(self, dataset: MatrixDataset) -> list[Notice]:
        own, wanted = (" by ".join(map(str, (each.image_shape or ())[:2])) for each in (dataset, self))
        message = (
            f"The pictures were stored at {own} pixels, and were resized again to the model's {wanted}. To "
            "have them prepared as in training, upload them with `like` set to the model."
        )
        return [Notice("resized_again", message)] * (self._resizes(dataset) and own != wanted)

    def check_width(self, dataset: MatrixDataset) -> None:
        if dataset.width != self.columns and not (dataset.sparse_format or self.reshapes(dataset)):
            raise InvalidInput(
                "wrong_width",
                f"The dataset has {dataset.width} features, and the model takes {self.columns}.",
            )

    def to_onnx(self, inputs: list[Value]) -> GraphFeatures:
        (values,) = inputs
        values = values if self.used is None else values.columns(self.used)
        return GraphFeatures.of(values.cast(np.float64), self.width)

    def columns_of(self, features: np.ndarray) -> np.ndarray:
        return features if self.used is None else self.used[features]

    def batches(self, dataset: MatrixDataset, rows: Rows) -> Batches:
        """Of the training matrix."""
        stored = Batches.of(dataset.values, rows)
        if self.used is None:
            return stored
        return replace(stored, read=lambda *which: self._narrowed(stored.read(*which)), width=self.width)

    def readings(self, dataset: Dataset, rows: Rows, columns: np.ndarray) -> Readings:
        """Of these columns, in order."""
        assert isinstance(dataset, MatrixDataset)
        watched = MatrixFeatures(self.columns, columns)

        def read(values: Features, _: slice) -> np.ndarray:
            fitted = (
                self._reshaped(values, dataset) if self.reshapes(dataset) else resize(values, self.columns)
            )
            return dense(watched._narrowed(fitted).T, np.float64)

        parts = Batches.of(dataset.values, rows).each(read)
        return Readings(np.hstack(list(parts)), columns, np.zeros(len(columns), bool))

    def ranges(self, dataset: Dataset, rows: Rows) -> Ranges:
        """Of the training matrix."""
        assert isinstance(dataset, MatrixDataset)
        return Ranges.of_matrix(Batches.of(dataset.values, rows))

    def from_instances(self, instances: list[Any]) -> tuple[Features, list[Notice]]:
        if all(isinstance(instance, list) for instance in instances):
            rows = self._dense(instances)
            return self._narrowed(rows), self._other_scale(rows)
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
        return self._narrowed(values), [self._unknown_features()] if unknown else []

    def _narrowed(self, values: Features) -> Features:
        """scipy's own selection of columns takes time and memory for each that there is."""
        if self.used is None:
            return values
        if isinstance(values, np.ndarray):
            return values[:, self.used]
        places = np.minimum(np.searchsorted(self.used, values.indices), len(self.used) - 1)
        kept = self.used[places] == values.indices
        return csr(values.data[kept], places[kept], np.r_[0, kept.cumsum()][values.indptr], len(self.used))

    def _dense(self, instances: list[list[Any]], first: int = 0) -> np.ndarray:
        for position, instance in enumerate(instances, first):
            if len(instance) != self.columns:
                raise wrong_width(position, len(instance), self.columns)
        return self._floats(instances, "feature {}", first).reshape(-1, self.columns)

    def _floats(
        self, rows: list[list[Any]], field: str, first: int, columns: list[int] | None = None
    ) -> np.ndarray:
        """The values of these `columns`, or of all. The other arguments are for `as_floats`."""
        return as_floats(rows, field.format, first)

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
        data = self._floats([values], "values[{}]", position, indices)[0]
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
