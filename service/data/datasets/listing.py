"""A page of a dataset's rows, each in the form of an instance, or of its labels."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmin.service.data.cells import dates, tags
from riskmin.service.data.cells.levels import BOOLEANS, Label
from riskmin.service.data.cells.numbers import EXACT_INTEGERS
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.errors import TooLarge
from riskmin.solvers.matrix.arrays import sparse_rows
from riskmin.solvers.matrix.genotypes import Genotypes

PAGE_BYTES, ROW_BYTES = 2**22, 2**26  # of JSON, roughly
_NUMBER_BYTES = 24

Row = dict[str, Any]


def page_of_rows(dataset: Dataset, start: int, limit: int) -> tuple[list[Row], int | None]:
    """The rows from `start`, and where the next page starts. It has fewer than `limit` if they are large."""
    rows = slice(start, min(start + limit, dataset.rows))
    if start >= dataset.rows:
        return [], None
    sizes = sizes_of(dataset, rows)
    if sizes[0] > ROW_BYTES:
        raise TooLarge(
            "row_too_large",
            f"{dataset.place(start)} is over the limit of {ROW_BYTES} bytes for a listed row. To go on after "
            f"it, give the `cursor` {start + 1}.",
        )
    rows = slice(start, start + max(1, int(np.searchsorted(sizes.cumsum(), PAGE_BYTES))))
    listed = _table_rows(dataset, rows) if isinstance(dataset, TableDataset) else _matrix_rows(dataset, rows)
    return listed, rows.stop if rows.stop < dataset.rows else None


def page_of_labels(labels: list[tuple[Label, int]], start: int, limit: int) -> tuple[list[Row], int | None]:
    """Likewise, since the column may hold long texts."""
    sizes = np.cumsum([len(str(label)) for label, _ in labels[start : start + limit]])
    stop = start + max(1, int(np.searchsorted(sizes, PAGE_BYTES)))
    listed = [{"label": label, "rows": rows} for label, rows in labels[start:stop]]
    return listed, stop if stop < len(labels) else None


def sizes_of(dataset: Dataset, rows: slice) -> np.ndarray:
    return _table_sizes(dataset, rows) if isinstance(dataset, TableDataset) else _matrix_sizes(dataset, rows)


def _table_sizes(table: TableDataset, rows: slice) -> np.ndarray:
    names_and_numbers = sum(len(each.name) + _NUMBER_BYTES * table.length(each) for each in table.columns)
    sizes = np.full(rows.stop - rows.start, names_and_numbers)
    for name, kind, _ in table.columns:
        if kind in ("category", "text"):
            sizes += pc.binary_length(table.written(name, rows)).fill_null(0).to_numpy()
    return sizes


def _matrix_sizes(matrix: MatrixDataset, rows: slice) -> np.ndarray:
    if isinstance(matrix.values, np.ndarray | Genotypes):
        return np.full(rows.stop - rows.start, _NUMBER_BYTES * matrix.width)
    return _NUMBER_BYTES * np.diff(matrix.values.indptr[rows.start : rows.stop + 1]).astype(np.int64)


def _table_rows(table: TableDataset, rows: slice) -> list[Row]:
    names, columns = table.cells.column_names, (values_of(table, column, rows) for column in table.columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def values_of(table: TableDataset, column: Column, rows: slice | np.ndarray) -> list[Any]:
    match table.type_of(column):
        case "tags":
            cells = table.text(column.name, rows).to_pylist()
            return [cell if cell is None or (own := tags.split(cell)) is None else own for cell in cells]
        case "number":
            return _numbers(table.numbers(column.name, rows))
        case "date":
            return _dates(
                table.days(column.name, rows, None), dates.offsets(table.written(column.name, rows))
            )
        case "vector":
            return [
                None if np.isnan(row).all() else _numbers(row) for row in table.vectors(column.name, rows)
            ]
        case "boolean":
            return [BOOLEANS.get(cell) for cell in table.text(column.name, rows).to_pylist()]
    return table.text(column.name, rows).to_pylist()


def _matrix_rows(matrix: MatrixDataset, rows: slice) -> list[Row]:
    values = sparse_rows(matrix.values[rows], np.float64)
    listed: list[Row] = [
        {"indices": values.indices[start:end].tolist(), "values": _numbers(values.data[start:end])}
        for start, end in zip(values.indptr[:-1], values.indptr[1:], strict=True)
    ]
    if matrix.files is not None:
        listed = [row | {"file": name} for row, name in zip(listed, matrix.files[rows].tolist(), strict=True)]
    if matrix.labels is None:
        return listed
    labels = matrix.labels[rows]
    shown = _numbers(labels) if labels.dtype.kind == "f" else labels.tolist()
    rest = zip(listed, shown, matrix.labelled[rows], strict=True)
    return [row | {"label": label if is_labelled else None} for row, label, is_labelled in rest]


def _numbers(values: np.ndarray) -> list[float | None]:
    """A whole number has no point."""
    return [
        int(each) if each.is_integer() and abs(each) < EXACT_INTEGERS else None if each != each else each
        for each in values.tolist()
    ]


def _dates(days: np.ndarray, ahead: np.ndarray) -> list[str | None]:
    """To the millisecond. An offset stays, since a calendar goes by it. Without one, midnight has no time."""
    moments = np.round(days * 86_400_000).astype("M8[ms]")
    text = pa.array(dates.spelled(moments, ahead), mask=np.isnan(days))
    return pc.replace_substring_regex(text, r"(?:T00:00:00)?\.000$|\.000([-+])", r"\1").to_pylist()
