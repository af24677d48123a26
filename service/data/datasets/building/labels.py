"""A matrix's labels: its files' own, or those of other files, as IDX, .npy or text with one label a line."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from riskmin.service.data.datasets.building.files import File, Files, blaming, differs
from riskmin.service.data.datasets.building.table import build_table
from riskmin.service.data.datasets.labels import distinct_labels
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.formats import FORMATS, csv
from riskmin.service.data.formats.arrays import checked_labels
from riskmin.service.data.formats.files import unpacked
from riskmin.service.data.formats.recognition import binary_format, reader_of
from riskmin.service.data.formats.source import Source
from riskmin.service.data.messages import show
from riskmin.service.data.options import ReadOptions
from riskmin.service.errors import InvalidInput, about
from riskmin.solvers.core.results import Notice

_NO_LABELS = Notice("no_labels", "Without a `labels` file, this matrix serves only to predict.")
_KINDS = {"U": "strings", "b": "booleans"}  # by numpy's code; all others are numbers

Labelled = tuple[File, int, np.ndarray | None]  # a piece's file, its number of rows, and its own labels


def with_labels(matrix: MatrixDataset, files: Files, pieces: list[Labelled]) -> MatrixDataset:
    if files.format.reads_labels:
        return matrix
    found = _own(files, pieces) or _beside(files, pieces)
    if not found:
        return replace(matrix, warnings=[_NO_LABELS, *matrix.warnings])
    for file, labels in found:
        first, this = (_KINDS.get(each.dtype.kind, "numbers") for each in (found[0][1], labels))
        if this != first:
            with blaming(file):
                raise differs(f"Its labels are {this}, and those of {show(found[0][0].name)} are {first}.")
    return replace(matrix, labels=np.concatenate([labels for _, labels in found]))


def _own(files: Files, pieces: list[Labelled]) -> list[tuple[File, np.ndarray]]:
    found = [(file, labels) for file, _, labels in pieces if labels is not None]
    if found and files.labels:
        raise InvalidInput(
            "bad_option",
            "labels: the file holds its own labels, so send no second file."
            if files.labels[0].is_upload
            else "labels_uri: the files hold their own labels, so leave it out.",
        )
    for file, _, labels in pieces:
        if found and labels is None:
            with blaming(file):
                raise differs(f"It has no labels, though {show(found[0][0].name)} has.")
    return found


def _beside(files: Files, pieces: list[Labelled]) -> list[tuple[File, np.ndarray]]:
    rows = dict.fromkeys(files.files, 0)
    for file, count, _ in pieces:
        rows[file] += count
    found, counts = [], list(rows.values()) if len(files.labels) > 1 else [sum(rows.values())]
    for file, count in zip(files.labels, counts, strict=False):
        if count:
            with blaming(file), file.opened() as path:
                found.append((file, checked_labels(_read(path, count, files), count)))
    return found


def _read(file: Path, rows: int, files: Files) -> np.ndarray:
    with about("labels"), unpacked(file, files.limits) as path:
        source = Source(path, ReadOptions(encoding=files.options.encoding), files.limits)
        file_format = binary_format(source)
        if file_format is None:
            return _from_text(source, rows)
        if file_format.for_labels:
            return next(reader_of(file_format).pieces(source)).values
        titles = ", ".join(each.title for each in FORMATS if each.for_labels)
        raise InvalidInput("bad_labels", f"send {titles}, or text with one label a line.")


def _from_text(source: Source, rows: int) -> np.ndarray:
    def read(header: bool) -> TableDataset:
        options = replace(source.options, format="csv", header=header, skip_rows=0)
        (raw,) = csv.pieces(replace(source, options=options, memo={}))
        return build_table(raw, options, None, source.limits)

    table = read(header=False)
    first_column = table.text("column_1")
    if table.rows == rows + 1 and first_column[0].as_py() not in first_column[1:].unique().to_pylist():
        table = read(header=True)  # one line too many, and unlike any other
    if table.width != 1:
        raise InvalidInput("bad_labels", f"the file has {table.width} columns; give one label a line.")
    if table.columns[0].missing:
        row = table.text(table.columns[0].name).is_null().index(True).as_py()
        advice = "Fill it in or, if it is a real label such as NA, send the labels as .npy."
        raise InvalidInput("missing_label", f"{table.place(max(row, 0))}: the label is missing. {advice}")
    classes, codes = distinct_labels(table, table.columns[0].name)
    source.limits.check_unpacked(4 * table.rows * max(len(str(label)) for label in classes))  # padded strings
    return np.array(classes)[codes]
