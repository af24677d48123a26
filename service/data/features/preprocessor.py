"""The one feature preprocessor, learnt in training and applied again for every prediction."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data import storage
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.service.data.datasets.roles import Roles, feature_columns
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.features.batches import ALL, Batches, listed
from riskmin.service.data.features.encoded_pictures import EncodedPictures
from riskmin.service.data.features.fences import Fences, FencesByColumn, pulled_in
from riskmin.service.data.features.genotypes import GenotypeFeatures
from riskmin.service.data.features.pictures import PictureFeatures, stored_shape
from riskmin.service.data.features.ranges import Ranges
from riskmin.service.data.features.scaling import Scaling
from riskmin.service.data.features.source import FeatureSource, Preparation, Training
from riskmin.service.data.features.table import TableFeatures
from riskmin.service.data.formats.pieces import ImageShape
from riskmin.service.data.matrices import Features, Rows, first_non_finite, take
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import SCALES, Limits
from riskmin.service.encoders.catalogue import ENCODERS
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads
from riskmin.solvers.core import checks
from riskmin.solvers.core.family import Size
from riskmin.solvers.core.results import Notice
from riskmin.solvers.graph import images as image_graphs
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value
from riskmin.solvers.matrix import images
from riskmin.solvers.matrix.genotypes import Genotypes

MANIFEST = "encoder.json"
# By the kind of dataset that each is learnt from.
SOURCES: dict[type[Dataset], type[FeatureSource]] = {
    TableDataset: TableFeatures,
    GenotypeDataset: GenotypeFeatures,
    MatrixDataset: PictureFeatures,
}
_MOST_OUTSIDE = 10  # columns, in one reply's warnings


def estimate(dataset: Dataset, roles: Roles, wanted: Preparation, classes: int) -> Size:
    """How large the features will be, and how much work they take."""
    return _kind(dataset, wanted).size(dataset, _columns(dataset, roles), wanted, classes)


def check_alike(dataset: Dataset, roles: Roles, other: Dataset) -> None:
    """Refuse what a preprocessor of `dataset` would, without the cost of learning one."""
    _unlearnt(dataset, roles, Preparation(image_shape=dataset.image_shape)).read_dataset(other, slice(0, 1))


def _unlearnt(dataset: Dataset, roles: Roles, wanted: Preparation) -> FeatureSource:
    return _kind(dataset, wanted).of(dataset, _columns(dataset, roles), wanted)


def _kind(dataset: Dataset, wanted: Preparation) -> type[FeatureSource]:
    return EncodedPictures if wanted.encoder and dataset.kind == "matrix" else SOURCES[type(dataset)]


def _columns(dataset: Dataset, roles: Roles) -> list[Column]:
    return feature_columns(dataset, roles) if isinstance(dataset, TableDataset) else []


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """Rows become unscaled features by `source`, are pulled in, deskewed if they are images, and scaled."""

    source: FeatureSource
    scaling: Scaling
    deskew: ImageShape | None = None
    ranges: Ranges | None = None  # only a finished model's preprocessor has them
    fences: Fences | None = None  # only if the training rows had outliers

    @classmethod
    def learn(
        cls,
        dataset: Dataset,
        roles: Roles,
        weights: np.ndarray | None,
        wanted: Preparation,
        rows: np.ndarray | None = None,
        counts: np.ndarray | None = None,
        fences: FencesByColumn | None = None,
    ) -> "Preprocessor":
        """Learn from `rows` (default: all) alone. `weights` and `counts` are for all the dataset's rows."""
        scale, deskew = wanted.scale, wanted.deskew
        if scale not in SCALES:
            raise InvalidInput("bad_scale", f"scale: {show(scale)} is not one of {show_all(SCALES)}.")
        fences = None if _kind(dataset, wanted) is EncodedPictures else fences  # which are the pixels'
        dataset = pulled_in(dataset, fences)
        weights = np.ones(dataset.rows) if weights is None else weights
        if not weights.all():  # a row of weight 0 counts as absent
            rows = np.flatnonzero(weights > 0) if rows is None else rows[weights[rows] > 0]
        source = _unlearnt(dataset, roles, wanted)
        if scale == "auto":
            scale = "standard" if source.inputs and wanted.one_hot else "none"
        training = Training(
            dataset,
            rows,
            take(weights, rows),
            None if counts is None else take(counts, rows),
            wanted._replace(scale=scale, one_hot=wanted.one_hot or bool(deskew)),
            fences.get(None) if fences else None,
        )
        preprocessor = cls(source.learn(training), Scaling.uniform("none"), deskew, fences=training.fences)
        if scale in ("none", "unit_rows"):  # which have nothing to learn
            scaling = Scaling.uniform(scale)
        elif deskew:
            scaling = Scaling.learn(
                scale, preprocessor._batches(dataset, rows), training.weights, wanted.centre
            )
        else:
            scaling = preprocessor.source.learn_scaling(training)
        if fences and source.inputs:
            placed = Fences.placed(
                [fences.get(column.name) for column in source.inputs], preprocessor.columns
            )
            preprocessor = replace(preprocessor, fences=placed)
        return replace(preprocessor, scaling=scaling)

    def _batches(self, dataset: Dataset, rows: Rows) -> Batches:
        def read(some: Rows, columns: slice) -> Features:
            if columns == ALL:
                return self.encode(dataset, some)[0]
            # An image is deskewed whole, even for a few of its pixels.
            return np.vstack(list(self._batches(dataset, some).each(lambda own, _: own[:, columns].copy())))

        return Batches(read, listed(rows, dataset.rows), self.width)

    @property
    def scale(self) -> str:
        return self.scaling.name

    @property
    def width(self) -> int:
        return self.source.width

    @property
    def inputs(self) -> list[tuple[str, str]]:
        """A table's columns, with their types."""
        return [(column.name, column.type) for column in self.source.inputs]

    @property
    def reads_text(self) -> bool:
        return any(column.type == "text" for column in self.source.inputs)

    @property
    def encodes_pictures(self) -> bool:
        return isinstance(self.source, EncodedPictures)

    @property
    def encoders(self) -> list[str]:
        return [self.source.encoder] if self.source.encoder else []

    def description(self) -> dict[str, Any]:
        """Its fields of the API's `Model`."""
        return {
            "inputs": self.source.public_inputs(),
            "image_shape": self.source.image_shape and list(self.source.image_shape),
            "encoder": next(iter(self.encoders), None),
            "encoders": self.encoders,
        }

    @property
    def stays_packed(self) -> bool:
        return self.source.stays_packed

    def with_ranges(self, ranges: Ranges | None) -> "Preprocessor":
        return replace(self, ranges=ranges)

    @cached_property
    def columns(self) -> np.ndarray:
        """For each feature, the position of its column among the inputs, or in a matrix."""
        return self.source.columns_of(np.arange(self.width))

    def describe(self, features: np.ndarray) -> list[tuple[str | int, str | None]]:
        """The column (for a matrix, its index) and the level or n-gram behind each feature."""
        columns, names = self.source.columns_of(features), self.source.names
        named = columns.tolist() if names is None else names.take(columns).to_pylist()
        return list(zip(named, self.source.levels_of(features).to_pylist(), strict=True))

    def feature_names(self) -> pa.Array | None:
        if (names := self.source.names) is None:
            return None
        columns, levels = names.take(self.columns), self.source.levels_of(np.arange(self.width))
        return pc.binary_join_element_wise(columns, levels, pa.scalar("=", levels.type), null_handling="skip")

    def encode(self, dataset: Dataset, rows: Rows = None) -> tuple[Features, list[Notice]]:
        """The result may be the dataset's own arrays, so it must not be written to."""
        values, warnings = self.source.read_dataset(dataset, rows)
        return self.finished(
            self.source.encode(values), warnings, lambda row: dataset.place(listed(rows, dataset.rows)[row])
        )

    def encode_instances(self, instances: list[Any]) -> tuple[Features, list[Notice]]:
        values, warnings = self.source.read_instances(instances)
        return self.finished(self.source.encode(values), warnings, "instances[{}]".format)

    def row_bytes(self, dataset: Dataset) -> int:
        """Roughly what the features of one of its rows take."""
        becomes_dense = (
            self.deskew or self._moves_zeros or self.encodes_pictures or self.source.reshapes(dataset)
        )
        outputs = sum(ENCODERS[each.encoder].width for each in self.source.inputs if each.encoder)
        own = self.source.growth * dataset.float_bytes // dataset.rows + 8 * outputs
        return 8 * self.width if becomes_dense else own

    def leaves_as_stored(self, dataset: Dataset) -> bool:
        """Whether `encode` gives the dataset's own arrays."""
        is_changed = self.scale != "none" or self.deskew or self.fences
        return not is_changed and self.source.leaves_as_stored(dataset)

    def to_onnx(self, inputs: list[Value]) -> GraphFeatures:
        """`encode` as a graph, from one tensor for each of a table's inputs, or one for a whole matrix."""
        features = self.source.to_onnx(inputs)
        features = self.fences.to_onnx(features) if self.fences else features
        if self.deskew:
            features = GraphFeatures.of(image_graphs.deskew(features.dense(), self.deskew), self.width)
        return self.scaling.to_onnx(features)

    def finished(
        self, values: Features, warnings: list[Notice], place: Callable[[int], str]
    ) -> tuple[Features, list[Notice]]:
        """From unscaled features. `place` says where a row stands, for messages."""
        threads.check()
        if isinstance(values, Genotypes):  # two bits can hold nothing strange
            return values.meaning(self.scaling.apply(values.meanings.T).T), warnings
        if self.ranges and (outside := self.ranges.outside(values, _MOST_OUTSIDE)):
            warnings = warnings + self._out_of_range(outside, place)
        if self._moves_zeros and not isinstance(values, np.ndarray):
            values = values.toarray()  # as the training rows were, at this width
        if self.fences:
            values = self.fences.pulled_in(values)
        if self.deskew:
            values = images.deskew(values, self.deskew)
        values = self.scaling.apply(values)
        if self.scale != "none" and (overflow := first_non_finite(values)):
            row, feature = overflow
            message = (
                f"{place(row)}, column {show(self._column_of(feature))}: the value is too large to scale."
            )
            raise InvalidInput("not_a_number", message)
        return values, warnings

    @cached_property
    def _moves_zeros(self) -> bool:
        """Those that a sparse matrix leaves out. A table stores all its numbers."""
        is_moved = self.scaling.centres or (self.fences is not None and not self.fences.keeps_zeros)
        return is_moved and not self.source.inputs

    def _out_of_range(self, outside: list[tuple[int, int, str]], place: Callable[[int], str]) -> list[Notice]:
        by_column = {}  # so a vector has one
        for row, feature, cause in outside:
            if (column := self._column_of(feature), "date") in self.inputs:
                cause = "the date lies far outside those that training saw"
            message = f"{place(row)}, column {show(column)}: {cause}. Check its unit. The answer may be poor."
            by_column[column] = Notice("out_of_range", message, about=str(column))
        return list(by_column.values())

    def _column_of(self, feature: int) -> str | int:
        return self.describe(np.array([feature]))[0][0]

    def scaling_arrays(self) -> dict[str, np.ndarray]:
        """Arrays that broadcast against rows x features: one entry a feature, or one value for all."""
        return {
            "offset": self.source.widened(self.scaling.offset, 0.0),
            "divisor": self.source.widened(self.scaling.divisor, 1.0),
            "fill": self.source.fill,
            "unit_rows": np.array(self.scale == "unit_rows"),
            "asinh": np.array(self.scale == "robust"),
        } | (self.fences.arrays() if self.fences else {})

    def save(self, folder: Path) -> None:
        fields = {"scale": self.scale, "width": self.width, "deskew": self.deskew}
        files = {"offset": self.scaling.offset, "divisor": self.scaling.divisor}
        files |= {"ranges": self.ranges.to_array()} if self.ranges else {}
        files |= {"fences": self.fences.ends} if self.fences else {}
        storage.write(folder / MANIFEST, fields | files | self.source.stored())

    @classmethod
    def load(cls, folder: Path) -> "Preprocessor":
        fields, files = storage.read_manifest(folder / MANIFEST), storage.map_arrays(folder)
        kinds: list[type[FeatureSource]] = [EncodedPictures, *SOURCES.values()]
        kind, *_ = (each for each in kinds if each.marker in fields | files)
        source = kind.from_stored(fields, files)
        return cls(
            source,
            Scaling(fields["scale"], files["offset"], files["divisor"]),
            stored_shape(fields["deskew"], source.width, (2,)),
            Ranges(*files["ranges"]) if "ranges" in files else None,
            Fences(files["fences"]) if "fences" in files else None,
        )

    def check(self, limits: Limits) -> None:
        """Refuse one that came from elsewhere, unless it makes features of the width that it claims."""
        limits.check_width(max(self.width, self.source.columns))
        checks.require(self.width, "it has no features")
        self.source.check()
        self.scaling.check(self.width)
        if self.fences:
            self.fences.check(self.width)
        if self.ranges:
            checks.typed("ranges", self.ranges.to_array(), (3, None), np.float64)
            checks.require(len(self.ranges.low), "ranges is empty")
