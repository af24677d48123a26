"""The checks that every matrix passes, whatever its format."""

import math

import numpy as np

from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.datasets.table_dataset import ImageShape
from riskmin.service.data.formats.pieces import RawMatrix
from riskmin.service.data.matrices import Features, compact, first_non_finite
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.solvers.core.results import Notice

_CHANNELS_FIRST = Notice(
    "channels_first",
    "If these are images, their colour channels come first, and no image.shape fits that. Move the channels "
    "to the end, as by X.transpose(0, 2, 3, 1).",
)
NO_LABELS = Notice("no_labels", "Without a `labels` file, this matrix serves only to predict.")


def build_matrix(
    matrix: RawMatrix, labels: np.ndarray | None, limits: Limits, first_row: int = 0
) -> MatrixDataset:
    """`first_row` is its place in its file, if it is only a piece of that."""
    values = matrix.values
    require_real(values)
    if values.ndim < 2 or 0 in values.shape:
        raise InvalidInput(
            "bad_shape",
            f"The array has the shape {values.shape}, and features need at least one row and one column. "
            "If these are labels, send them as `labels`.",
        )
    limits.check_width(math.prod(values.shape[1:]))
    if values.ndim > 2:
        values = values.reshape(len(values), -1)
    if values.dtype.kind == "f" and (place := first_non_finite(values)):
        raise InvalidInput(
            "not_a_number",
            f"Row {first_row + place[0]}, column {place[1]} (counting from 0): {values[place]} is not a "
            "finite number.",
        )
    warnings = []
    if labels is None:
        warnings.append(NO_LABELS)
    else:
        labels = checked_labels(labels, values.shape[0])
    is_sparse, shape = not isinstance(values, np.ndarray), _image_shape(matrix.values.shape[1:])
    if not shape and matrix.values.ndim == 4 and matrix.values.shape[1] == 3:
        warnings.append(_CHANNELS_FIRST)
    return MatrixDataset(compact(values), labels, is_sparse, warnings, image_shape=shape)


def _image_shape(row_shape: tuple[int, ...]) -> ImageShape | None:
    """None for colour with its channels first, whose values are in another order."""
    match row_shape:
        case (_, _) | (_, _, 1 | 3):
            return row_shape
        case (1, height, width):
            return height, width
    return None


def require_real(values: Features) -> None:
    if values.dtype.kind not in "buif" or values.dtype.itemsize > 8:
        raise InvalidInput(
            "bad_type",
            f"The features have the type {values.dtype}; they must be real numbers of up to 64 bits.",
        )


def checked_labels(labels: np.ndarray, rows: int) -> np.ndarray:
    if labels.shape not in ((rows,), (rows, 1), (1, rows)):
        raise InvalidInput(
            "bad_labels",
            f"labels: the matrix has {rows} rows and needs one label for each, but the labels have the "
            f"shape {labels.shape}.",
        )
    labels = labels.reshape(rows).astype(labels.dtype.newbyteorder("="))
    if labels.dtype.kind == "f":
        labels = labels.astype(np.float64)
        if place := first_non_finite(labels[:, None]):
            raise InvalidInput(
                "bad_labels", f"labels: row {place[0]} (counting from 0) is {labels[place[0]]}."
            )
    elif labels.dtype.kind in "SU":
        try:
            if labels.dtype.kind == "S":
                return np.strings.decode(labels, "utf-8")
            labels.tobytes().decode("utf-32")  # numpy takes any 32 bits for a character
        except UnicodeDecodeError:
            raise InvalidInput("bad_labels", "labels: the strings are not valid Unicode text.") from None
    elif labels.dtype.kind not in "bui":
        raise InvalidInput(
            "bad_labels", f"labels: the type {labels.dtype} is not numbers, booleans or strings."
        )
    return labels
