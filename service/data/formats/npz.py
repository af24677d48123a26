"""A .npz archive: the arrays X and y, or a matrix written by scipy.sparse.save_npz."""

import errno
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np
from scipy import sparse

from riskmin.service.data.formats import npy
from riskmin.service.data.formats.arrays import pieces_of, require_real
from riskmin.service.data.formats.files import ZIP_ERRORS
from riskmin.service.data.formats.pieces import RawMatrix
from riskmin.service.data.formats.source import Source, unsupported
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import InvalidInput, TooLarge
from riskmin.service.temporary import temporary_folder
from riskmin.solvers.compute import threads
from riskmin.solvers.matrix.arrays import Arrays, release

MEMBERS = ("X", "x", "y", "Y", "format", "shape", "data", "indices", "indptr", "row", "col", "coords")
# COO and CSC files merely state their number of rows, and each row costs memory.
MAX_EMPTY_ROWS = 10_000_000


def recognises(source: Source) -> bool:
    """Any zip file, so that `pieces` can say what is wrong with one that holds other things."""
    return source.start.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def pieces(source: Source) -> Iterator[RawMatrix]:
    with _room(source) as name:
        folder = Path(name) if name else None
        names, arrays = _members(source, folder)
        if "format" in arrays:
            yield from _of_sparse(arrays, source, folder)
        elif (values := arrays.get("X", arrays.get("x"))) is not None:
            yield from pieces_of(values, arrays.get("y", arrays.get("Y")), source)
        else:
            raise InvalidInput(
                "bad_file",
                f"The .npz file holds {show_all(names) or 'nothing'}. It needs the arrays X and y, or a "
                "matrix from scipy.sparse.save_npz.",
            )


def _room(source: Source) -> AbstractContextManager[Path | str | None]:
    """A folder to unpack into. One piece needs none, since memory must hold it anyway."""
    if source.is_whole:
        return nullcontext()
    return tempfile.TemporaryDirectory(dir=source.scratch) if source.scratch else temporary_folder()


def _members(source: Source, folder: Path | None) -> tuple[list[str], Arrays]:
    """The names of all arrays, and those that a dataset can use: in memory, or mapped from `folder`."""
    try:
        with zipfile.ZipFile(source.path) as archive:
            files, arrays = archive.namelist(), Arrays()
            if not all(name.endswith(".npy") for name in files):
                raise unsupported(
                    "a zip archive of other things than NumPy arrays or pictures such as PNG and JPEG"
                )
            wanted = {name: archive.getinfo(f"{name}.npy") for name in MEMBERS if f"{name}.npy" in files}
            if source.is_whole:  # zipfile never gives more of a member than its stated size
                source.limits.check_unpacked(sum(member.file_size for member in wanted.values()))
            for name, member in wanted.items():
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise unsupported("a zip archive packed by another method than deflate")
                if folder is None:
                    with archive.open(member) as packed:
                        arrays[name] = npy.read_array(packed, member.file_size, f"The array {name}")
                    continue
                path = folder / f"{len(arrays)}.npy"  # to some disks, X and x are one name
                with archive.open(member) as packed, path.open("wb") as file:
                    shutil.copyfileobj(packed, file, 2**20)
                arrays[name] = npy.mapped(path, f"The array {name}")
            return [name.removesuffix(".npy") for name in files], arrays
    except ZIP_ERRORS as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InvalidInput(
            "bad_file", f"The zip file (.npz, .xlsx or pictures) is damaged or cut short: {error}."
        ) from None


def _of_sparse(arrays: Arrays, source: Source, folder: Path | None) -> Iterator[RawMatrix]:
    """Neither scipy's conversions nor the solvers check bounds, so every index is checked here."""
    layout = arrays["format"].tobytes().replace(b"\0", b"").decode(errors="replace")
    if layout not in ("csr", "csc", "coo"):
        raise InvalidInput(
            "bad_file", f"The sparse format {show(layout)} is not read. Save X.tocsr() instead."
        )
    if "coords" in arrays and arrays["coords"].shape[:1] == (2,):
        arrays["row"], arrays["col"] = arrays["coords"]
    rows, width = _integers(arrays, "shape", 2, 2**63).tolist()
    source.limits.check_width(width)
    data = arrays.get("data")
    if data is None or data.ndim != 1 or not rows or not width:
        raise _unsound("it needs a flat array `data`, and a `shape` with at least one row and one column")
    require_real(data)
    first, most = 0, source.piece_bytes // 16  # entries, or rows
    if layout == "csr":
        indptr, indices = _indptr(arrays, rows), _integers(arrays, "indices", len(data), width)
    elif rows > len(data) + MAX_EMPTY_ROWS:
        raise TooLarge("too_many_rows", f"The matrix has more empty rows than the limit of {MAX_EMPTY_ROWS}.")
    else:
        indptr, indices, data = _by_rows(arrays, layout == "coo", (rows, width), most, folder)
    while first < rows:
        fitting = int(np.searchsorted(indptr, indptr[first] + most, "right")) - 1
        last = min(max(fitting, first + 1), first + most)
        own, ends = slice(indptr[first], indptr[last]), indptr[first : last + 1] - indptr[first]
        # Repeated entries add up, as floats so that they do not wrap around.
        entries = np.require(data[own], np.float64, "W"), np.require(indices[own], np.int64, "W")
        piece = sparse.csr_array((*entries, ends), (last - first, width))
        piece.sum_duplicates()
        release(data)
        release(indices)
        yield RawMatrix(piece, None, last / rows, first)
        first = last


def _by_rows(
    arrays: Arrays, is_coo: bool, shape: tuple[int, int], most: int, folder: Path | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """COO or CSC as the `indptr`, `indices` and `data` of CSR. Over `most` entries are sorted on disk."""
    data, count, (rows, width) = arrays["data"], len(arrays["data"]), shape
    row_of = _integers(arrays, "row" if is_coo else "indices", count, rows)
    columns = _integers(arrays, "col", count, width) if is_coo else _indptr(arrays, width)
    if folder is None or count <= most:
        values, places = (
            np.require(data, np.float64, "W"),
            (row_of.astype(np.int64), columns.astype(np.int64, copy=False)),
        )
        whole = sparse.csr_array(
            (values, places) if is_coo else sparse.csc_array((values, *places), shape), shape
        )
        return whole.indptr.astype(np.int64), whole.indices, whole.data
    blocks, indptr = threads.chunks(count, most), np.zeros(rows + 1, np.int64)
    for block in blocks:
        np.add.at(indptr[1:], row_of[block], 1)
    indptr = indptr.cumsum()
    free = indptr[:-1].copy()
    indices, values = (
        _zeros(folder / "columns", np.int32, blocks),
        _zeros(folder / "sums", np.float64, blocks),
    )
    for block in blocks:  # a counting sort
        entries = block.start + np.argsort(row_of[block], kind="stable")
        own_rows = row_of[entries]
        slots = free[own_rows] + np.arange(len(entries)) - np.searchsorted(own_rows, own_rows)
        indices[slots] = columns[entries] if is_coo else np.searchsorted(columns, entries, "right") - 1
        values[slots] = data[entries]
        np.add.at(free, own_rows, 1)
    return indptr, indices, values


def _zeros(path: Path, dtype: type, blocks: list[slice]) -> np.ndarray:
    """Mapped. Its space is taken first, since writing to a map on a full disk kills the process."""
    with path.open("wb") as file:
        file.writelines(np.zeros(block.stop - block.start, dtype).data for block in blocks)
    return np.asarray(np.memmap(path, dtype, "r+"))


def _indptr(arrays: Arrays, outer: int) -> np.ndarray:
    count = len(arrays["data"])
    indptr = _integers(arrays, "indptr", outer + 1, count + 1).astype(np.int64)
    if indptr[0] != 0 or indptr[-1] != count or (np.diff(indptr) < 0).any():
        raise _unsound(f"`indptr` must rise from 0 to {count}")
    return indptr


def _integers(arrays: Arrays, name: str, count: int, bound: int) -> np.ndarray:
    values = arrays.get(name)
    if values is None or values.dtype.kind not in "iu" or values.shape != (count,):
        raise _unsound(f"`{name}` must hold {count} integers")
    for block in threads.chunks(count, 2**22):
        for at in block.start + np.flatnonzero((values[block] < 0) | (values[block] >= bound))[:1]:
            raise _unsound(f"{name}[{at}] is {values[at]}, outside 0 to {bound - 1}")
    return values


def _unsound(problem: str) -> InvalidInput:
    return InvalidInput("bad_file", f"The sparse matrix is damaged: {problem}.")
