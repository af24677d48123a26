"""Reading a large file in parts, so that memory need not hold it. Each part is read like any upload."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from riskmin.service.data import storage
from riskmin.service.data.datasets.building import read, refuse_misfits
from riskmin.service.data.datasets.building.table import RawTable, build_table
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.formats import BY_NAME, FORMATS, Format, csv, parquet
from riskmin.service.data.formats.files import unpacked
from riskmin.service.data.formats.npy import read_array
from riskmin.service.data.formats.recognition import find_format, reader_of
from riskmin.service.data.formats.source import Source
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import InvalidInput, UserError
from riskmin.service.temporary import temporary_folder
from riskmin.solvers.compute import threads

PART_BYTES = 2**22


class _Part(NamedTuple):
    path: Path
    passed: int  # the lines or rows before its own


def read_in_parts(
    file: Path, filename: str, options: ReadOptions, limits: Limits, like: Dataset | None
) -> Iterator[Dataset]:
    """A small file is one part, and so is one in a format that cannot be cut."""
    with unpacked(file, limits) as path, temporary_folder() as folder:
        source = Source(path, options, limits, filename, like if isinstance(like, TableDataset) else None)
        scratch = folder / "part"
        file_format = _format_to_cut(source, scratch)
        if file_format and file_format.module == "csv":
            refuse_misfits(file_format, options, False, like)
            source.options = replace(options, format=file_format.name)
            yield from map(_Reader(source, like).read_rows, _of_csv(source))
        else:
            parts = _CUTTERS.get(file_format.name if file_format else "", _whole)
            yield from map(_Reader(source, like).read_file, parts(source, scratch))


class _Reader:
    """It holds later parts to what the first ones showed of the file."""

    def __init__(self, source: Source, like: Dataset | None) -> None:
        self._filename, self._options, self._limits = source.filename, source.options, source.limits
        self._like = like
        self._first: TableDataset | None = None

    def read_rows(self, raw: RawTable) -> TableDataset:
        like = self._like if isinstance(self._like, TableDataset) else None
        found = {name: value for name, value in raw.found.items() if value is not None}
        return self._like_the_first(build_table(raw._replace(found=found), self._options, like, self._limits))

    def read_file(self, part: _Part) -> Dataset:
        try:
            dataset = read(part.path, None, self._filename, self._options, self._limits, self._like)
        except UserError as error:
            if not part.passed:
                raise
            raise type(error)(
                error.code, f"{error.message} (Add {part.passed} to any line's or row's number.)"
            ) from None
        self._options = replace(self._options, format=dataset.read_as["format"], skip_rows=0)
        if not isinstance(dataset, TableDataset):
            return replace(dataset, first_row=part.passed)
        return self._like_the_first(
            replace(dataset, lines=dataset.lines + part.passed, empty_lines=dataset.empty_lines + part.passed)
        )

    def _like_the_first(self, table: TableDataset) -> TableDataset:
        if self._first is None:
            self._first = table
            if isinstance(self._like, TableDataset):
                self._like = replace(self._like, date_orders=self._like.date_orders | table.date_orders)
            if not table.decimal_guessed:
                self._options = replace(self._options, decimal=table.read_as["decimal"])
        elif table.read_as["decimal"] != self._first.read_as["decimal"]:  # those parts have been answered
            raise InvalidInput(
                "ambiguous_decimal",
                f"From line {table.lines[0]} on, numbers show another decimal mark than was taken before. "
                "Set `decimal`.",
            )
        return _with_columns(table, self._first)


def _with_columns(table: TableDataset, first: TableDataset) -> TableDataset:
    """In JSON Lines, a field may be left out of every line of a part."""
    columns, cells = list(table.columns), table.cells
    for name in (column.name for column in first.columns if table.find(column.name) is None):
        columns.append(Column(name, "category", table.rows))
        cells = cells.append_column(name, pa.nulls(table.rows, pa.large_string()))
    return replace(table, columns=columns, cells=cells)


def _format_to_cut(source: Source, scratch: Path) -> Format | None:
    """None for a small file. Parquet is never known to be small, since it may be packed very tightly."""
    binary = (each.name for each in FORMATS if not each.is_text and reader_of(each).recognises(source))
    name = source.options.format or next(binary, None)
    if name != "parquet" and source.path.stat().st_size <= PART_BYTES:
        return None
    if name:
        return BY_NAME.get(name)
    first = next(_of_lines(source, scratch))  # so that a large text is not decoded only to be recognised
    return find_format(replace(source, path=first.path))


def _whole(source: Source, scratch: Path) -> Iterator[_Part]:
    yield _Part(source.path, 0)


def _of_csv(source: Source) -> Iterator[RawTable]:
    """As an import cuts it, so that its quotes, its header and its totals are judged by the whole file."""
    source.piece_bytes = PART_BYTES
    return csv.pieces(source)


def _of_parquet(source: Source, scratch: Path) -> Iterator[_Part]:
    from pyarrow.parquet import write_table  # slow to import

    for batches, passed, share in parquet.cut(source, PART_BYTES):
        if not passed and share == 1:
            yield _Part(source.path, 0)
        else:
            write_table(pa.Table.from_batches(batches), scratch, compression="none")
            yield _Part(scratch, passed)


def _of_array(source: Source, scratch: Path) -> Iterator[_Part]:
    """The file is mapped anew for each part, so that its pages do not pile up in memory."""
    path = source.path

    def mapped() -> np.ndarray:
        with path.open("rb") as file:
            return read_array(file, path.stat().st_size, "The .npy file", path)

    total = len(np.atleast_1d(mapped()))
    for rows in threads.chunks(total, 1 + PART_BYTES * total // path.stat().st_size):
        storage.write_array(scratch, mapped()[rows])
        yield _Part(scratch, rows.start)


def _of_lines(source: Source, scratch: Path) -> Iterator[_Part]:
    encoding = source.options.encoding or "utf-8"
    try:
        file = source.path.open(encoding=encoding, errors="surrogateescape")
    except LookupError:  # reading the whole says so
        yield _Part(source.path, 0)
        return
    with file:
        passed = 0
        while text := file.read(PART_BYTES) + file.readline():
            if not (passed and text.isspace()):
                scratch.write_text(text, encoding, "surrogateescape")
                yield _Part(scratch, passed)
            passed += text.count("\n")


_CUTTERS = {"parquet": _of_parquet, "npy": _of_array, "jsonl": _of_lines, "libsvm": _of_lines}
