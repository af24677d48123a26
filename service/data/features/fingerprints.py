"""A 64-bit hash of each row's values, whatever file they came in. Models store these, so it must not change.

A row's fingerprint is the sum of its cells', and so can be taken apart by column.
"""

import hashlib
from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from riskmin.service.data.cells.levels import composed
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.features.batches import ALL, Batches
from riskmin.service.data.features.columns.group import ColumnGroup
from riskmin.service.data.features.columns.numeric import Numeric
from riskmin.service.data.matrices import Features
from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import inlined, row_loop
from riskmin.solvers.matrix.genotypes import Genotypes

_ODD = np.uint64(0x9E3779B97F4A7C15)
_AT_ONCE = 2**15  # entries, so that the steps of the hash stay in the cache
_WORTH_COMPILING = 2**20  # entries: a full batch
_MOST_VARIANTS, _VARIANTS_AT_ONCE = 2048, 32


def of_table(table: TableDataset, groups: Sequence[ColumnGroup]) -> np.ndarray:
    total = np.zeros(table.rows, np.uint64)
    for group in groups:
        keys = of_strings([column.name for column in group.inputs])
        if isinstance(group, Numeric):
            entries = np.concatenate([np.arange(length, dtype=np.uint64) for length in group.lengths])
            total += _of_numbers(table, group, _mixed(keys.repeat(group.lengths) + entries) | 1)
            continue
        for at, (column, key) in enumerate(zip(group.inputs, keys, strict=True)):
            threads.check()
            cells, places = table.coded(column.name)
            total += _mixed(of_strings(group.canonical(at, cells)) ^ key)[places]
    return total


def of_matrix(values: Features, columns: slice = ALL) -> np.ndarray:
    """Of all its columns, or of a run of them. A 0 adds nothing, so a sparse matrix has a dense one's."""
    first, stop, _ = columns.indices(values.shape[1])
    if isinstance(values, Genotypes):  # a few thousand variants tell people apart
        chosen = np.unique(np.linspace(0, values.shape[1] - 1, _MOST_VARIANTS).astype(np.intp))
        chosen, total = chosen[(first <= chosen) & (chosen < stop)], np.zeros(values.shape[0], np.uint64)
        for some in threads.chunks(len(chosen), _VARIANTS_AT_ONCE):
            calls = values.keep_columns(chosen[some]).toarray()
            total += _of_dense(np.fmin(calls, np.inf), _keys(chosen[some]))
        return total

    keys = _keys(np.arange(stop)) if stop <= values.size else None  # or there are more columns than entries

    def of_batch(batch: Features, _: slice) -> np.ndarray:
        if isinstance(batch, np.ndarray):
            assert keys is not None
            return _of_dense(batch[:, first:stop], keys[first:])
        batch = batch if columns == ALL else batch[:, first:stop]
        sums = np.zeros(batch.nnz + 1, np.uint64)
        for some in threads.chunks(batch.nnz, _AT_ONCE):
            own = batch.indices[some] + first
            sums[1:][some] = _of_cells(batch.data[some], _keys(own) if keys is None else keys.take(own))
        return np.diff(np.cumsum(sums, out=sums)[batch.indptr])

    return np.concatenate(list(Batches.of(values, None).each(of_batch)))


def of_groups(dataset: Dataset, name: str | None) -> np.ndarray | None:
    """Of one column, if the dataset has it, whether a file gave it as numbers or as text. 0 is missing."""
    if not (name and isinstance(dataset, TableDataset) and dataset.find(name)):
        return None
    cells, places = dataset.coded(name)
    is_given = np.array([cell is not None for cell in cells])
    return (of_strings([cell and composed(cell).removesuffix(".0") for cell in cells]) * is_given)[places]


def with_labels(fingerprints: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Labels are a number for each row, or booleans for tags."""
    return (
        fingerprints
        + (_keys(labels) if labels.ndim == 1 else of_matrix(csr_array(labels, dtype=float))) * _ODD
    )


def warm_up() -> None:
    for dtype, is_writable in product((np.float32, np.float64), (True, False)):  # a stored matrix is not
        values = np.zeros((_WORTH_COMPILING, 1), dtype)
        values.flags.writeable = is_writable
        _of_dense(values, _keys(np.arange(1)))


def _of_numbers(table: TableDataset, group: Numeric, keys: np.ndarray) -> np.ndarray:
    batches = Batches(lambda rows, _: group.series(table, rows), range(table.rows), len(keys))
    # NaN has many patterns of bits.
    return np.concatenate(list(batches.each(lambda values, _: _of_dense(np.fmin(values, np.inf), keys))))


def _of_dense(values: np.ndarray, keys: np.ndarray) -> np.ndarray:
    if (
        values.size >= _WORTH_COMPILING
        and values.flags.c_contiguous
        and values.dtype in (np.float32, np.float64)
    ):
        sums = np.empty(len(values), np.uint64)
        _sum_cells(values, keys, sums)
        return sums
    chunks = threads.chunks(len(values), 1 + _AT_ONCE // (len(keys) + 1))
    return np.concatenate([_of_cells(values[rows], keys).sum(axis=1) for rows in chunks])


def _of_cells(values: np.ndarray, keys: np.ndarray) -> np.ndarray:
    numbers = np.add(values, 0.0, dtype=np.float64)  # which turns -0 into 0
    bits = numbers.view(np.uint64)
    bits ^= bits >> 32
    bits *= keys
    return _mixed(bits)


def _keys(columns: np.ndarray) -> np.ndarray:
    return _mixed((columns.astype(np.uint64) + 1) * _ODD) | 1


def _mixed(bits: np.ndarray) -> np.ndarray:
    """In place. It leaves 0 as it is."""
    bits ^= bits >> 29
    bits *= _ODD
    bits ^= bits >> 32
    return bits


_mixed_inline = inlined(_mixed)


@row_loop
def _sum_cells(values: np.ndarray, keys: np.ndarray, sums: np.ndarray) -> None:
    """`_of_cells`, summed by row in one step instead of ten."""
    for row in range(len(values)):
        total = np.uint64(0)
        for column in range(len(keys)):
            number = np.float64(values[row, column])
            bits = np.float64(number).view(np.uint64) if number != 0 else np.uint64(0)
            total += _mixed_inline((bits ^ bits >> 32) * keys[column])
        sums[row] = total


def of_strings(strings: Sequence[str | None]) -> np.ndarray:
    digests = (hashlib.blake2b((each or "").encode(), digest_size=8).digest() for each in strings)
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)
