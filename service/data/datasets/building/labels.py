"""A matrix's second file: its labels as IDX, as .npy, or as text with one label a line."""

from pathlib import Path

import numpy as np

from riskmin.service.data.datasets.building.table import build_table
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.datasets.targets import distinct_labels
from riskmin.service.data.formats import FORMATS, csv
from riskmin.service.data.formats.files import unpacked
from riskmin.service.data.formats.recognition import binary_format, reader_of
from riskmin.service.data.formats.source import Source
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import InvalidInput, UserError


def read_labels(file: Path, rows: int, encoding: str | None, limits: Limits) -> np.ndarray:
    try:
        with unpacked(file, limits) as path:
            source = Source(path, ReadOptions(encoding=encoding), limits)
            file_format = binary_format(source)
            if file_format is None:
                return _from_text(source, rows, limits)
            if file_format.for_labels:
                return reader_of(file_format).read(source).values
            titles = ", ".join(each.title for each in FORMATS if each.for_labels)
            raise InvalidInput("bad_labels", f"send {titles}, or text with one label a line.")
    except UserError as error:
        raise type(error)(error.code, f"labels: {error.message}") from None


def _from_text(source: Source, rows: int, limits: Limits) -> np.ndarray:
    def read(header: bool) -> TableDataset:
        options = ReadOptions("csv", source.options.encoding, header=header, skip_rows=0)
        return build_table(next(csv.pieces(Source(source.path, options, limits))), options, None, limits)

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
    limits.check_unpacked(4 * table.rows * max(len(str(label)) for label in classes))  # padded strings
    return np.array(classes)[codes]
