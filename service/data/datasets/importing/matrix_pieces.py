"""Cutting one file of a matrix into pieces of some rows each."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from riskmin.service.data import storage
from riskmin.service.data.datasets.building.files import PIECE_BYTES
from riskmin.service.data.datasets.building.matrix import RawMatrix, checked_labels
from riskmin.service.data.formats import BY_NAME, libsvm, npz
from riskmin.service.data.formats.recognition import reader_of
from riskmin.service.data.formats.source import Source
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads

Pieces = Iterator[tuple[RawMatrix, float]]  # each with the share of the file that has been read


def pieces_of(source: Source, scratch: Path) -> Pieces:
    name = str(source.options.format)
    if name == "libsvm":
        yield from libsvm.in_pieces(source)
    elif name == "npz":
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            names, arrays = npz.members(source.path, source.limits, Path(folder))
            if "format" in arrays:
                yield from _of_sparse(arrays, source, Path(folder))
            else:
                yield from _of_dense(npz.dense(names, arrays))
    else:
        yield from _of_dense(reader_of(BY_NAME[name]).read(source), source.path if name == "npy" else None)


def _of_dense(raw: RawMatrix, path: Path | None = None) -> Pieces:
    """`path` is a file that ends with the mapped values."""
    values = raw.values
    if values.ndim < 2 or 0 in values.shape[1:]:
        yield raw, 1.0  # to be refused
        return
    total = len(values)
    labels = None if raw.labels is None else checked_labels(raw.labels, total)
    start = path.stat().st_size - values.nbytes if path else 0
    for rows in threads.chunks(total, 1 + PIECE_BYTES * total // (values.nbytes + 1)):
        block = values[rows]
        if path and values.flags.c_contiguous:
            # If its owner cut the file short meanwhile, to touch the map would kill this process.
            read = np.fromfile(path, values.dtype, block.size, offset=start + rows.start * values[0].nbytes)
            if read.size < block.size:
                raise InvalidInput("bad_file", "The file was cut short while it was read.")
            block = read.reshape(block.shape)
        yield RawMatrix(block, None if labels is None else labels[rows]), rows.stop / total
        storage.release(values)


def _of_sparse(arrays: dict[str, np.ndarray], source: Source, scratch: Path) -> Pieces:
    layout, rows, width, data = npz.outline(arrays, source.limits)
    if layout == "csr":
        indptr, indices = npz.checked_indptr(arrays, rows), npz.integers(arrays, "indices", len(data), width)
    else:
        indptr, indices, data = _by_rows(arrays, layout, rows, width, scratch)
    first, most = 0, PIECE_BYTES // 16
    while first < rows:
        fitting = int(np.searchsorted(indptr, indptr[first] + most, "right")) - 1
        last = min(max(fitting, first + 1), first + most)
        own, ends = slice(indptr[first], indptr[last]), indptr[first : last + 1] - indptr[first]
        yield RawMatrix(npz.summed(data[own], indices[own], ends, width)), last / rows
        storage.release(data)
        storage.release(indices)
        first = last


def _by_rows(
    arrays: dict[str, np.ndarray], layout: str, rows: int, width: int, scratch: Path
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """CSC or COO as the `indptr`, `indices` and `data` of CSR, by a counting sort into mapped files."""
    data = arrays["data"]
    count, is_coo = len(data), layout == "coo"
    row_of = npz.integers(arrays, "row" if is_coo else "indices", count, rows)
    columns = npz.integers(arrays, "col", count, width) if is_coo else npz.checked_indptr(arrays, width)
    blocks, indptr = threads.chunks(count, PIECE_BYTES // 16), np.zeros(rows + 1, np.int64)
    for block in blocks:
        np.add.at(indptr[1:], row_of[block], 1)
    indptr = indptr.cumsum()
    free = indptr[:-1].copy()
    indices, values = (
        _mapped(scratch / "columns", np.int32, count),
        _mapped(scratch / "sums", np.float64, count),
    )
    for block in blocks:
        entries = block.start + np.argsort(row_of[block], kind="stable")
        own_rows = row_of[entries]
        places = free[own_rows] + np.arange(len(entries)) - np.searchsorted(own_rows, own_rows)
        indices[places] = columns[entries] if is_coo else np.searchsorted(columns, entries, "right") - 1
        values[places] = data[entries]
        np.add.at(free, own_rows, 1)
    return indptr, indices, values


def _mapped(path: Path, dtype: type, count: int) -> np.ndarray:
    """Its space is taken first, since writing to a map on a full disk kills the process."""
    with path.open("wb") as file:
        for block in threads.chunks(count + 1, PIECE_BYTES // 8):
            file.write(np.zeros(block.stop - block.start, dtype).data)
    return np.asarray(np.memmap(path, dtype, "r+"))[:count]
