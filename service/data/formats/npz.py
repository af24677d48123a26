"""A .npz archive: the arrays X and y, or a matrix written by scipy.sparse.save_npz."""

import errno
import shutil
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
from scipy import sparse

from riskmin.service.data.datasets.building.matrix import RawMatrix, require_real
from riskmin.service.data.formats.files import ZIP_ERRORS
from riskmin.service.data.formats.npy import read_array
from riskmin.service.data.formats.source import Source, unsupported
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput, TooLarge
from riskmin.solvers.compute import threads

MEMBERS = ("X", "x", "y", "Y", "format", "shape", "data", "indices", "indptr", "row", "col", "coords")
# COO and CSC files merely state their number of rows, and each row costs memory.
MAX_EMPTY_ROWS = 10_000_000


def recognises(source: Source) -> bool:
    """Any zip file, so that `read` can say what is wrong with one that holds other things."""
    return source.start.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def read(source: Source) -> RawMatrix:
    names, arrays = members(source.path, source.limits)
    return RawMatrix(_sparse(arrays, source.limits)) if "format" in arrays else dense(names, arrays)


def dense(names: list[str], arrays: dict[str, np.ndarray]) -> RawMatrix:
    values = arrays.get("X", arrays.get("x"))
    if values is None:
        raise InvalidInput(
            "bad_file",
            f"The .npz file holds {show_all(names) or 'nothing'}. It needs the arrays X and y, or a matrix "
            "from scipy.sparse.save_npz.",
        )
    return RawMatrix(values, arrays.get("y", arrays.get("Y")))


def members(
    path: Path, limits: Limits, folder: Path | None = None
) -> tuple[list[str], dict[str, np.ndarray]]:
    """The names of all arrays, and those that a dataset can use: in memory, or mapped from `folder`."""
    try:
        with zipfile.ZipFile(path) as archive:
            files = archive.namelist()
            if not all(name.endswith(".npy") for name in files):
                raise unsupported(
                    "a zip archive of other things than NumPy arrays or pictures such as PNG and JPEG"
                )
            wanted = {name: archive.getinfo(f"{name}.npy") for name in MEMBERS if f"{name}.npy" in files}
            # zipfile never gives more of a member than its stated size.
            if folder is None:
                limits.check_unpacked(sum(member.file_size for member in wanted.values()))
            arrays = {}
            for name, member in wanted.items():
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise unsupported("a zip archive packed by another method than deflate")
                with archive.open(member) as file:
                    arrays[name] = (
                        _unpacked(file, name, folder)
                        if folder
                        else read_array(file, member.file_size, f"The array {name}")
                    )
            return [name.removesuffix(".npy") for name in files], arrays
    except ZIP_ERRORS as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InvalidInput(
            "bad_file", f"The zip file (.npz, .xlsx or pictures) is damaged or cut short: {error}."
        ) from None


def _unpacked(member: IO[bytes], name: str, folder: Path) -> np.ndarray:
    path = folder / f"{len(list(folder.iterdir()))}.npy"  # to some disks, X and x are one name
    with path.open("w+b") as file:
        shutil.copyfileobj(member, file, 2**20)
        size = file.tell()
        file.seek(0)
        return read_array(file, size, f"The array {name}", path)


def outline(arrays: dict[str, np.ndarray], limits: Limits) -> tuple[str, int, int, np.ndarray]:
    """A sparse matrix's layout, rows, width and entries."""
    layout = arrays["format"].tobytes().replace(b"\0", b"").decode(errors="replace")
    if layout not in ("csr", "csc", "coo"):
        raise InvalidInput(
            "bad_file", f"The sparse format {show(layout)} is not read. Save X.tocsr() instead."
        )
    if "coords" in arrays and arrays["coords"].shape[:1] == (2,):
        arrays["row"], arrays["col"] = arrays["coords"]
    rows, width = integers(arrays, "shape", 2, 2**63).tolist()
    limits.check_width(width)
    data = arrays.get("data")
    if data is None or data.ndim != 1 or not rows or not width:
        raise _unsound("it needs a flat array `data`, and a `shape` with at least one row and one column")
    require_real(data)
    if layout != "csr" and rows > len(data) + MAX_EMPTY_ROWS:
        raise TooLarge("too_many_rows", f"The matrix has more empty rows than the limit of {MAX_EMPTY_ROWS}.")
    return layout, rows, width, data


def _sparse(arrays: dict[str, np.ndarray], limits: Limits) -> sparse.csr_array:
    """Neither scipy's conversions nor the solvers check bounds, so every index is checked here."""
    layout, rows, width, data = outline(arrays, limits)

    def indices(name: str, bound: int) -> np.ndarray:
        return integers(arrays, name, len(data), bound).astype(np.int64)

    if layout == "coo":
        places = indices("row", rows), indices("col", width)
        return sparse.coo_array((data.astype(np.float64), places), shape=(rows, width)).tocsr()
    outer, inner = (rows, width) if layout == "csr" else (width, rows)
    indptr = checked_indptr(arrays, outer)
    matrix = summed(data, integers(arrays, "indices", len(data), inner), indptr, inner)
    return matrix if layout == "csr" else matrix.T.tocsr()


def summed(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, width: int) -> sparse.csr_array:
    """With sorted indices. Repeated entries add up, as floats so that they do not wrap around."""
    arrays = data.astype(np.float64), indices.astype(np.int64), indptr
    matrix = sparse.csr_array(arrays, (len(indptr) - 1, width))
    matrix.sum_duplicates()
    return matrix


def checked_indptr(arrays: dict[str, np.ndarray], outer: int) -> np.ndarray:
    count = len(arrays["data"])
    indptr = integers(arrays, "indptr", outer + 1, count + 1).astype(np.int64)
    if indptr[0] != 0 or indptr[-1] != count or (np.diff(indptr) < 0).any():
        raise _unsound(f"`indptr` must rise from 0 to {count}")
    return indptr


def integers(arrays: dict[str, np.ndarray], name: str, count: int, bound: int) -> np.ndarray:
    values = arrays.get(name)
    if values is None or values.dtype.kind not in "iu" or values.shape != (count,):
        raise _unsound(f"`{name}` must hold {count} integers")
    for part in threads.chunks(count, 2**22):
        for at in part.start + np.flatnonzero((values[part] < 0) | (values[part] >= bound))[:1]:
            raise _unsound(f"{name}[{at}] is {values[at]}, outside 0 to {bound - 1}")
    return values


def _unsound(problem: str) -> InvalidInput:
    return InvalidInput("bad_file", f"The sparse matrix is damaged: {problem}.")
