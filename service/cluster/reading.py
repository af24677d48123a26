"""In a Dask worker: from a stored dataset to one shard's features, which are mapped and not allocated."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from distributed import get_worker

from riskmin.service.data.datasets import dataset as stored
from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.data.matrices import Features, csr, take, with_rows_zeroed
from riskmin.service.store import derived
from riskmin.service.store.blobs import Blobs
from riskmin.service.store.opening import open_blobs
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice
from riskmin.solvers.matrix.arrays import dense, sparse_rows
from riskmin.solvers.matrix.matrix import Matrix

_BLOCK_ENTRIES = 2**22


class Location(NamedTuple):
    """Of a dataset. A worker needs no settings of its own, beside a bucket's credentials."""

    storage: str  # a folder, or the address of a bucket
    cache_bytes: int
    key: str

    def blobs(self) -> Blobs:
        # Beside the workers' own folders, so that those of one machine share it.
        return open_blobs(
            self.storage, Path(get_worker().local_directory).parent / "riskmin", self.cache_bytes
        )


class Opened(NamedTuple):
    features: Matrix
    warnings: list[Notice]


def opened(location: Location, rows: slice, preprocessor: Preprocessor, kept: np.ndarray | None) -> Opened:
    """Rows that are not `kept` are all zeros."""
    blobs = location.blobs()
    folder = blobs.folder(location.key)
    dataset = stored.load(folder)
    if kept is None and preprocessor.leaves_as_stored(dataset):
        values, _ = preprocessor.encode(dataset, rows)
        cache = derived.cache(blobs, f"{location.key}/rows-{rows.start}-{rows.stop}", values)
        return Opened(Matrix(values, cache, memory=0), [])
    step, warnings = 1 + 8 * _BLOCK_ENTRIES // (preprocessor.row_bytes(dataset) + 1), []

    def blocks() -> Iterator[Features]:
        for block in threads.chunks(rows.stop, step, rows.start):
            features, found = preprocessor.encode(
                stored.load(folder), block
            )  # anew, so that its pages are let go
            warnings.extend(found)
            own = slice(block.start - rows.start, block.stop - rows.start)
            yield features if kept is None else with_rows_zeroed(features, kept[own])

    return Opened(_on_disk(blocks()), warnings)


def some_columns(features: Matrix, chosen: np.ndarray) -> Matrix:
    blocks = threads.chunks(features.height, 1 + _BLOCK_ENTRIES * features.height // (features.entries + 1))
    return _on_disk(take(features.values, block)[:, chosen] for block in blocks)


def _on_disk(blocks: Iterable[Features]) -> Matrix:
    """One below the other, in the layout of the first, in files that go when the matrix does."""
    worker, lengths, first = get_worker(), [], None
    with ExitStack() as stack:
        data, indices = (
            stack.enter_context(tempfile.TemporaryFile(dir=worker.local_directory)) for _ in range(2)
        )
        for block in blocks:
            threads.check()
            first = take(block, slice(0, 0)) if first is None else first
            if isinstance(first, np.ndarray):
                data.write(np.ascontiguousarray(dense(block, first.dtype.type)).data)
            else:
                block = sparse_rows(block, first.dtype.type)
                data.write(block.data.data)
                indices.write(block.indices.astype(np.int32, copy=False).data)
                lengths.append(np.diff(block.indptr))
        assert first is not None
        values, width = _mapped(data, first.dtype), first.shape[1]
        if isinstance(first, np.ndarray):
            return Matrix(values.reshape(-1, width), memory=0)
        starts = np.concatenate([[0], *lengths]).cumsum()
        return Matrix(csr(values, _mapped(indices, np.dtype(np.int32)), starts, width), memory=0)


def _mapped(file: IO[bytes], dtype: np.dtype) -> np.ndarray:
    file.flush()
    if not (size := file.tell()):
        return np.zeros(0, dtype)
    return np.ndarray(size // dtype.itemsize, dtype, mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ))
