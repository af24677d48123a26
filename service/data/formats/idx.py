"""IDX, the format of MNIST: two zero bytes, a type code, the dimensions, then big-endian values."""

import math
import re
import struct
from collections.abc import Iterator

import numpy as np

from riskmin.service.data.formats.arrays import pieces_of
from riskmin.service.data.formats.pieces import RawMatrix
from riskmin.service.data.formats.source import Source
from riskmin.service.errors import InvalidInput

TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
MAX_DIMENSIONS = 32


def recognises(source: Source) -> bool:
    return bool(re.match(rb"\x00\x00[\x08\x09\x0b-\x0e]", source.start))


def pieces(source: Source) -> Iterator[RawMatrix]:
    path = source.path
    with path.open("rb") as file:
        try:
            zeros, code, dimensions = struct.unpack(">HBB", file.read(4))
            shape = struct.unpack(f">{dimensions}I", file.read(4 * dimensions))
        except struct.error:
            raise InvalidInput("bad_file", "The IDX file ends inside its header.") from None
        if zeros or code not in TYPES or not 0 < dimensions <= MAX_DIMENSIONS:
            raise InvalidInput("bad_file", "The file does not begin with an IDX header.")
        dtype = np.dtype(TYPES[code])
        claimed, held = math.prod(shape) * dtype.itemsize, path.stat().st_size - file.tell()
        if claimed != held or not held:
            raise InvalidInput(
                "bad_file",
                f"The IDX header gives the shape {shape}, which takes {claimed} bytes, and {held} follow it.",
            )
        return pieces_of(
            np.asarray(np.memmap(path, dtype, "r", file.tell(), shape)), None, source, ends_file=True
        )
