"""From an uploaded file to a dataset. Each format has its own module; this one chooses among them."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from service.data.dataset import Dataset, MatrixDataset, TableDataset
from service.data.messages import show
from service.data.options import Limits, ReadOptions
from service.data.readers import delimited, formats, idx, jsonl, libsvm, npy, npz, parquet, workbook
from service.data.readers.files import Text, read_text, unpacked
from service.data.readers.labels import read_labels
from service.data.readers.matrix import RawMatrix, build_matrix
from service.data.readers.table import build_table
from service.errors import InvalidInput

BINARY_READERS = {"idx": idx.read, "npy": npy.read, "npz": npz.read}
_FOR_TABLES = ("decimal", "column_names", "missing_values", "types", "date_order")
_OPTIONS = {
    "csv": (*_FOR_TABLES, "skip_rows", "header", "delimiter"),
    "tsv": (*_FOR_TABLES, "skip_rows", "header", "delimiter"),
    "xlsx": (*_FOR_TABLES, "skip_rows", "header", "sheet"),
    "jsonl": (*_FOR_TABLES, "skip_rows"),
    "parquet": _FOR_TABLES,
}


def read(
    file: Path,
    labels: Path | None,
    filename: str,
    options: ReadOptions,
    limits: Limits,
    like: Dataset | None = None,
) -> Dataset:
    """`filename` is the name that the user gave the file; `like` lends its column names and types."""
    with unpacked(file, limits) as path:
        format_name, text = formats.named(options.format) or formats.binary_format(path), None
        if format_name not in (*BINARY_READERS, "parquet", "xlsx"):
            text = read_text(path, options.encoding)
            format_name = format_name or formats.text_format(text, filename)
        options = replace(options, format=format_name)
        _refuse_other_options(options)
        if text and format_name == "libsvm":
            return _matrix(libsvm.read(text, limits), labels, options, limits, like)
        if format_name in BINARY_READERS:
            return _matrix(BINARY_READERS[format_name](path, limits), labels, options, limits, like)
        if labels is not None:
            raise InvalidInput(
                "bad_option",
                "labels: a table holds its labels in a column, which `target` names in training.",
            )
        if isinstance(like, MatrixDataset):
            raise InvalidInput("bad_option", "like: that dataset is a matrix, and this file is a table.")
        return _table(path, text, options, limits, like)


def _table(
    path: Path, text: Text | None, options: ReadOptions, limits: Limits, like: TableDataset | None
) -> TableDataset:
    if options.format == "parquet":
        return build_table(parquet.read(path, limits), options, like)
    if text is None:
        text, sheet, warnings = workbook.as_text(path, options.sheet, limits)
        table = delimited.read(text, replace(options, delimiter=",", sheet=sheet), limits, like)
        read_as = {name: value for name, value in table.read_as.items() if name != "delimiter"}
        return replace(table, warnings=warnings + table.warnings, read_as=read_as)
    if options.format == "jsonl":
        return build_table(jsonl.read(text, options.skip_rows or 0, limits), options, like)
    return delimited.read(text, options, limits, like)


def _matrix(
    matrix: RawMatrix, labels: Path | None, options: ReadOptions, limits: Limits, like: Dataset | None
) -> MatrixDataset:
    if isinstance(like, TableDataset):
        raise InvalidInput("bad_option", "like: that dataset is a table, and this file is a matrix.")
    dataset = build_matrix(matrix, _labels(matrix, labels, options, limits), limits)
    return replace(dataset, read_as={"format": options.format})


def _refuse_other_options(options: ReadOptions) -> None:
    for option in fields(options):
        if getattr(options, option.name) and option.name not in (
            "format",
            "encoding",
            *_OPTIONS.get(str(options.format), ()),
        ):
            raise InvalidInput(
                "bad_option", f"{option.name}: this option is not for the format {show(options.format)}."
            )


def _labels(matrix: RawMatrix, file: Path | None, options: ReadOptions, limits: Limits) -> np.ndarray | None:
    if file is None:
        return matrix.labels
    if matrix.labels is not None:
        raise InvalidInput("bad_option", "labels: the file holds its own labels, so send no second file.")
    return read_labels(file, matrix.values.shape[0], options.encoding, limits)
