"""One matrix from many pieces. Each is written in its most compact form, and again if the whole differs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from riskmin.service.data import storage
from riskmin.service.data.datasets.building.files import Files, Pieces, blaming, differs
from riskmin.service.data.datasets.building.growing import GrowingArray
from riskmin.service.data.datasets.building.labels import with_labels
from riskmin.service.data.datasets.building.matrix import build_matrix
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.formats.picture_files import PictureFiles
from riskmin.service.data.matrices import Features, csr, prefers_sparse, resize
from riskmin.solvers.compute import threads
from riskmin.solvers.matrix.arrays import sparse_rows

_BLOCK_ENTRIES = 2**21  # that are made dense at once


class _Form(NamedTuple):
    dtype: np.dtype
    dense_width: int | None  # None if it is sparse
    index_type: type = np.int32


class _GrowingMatrix:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._values, self._indices, self._ends = (GrowingArray(folder / each) for each in "vie")
        # Each piece's form and shape, and where it starts in the three files.
        self.pieces: list[tuple[_Form, tuple[int, int], list[int]]] = []

    def append(self, values: Features, index_type: type = np.int32) -> None:
        if isinstance(values, np.ndarray):
            form, starts = _Form(values.dtype, values.shape[1]), [self._values.append(values)]
        else:
            form, indices = (
                _Form(values.dtype, None, index_type),
                values.indices.astype(index_type, copy=False),
            )
            starts = [self._values.append(values.data), self._indices.append(indices)]
            starts.append(self._ends.append(values.indptr.astype(np.int64)))
        self.pieces.append((form, values.shape, starts))

    def __iter__(self) -> Iterator[Features]:
        for form, (rows, width), starts in self.pieces:
            if form.dense_width:
                yield self._values.read(starts[0], form.dtype, rows * width).reshape(rows, width)
            else:
                indptr = self._ends.read(starts[2], np.int64, rows + 1)
                indices = self._indices.read(starts[1], form.index_type, indptr[-1])
                yield csr(self._values.read(starts[0], form.dtype, indptr[-1]), indices, indptr, width)

    def finish(self, form: _Form) -> dict[str, Path]:
        """The files of a stored matrix, by name. All pieces must have this form."""
        if form.dense_width:
            return {"dense": self._values.finish(form.dtype, form.dense_width)}
        indptr, before = GrowingArray(self._ends.path.with_name("indptr")), 0
        indptr.append(np.zeros(1, form.index_type))
        for _, (rows, _), starts in self.pieces:
            ends = before + self._ends.read(starts[2], np.int64, rows + 1)[1:]
            indptr.append(ends.astype(form.index_type))
            before = ends[-1]
        return {
            "data": self._values.finish(form.dtype),
            "indices": self._indices.finish(form.index_type),
            "indptr": indptr.finish(form.index_type),
        }


class _Extras:
    """What rows have beside their values and labels, if they come from stored datasets or from a log."""

    def __init__(self, folder: Path) -> None:
        self._contents, self._size = GrowingArray(folder / "pictures"), 0
        self._pieces: list[tuple[Any, ...]] = []

    def append(self, piece: MatrixDataset) -> None:
        spans = None
        if pictures := piece.pictures:
            sizes = pictures.spans[:, 1] - pictures.spans[:, 0]
            for start, stop in pictures.spans[sizes > 0]:
                self._contents.append(pictures.contents[start:stop])
            ends = self._size + sizes.cumsum()
            spans, self._size = np.c_[ends - sizes, ends], int(ends[-1])
        self._pieces.append((piece.files, spans, piece.unlabelled, piece.log_ids, piece.rows))

    def added_to(self, whole: MatrixDataset) -> MatrixDataset:
        files, spans, unlabelled, log_ids, counts = zip(*self._pieces, strict=True)

        def joined(arrays: tuple[np.ndarray | None, ...], blank: np.ndarray) -> np.ndarray | None:
            pairs = zip(arrays, counts, strict=True)
            filled = (blank.repeat(rows, axis=0) if each is None else each for each, rows in pairs)
            return None if all(each is None for each in arrays) else np.concatenate(list(filled))

        pictures = None
        if (all_spans := joined(spans, np.zeros((1, 2), np.int64))) is not None:
            pictures = PictureFiles(storage.map_array(self._contents.finish(np.uint8), True), all_spans)
        # Names say that the pixels are on a picture's scale, so all rows must have one.
        names = None if any(each is None for each in files) else np.concatenate(files)
        whole = replace(
            whole, files=names, pictures=pictures, log_ids=joined(log_ids, np.zeros(1, np.uint64))
        )
        return replace(whole, unlabelled=joined(unlabelled, np.zeros(1, bool)))


def save_matrix(files: Files, pieces: Pieces, scratch: Path, folder: Path) -> None:
    matrix, labelled, shapes, lines = _GrowingMatrix(scratch / "first"), [], set(), []
    rows, width, nonzeros, sparse_format, extras = 0, 0, 0, True, _Extras(scratch)
    for file, raw in pieces:
        with blaming(file):
            piece = raw if isinstance(raw, MatrixDataset) else build_matrix(raw, files.limits)
            if width not in (0, piece.width) and files.format.name != "libsvm":  # which states no width
                raise differs(f"It has {piece.width} features, and the shards before it have {width}.")
        matrix.append(values := piece.values)
        extras.append(piece)
        shapes.add(piece.image_shape)
        labelled.append((file, piece.rows, piece.labels))
        lines += [] if piece.lines is None else [piece.lines]
        rows, width = rows + piece.rows, max(width, piece.width)
        sparse_format &= piece.sparse_format
        nonzeros += int(np.count_nonzero(values != 0)) if isinstance(values, np.ndarray) else values.nnz

    # A matrix without rows writes the manifest and the labels. The arrays are then moved over its own.
    is_sparse, shape = prefers_sparse(nonzeros, rows, width), shapes.pop() if len(shapes) == 1 else None
    empty = csr_array((0, width)) if is_sparse else np.zeros((0, width))
    whole = replace(piece, values=empty, sparse_format=sparse_format, image_shape=shape)
    is_one_file = labelled[0][0] is labelled[-1][0]
    whole = replace(whole, lines=np.concatenate(lines) if lines and is_one_file else None)
    with_labels(extras.added_to(whole), files, labelled).save(folder)

    forms = {form for form, *_ in matrix.pieces}
    dtype = np.result_type(*(form.dtype for form in forms))
    form = (
        _Form(dtype, None, np.int32 if nonzeros < 2**31 else np.int64) if is_sparse else _Form(dtype, width)
    )
    if forms != {form}:
        written, matrix = matrix, _GrowingMatrix(scratch / "again")
        for values in written:
            for block in _in_form(values, form, width):
                matrix.append(block, form.index_type)
                files.check()
    for name, path in matrix.finish(form).items():
        path.replace(folder / f"{name}.npy")


def _in_form(values: Features, form: _Form, width: int) -> Iterator[Features]:
    if form.dense_width is None:
        sparse = sparse_rows(values, np.float64) if isinstance(values, np.ndarray) else values
        yield csr(sparse.data.astype(form.dtype), sparse.indices, sparse.indptr, width)
        return
    for rows in threads.chunks(values.shape[0], 1 + _BLOCK_ENTRIES // width):
        block = resize(values[rows], width)
        yield (block if isinstance(block, np.ndarray) else block.toarray()).astype(form.dtype, copy=False)
