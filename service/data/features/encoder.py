"""The one feature encoder, learnt in training and applied again for every prediction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data import storage
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.examples import Roles, feature_columns
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.service.data.datasets.table_dataset import ImageShape, TableDataset
from riskmin.service.data.features import genotypes, scaling_graph
from riskmin.service.data.features.batches import ALL, Batches, listed
from riskmin.service.data.features.columns.group import TrainingRows
from riskmin.service.data.features.fences import Fences
from riskmin.service.data.features.genotypes import GenotypeFeatures
from riskmin.service.data.features.matrix import MatrixFeatures, used_columns
from riskmin.service.data.features.pixel_range import PixelRange
from riskmin.service.data.features.ranges import Ranges, Stray
from riskmin.service.data.features.scaling import Scaling
from riskmin.service.data.features.table import TableFeatures, check_readable
from riskmin.service.data.matrices import Features, Rows, first_non_finite, take
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import SCALES, TextOptions
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice
from riskmin.solvers.graph import images as image_graphs
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value
from riskmin.solvers.matrix import images
from riskmin.solvers.matrix.genotypes import Genotypes

MANIFEST = "encoder.json"
_RANGES, _FENCES = "ranges.npy", "fences.npy"
_MOST_STRAYS = 10  # columns, in one reply's warnings


def check_alike(dataset: Dataset, roles: Roles, other: Dataset) -> None:
    """Refuse what an encoder of `dataset` would, without the cost of learning one."""
    if isinstance(dataset, TableDataset):
        check_readable(dataset, feature_columns(dataset, roles), other)
    elif isinstance(dataset, GenotypeDataset):
        unlearnt = GenotypeFeatures(
            dataset.width, means=np.zeros(1), variants=dataset.variants, stays_packed=True
        )
        unlearnt.from_dataset(other, slice(0, 1))
    else:
        plain = MatrixFeatures(
            dataset.width, image_shape=dataset.image_shape, pixel_range=PixelRange.of(dataset)
        )
        plain.from_dataset(other, slice(0, 1))


class Preparation(NamedTuple):
    """What a spec asks of its features."""

    scale: str = "auto"
    centre: bool = True
    one_hot: bool = True  # or else a category is one feature, its level's code, and a missing number is NaN
    deskew: images.Shape | None = None
    text: TextOptions = TextOptions()
    flags_missing: bool = False  # a number column with missing values also gets a 0/1 feature
    narrows: bool = False  # a sparse matrix's empty columns are no features
    stays_packed: bool = False  # genotypes are not unpacked
    image_shape: ImageShape | None = None


@dataclass(frozen=True, eq=False)
class Encoder:
    """Rows become unscaled features by `source`, are pulled in, deskewed if they are images, and scaled."""

    source: TableFeatures | MatrixFeatures
    scaling: Scaling
    deskew: images.Shape | None = None
    ranges: Ranges | None = None  # only a finished model's encoder has them
    fences: Fences | None = None  # only if the training rows had stray cells

    @classmethod
    def learn(
        cls,
        dataset: Dataset,
        roles: Roles,
        weights: np.ndarray | None,
        preparation: Preparation,
        rows: np.ndarray | None = None,
        counts: np.ndarray | None = None,
        fences: Fences | None = None,
    ) -> "Encoder":
        """Learn from `rows` (default: all) alone. `weights` and `counts` are for all the dataset's rows.

        `fences` are a matrix's.
        """
        scale, centre, one_hot, deskew, text, flags_missing, narrows, stays_packed, image_shape = preparation
        if scale not in SCALES:
            raise InvalidInput("bad_scale", f"scale: {show(scale)} is not one of {show_all(SCALES)}.")
        if scale == "auto":
            scale = "standard" if isinstance(dataset, TableDataset) and one_hot else "none"
        weights = np.ones(dataset.rows) if weights is None else weights
        if not weights.all():  # a row of weight 0 counts as absent
            rows = np.flatnonzero(weights > 0) if rows is None else rows[weights[rows] > 0]
        shares = take(weights, rows)
        counts = None if counts is None else take(counts, rows)
        plain = MatrixFeatures(dataset.width, image_shape=image_shape, pixel_range=PixelRange.of(dataset))
        source: TableFeatures | MatrixFeatures = plain
        if isinstance(dataset, TableDataset):
            training = TrainingRows(
                dataset, rows, shares, one_hot or bool(deskew), text, counts, flags_missing
            )
            source = TableFeatures.learn(feature_columns(dataset, roles), training)
            if not deskew:
                return cls(source, source.learn_scaling(training, scale, centre))
        elif isinstance(dataset, GenotypeDataset):
            # Filled from other rows, a variant that only those carry would get a tiny spread to be scaled by.
            source = GenotypeFeatures.learn(dataset, None if scale == "none" else rows, stays_packed)
        elif narrows:
            source = replace(plain, used=used_columns(dataset))
        if scale in ("none", "unit_rows"):  # which have nothing to learn
            return cls(source, Scaling.uniform(scale), deskew, fences=fences)
        unscaled = cls(source, Scaling.uniform("none"), deskew, fences=fences)
        if unscaled.stays_packed:
            return cls(source, genotypes.standard_scaling(unscaled.encode(dataset, rows)[0], shares, centre))
        scaling = Scaling.learn(scale, unscaled._batches(dataset, rows), shares, centre)
        return replace(unscaled, scaling=scaling)

    def _batches(self, dataset: Dataset, rows: Rows) -> Batches:
        """The features of an encoder that does not scale."""
        if not self.deskew:
            assert isinstance(self.source, MatrixFeatures) and isinstance(dataset, MatrixDataset)
            batches = self.source.batches(dataset, rows)
            return self.fences.of_batches(batches) if self.fences else batches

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
    def image_shape(self) -> ImageShape | None:
        """Of a matrix's rows, if they are images."""
        return self.source.image_shape if isinstance(self.source, MatrixFeatures) else None

    @property
    def inputs(self) -> list[tuple[str, str]]:
        if isinstance(self.source, MatrixFeatures):
            return []
        return [(column.name, column.type) for column in self.source.inputs]

    @property
    def levels(self) -> dict[str, Sequence[str]]:
        """By column, of those that have any."""
        inputs = self.source.inputs if isinstance(self.source, TableFeatures) else []
        return {column.name: column.levels for column in inputs if column.levels}

    def public_inputs(self) -> list[dict[str, Any]]:
        """As the API shows them."""
        return self.source.public_inputs() if isinstance(self.source, TableFeatures) else []

    @property
    def coded(self) -> list[int]:
        """The features that hold the codes of levels."""
        return self.source.coded if isinstance(self.source, TableFeatures) else []

    @property
    def reads_text(self) -> bool:
        return any(kind == "text" for _, kind in self.inputs)

    @property
    def stays_packed(self) -> bool:
        """Whether genotypes take no memory as its features."""
        return isinstance(self.source, GenotypeFeatures) and self.source.stays_packed

    def feature_names(self) -> pa.Array | None:
        if isinstance(self.source, MatrixFeatures):
            return self.source.names
        columns, levels = self.source.describe(np.arange(self.width))
        return pc.binary_join_element_wise(columns, levels, pa.scalar("=", levels.type), null_handling="skip")

    def with_ranges(self, ranges: Ranges | None) -> "Encoder":
        return replace(self, ranges=ranges)

    @cached_property
    def columns(self) -> np.ndarray:
        """For each feature, the position of its column among the inputs, or in a matrix."""
        return self.source.columns_of(np.arange(self.width))

    def column_name(self, position: int) -> str | int:
        """For a matrix without names, the position itself."""
        if isinstance(self.source, TableFeatures):
            return self.source.inputs[position].name
        return position if (names := self.source.names) is None else names[position].as_py()

    def describe(self, features: np.ndarray) -> list[tuple[str | int, str | None]]:
        """The column (for a matrix, its index) and the level or n-gram behind each feature."""
        if isinstance(self.source, MatrixFeatures):
            return [(self.column_name(at), None) for at in self.source.columns_of(features).tolist()]
        columns, levels = self.source.describe(features)
        return list(zip(columns.to_pylist(), levels.to_pylist(), strict=True))

    def named(self, dataset: Dataset) -> Dataset:
        """With its columns named as in training: the target and others too, and not only the inputs."""
        return self.source.named(dataset) if isinstance(self.source, TableFeatures) else dataset

    def encode(self, dataset: Dataset, rows: Rows = None) -> tuple[Features, list[Notice]]:
        """The result may be the dataset's own arrays, so it must not be written to."""
        values, warnings = self.source.from_dataset(dataset, rows)
        return self.finished(values, warnings, lambda row: dataset.place(listed(rows, dataset.rows)[row]))

    def row_bytes(self, dataset: Dataset) -> int:
        """Roughly what the features of one of its rows take."""
        becomes_dense = self.deskew or (isinstance(self.source, MatrixFeatures) and self.scaling.centres)
        becomes_dense = becomes_dense or self.reshapes(dataset)
        return 8 * self.width if becomes_dense else dataset.float_bytes // dataset.rows

    def reshapes(self, dataset: Dataset) -> bool:
        return isinstance(self.source, MatrixFeatures) and self.source.reshapes(dataset)

    def leaves_as_stored(self, dataset: Dataset) -> bool:
        """Whether `encode` gives the dataset's own arrays."""
        source = self.source
        is_whole = (
            isinstance(source, MatrixFeatures) and source.used is None and source.columns == dataset.width
        )
        is_changed = self.deskew or isinstance(source, GenotypeFeatures) or self.reshapes(dataset)
        return is_whole and self.scale == "none" and not (is_changed or self.fences)

    def encode_instances(self, instances: list[Any]) -> tuple[Features, list[Notice]]:
        values, warnings = self.source.from_instances(instances)
        return self.finished(values, warnings, "instances[{}]".format)

    def to_onnx(self, inputs: list[Value]) -> GraphFeatures:
        """`encode` as a graph, from one tensor for each of a table's inputs, or one for a whole matrix."""
        features = self.source.to_onnx(inputs)
        features = self.fences.to_onnx(features) if self.fences else features
        if self.deskew:
            features = GraphFeatures.of(image_graphs.deskew(features.dense(), self.deskew), self.width)
        return scaling_graph.scaled(self.scaling, features)

    def finished(
        self, values: Features, warnings: list[Notice], place: Callable[[int], str]
    ) -> tuple[Features, list[Notice]]:
        """From unscaled features. `place` says where a row stands, for messages."""
        is_checked = not isinstance(values, Genotypes)  # two bits can hold nothing strange
        if is_checked and self.ranges and (strays := self.ranges.strays(values, _MOST_STRAYS)):
            notices = [self._out_of_range(stray, place(stray.row)) for stray in strays]
            warnings = warnings + list({each.about: each for each in notices}.values())  # one for a vector
        return self._scaled(values, place), warnings

    def _out_of_range(self, stray: Stray, place: str) -> Notice:
        column, _ = self.describe(np.array([stray.feature]))[0]
        fault = f"{stray.value:g} lies far outside the {stray.low:g} to {stray.high:g} that training saw"
        if (column, "date") in self.inputs:
            fault = "the date lies far outside those that training saw"
        message = f"{place}, column {show(column)}: {fault}. Check its unit. The answer may be poor."
        return Notice("out_of_range", message, about=str(column))

    def _scaled(self, values: Features, place: Callable[[int], str]) -> Features:
        threads.check()
        if self.fences:
            moves_zeros = isinstance(self.source, MatrixFeatures) and not self.fences.keeps_zeros
            if moves_zeros and not isinstance(values, np.ndarray):
                values = values.toarray()
            values = self.fences.pulled_in(values)
        if self.deskew:
            values = images.deskew(values, self.deskew)
        if self.scale == "none":
            return values
        if isinstance(values, Genotypes):
            return values.meaning(self.scaling.apply(values.meanings.T).T)
        if isinstance(self.source, MatrixFeatures) and self.scaling.centres:
            # Only a model of dense data has offsets, and its rows were dense at this width.
            values = values if isinstance(values, np.ndarray) else values.toarray()
        scaled = self.scaling.apply(values)
        if overflow := first_non_finite(scaled):
            row, feature = overflow
            column, _ = self.describe(np.array([feature]))[0]
            raise InvalidInput(
                "not_a_number",
                f"{place(row)}, column {show(column)}: the value is too large to scale.",
            )
        return scaled

    def unscale(self, coef: np.ndarray, intercept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same scores from unscaled columns. `unit_rows` and `robust` are not undone."""
        return self.scaling.undo(coef, intercept)

    def widened(self, by_feature: np.ndarray, elsewhere: float) -> np.ndarray:
        """With rows for a matrix's empty columns too, if those were left out."""
        if isinstance(self.source, MatrixFeatures):
            return self.source.widened(by_feature, elsewhere)
        return by_feature

    def scaling_arrays(self) -> dict[str, np.ndarray]:
        """Arrays that broadcast against rows x features: one entry a feature, or one value for all."""
        return {
            "offset": self.widened(self.scaling.offset, 0.0),
            "divisor": self.widened(self.scaling.divisor, 1.0),
            "fill": self.source.fill,
            "unit_rows": np.array(self.scale == "unit_rows"),
            "asinh": np.array(self.scale == "robust"),
        } | (self.fences.arrays() if self.fences else {})

    def column_arrays(self) -> dict[str, np.ndarray]:
        """The n-grams' inverse document frequencies and the dates' spans, if it has any."""
        return self.source.arrays() if isinstance(self.source, TableFeatures) else {}

    def save(self, folder: Path) -> None:
        fields: dict[str, Any] = {"scale": self.scale, "width": self.width, "deskew": self.deskew}
        if self.image_shape:
            fields["image_shape"] = self.image_shape
        if isinstance(self.source, MatrixFeatures) and self.source.pixel_range:
            fields["pixel_range"] = list(self.source.pixel_range)
        if isinstance(self.source, TableFeatures):
            fields |= self.source.save(folder)
        elif isinstance(self.source, GenotypeFeatures):
            self.source.save(folder)
        elif self.source.used is not None:
            fields["columns"] = self.source.columns
            storage.write_arrays(folder, {"used": self.source.used})
        storage.write(folder / MANIFEST, fields)
        if self.ranges:
            storage.write_array(folder / _RANGES, self.ranges.to_array())
        if self.fences:
            storage.write_array(folder / _FENCES, self.fences.ends)
        storage.write_array(folder / "offset.npy", self.scaling.offset)
        storage.write_array(folder / "divisor.npy", self.scaling.divisor)

    @classmethod
    def load(cls, folder: Path) -> "Encoder":
        fields = storage.read_manifest(folder / MANIFEST)
        scaling = Scaling(fields["scale"], np.load(folder / "offset.npy"), np.load(folder / "divisor.npy"))
        deskew = fields["deskew"] and tuple(fields["deskew"])
        shape = tuple(fields.get("image_shape", ())) or None
        pixels = PixelRange(*map(float, fields["pixel_range"])) if "pixel_range" in fields else None
        plain = MatrixFeatures(fields["width"], image_shape=shape, pixel_range=pixels)
        source: TableFeatures | MatrixFeatures = plain
        if "columns" in fields:
            source = replace(plain, columns=fields["columns"], used=np.load(folder / "used.npy"))
        elif (folder / genotypes.FOLDER).is_dir():
            source = GenotypeFeatures.load(folder, fields["width"])
        elif "inputs" in fields:
            source = TableFeatures.load(folder, fields)
        ranges = Ranges(*np.load(folder / _RANGES)) if (folder / _RANGES).exists() else None
        fences = Fences(np.load(folder / _FENCES)) if (folder / _FENCES).exists() else None
        return cls(source, scaling, deskew, ranges, fences)
