"""A dataset's rows, as the instances that would ask a model the same."""

import base64
import io
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from riskmin.service.data.cells.arrays import matches
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.listing import sizes_of, values_of
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.features.table import TableFeatures
from riskmin.service.errors import InvalidInput
from riskmin.service.models.trained import TrainedModel
from riskmin.solvers.matrix.arrays import sparse_rows
from riskmin.solvers.matrix.genotypes import Genotypes

_PIECE_ROWS, _PIECE_BYTES = 2**15, 2**24
_CODE = "^-?(0[0-9]+|[0-9]{16,})$"  # as a number, it would lose digits


def pieces(trained: TrainedModel, dataset: Dataset) -> Iterator[tuple[slice, list[Any]]]:
    source, start = trained.preprocessor.source, 0
    series = len(trained.profile.inputs.columns) if trained.profile else 0  # which a log makes for each row
    if isinstance(source, TableFeatures):
        dataset = source.as_read(dataset)
    while start < dataset.rows:
        sizes = sizes_of(dataset, slice(start, min(start + _PIECE_ROWS, dataset.rows)))
        if isinstance(dataset, MatrixDataset) and dataset.pictures:
            sizes = sizes + np.diff(dataset.pictures.spans[start : start + len(sizes)])[:, 0]
        sizes = sizes + 8 * (trained.model.score_count + series)
        rows = slice(start, start + max(1, int(np.searchsorted(sizes.cumsum(), _PIECE_BYTES))))
        if isinstance(dataset, TableDataset):
            kinds = {dataset.column(name, "input"): kind for name, kind in trained.preprocessor.inputs}
            names = [each.name for each in dataset.columns]
            columns = (_cells(dataset, each, kinds.get(each), rows) for each in dataset.columns)
            yield rows, [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
        else:
            yield rows, _of_matrix(dataset, rows, source.columns)
        start = rows.stop


def _cells(table: TableDataset, column: Column, kind: str | None, rows: slice) -> list[Any]:
    """As the model's `kind` of input, whatever the upload took the column for."""
    is_code = (
        kind is None
        and column.type == "number"
        and table.has_text(column.name)
        and matches(table.written(column.name, rows), _CODE).any()
    )
    if kind in ("category", "text") or is_code:
        return table.text(column.name, rows).to_pylist()
    if kind in ("number", "vector", "date"):
        with suppress(InvalidInput):
            if kind == column.type or (kind == "number" and column.name not in table.tag_columns):
                return values_of(table, column._replace(type=kind), rows)  # type: ignore[arg-type]
        return table.text(column.name, rows).to_pylist()
    return values_of(table, column, rows)


def _of_matrix(matrix: MatrixDataset, rows: slice, width: int) -> list[Any]:
    if matrix.files is not None and matrix.image_shape:
        return [_picture(matrix, row) for row in range(rows.start, rows.stop)]
    values = matrix.values[rows]
    if isinstance(values, Genotypes):
        values = values.transposed().T
    if isinstance(values, np.ndarray) and matrix.width == width:
        return list(np.ascontiguousarray(values, np.uint8 if values.dtype == np.uint8 else np.float64))
    listed = sparse_rows(values, np.float64)
    ends = map(slice, listed.indptr[:-1], listed.indptr[1:])
    return [{"indices": listed.indices[own], "values": listed.data[own]} for own in ends]


def _picture(matrix: MatrixDataset, row: int) -> dict[str, str]:
    from PIL import Image

    assert matrix.files is not None and matrix.image_shape
    if not (content := matrix.pictures and matrix.pictures.of_row(row)):
        pixels = sparse_rows(matrix.values[row : row + 1], np.float64).toarray().round().astype(np.uint8)
        height, width, *channels = matrix.image_shape
        shape = (height, width, 3) if channels == [3] else (height, width)
        Image.fromarray(pixels.reshape(shape)).save(file := io.BytesIO(), "PNG", compress_level=1)
        content = file.getvalue()
    return {"file": str(matrix.files[row]), "image": base64.b64encode(content).decode()}
