"""Reading a large file in parts, so that memory need not hold it. Each part is read like any upload."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from service.data.dataset import Dataset
from service.data.formats import FORMATS
from service.data.options import Limits, ReadOptions
from service.data.readers import parquet, read
from service.data.readers.files import unpacked
from service.data.readers.npy import read_array
from service.data.readers.recognition import find_format, reader_of
from service.data.readers.source import Source
from service.data.table_dataset import Column, TableDataset
from service.errors import InvalidInput, UserError
from solvers.compute import threads

PART_BYTES = 2**22
# A quote opens a cell only at its start. Debian 12's Python needs the last branch to stop at an open one.
_CLOSED = re.compile(r'(?:[^"]++|(?<![,;|\t\n])"|"(?:[^"]++|"")*+"|(?!))*+')
_BY_LINES = ("csv", "tsv", "jsonl", "libsvm")


class _Part(NamedTuple):
    path: Path
    passed: int  # the lines or rows before its own, apart from any header that it repeats


def read_in_parts(
    file: Path, filename: str, options: ReadOptions, limits: Limits, like: Dataset | None
) -> Iterator[Dataset]:
    """A small file is one part, and so is one in a format that cannot be cut."""
    with unpacked(file, limits) as path, tempfile.TemporaryDirectory(prefix="riskmin-") as folder:
        source, reader = (
            Source(path, options, limits, filename, like if isinstance(like, TableDataset) else None),
            _Reader(filename, options, limits, like),
        )
        for part in _parts(source, Path(folder, "part"), reader):
            yield reader.read(part)


class _Reader:
    """It holds later parts to what the first ones showed of the file."""

    def __init__(self, filename: str, options: ReadOptions, limits: Limits, like: Dataset | None) -> None:
        self._filename, self._options, self._limits, self._like = filename, options, limits, like
        self._first: TableDataset | None = None
        self.head_lines = 0  # that stand above the first part's rows. Every part of a text begins with those

    def read(self, part: _Part) -> Dataset:
        try:
            dataset = read(part.path, None, self._filename, self._options, self._limits, self._like)
        except UserError as error:
            if not part.passed:
                raise
            raise type(error)(
                error.code, f"{error.message} (Add {part.passed} to any line's or row's number.)"
            ) from None
        if not isinstance(dataset, TableDataset):
            self._options = replace(self._options, format=dataset.read_as["format"])
            return replace(dataset, first_row=part.passed)
        dataset = replace(
            dataset, lines=dataset.lines + part.passed, empty_lines=dataset.empty_lines + part.passed
        )
        if self._first is None:
            self._first, self.head_lines = (
                dataset,
                int(np.r_[dataset.lines[0], dataset.empty_lines].min()) - 1,
            )
            settled = {
                name: dataset.read_as.get(name) for name in ("format", "delimiter", "header", "skip_rows")
            }
            self._options = replace(self._options, **settled)
            if isinstance(self._like, TableDataset):
                self._like = replace(self._like, date_orders=self._like.date_orders | dataset.date_orders)
            if not dataset.decimal_guessed:
                self._options = replace(self._options, decimal=dataset.read_as["decimal"])
            return dataset
        if dataset.read_as["decimal"] != self._first.read_as["decimal"]:  # those parts have been answered
            raise InvalidInput(
                "ambiguous_decimal",
                f"From line {dataset.lines[0]} on, numbers show another decimal mark than was taken before. "
                "Set `decimal`.",
            )
        return _with_columns(dataset, self._first)


def _with_columns(table: TableDataset, first: TableDataset) -> TableDataset:
    """In JSON Lines, a field may be left out of every line of a part."""
    columns, cells = list(table.columns), table.cells
    for name in (column.name for column in first.columns if table.find(column.name) is None):
        columns.append(Column(name, "category", table.rows))
        cells = cells.append_column(name, pa.nulls(table.rows, pa.large_string()))
    return replace(table, columns=columns, cells=cells)


def _parts(source: Source, scratch: Path, reader: _Reader) -> Iterator[_Part]:
    binary = (each.name for each in FORMATS if not each.is_text and reader_of(each).recognises(source))
    name = source.options.format or next(binary, None)
    if name == "parquet":
        return _of_parquet(source, scratch)
    if source.path.stat().st_size > PART_BYTES:
        if name == "npy":
            return _of_array(source.path, scratch)
        if name is None or name in _BY_LINES:
            return _of_text(source, scratch, reader)
    return iter([_Part(source.path, 0)])


def _of_parquet(source: Source, scratch: Path) -> Iterator[_Part]:
    from pyarrow.parquet import write_table  # slow to import

    for batches, passed, share in parquet.cut(source, PART_BYTES):
        if not passed and share == 1:
            yield _Part(source.path, 0)
        else:
            write_table(pa.Table.from_batches(batches), scratch, compression="none")
            yield _Part(scratch, passed)


def _of_array(path: Path, scratch: Path) -> Iterator[_Part]:
    """The file is mapped anew for each part, so that its pages do not pile up in memory."""

    def mapped() -> np.ndarray:
        with path.open("rb") as file:
            return read_array(file, path.stat().st_size, "The .npy file", path)

    total = len(np.atleast_1d(mapped()))
    for rows in threads.chunks(total, 1 + PART_BYTES * total // path.stat().st_size):
        with scratch.open("wb") as file:
            np.save(file, mapped()[rows])
        yield _Part(scratch, rows.start)


def _of_text(source: Source, scratch: Path, reader: _Reader) -> Iterator[_Part]:
    encoding = source.options.encoding
    try:
        file = source.path.open(encoding=encoding or "utf-8", errors="surrogateescape")
    except LookupError:  # reading the whole says so
        yield _Part(source.path, 0)
        return
    with file:
        head, passed = "", 0
        while (text := _whole_records(file)) and not (passed and text.isspace()):
            scratch.write_text(head + text, encoding or "utf-8", "surrogateescape")
            if not passed and find_format(replace(source, path=scratch)).name not in _BY_LINES:
                yield _Part(source.path, 0)
                return
            yield _Part(scratch, passed and passed - head.count("\n"))
            if not passed:
                head = "".join(f"{line}\n" for line in text.split("\n", reader.head_lines)[:-1])
            passed += text.count("\n")


def _whole_records(file: IO[str]) -> str:
    """About a part's worth. It ends outside quotes if it can, and not on a blank line, which may be a row."""
    lines = [file.read(PART_BYTES) + file.readline()]
    is_open, extra = _ends_in_quotes("\n" + lines[0]), 0
    last = lines[0].removesuffix("\n").rpartition("\n")[2]
    while ((is_open and extra < PART_BYTES // 8) or not last.strip()) and (last := file.readline()):
        lines.append(last)
        is_open, extra = _ends_in_quotes('\n"' * is_open + "\n" + last), extra + len(last)
    return "".join(lines)


def _ends_in_quotes(text: str) -> bool:
    return not _CLOSED.fullmatch(text)
