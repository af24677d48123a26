"""What the formats of arrays share: checking types, and cutting an array into pieces."""

from collections.abc import Iterator

import numpy as np

from riskmin.service.data.formats.pieces import RawMatrix
from riskmin.service.data.formats.source import Source
from riskmin.service.data.matrices import first_non_finite
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads
from riskmin.solvers.matrix.arrays import release


def pieces_of(
    values: np.ndarray, labels: np.ndarray | None, source: Source, ends_file: bool = False
) -> Iterator[RawMatrix]:
    """`values` are mapped: from the end of the source's own file, if `ends_file`."""
    if source.is_whole or values.ndim < 2 or 0 in values.shape[1:]:  # the last two are refused later
        yield RawMatrix(values, labels)
        return
    total, start = len(values), source.path.stat().st_size - values.nbytes
    labels = None if labels is None else checked_labels(labels, total)
    for rows in threads.chunks(total, 1 + source.piece_bytes * total // (values.nbytes + 1)):
        block = values[rows]
        if ends_file and values.flags.c_contiguous:
            # If its owner cut the file short meanwhile, to touch the map would kill this process.
            offset = start + rows.start * values[0].nbytes
            read = np.fromfile(source.path, values.dtype, block.size, offset=offset)
            if read.size < block.size:
                raise InvalidInput("bad_file", "The file was cut short while it was read.")
            block = read.reshape(block.shape)
        yield RawMatrix(block, None if labels is None else labels[rows], rows.stop / total, rows.start)
        release(values)


def require_real(values: np.ndarray) -> None:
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
