"""The scale of a model's pixels, and pictures brought to it."""

from typing import NamedTuple

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.service.data.matrices import Features
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice

OF_PICTURES = (0, 255)
_DARK = 64
_SAMPLE_ENTRIES = 2**22
_OVERSHOOT = 0.05  # of a scale's length: resizing can leave pixels beyond its ends
# The usual scales: black, white, the most that the darkest pixel may be, and the least that the brightest.
_SCALES = ((0, 255, 255, _DARK), (0, 1, 1, 0.5), (-1, 1, -0.9, 0.5), (0, 2**16 - 1, 2**16, 2**14))


class PixelRange(NamedTuple):
    """The least and the greatest value in a sample of the training rows."""

    low: float
    high: float

    @classmethod
    def of(cls, dataset: Dataset) -> "PixelRange | None":
        """Of any plain matrix, since flat rows may be pixels too."""
        if not isinstance(dataset, MatrixDataset) or isinstance(dataset, GenotypeDataset):
            return None
        values, step = dataset.values, 1 + dataset.values.size // _SAMPLE_ENTRIES
        sample = values[::step] if isinstance(values, np.ndarray) else values.data[::step]  # no copy
        if not isinstance(values, np.ndarray):
            sample = np.r_[0, sample.min(initial=0), sample.max(initial=0)]
        low, high = float(sample.min()), float(sample.max())
        if dataset.files is not None:  # pictures have their scale, however dark they are
            return cls(0.0, min(max(high, _DARK), 255))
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
        return pixels if scale == OF_PICTURES else black + pixels.astype(np.float64) * (white - black) / 255

    def mismatch(self, values: Features) -> list[Notice]:
        """For arrays, whose scale only their sender knows. `Ranges` tells of those that are too large."""
        if self.high <= _DARK or self.scale != OF_PICTURES or not values.size:
            return []
        message = (
            "No pixel is over 1, and the model's training pixels ran up to 255. If these run from 0 to 1, "
            "multiply them by 255."
        )
        return [Notice("other_scale", message)] * bool(0 < values.max() <= 1)
