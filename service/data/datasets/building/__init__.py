"""From files to a dataset.

Every file is read in one way: `Files.pieces` asks its format for pieces, and `table` or `matrix` makes a
dataset of each. An upload is one piece. Offline prediction answers piece after piece, and an import joins
them on disk.
"""

import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path

import pyarrow as pa

from riskmin.service.data.datasets.building.files import File, Files, Pieces
from riskmin.service.data.datasets.building.joined_matrix import save_matrix
from riskmin.service.data.datasets.building.joined_table import PIECE_BYTES, NeedsText, build_joined
from riskmin.service.data.datasets.building.labels import with_labels
from riskmin.service.data.datasets.building.matrix import build_matrix
from riskmin.service.data.datasets.building.table import build_table
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.formats.pieces import RawMatrix
from riskmin.service.errors import InvalidInput


def read(files: Files) -> Dataset:
    """An uploaded file, as one piece."""
    (piece,) = files.pieces(sys.maxsize)  # to its end, so that the format lets go of what it holds
    return next(datasets(files, [piece]))


def datasets(files: Files, pieces: Pieces) -> Iterator[Dataset]:
    """One for each piece. The first settles a table's columns, date orders and decimal mark."""
    options, like, first = files.options, files.table_like, None
    for file, raw in pieces:
        if isinstance(raw, RawMatrix):
            matrix = build_matrix(raw, files.limits)
            yield with_labels(matrix, files, [(file, matrix.rows, matrix.labels)])
            continue
        table = build_table(raw, options, like, files.limits)
        if first is None:
            first = table
            like = like and replace(like, date_orders=like.date_orders | table.date_orders)
            options = options if table.decimal_guessed else replace(options, decimal=table.read_as["decimal"])
        elif table.read_as["decimal"] != first.read_as["decimal"]:  # earlier pieces have been answered
            raise InvalidInput(
                "ambiguous_decimal",
                f"From line {table.lines[0]} on, numbers show another decimal mark than was taken before. "
                "Set `decimal`.",
            )
        yield table if table is first else _with_columns(table, first)


def _with_columns(table: TableDataset, first: TableDataset) -> TableDataset:
    """In JSON Lines, a field may be left out of every line of a piece."""
    columns, cells = list(table.columns), table.cells
    for name in (column.name for column in first.columns if table.find(column.name) is None):
        columns.append(Column(name, "category", table.rows))
        cells = cells.append_column(name, pa.nulls(table.rows, pa.large_string()))
    return replace(table, columns=columns, cells=cells)


def save(files: Files, scratch: Path, folder: Path) -> None:
    """Write into `folder` what an upload of the files, joined, would store. Memory need not hold it."""
    # What is read at once, be it a piece or a file that cannot be cut, must still fit in memory.
    files.limits = replace(files.limits, unpacked_bytes=files.limits.job_bytes)
    files.scratch = scratch
    with ExitStack() as stack:
        if len(files.files) == 1:
            files.files = [_fetched_once(files.files[0], stack)]
        try:
            _save(files, scratch / "pieces", folder)
        except NeedsText:
            shutil.rmtree(scratch / "pieces")
            files.keeps_text = True
            _save(files, scratch / "pieces", folder)


def _fetched_once(file: File, stack: ExitStack) -> File:
    """It stays open on `stack` until it has been read to its end, so that a new start downloads nothing."""
    fetch = cache(lambda: stack.enter_context(file.opened()))

    @contextmanager
    def opened() -> Iterator[Path]:
        yield fetch()
        stack.close()

    return file._replace(opened=opened)


def _save(files: Files, scratch: Path, folder: Path) -> None:
    scratch.mkdir()
    with closing(files.pieces(PIECE_BYTES)) as rest:
        pieces = chain(iter([next(rest)]), rest)  # the first settles the format
        if files.format.kind == "table":
            build_joined(files, pieces, scratch).save(folder)
        elif files.format.is_cut:
            save_matrix(files, pieces, scratch, folder)
        else:
            next(datasets(files, pieces)).save(folder)
