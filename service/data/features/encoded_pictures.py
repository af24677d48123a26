"""Pictures whose features are an encoder's outputs. Together these are one column, `image`."""

import io
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from riskmin.service.data import storage
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.datasets.table_dataset import Column
from riskmin.service.data.features.batches import Batches, listed
from riskmin.service.data.features.pictures import PictureFeatures, PixelRange, place_of, stored_shape
from riskmin.service.data.features.scaling import Scaling
from riskmin.service.data.features.source import Preparation, Series, Stored, Training, Values
from riskmin.service.data.formats import pictures
from riskmin.service.data.formats.pieces import ImageShape
from riskmin.service.data.matrices import Features, Rows, csr, resize, take
from riskmin.service.data.options import Limits
from riskmin.service.encoders import running
from riskmin.service.encoders.catalogue import ENCODERS
from riskmin.solvers.core import checks
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import Size
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.settings import full_shape
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value
from riskmin.solvers.matrix.arrays import dense

_CHECKED_ON_UPLOAD = Limits(pixels=sys.maxsize)
_OF_FILES = PixelRange(0, 255)
_SAMPLE_ROWS = 30
_ROUNDING = 1e-3  # that a byte may have lost on another scale. Fractions are cut off, as a file's are


@dataclass
class _Asked:
    """A request's picture. It is encoded once, though a log reads it again."""

    make: Callable[[], np.ndarray]
    outputs: np.ndarray | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class EncodedPictures(PictureFeatures):
    """Its `columns` are pixels, as an array has them. Only a picture's file has more detail than those."""

    marker = "read_files"
    names = pa.array(["image"], pa.large_string())

    encoder: str = field()  # without the defaults that they would inherit
    image_shape: ImageShape = field()
    pixel_range: PixelRange = field()
    read_files: bool  # in training

    @property
    def width(self) -> int:  # type: ignore[override]
        return ENCODERS[self.encoder].width

    @classmethod
    def size(cls, dataset: MatrixDataset, columns: list[Column], wanted: Preparation, classes: int) -> Size:
        encoder = ENCODERS[str(wanted.encoder)]
        entries, work = dataset.rows * encoder.width, dataset.rows * encoder.work
        return Size(dataset.rows, encoder.width, entries, classes, 1, 8 * entries, encoder_work=work)

    @classmethod
    def of(cls, dataset: MatrixDataset, columns: list[Column], wanted: Preparation) -> Self:
        assert wanted.encoder and wanted.image_shape
        return cls(
            dataset.width,
            encoder=wanted.encoder,
            image_shape=wanted.image_shape,
            pixel_range=PixelRange.of(dataset),
            read_files=bool(dataset.pictures and dataset.pictures.contents.size),
        )

    def learn_scaling(self, training: Training) -> Scaling:
        batches = Batches.of(self._encoded(training.dataset, training.rows), None)
        return Scaling.learn(training.wanted.scale, batches, training.weights, training.wanted.centre)

    def ranges(self, dataset: MatrixDataset, rows: Rows) -> None:  # type: ignore[override]
        return None

    def read_dataset(self, dataset: Dataset, rows: Rows) -> tuple[Values, list[Notice]]:
        if not (isinstance(dataset, MatrixDataset) and dataset.image_shape):
            super().read_dataset(dataset, slice(0, 0))  # which refuses what does not fit
        assert isinstance(dataset, MatrixDataset)
        if dataset.files is None:
            warnings = self._of_arrays(take(dataset.values, slice(0, _SAMPLE_ROWS)), self._shape_in(dataset))
        else:
            warnings = [] if dataset.pictures else _enlarged(self._shape_in(dataset))
        return [self._encoded(dataset, rows)], warnings

    def _shape_in(self, dataset: MatrixDataset) -> ImageShape:
        """The spec may have corrected an array's own."""
        is_alike = dataset.files is None and dataset.width == self.columns
        return self.image_shape if is_alike else dataset.image_shape or self.image_shape

    def _encoded(self, dataset: MatrixDataset, rows: Rows) -> np.ndarray:
        """Each row is encoded once, however many folds, candidates or figures ask for it."""
        shape, scale = self._shape_in(dataset), self.pixel_range if dataset.files is None else _OF_FILES

        def picture(row: int) -> np.ndarray:
            if dataset.pictures and (file := dataset.pictures.of_row(row)):
                return _of_file(file, dataset.place(row), _CHECKED_ON_UPLOAD)
            return _of_pixels(
                resize(take(dataset.values, slice(row, row + 1)), math.prod(shape)), shape, scale
            )

        known, is_known = dataset.kept(
            (self.encoder, shape, scale.scale),
            lambda: (np.zeros((dataset.rows, self.width), np.float32), np.zeros(dataset.rows, bool)),
        )
        asked = np.asarray(listed(rows, dataset.rows), np.intp)
        if len(new := np.unique(asked[~is_known[asked]])):
            # Later jobs find what is stored by the encoder's name alone.
            is_usual = len(new) == dataset.rows and shape == dataset.image_shape
            cache = dataset.cache if is_usual and scale.scale == PixelRange.of(dataset).scale else None
            encoder = ENCODERS[self.encoder]
            known[new] = running.encode_pictures(encoder, len(new), lambda at: picture(new[at]), cache)
            is_known[new] = True
        return take(known, rows)

    def _opened(self, files: dict[int, bytes], limits: Limits) -> list[Any]:
        """They are decoded only as the encoder comes to them, so that memory holds few."""
        return [_Asked(partial(_of_file, file, place_of(at), limits)) for at, file in files.items()]

    def read_instances(self, instances: list[Any]) -> tuple[Values, list[Notice]]:
        asked, warnings = list(instances), list[Notice]()
        for at, instance in enumerate(instances):
            if not isinstance(instance, _Asked):
                indices, values = self._entries(instance, at)
                pixels = csr(values, indices, np.array([0, len(values)]), self.columns)
                asked[at] = _Asked(partial(_of_pixels, pixels, self.image_shape, self.pixel_range))
                warnings = warnings or self._of_arrays(pixels, self.image_shape)
        if asked and all(each.outputs is not None for each in asked):
            return [np.stack([each.outputs for each in asked])], warnings
        outputs = running.encode_pictures(ENCODERS[self.encoder], len(asked), lambda at: asked[at].make())
        for each, own in zip(asked, outputs, strict=True):
            each.outputs = own.copy()
        return [outputs], warnings

    def _of_arrays(self, values: Features, shape: ImageShape) -> list[Notice]:
        warnings = self.pixel_range.exceeded(values) or self._other_scale(values)
        return warnings + _enlarged(shape) * self.read_files

    def to_onnx(self, inputs: list[Value]) -> GraphFeatures:
        raise Unsupported(
            f"Its encoder, {self.encoder}, reads pictures that are decoded and resized as a graph cannot."
        )

    def series(self, dataset: Dataset, rows: Rows, columns: np.ndarray) -> Series:
        return self._series(self.read_dataset(dataset, rows)[0][0])

    def series_of_instances(self, instances: list[Any], columns: np.ndarray) -> Series:
        return self._series(self.read_instances(instances)[0][0])

    def _series(self, outputs: np.ndarray) -> Series:
        values = dense(outputs.T, np.float64)
        return Series(values, np.zeros(self.width, np.intp), np.zeros(self.width, bool))

    def leaves_as_stored(self, dataset: Dataset) -> bool:
        return False

    def columns_of(self, features: np.ndarray) -> np.ndarray:
        return np.zeros_like(features)

    def levels_of(self, features: np.ndarray) -> pa.Array:
        return pa.array([f"{self.encoder}[{at}]" for at in features.tolist()], pa.large_string())

    def stored(self) -> Stored:
        own = {"columns": self.columns, "encoder": self.encoder, "read_files": self.read_files}
        return super().stored() | own

    @classmethod
    def from_stored(cls, fields: Stored, files: Stored) -> Self:
        own = storage.build(cls, fields | {"used": None})
        stored_shape(own.image_shape, own.columns, (2, 3))
        is_known = own.encoder in ENCODERS and ENCODERS[own.encoder].reads == "pictures"
        checks.require(is_known, "its encoder is none that this release has for pictures")
        checks.require(own.image_shape and pictures.can_make(own.image_shape), "the image is not grey or RGB")
        return own


def usual_side(dataset: MatrixDataset, shape: ImageShape) -> float:
    """The median shorter side, in pixels, of a sample of the pictures that an encoder would be given."""

    def side(row: int) -> int:
        if not (dataset.pictures and (file := dataset.pictures.of_row(row))):
            return min(shape[:2])
        with pictures.opened(io.BytesIO(file), dataset.place(row), _CHECKED_ON_UPLOAD) as picture:
            return min(picture.size)

    rows = range(0, dataset.rows, 1 + dataset.rows // _SAMPLE_ROWS)
    return dataset.kept(("usual side", shape), lambda: float(np.median(list(map(side, rows)))))


def _of_file(file: bytes, place: str, limits: Limits) -> np.ndarray:
    with pictures.opened(io.BytesIO(file), place, limits) as picture:
        return running.crop(pictures.as_seen(picture))


def _of_pixels(row: Features, shape: ImageShape, pixels: PixelRange) -> np.ndarray:
    from PIL import Image

    black, white = pixels.scale or (0, 255)
    levels = ((dense(row, np.float64).clip(black, white) - black) * 255 / (white - black)).reshape(
        full_shape(shape)
    )
    grey_or_rgb = levels[..., 0] if levels.shape[2] == 1 else levels
    return running.crop(Image.fromarray((grey_or_rgb + _ROUNDING).astype(np.uint8)))


def _enlarged(shape: ImageShape) -> list[Notice]:
    message = (
        f"Only {shape[0]} by {shape[1]} pixels of each picture are at hand, so they were enlarged to the "
        f"encoder's {running.SIDE}. If the pictures have more detail, send or upload their files anew."
    )
    return [Notice("pictures_enlarged", message)] * (min(shape[:2]) < running.SIDE)
