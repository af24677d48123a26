"""Instances such as {"image": "<base64>"}, as the arrays of pixels that a model takes."""

import base64
import io
import re
from typing import Any

from riskmin.service.data.features.instances import fault
from riskmin.service.data.features.matrix import MatrixFeatures
from riskmin.service.data.formats import pictures
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads

FIELD = "image"
_DATA_URL = re.compile(r"\Adata:[^,]{0,200};base64,", re.IGNORECASE)
_PIXEL_BYTES = 16  # in a list, and then as a float


def is_picture(instance: Any) -> bool:
    """If the model is one of a matrix. A table may have a column of that name."""
    return isinstance(instance, dict) and FIELD in instance and "indices" not in instance


def with_pixels(instances: list[Any], features: MatrixFeatures, limits: Limits) -> list[Any]:
    """Those that are no pictures stay as they are."""
    files = {at: _file(each[FIELD], at) for at, each in enumerate(instances) if is_picture(each)}
    if not files:
        return instances
    if (shape := features.image_shape) is None or not pictures.can_make(shape):
        advice = "Give an array of numbers, or train with `image.shape`"
        raise fault(
            min(files), f" is a picture, and the model was not trained on grey or RGB images. {advice}"
        )
    limits.check_rows_of_pixels(_PIXEL_BYTES * len(files), shape)
    limits.check_all_pixels(sum(_pixel_count(file, at, limits) for at, file in files.items()))

    def row(at: int) -> list[float]:
        with pictures.opened(io.BytesIO(files[at]), _place(at), limits) as picture:
            pixels = pictures.as_row(picture, shape, keeps_fractions=features.pixel_range is not None)
        return features.rescaled(pixels).tolist()

    rows = dict(zip(files, threads.each(row, list(files)), strict=True))
    return [rows.get(at, each) for at, each in enumerate(instances)]


def _place(position: int) -> str:
    return f"instances[{position}], {FIELD}"


def _pixel_count(file: bytes, position: int, limits: Limits) -> int:
    with pictures.opened(io.BytesIO(file), _place(position), limits) as picture:
        return picture.height * picture.width


def _file(text: Any, position: int) -> bytes:
    """Line breaks are allowed, as the program base64 writes them. So is the alphabet for URLs."""
    try:
        letters = "".join(_DATA_URL.sub("", text).split())
        return base64.b64decode(letters + "=" * (-len(letters) % 4), b"-_", validate=True)
    except (TypeError, ValueError):
        message = f"{_place(position)}: give the bytes of a picture's file in base64, or as a data: URL."
        raise InvalidInput("bad_instance", message) from None
