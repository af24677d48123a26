"""The files of a stored dataset or model: one versioned JSON manifest, and arrays that map into memory."""

import json
import mmap
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa

from riskmin.service.errors import Conflict
from riskmin.solvers.matrix.arrays import Arrays, Features

# Version 2 changed how cells are read: see `legacy` in table_dataset.py. Version 3 gave dates their span.
VERSION = 3
_WORTH_MAPPING = 2**20  # bytes. Each map keeps a file open, and a loaded model may have dozens of arrays


def write_manifest(path: Path, fields: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"version": VERSION, **fields}))


def read_manifest(path: Path) -> dict[str, Any]:
    fields = json.loads(path.read_text())
    if fields["version"] > VERSION:
        raise Conflict(
            "newer_format",
            f"This {path.stem} is stored in format {fields['version']}, and this release reads up to "
            f"{VERSION}. Upgrade riskmin.",
        )
    return fields


def map_array(path: Path, shared: bool = False) -> np.ndarray:
    """Copy-on-write suits the kernels. Only a `shared`, read-only map does not count as allocated memory."""
    if not shared and path.stat().st_size < _WORTH_MAPPING:
        return np.load(path)
    return np.asarray(np.load(path, mmap_mode="r" if shared else "c"))


def write_array(path: Path, array: np.ndarray) -> None:
    """Given a real file on a full disk, numpy would cut a small array short in silence."""
    with path.open("wb") as file:
        np.save(SimpleNamespace(write=file.write), array, allow_pickle=False)


def write_arrays(folder: Path, arrays: Arrays) -> None:
    folder.mkdir(exist_ok=True)
    for name, array in arrays.items():
        write_array(folder / f"{name}.npy", array)


def map_arrays(folder: Path, shared: bool = False) -> Arrays:
    return {path.stem: map_array(path, shared) for path in folder.iterdir() if path.suffix == ".npy"}


def release(values: Features) -> None:
    """Take a mapped matrix's pages out of this process's memory. They come back if it is read again."""
    for owner in [values] if isinstance(values, np.ndarray) else [values.data, values.indices]:
        while isinstance(owner, np.ndarray):
            owner = owner.base
        if isinstance(owner, mmap.mmap):
            owner.madvise(mmap.MADV_DONTNEED)


def write_table(path: Path, table: pa.Table) -> None:
    options = pa.ipc.IpcWriteOptions(allow_64bit=True)  # a column of vectors may have over 2**31 entries
    with pa.ipc.new_file(str(path), table.schema, options=options) as writer:
        writer.write_table(table)


def map_table(path: Path) -> pa.Table:
    with pa.memory_map(str(path)) as source:
        return pa.ipc.open_file(source).read_all()
