"""From a picture's file to a row of pixels. Zips and instances are both prepared here, and so alike."""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING

import numpy as np

from riskmin.service.data.formats.pieces import ImageShape
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, about
from riskmin.solvers.core.settings import full_shape

if TYPE_CHECKING:  # Pillow is slow to import, and most processes never see a picture
    from PIL import Image

# Of Pillow's others, EPS runs Ghostscript, and some open any format within them.
_FORMATS = (
    *("PNG", "JPEG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "JPEG2000"),
    *("PPM", "PCX", "PSD", "QOI", "SGI", "SUN", "TGA"),
)
_TGA = re.compile(rb".[\0\1][\1-\3\x09-\x0b]", re.DOTALL)  # it has no signature, but few kinds
_DECODING_ERRORS = (
    *(OSError, SyntaxError, ValueError, EOFError, LookupError, TypeError, ArithmeticError, RuntimeError),
    *(struct.error, zlib.error),
)
_MODES = {1: "L", 3: "RGB"}  # Pillow's, by the number of channels
_WHITE = 255
DARK = 64  # which no pixel of 14 bits or fewer reaches


def can_make(shape: ImageShape) -> bool:
    return full_shape(shape)[2] in _MODES


@contextmanager
def opened(file: IO[bytes], place: str, limits: Limits) -> Iterator["Image.Image"]:
    """Only its header is read as yet. Errors, also those in decoding it, begin with `place`."""
    from PIL import Image

    with about(place):
        try:
            picture = _header(file)
            limits.check_pixels(picture.height, picture.width)
            yield picture
        except (*_DECODING_ERRORS, Image.DecompressionBombError) as error:
            cause = str(error)[:200].rstrip(".")
            message = f"the picture cannot be decoded, and may be damaged or cut short: {cause}."
            raise InvalidInput("bad_image", message) from None


def _header(file: IO[bytes]) -> "Image.Image":
    """Pillow's own `open` has a limit of its own on pixels, and hides why a decoder failed."""
    from PIL import Image, PngImagePlugin

    # Editors write megabytes of XMP. All of a picture's texts together still have this limit.
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
    start = file.read(16)
    file.seek(0)
    Image.preinit()
    for name in _FORMATS:
        if name not in Image.OPEN:
            Image.init()
        decoder, accepts = Image.OPEN[name]
        if (accepts or _TGA.match)(start):
            # The others jump about in the file, and a zip's member is unpacked anew for each jump back.
            return decoder(file if name in ("PNG", "JPEG") else io.BytesIO(file.read()), "")
    raise InvalidInput("bad_image", "this is no picture that riskmin reads. Save it as PNG or JPEG.")


def has_colour(picture: "Image.Image") -> bool:
    """By its header."""
    from PIL import Image

    if picture.mode != "P" or not picture.palette:
        return Image.getmodebase(picture.mode) == "RGB"
    dot = Image.new("P", (1, 1))
    dot.putpalette(picture.palette)  # each format lays its palette out in its own way
    entries = dot.getpalette() or []
    return not entries[::3] == entries[1::3] == entries[2::3]


def is_deep(picture: "Image.Image") -> bool:
    """Whether it is grey of over 8 bits. Pillow makes colour 8 bits as it decodes."""
    return picture.mode.startswith(("I", "F"))


def has_frames(picture: "Image.Image") -> bool:
    """Several. What a JPEG or a PSD holds beside its picture is previews or layers."""
    return picture.format not in ("MPO", "PSD") and getattr(picture, "is_animated", False)


def upright(picture: "Image.Image") -> "Image.Image":
    """Turned as its EXIF says. Viewers pass over a damaged EXIF, and so does this."""
    from PIL import ImageOps

    picture.load()
    with suppress(*_DECODING_ERRORS):
        ImageOps.exif_transpose(picture, in_place=True)
    return picture


def as_row(picture: "Image.Image", shape: ImageShape, keeps_fractions: bool = True) -> np.ndarray:
    """From 0 to 255: bytes, or floats for a deep picture of which bytes would keep too little."""
    side = 2 * max(shape[:2])
    picture.draft(None, (side, side))  # a large JPEG decodes several times as fast at a fraction of its size
    return _fitted(as_seen(picture, keeps_fractions), shape)


def as_seen(picture: "Image.Image", keeps_fractions: bool = False) -> "Image.Image":
    """Upright, opaque and from 0 to 255, but not yet resized."""
    from PIL import Image

    picture = upright(picture)
    if not is_deep(picture):
        return _opaque(picture)
    levels = _levels(picture)
    is_clear = np.asarray(picture) == picture.info.get("transparency", -1)
    kind = np.float32 if keeps_fractions and levels.max(where=~is_clear, initial=0) < DARK else np.uint8
    levels[is_clear] = _WHITE
    return Image.fromarray(levels.astype(kind, copy=False))


def reshaped(rows: np.ndarray, shape: ImageShape, wanted: ImageShape) -> np.ndarray:
    """Stored pictures, at another size or with other channels."""
    from PIL import Image

    result = np.empty((len(rows), np.prod(wanted)), rows.dtype)
    for at, pixels in enumerate(rows.reshape(-1, *full_shape(shape))):
        if rows.dtype != np.uint8 and (pixels % 1).any():  # only grey has fractions
            picture = Image.fromarray(pixels[..., 0].astype(np.float32))
        else:
            picture = Image.fromarray((pixels if pixels.shape[2] > 1 else pixels[..., 0]).astype(np.uint8))
        result[at] = _fitted(picture, wanted)
    return result


def _levels(picture: "Image.Image") -> np.ndarray:
    """Of a deep picture, from 0 to under 256. Pillow would clip at 255."""
    values = np.array(picture, np.float32)
    white, factor = (1, _WHITE) if picture.mode == "F" else (2**16 - 1, 1 / 256)
    if not 0 <= values.min() <= values.max() <= white:
        raise InvalidInput(
            "bad_image",
            f"its pixels run from {values.min():g} to {values.max():g}, and must lie between 0 and {white}. "
            "Scale all the pictures alike to that, or upload them as a .npy file.",
        )
    values *= factor
    return values


def _opaque(picture: "Image.Image") -> "Image.Image":
    from PIL import Image

    if not picture.has_transparency_data:
        return picture
    return Image.alpha_composite(Image.new("RGBA", picture.size, (_WHITE,) * 4), picture.convert("RGBA"))


def _fitted(picture: "Image.Image", shape: ImageShape) -> np.ndarray:
    from PIL import Image

    height, width, channels = full_shape(shape)
    if picture.mode == "F":
        return np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR)).repeat(channels)
    return np.asarray(
        picture.convert(_MODES[channels]).resize((width, height), Image.Resampling.BILINEAR)
    ).ravel()
