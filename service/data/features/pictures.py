"""A matrix whose rows may be pixels, and pictures brought to its shape and scale.

They come in a zip, or as instances such as {"image": "<base64>"}.
"""

import base64
import io
import math
import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeGuard

import numpy as np
from pydantic import PositiveInt

from riskmin.service.data import storage
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.datasets.table_dataset import Column
from riskmin.service.data.features.instances import fault
from riskmin.service.data.features.matrix import MatrixFeatures
from riskmin.service.data.features.source import Preparation, Stored, Values
from riskmin.service.data.formats import pictures
from riskmin.service.data.formats.pieces import ImageShape
from riskmin.service.data.matrices import Features, Rows, take
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads
from riskmin.solvers.core import checks
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.settings import full_shape

_OF_PICTURES = (0, 255)
_DATA_URL = re.compile(r"\Adata:[^,]{0,200};base64,", re.IGNORECASE)
_PIXEL_BYTES = 16  # in a list, and then as a float
_SAMPLE_ENTRIES = 2**22
_OVERSHOOT = 0.05  # of a scale's length: resizing can leave pixels beyond its ends
# The usual scales: black, white, the most that the darkest pixel may be, and the least that the brightest.
_SCALES = ((0, 255, 255, pictures.DARK), (0, 1, 1, 0.5), (-1, 1, -0.9, 0.5), (0, 2**16 - 1, 2**16, 2**14))


class PixelRange(NamedTuple):
    """The least and the greatest value in a sample of the training rows."""

    low: float
    high: float

    @classmethod
    def of(cls, dataset: MatrixDataset) -> Self:
        return dataset.kept("pixel range", lambda: cls._sampled(dataset))

    @classmethod
    def _sampled(cls, dataset: MatrixDataset) -> Self:
        values, step = dataset.values, 1 + dataset.values.size // _SAMPLE_ENTRIES
        sample = values[::step] if isinstance(values, np.ndarray) else values.data[::step]  # no copy
        if not isinstance(values, np.ndarray):
            sample = np.array(threads.each(lambda extreme: extreme(initial=0), (sample.min, sample.max)))
        low, high = float(sample.min()), float(sample.max())
        if dataset.files is not None:  # pictures have their scale, however dark they are
            return cls(0.0, min(max(high, pictures.DARK), 255))
        return cls(low, high)

    @property
    def scale(self) -> tuple[int, int] | None:
        """Black and white, if the range shows them."""
        for black, white, darkest, brightest in _SCALES:
            slack = _OVERSHOOT * (white - black)
            if black - slack <= self.low <= darkest and brightest <= self.high <= white + slack:
                return black, white
        return None

    def rescaled(self, pixels: np.ndarray) -> np.ndarray:
        """From a picture's, which run from 0 to 255."""
        if (scale := self.scale) is None:
            raise InvalidInput(
                "unknown_scale",
                f"The model's training pixels ran from {self.low:g} to {self.high:g}, which does not show "
                "what black and white are, so it takes no pictures. Send arrays that are scaled as those "
                "were, or train on pixels from 0 to 255, from 0 to 1 or from -1 to 1.",
            )
        black, white = scale
        return pixels if scale == _OF_PICTURES else black + pixels.astype(np.float64) * (white - black) / 255

    def exceeded(self, values: Features) -> list[Notice]:
        """Where pixels are cut off at black and white."""
        black, white = self.scale or _OF_PICTURES
        slack = _OVERSHOOT * (white - black)
        message = f"The model takes pixels from {black} to {white}, and others were cut off. Rescale them."
        return [Notice("other_scale", message)] * bool(
            values.min() < black - slack or values.max() > white + slack
        )

    def mismatch(self, values: Features) -> list[Notice]:
        """For arrays, whose scale only their sender knows. `Ranges` tells of those that are too large."""
        if self.high <= pictures.DARK or self.scale != _OF_PICTURES or not values.size:
            return []
        message = (
            "No pixel is over 1, and the model's training pixels ran up to 255. If these run from 0 to 1, "
            "multiply them by 255."
        )
        return [Notice("other_scale", message)] * bool(0 < values.max() <= 1)


@dataclass(frozen=True, eq=False)
class PictureFeatures(MatrixFeatures):
    """Of any plain matrix, since rows without a shape may be pixels too."""

    image_shape: ImageShape | None = None
    pixel_range: PixelRange | None = None  # without one, pictures are whole numbers from 0 to 255

    @classmethod
    def of(cls, dataset: MatrixDataset, columns: list[Column], wanted: Preparation) -> Self:
        pixels = PixelRange.of(dataset)
        return replace(
            super().of(dataset, columns, wanted), image_shape=wanted.image_shape, pixel_range=pixels
        )

    def read_dataset(self, dataset: Dataset, rows: Rows) -> tuple[Values, list[Notice]]:
        if not (_is_from_zip(dataset) and self.reshapes(dataset)):
            (values,), warnings = super().read_dataset(dataset, rows)
            has_known_scale = _is_from_zip(dataset) or values.dtype == np.uint8
            return [values], warnings if has_known_scale else warnings + self._other_scale(values)
        own, wanted = (" by ".join(map(str, (each.image_shape or ())[:2])) for each in (dataset, self))
        message = (
            f"The pictures were stored at {own} pixels, and were resized again to the model's {wanted}. To "
            "have them prepared as in training, upload them for this model (`like`)."
        )
        warnings = [Notice("resized_again", message)] * (self._resizes(dataset) and own != wanted)
        return [self._fitted(take(dataset.values, rows), dataset)], warnings

    def read_instances(self, instances: list[Any]) -> tuple[Values, list[Notice]]:
        (values,), warnings = super().read_instances(instances)
        are_arrays = self.image_shape and all(isinstance(instance, list) for instance in instances)
        return [values], self._other_scale(values) if are_arrays else warnings

    def decoded(self, instances: list[Any], limits: Limits) -> list[Any]:
        files = {at: file_of(each["image"], at) for at, each in enumerate(instances) if is_picture(each)}
        if not files:
            return instances
        if (shape := self.image_shape) is None or not pictures.can_make(shape):
            advice = "Give an array of numbers, or train with `image.shape`"
            raise fault(
                min(files), f" is a picture, and the model was not trained on grey or RGB images. {advice}"
            )

        def pixel_count(at: int) -> int:
            with pictures.opened(io.BytesIO(files[at]), place_of(at), limits) as picture:
                return picture.height * picture.width

        limits.check_all_pixels(sum(map(pixel_count, files)))
        rows = dict(zip(files, self._opened(files, limits), strict=True))
        return [rows.get(at, each) for at, each in enumerate(instances)]

    def _opened(self, files: dict[int, bytes], limits: Limits) -> list[Any]:
        """For each, what `read_instances` takes in its place."""
        shape = self.image_shape or ()
        limits.check_rows_of_pixels(_PIXEL_BYTES * len(files), shape)

        def row(at: int) -> list[float]:
            with pictures.opened(io.BytesIO(files[at]), place_of(at), limits) as picture:
                pixels = pictures.as_row(picture, shape, keeps_fractions=self.pixel_range is not None)
            return self._rescaled(pixels).tolist()

        return threads.each(row, list(files))

    def reshapes(self, dataset: Dataset) -> bool:
        """Whether it holds pictures from a zip, with another size, channels or scale than the model's."""
        if not _is_from_zip(dataset):
            return False
        suits = (
            self.pixel_range.scale == _OF_PICTURES if self.pixel_range else dataset.values.dtype == np.uint8
        )
        return self._resizes(dataset) or (not suits and dataset.width == self.columns)

    def _resizes(self, dataset: MatrixDataset) -> bool:
        shape = self.image_shape
        return shape is not None and pictures.can_make(shape) and full_shape(shape) != dataset.image_shape

    def _rescaled(self, pixels: np.ndarray) -> np.ndarray:
        """A picture's, on the scale of the training rows."""
        return self.pixel_range.rescaled(pixels) if self.pixel_range else pixels.astype(np.uint8)

    def _other_scale(self, values: Features) -> list[Notice]:
        return self.pixel_range.mismatch(values) if self.image_shape and self.pixel_range else []

    def _fitted(self, values: Features, dataset: MatrixDataset) -> Features:
        if not self.reshapes(dataset):
            return super()._fitted(values, dataset)
        rows = values if isinstance(values, np.ndarray) else values.toarray()
        if self._resizes(dataset):
            assert dataset.image_shape and self.image_shape
            rows = rows if self.pixel_range else self._rescaled(rows)  # whole bytes, before they are resized
            rows = pictures.reshaped(rows, dataset.image_shape, self.image_shape)
        return self._rescaled(rows)

    def as_like(self, target: str | None) -> Dataset | None:
        shape = self.image_shape
        return (
            MatrixDataset(np.zeros((0, self.columns)), None, False, [], image_shape=shape) if shape else None
        )

    def stored(self) -> Stored:
        return super().stored() | {"image_shape": self.image_shape, "pixel_range": self.pixel_range}

    @classmethod
    def from_stored(cls, fields: Stored, files: Stored) -> Self:
        plain = super().from_stored(fields, files)
        shape = stored_shape(fields.get("image_shape"), plain.columns, (2, 3))
        pixels = storage.build(PixelRange | None, fields.get("pixel_range"))
        return replace(plain, image_shape=shape, pixel_range=pixels)


def stored_shape(sides: Any, pixels: int, lengths: tuple[int, ...]) -> ImageShape | None:
    """Of an image of so many pixels."""
    if shape := storage.build(tuple[PositiveInt, ...] | None, sides):
        checks.require(len(shape) in lengths and math.prod(shape) == pixels, "the image has the wrong shape")
    return shape or None


def is_picture(instance: Any) -> bool:
    """If the model is one of a matrix. A table may have a column of that name."""
    return isinstance(instance, dict) and "image" in instance and "indices" not in instance


def _is_from_zip(dataset: Dataset) -> TypeGuard[MatrixDataset]:
    return isinstance(dataset, MatrixDataset) and dataset.files is not None


def place_of(position: int) -> str:
    return f"instances[{position}], image"


def file_of(text: Any, position: int) -> bytes:
    """Line breaks are allowed, as the program base64 writes them. So is the alphabet for URLs."""
    try:
        letters = "".join(_DATA_URL.sub("", text).split())
        return base64.b64decode(letters + "=" * (-len(letters) % 4), b"-_", validate=True)
    except (TypeError, ValueError):
        message = f"{place_of(position)}: give the bytes of a picture's file in base64, or as a data: URL."
        raise InvalidInput("bad_instance", message) from None
