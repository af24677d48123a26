"""NumPy's .npy, read so that a header can neither unpickle nor claim more memory than the file holds."""

import math
import tokenize
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from riskmin.service.data.formats.arrays import pieces_of
from riskmin.service.data.formats.pieces import RawMatrix
from riskmin.service.data.formats.source import Source
from riskmin.service.errors import InvalidInput


def recognises(source: Source) -> bool:
    return source.start.startswith(b"\x93NUMPY")


def pieces(source: Source) -> Iterator[RawMatrix]:
    return pieces_of(mapped(source.path, "The .npy file"), None, source, ends_file=True)


def mapped(path: Path, what: str) -> np.ndarray:
    with path.open("rb") as file:
        return read_array(file, path.stat().st_size, what, path)


def read_array(file: IO[bytes], size: int, what: str, path: Path | None = None) -> np.ndarray:
    """Read from a stream of `size` bytes, called `what` in errors. If it has a `path`, map it instead."""
    try:
        first_version = npy_format.read_magic(file) == (1, 0)
        read_header = npy_format.read_array_header_1_0 if first_version else npy_format.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            raise InvalidInput(
                "bad_type",
                f"{what} holds pickled Python objects, which are never loaded. Convert the array with "
                "astype(float), or labels with astype(str), and save it again.",
            )
        claimed, held = math.prod(shape) * dtype.itemsize, size - file.tell()
        if claimed != held or not dtype.itemsize:
            raise InvalidInput(
                "bad_file", f"{what} gives the shape {shape}, which takes {claimed} bytes, but holds {held}."
            )
        if path and held:
            return np.asarray(np.load(path, mmap_mode="r"))
        file.seek(0)
        return npy_format.read_array(file, allow_pickle=False)
    except (ValueError, TypeError, SyntaxError, OverflowError, RecursionError, tokenize.TokenError) as error:
        raise InvalidInput("bad_file", f"{what} is not a valid NumPy array: {str(error)[:200]}.") from None
