"""The checks that every matrix passes, whatever its format."""

import math

import numpy as np

from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.service.data.formats.arrays import checked_labels, require_real
from riskmin.service.data.formats.pieces import ImageShape, RawMatrix
from riskmin.service.data.matrices import compact, first_non_finite
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice
from riskmin.solvers.matrix.genotypes import Genotypes

_CHANNELS_FIRST = Notice(
    "channels_first",
    "If these are images, their colour channels come first, and no image.shape fits that. Move the channels "
    "to the end, as by X.transpose(0, 2, 3, 1).",
)


def build_matrix(raw: RawMatrix, limits: Limits) -> MatrixDataset:
    values, warnings, read_as = raw.values, list(raw.warnings), dict(raw.found)
    if isinstance(values, Genotypes):
        return GenotypeDataset(values, raw.labels, False, warnings, read_as, variants=raw.variants)
    require_real(values)
    if values.ndim < 2 or 0 in values.shape:
        raise InvalidInput(
            "bad_shape",
            f"The array has the shape {values.shape}, and features need at least one row and one column. "
            "If these are labels, send them as `labels`.",
        )
    limits.check_width(math.prod(values.shape[1:]))
    shape = _image_shape(values.shape[1:])
    if not shape and values.ndim == 4 and values.shape[1] == 3:
        warnings.append(_CHANNELS_FIRST)
    if values.ndim > 2:
        values = values.reshape(len(values), -1)
    if values.dtype.kind == "f" and (place := first_non_finite(values)):
        raise InvalidInput(
            "not_a_number",
            f"Row {raw.first_row + place[0]}, column {place[1]} (counting from 0): {values[place]} is not a "
            "finite number.",
        )
    return MatrixDataset(
        compact(values),
        None if raw.labels is None else checked_labels(raw.labels, values.shape[0]),
        not isinstance(values, np.ndarray),
        warnings,
        read_as,
        first_row=raw.first_row,
        image_shape=shape,
        files=raw.files,
        pictures=raw.pictures,
        lines=raw.lines,
    )


def _image_shape(row_shape: tuple[int, ...]) -> ImageShape | None:
    """None for colour with its channels first, whose values are in another order."""
    match row_shape:
        case (_, _) | (_, _, 1 | 3):
            return row_shape
        case (1, height, width):
            return height, width
    return None
