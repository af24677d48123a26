"""The files of a stored dataset or model: one versioned JSON manifest, and arrays that map into memory."""

import dataclasses
import json
import os
from collections.abc import Hashable
from functools import cache
from pathlib import Path
from types import SimpleNamespace, UnionType
from typing import Any, Literal, TypeVar, cast

import numpy as np
import pyarrow as pa
from pydantic import ConfigDict, TypeAdapter

from riskmin.service.upgrade import VERSION, upgraded
from riskmin.solvers.compute import threads

Built = TypeVar("Built")
Reading = Literal["whole", "in parts", "seldom"]  # of a large array, once it is stored

_WORTH_MAPPING = 2**20  # bytes. Each map keeps a file open, and a loaded model may have dozens of arrays
_AT_ONCE = 2**21  # bytes that are written


def write(manifest: Path, fields: dict[str, Any]) -> None:
    """Each array or table goes to a file of its name, beside the manifest. That holds all the rest."""
    files = {name: each for name, each in fields.items() if isinstance(each, np.ndarray | pa.Table)}
    write_arrays(manifest.parent, files)
    plain = {name: each for name, each in fields.items() if name not in files}
    manifest.write_text(json.dumps({"version": VERSION, **plain}, default=_fields_of))


def _fields_of(instance: Any) -> dict[str, Any]:
    """`asdict` would copy every level and word."""
    return {each.name: getattr(instance, each.name) for each in dataclasses.fields(instance)}


def read_manifest(path: Path) -> dict[str, Any]:
    return upgraded(path.stem, json.loads(path.read_text()))


def build(kind: type[Built] | UnionType, fields: Any) -> Built:
    """From plain values, with every type checked. A field that `kind` does not have is passed over."""
    return _adapter(cast(Hashable, kind)).validate_python([fields])[0]


@cache
def _adapter(kind: Any) -> TypeAdapter[list[Any]]:
    """Of a list, since pydantic takes no configuration for a bare dataclass."""
    return TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True))


def map_array(path: Path, shared: bool = False) -> np.ndarray:
    """Copy-on-write suits the kernels. Only a `shared`, read-only map does not count as allocated memory."""
    if not shared and path.stat().st_size < _WORTH_MAPPING:
        return np.load(path)
    return np.asarray(np.load(path, mmap_mode="r" if shared else "c"))


def write_array(path: Path, array: np.ndarray, read: Reading = "whole") -> None:
    """Given a real file on a full disk, numpy would cut a small array short in silence."""
    with path.open("w+b") as file:
        if array.nbytes <= _AT_ONCE or not array.flags.c_contiguous or array.dtype.kind not in "biuf":
            np.save(SimpleNamespace(write=file.write), array, allow_pickle=False)  # which copies it
            return
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        content = np.frombuffer(array.data, np.uint8).data
        if read == "in parts":
            file.truncate(file.tell() + len(content))
            _fill(file.fileno(), file.tell(), content)
            return
        for start in range(0, len(content), _AT_ONCE):
            file.write(content[start : start + _AT_ONCE])
            if read == "seldom" and hasattr(os, "posix_fadvise"):
                # Linux sends new pages to the disk, and frees those that have arrived for the next piece.
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _fill(descriptor: int, offset: int, content: memoryview) -> None:
    """A virtual machine may have to fetch the file cache's new pages from its host, which is slow.

    A write finds its pages under the file's lock. Reading the empty file first finds them on all threads.
    """

    def fill(piece: slice) -> None:
        done = piece.start
        os.pread(descriptor, piece.stop - done, offset + done)
        while done < piece.stop:
            done += os.pwrite(descriptor, content[done : piece.stop], offset + done)

    threads.each(fill, threads.chunks(len(content), _AT_ONCE))


def write_arrays(folder: Path, arrays: dict[str, Any], read: Reading = "whole") -> None:
    """Tables too. A name such as `a/b` makes a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        if "/" in name:
            (folder / name).parent.mkdir(exist_ok=True)
        if isinstance(array, pa.Table):
            write_table(folder / f"{name}.arrow", array)
        else:
            write_array(folder / f"{name}.npy", array, read)


def map_arrays(folder: Path, shared: bool = False) -> dict[str, Any]:
    """All that `write_arrays` stored."""
    found: dict[str, Any] = {}
    for path in folder.iterdir():
        if path.is_dir():
            found |= {f"{path.name}/{name}": each for name, each in map_arrays(path, shared).items()}
        elif path.suffix in (".npy", ".arrow"):
            found[path.stem] = map_array(path, shared) if path.suffix == ".npy" else map_table(path)
    return found


def write_table(path: Path, table: pa.Table) -> None:
    options = pa.ipc.IpcWriteOptions(allow_64bit=True)  # a column of vectors may have over 2**31 entries
    with pa.ipc.new_file(str(path), table.schema, options=options) as writer:
        writer.write_table(table)


def map_table(path: Path) -> pa.Table:
    with pa.memory_map(str(path)) as source:
        return pa.ipc.open_file(source, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
