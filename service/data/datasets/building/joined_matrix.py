"""A matrix from shards. Each piece is written in its most compact form, and again if the whole differs."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from riskmin.service.data.datasets.building.files import PIECE_BYTES, Shard, Shards, blaming
from riskmin.service.data.datasets.building.growing import GrowingArray
from riskmin.service.data.datasets.building.labels import read_labels
from riskmin.service.data.datasets.building.matrix import NO_LABELS, build_matrix, checked_labels
from riskmin.service.data.datasets.importing.matrix_pieces import pieces_of
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.datasets.table_dataset import ImageShape
from riskmin.service.data.matrices import Features, csr, prefers_sparse, resize
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads
from riskmin.solvers.matrix.arrays import sparse_rows


class _Form(NamedTuple):
    dtype: np.dtype
    dense_width: int | None
    index_type: np.dtype | None


class _Written(NamedTuple):
    form: _Form
    shape: tuple[int, int]
    entries: int
    starts: tuple[int, ...]  # in the files of values, indices and row ends


class _GrowingMatrix:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._values, self._indices, self._ends = (GrowingArray(folder / each) for each in "vie")
        self._pieces: list[_Written] = []

    @property
    def forms(self) -> set[_Form]:
        return {piece.form for piece in self._pieces}

    def append(self, values: Features, index_type: np.dtype | None = None) -> None:
        if isinstance(values, np.ndarray):
            form = _Form(values.dtype, values.shape[1], None)
            self._pieces.append(_Written(form, values.shape, values.size, (self._values.append(values),)))
            return
        form = _Form(values.dtype, None, index_type or np.dtype(np.int32))
        starts = (
            self._values.append(values.data),
            self._indices.append(values.indices.astype(form.index_type, copy=False)),
            self._ends.append(values.indptr[1:].astype(np.int64)),
        )
        self._pieces.append(_Written(form, values.shape, values.nnz, starts))

    def pieces(self) -> Iterator[Features]:
        for form, shape, entries, starts in self._pieces:
            values = self._values.read(starts[0], form.dtype, entries)
            if form.index_type is None:
                yield values.reshape(shape)
            else:
                indices = self._indices.read(starts[1], form.index_type, entries)
                yield csr(values, indices, np.r_[0, self._row_ends(starts[2], shape[0])], shape[1])

    def finish(self) -> dict[str, Path]:
        """The files of a stored matrix, by name. All pieces must have one form."""
        ((dtype, width, index_type),) = self.forms
        if index_type is None:
            return {"dense": self._values.finish(dtype, int(width or 0))}
        indptr, before = GrowingArray(self._ends.path.with_name("indptr")), 0
        indptr.append(np.zeros(1, index_type))
        for piece in self._pieces:
            indptr.append((before + self._row_ends(piece.starts[2], piece.shape[0])).astype(index_type))
            before += piece.entries
        return {
            "data": self._values.finish(dtype),
            "indices": self._indices.finish(index_type),
            "indptr": indptr.finish(index_type),
        }

    def _row_ends(self, start: int, rows: int) -> np.ndarray:
        return self._ends.read(start, np.dtype(np.int64), rows)


def save_matrix(shards: Shards, scratch: Path, folder: Path) -> None:
    matrix, rows = _GrowingMatrix(scratch / "pieces"), Counter[Shard]()
    own_labels: list[tuple[Shard, np.ndarray | None]] = []
    width, nonzeros, sparse_format = 0, 0, True
    shapes: set[ImageShape | None] = set()
    for shard, raw in shards.pieces(lambda source: pieces_of(source, scratch)):
        with blaming(shard):
            piece = build_matrix(raw, raw.labels, shards.limits, first_row=rows[shard])
            if width not in (0, piece.width) and shards.format.name != "libsvm":  # which states no width
                raise _differs(f"It has {piece.width} features, and the shards before it have {width}.")
        values = piece.values
        matrix.append(values)
        shapes.add(piece.image_shape)
        own_labels.append((shard, piece.labels))
        rows[shard] += piece.rows
        width, sparse_format = max(width, piece.width), sparse_format and piece.sparse_format
        nonzeros += int(np.count_nonzero(values != 0)) if isinstance(values, np.ndarray) else values.nnz
    labels = _labels(shards, own_labels, rows)

    dtype = np.result_type(*(form.dtype for form in matrix.forms))
    if prefers_sparse(nonzeros, rows.total(), width):
        form = _Form(dtype, None, np.dtype(np.int32 if nonzeros < 2**31 else np.int64))
    else:
        form = _Form(dtype, width, None)
    if matrix.forms != {form}:
        pieces, matrix = matrix.pieces(), _GrowingMatrix(scratch / "whole")
        for values in pieces:
            for block in _in_form(values, form, width):
                matrix.append(block, form.index_type)
                shards.check()

    # A matrix without rows writes the manifest and the labels. The arrays are then moved over its own.
    empty = csr_array((0, width)) if form.index_type else np.zeros((0, width))
    warnings = [NO_LABELS] if labels is None else []
    read_as, shape = {"format": shards.format.name}, shapes.pop() if len(shapes) == 1 else None
    MatrixDataset(empty, labels, sparse_format, warnings, read_as, image_shape=shape).save(folder)
    for name, path in matrix.finish().items():
        path.replace(folder / f"{name}.npy")


def _in_form(values: Features, form: _Form, width: int) -> Iterator[Features]:
    if form.dense_width is None:
        sparse = sparse_rows(values, np.float64) if isinstance(values, np.ndarray) else values
        yield csr(sparse.data.astype(form.dtype), sparse.indices, sparse.indptr, width)
        return
    for rows in threads.chunks(values.shape[0], 1 + PIECE_BYTES // (8 * width)):
        block = resize(values[rows], width)
        yield (block if isinstance(block, np.ndarray) else block.toarray()).astype(form.dtype, copy=False)


def _labels(
    shards: Shards, own: list[tuple[Shard, np.ndarray | None]], rows: Counter[Shard]
) -> np.ndarray | None:
    found = [(shard, labels) for shard, labels in own if labels is not None]
    if found and shards.labels:
        raise InvalidInput("bad_option", "labels_uri: the files hold their own labels, so leave it out.")
    for shard, labels in own:
        if found and labels is None:
            with blaming(shard):
                raise _differs(f"It has no labels, though {show(found[0][0].name)} has.")
    if shards.labels:
        counts = [rows[shard] for shard in shards.files] if len(shards.labels) > 1 else [rows.total()]
        found = [
            (file, _read_labels(file, count, shards))
            for file, count in zip(shards.labels, counts, strict=True)
            if count
        ]
    kinds = {"U": "strings", "b": "booleans"}
    for shard, labels in found:
        first, this = (kinds.get(each.dtype.kind, "numbers") for each in (found[0][1], labels))
        if this != first:
            with blaming(shard):
                raise _differs(f"Its labels are {this}, and those of {show(found[0][0].name)} are {first}.")
    return np.concatenate([labels for _, labels in found]) if found else None


def _read_labels(file: Shard, rows: int, shards: Shards) -> np.ndarray:
    with blaming(file), file.opened() as path:
        return checked_labels(read_labels(path, rows, shards.options.encoding, shards.limits), rows)


def _differs(message: str) -> InvalidInput:
    return InvalidInput("shards_differ", message)
