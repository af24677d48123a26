"""From an uploaded file to a dataset. Each format has its own module; this one chooses among them."""

from dataclasses import fields
from pathlib import Path

import numpy as np

from service.data.dataset import Dataset, MatrixDataset, TableDataset
from service.data.messages import show
from service.data.options import Limits, ReadOptions
from service.data.readers import delimited, formats, idx, libsvm, npy, npz
from service.data.readers.files import read_text, unpacked
from service.data.readers.labels import read_labels
from service.data.readers.matrix import RawMatrix, build_matrix
from service.errors import InvalidInput

BINARY_READERS = {"idx": idx.read, "npy": npy.read, "npz": npz.read}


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
        format_name = formats.named(options.format) or formats.binary_format(path)
        if format_name in BINARY_READERS:
            matrix = BINARY_READERS[format_name](path, limits)
        else:
            text = read_text(path, options.encoding)
            format_name = format_name or formats.text_format(text, filename)
            if format_name != "libsvm":
                return _table(text, format_name, labels, options, limits, like)
            matrix = libsvm.read(text, limits)
    _refuse_table_options(format_name, options, like)
    return build_matrix(matrix, _labels(matrix, labels, options, limits), limits)


def _table(
    text: bytes,
    format_name: str,
    labels: Path | None,
    options: ReadOptions,
    limits: Limits,
    like: Dataset | None,
) -> TableDataset:
    if labels is not None:
        raise InvalidInput(
            "bad_option", "labels: a table holds its labels in a column, which `target` names in training."
        )
    if isinstance(like, MatrixDataset):
        raise InvalidInput("bad_option", "like: that dataset is a matrix, and this file is a table.")
    return delimited.read(text, format_name, options, limits, like)


def _refuse_table_options(format_name: str, options: ReadOptions, like: Dataset | None) -> None:
    if isinstance(like, TableDataset):
        raise InvalidInput("bad_option", "like: that dataset is a table, and this file is a matrix.")
    for option in fields(options):
        if option.name not in ("format", "encoding") and getattr(options, option.name):
            raise InvalidInput(
                "bad_option",
                f"{option.name}: this option is for tables, and the file's format is {show(format_name)}.",
            )


def _labels(matrix: RawMatrix, file: Path | None, options: ReadOptions, limits: Limits) -> np.ndarray | None:
    if file is None:
        return matrix.labels
    if matrix.labels is not None:
        raise InvalidInput("bad_option", "labels: the file holds its own labels, so send no second file.")
    return read_labels(file, matrix.values.shape[0], options.encoding, limits)
