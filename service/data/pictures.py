"""From a PNG or JPEG file to a row of pixels. Zips and instances are both prepared here, and so alike."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

import numpy as np

from service.data.options import Limits
from service.data.table_dataset import ImageShape
from service.errors import InvalidInput, UserError
from solvers.core.settings import full_shape

if TYPE_CHECKING:
    from PIL.Image import Image

_DECODING_ERRORS = (OSError, SyntaxError, ValueError, EOFError, IndexError, struct.error, zlib.error)
_MODES = {1: "L", 3: "RGB"}  # Pillow's, by the number of channels
_ORIENTATION = 0x0112  # EXIF's tag
# By its value: how to undo it, as Pillow's `Transpose` names it.
_TURNS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}
_WHITE = 255


def can_make(shape: ImageShape) -> bool:
    return full_shape(shape)[2] in _MODES


@contextmanager
def opened(file: IO[bytes], place: str, limits: Limits) -> Iterator["Image"]:
    """Only its header is read as yet. Errors, also those in decoding it, begin with `place`."""
    # Pillow's own `open` would try other decoders, and has a limit of its own.
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile

    try:
        decoder = {b"\x89PN": PngImageFile, b"\xff\xd8\xff": JpegImageFile}.get(file.read(3))
        if decoder is None:
            raise InvalidInput("bad_image", "this is no PNG or JPEG file.")
        file.seek(0)
        picture = decoder(file)
        limits.check_pixels(picture.height, picture.width)
        yield picture
    except UserError as error:
        raise type(error)(error.code, f"{place}: {error.message}") from None
    except _DECODING_ERRORS as error:
        cause = str(error)[:200].rstrip(".")
        raise InvalidInput("bad_image", f"{place}: the picture is damaged or cut short: {cause}.") from None


def has_colour(picture: "Image") -> bool:
    """By its header."""
    if picture.mode == "P" and picture.palette:
        entries = bytes(picture.palette.palette)
        return not entries[::3] == entries[1::3] == entries[2::3]
    return picture.mode in ("RGB", "RGBA", "CMYK")


def has_16_bits(picture: "Image") -> bool:
    """Of grey. Pillow makes colour 8 bits as it decodes."""
    return picture.mode.startswith("I")


def upright(picture: "Image") -> "Image":
    """Turned as its EXIF says. Viewers pass over a damaged EXIF, and so does this."""
    from PIL.Image import Transpose

    picture.load()
    try:
        turn = _TURNS.get(picture.getexif().get(_ORIENTATION, 1))
    except _DECODING_ERRORS:
        return picture
    return picture.transpose(Transpose[turn]) if turn else picture


def as_row(picture: "Image", shape: ImageShape) -> np.ndarray:
    side = 2 * max(shape[:2])
    picture.draft(None, (side, side))  # a large JPEG decodes several times as fast at a fraction of its size
    return _fitted(_opaque(_of_8_bits(upright(picture))), shape)


def reshaped(rows: np.ndarray, shape: ImageShape, wanted: ImageShape) -> np.ndarray:
    """Stored pictures, at another size or with other channels."""
    from PIL.Image import fromarray

    pictures = rows.reshape(-1, *(shape if full_shape(shape)[2] > 1 else shape[:2]))
    result = np.empty((len(rows), np.prod(wanted)), np.uint8)
    for at, pixels in enumerate(pictures):
        result[at] = _fitted(fromarray(pixels), wanted)
    return result


def _of_8_bits(picture: "Image") -> "Image":
    """Pillow would clip at 255."""
    from PIL.Image import fromarray

    if not has_16_bits(picture):
        return picture
    values = np.asarray(picture)
    is_clear = values == picture.info.get("transparency", -1)
    return fromarray(np.where(is_clear, _WHITE, values >> 8).astype(np.uint8))


def _opaque(picture: "Image") -> "Image":
    from PIL.Image import alpha_composite, new

    if not picture.has_transparency_data:
        return picture
    return alpha_composite(new("RGBA", picture.size, (_WHITE,) * 4), picture.convert("RGBA"))


def _fitted(picture: "Image", shape: ImageShape) -> np.ndarray:
    from PIL.Image import Resampling

    height, width, channels = full_shape(shape)
    return np.asarray(picture.convert(_MODES[channels]).resize((width, height), Resampling.BILINEAR)).ravel()
