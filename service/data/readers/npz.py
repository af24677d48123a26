"""A .npz archive: the arrays X and y, or a matrix written by scipy.sparse.save_npz."""

import zipfile
from pathlib import Path

import numpy as np
from scipy import sparse

from service.data.messages import show, show_all
from service.data.options import Limits
from service.data.readers.files import ZIP_ERRORS
from service.data.readers.matrix import RawMatrix, require_real
from service.data.readers.npy import read_array
from service.data.readers.source import Source, unsupported
from service.errors import InvalidInput, TooLarge

MEMBERS = ("X", "x", "y", "Y", "format", "shape", "data", "indices", "indptr", "row", "col", "coords")
# COO and CSC files merely state their number of rows, and each row costs memory.
MAX_EMPTY_ROWS = 10_000_000


def recognises(source: Source) -> bool:
    """Any zip file, so that `read` can say what is wrong with one that holds other things."""
    return source.start.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def read(source: Source) -> RawMatrix:
    names, arrays = _members(source.path, source.limits)
    if "format" in arrays:
        return RawMatrix(_sparse(arrays, source.limits))
    values = arrays.get("X", arrays.get("x"))
    if values is None:
        raise InvalidInput(
            "bad_file",
            f"The .npz file holds {show_all(names) or 'nothing'}. It needs the arrays X and y, or a matrix "
            "from scipy.sparse.save_npz.",
        )
    return RawMatrix(values, arrays.get("y", arrays.get("Y")))


def _members(path: Path, limits: Limits) -> tuple[list[str], dict[str, np.ndarray]]:
    """The names of all arrays, and those arrays that a dataset can use."""
    try:
        with zipfile.ZipFile(path) as archive:
            files = archive.namelist()
            if not all(name.endswith(".npy") for name in files):
                raise unsupported("a zip archive of other things than NumPy arrays")
            wanted = {name: archive.getinfo(f"{name}.npy") for name in MEMBERS if f"{name}.npy" in files}
            # zipfile never gives more of a member than its stated size.
            limits.check_unpacked(sum(member.file_size for member in wanted.values()))
            arrays = {}
            for name, member in wanted.items():
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise unsupported("a zip archive packed by another method than deflate")
                with archive.open(member) as file:
                    arrays[name] = read_array(file, member.file_size, f"The array {name}")
            return [name.removesuffix(".npy") for name in files], arrays
    except ZIP_ERRORS as error:
        raise InvalidInput(
            "bad_file", f"The zip file (.npz or .xlsx) is damaged or cut short: {error}."
        ) from None


def _sparse(arrays: dict[str, np.ndarray], limits: Limits) -> sparse.csr_array:
    """Neither scipy's conversions nor the solvers check bounds, so every index is checked here."""
    layout = arrays["format"].tobytes().replace(b"\0", b"").decode(errors="replace")
    if layout not in ("csr", "csc", "coo"):
        raise InvalidInput(
            "bad_file", f"The sparse format {show(layout)} is not read. Save X.tocsr() instead."
        )
    if "coords" in arrays and arrays["coords"].shape[:1] == (2,):
        arrays["row"], arrays["col"] = arrays["coords"]
    rows, width = _indices(arrays, "shape", 2, 2**63).tolist()
    limits.check_width(width)
    data = arrays.get("data")
    if data is None or data.ndim != 1 or not rows or not width:
        raise _unsound("it needs a flat array `data`, and a `shape` with at least one row and one column")
    require_real(data)
    data = data.astype(np.float64)  # repeated entries add up, which must not wrap around
    if layout != "csr" and rows > len(data) + MAX_EMPTY_ROWS:
        raise TooLarge("too_many_rows", f"The matrix has more empty rows than the limit of {MAX_EMPTY_ROWS}.")
    if layout == "coo":
        places = _indices(arrays, "row", len(data), rows), _indices(arrays, "col", len(data), width)
        matrix = sparse.coo_array((data, places), shape=(rows, width)).tocsr()
    else:
        outer, inner = (rows, width) if layout == "csr" else (width, rows)
        indptr = _indices(arrays, "indptr", outer + 1, len(data) + 1)
        if indptr[0] != 0 or indptr[-1] != len(data) or (np.diff(indptr) < 0).any():
            raise _unsound(f"`indptr` must rise from 0 to {len(data)}")
        build = sparse.csr_array if layout == "csr" else sparse.csc_array
        matrix = build((data, _indices(arrays, "indices", len(data), inner), indptr), (rows, width)).tocsr()
    matrix.sum_duplicates()
    return matrix


def _indices(arrays: dict[str, np.ndarray], name: str, count: int, bound: int) -> np.ndarray:
    values = arrays.get(name)
    if values is None or values.dtype.kind not in "iu" or values.shape != (count,):
        raise _unsound(f"`{name}` must hold {count} integers")
    outside = np.flatnonzero((values < 0) | (values >= bound))
    if len(outside):
        raise _unsound(f"{name}[{outside[0]}] is {values[outside[0]]}, outside 0 to {bound - 1}")
    return values.astype(np.int64)


def _unsound(problem: str) -> InvalidInput:
    return InvalidInput("bad_file", f"The sparse matrix is damaged: {problem}.")
