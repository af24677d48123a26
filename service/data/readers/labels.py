"""A matrix's second file: its labels as IDX, as .npy, or as text with one label a line."""

from pathlib import Path

import numpy as np

from service.data.dataset import TableDataset
from service.data.examples import distinct_labels
from service.data.options import Limits, ReadOptions
from service.data.readers import delimited, formats, idx, npy
from service.data.readers.files import Text, read_text, unpacked
from service.errors import InvalidInput, UserError


def read_labels(file: Path, rows: int, encoding: str | None, limits: Limits) -> np.ndarray:
    try:
        with unpacked(file, limits) as path:
            match formats.binary_format(path):
                case "idx":
                    return idx.read(path, limits).values
                case "npy":
                    return npy.read(path, limits).values
                case None:
                    return _from_text(read_text(path, encoding), rows, limits)
            raise InvalidInput("bad_labels", "send IDX, .npy, or text with one label a line.")
    except UserError as error:
        raise type(error)(error.code, f"labels: {error.message}") from None


def _from_text(text: Text, rows: int, limits: Limits) -> np.ndarray:
    def read(header: bool) -> TableDataset:
        return delimited.read(text, ReadOptions("csv", header=header, skip_rows=0), limits, None)

    table = read(header=False)
    first_column = table.text("column_1")
    if table.rows == rows + 1 and first_column[0].as_py() not in first_column[1:].unique().to_pylist():
        table = read(header=True)  # one line too many, and unlike any other
    if table.width != 1:
        raise InvalidInput("bad_labels", f"the file has {table.width} columns; give one label a line.")
    classes, codes = distinct_labels(table, table.columns[0].name)
    limits.check_unpacked(4 * table.rows * max(len(str(label)) for label in classes))  # padded strings
    return np.array(classes)[codes]
