"""One table from many pieces, in three passes.

The first sets the pieces aside on disk. The second draws a sample, which is read like any upload and so
settles names, types and notations. The third reads every piece that way.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from riskmin.service.data import storage
from riskmin.service.data.cells.arrays import is_list, is_text
from riskmin.service.data.cells.missing import filled_rows
from riskmin.service.data.cells.numbers import spell
from riskmin.service.data.datasets.building.aligning import aligned
from riskmin.service.data.datasets.building.files import File, Files, Pieces, blaming
from riskmin.service.data.datasets.building.growing import GrowingArray, GrowingColumn
from riskmin.service.data.datasets.building.outline import find_outline, nulled, trimmed
from riskmin.service.data.datasets.building.sampling import DecidingCells
from riskmin.service.data.datasets.building.table import build_table, missing_values, read_like, with_found
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.formats.pieces import RawTable
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice

PIECE_BYTES = 2**24
SAMPLE_BYTES = 2**25  # a table up to this size is its own sample
_MOST_SAMPLED = 2**18  # rows of a larger one
_HEAD = 200  # rows, by which `ColumnReader` judges some things
_COUNTING_WARNINGS = ("mixed_column", "many_levels")


class NeedsText(Exception):
    """A text file gave numbers for a column that has other cells too. Start again, with `keeps_text`."""


class _SavedPiece(NamedTuple):
    file: File
    path: Path  # of its columns, and last its rows' lines in the file
    shift: int  # from those lines to the lines of all the files joined


class _SavedCells:
    """All of a table's cells, trimmed and without the empty rows."""

    def __init__(self, files: Files, pieces: Pieces, folder: Path) -> None:
        self.pieces: list[_SavedPiece] = []
        self.kinds: list[pa.DataType] = []  # by column, to hold what any piece has
        self.rows, self.size, self.empty_lines = 0, 0, GrowingArray(folder / "empty")
        warnings: dict[str, Notice] = {}  # the first of each kind
        previous, shift, last_line = None, 0, 0
        for file, raw in aligned(files, pieces):
            if previous is None:
                first = raw._replace(columns=[], lines=np.zeros(0, int))
            elif file is not previous:
                shift = last_line + 1 - int(raw.lines[0])
            breaks = sum((each[-1].as_py() or "").count("\n") for each in raw.columns if is_text(each))
            previous, last_line = file, int(raw.lines[-1]) + shift + breaks * ("delimiter" in raw.found)
            for notice in raw.warnings:
                where = f"In {show(file.name)}: " * (len(files.files) > 1)
                warnings.setdefault(notice.code, Notice(notice.code, where + notice.message))
            were_text = list(map(pa.types.is_large_string, self.kinds))
            may_restart = files.format.is_text and not raw.typed and not files.keeps_text
            if may_restart and were_text and were_text != list(map(is_text, raw.columns)):
                raise NeedsText
            self._add(_SavedPiece(file, folder / f"{len(self.pieces)}.arrow", shift), raw)
        if not self.rows:
            raise InvalidInput("no_rows", "No row holds a value.")
        self.without_rows = first._replace(warnings=list(warnings.values()), stated=raw.stated)

    def _add(self, piece: _SavedPiece, raw: RawTable) -> None:
        columns = trimmed(raw.columns)
        filled = filled_rows(columns, len(raw.lines))
        self.empty_lines.append((raw.lines[~filled] + piece.shift).astype(np.int64))
        if filled.any():
            table = pa.table([*columns, pa.array(raw.lines)], [str(at) for at in range(len(columns) + 1)])
            table = table if filled.all() else table.filter(filled)
            storage.write_table(piece.path, table)
            self.pieces.append(piece)
            self.kinds = list(map(_wider, self.kinds or [pa.null()] * len(columns), columns))
            self.rows, self.size = self.rows + len(table), self.size + table.nbytes

    def __iter__(self) -> Iterator[tuple[_SavedPiece, list[pa.Array], np.ndarray]]:
        for piece in self.pieces:
            *columns, lines = (each.chunk(0) for each in storage.map_table(piece.path).columns)
            yield piece, list(map(_as_kind, columns, self.kinds)), lines.to_numpy()


def build_joined(files: Files, pieces: Pieces, scratch: Path) -> TableDataset:
    """If it is large, its arrays are maps of files in `scratch`."""
    cells, options, like = _SavedCells(files, pieces, scratch), files.options, files.table_like
    raw, lines = _sample(cells, files)
    if raw.header and raw.found.get("header") is False:  # `aligned` has given the names
        options = replace(options, column_names=None)
    table = replace(build_table(raw, options, like, files.limits), lines=lines)
    if table.rows < cells.rows:
        kept = find_outline(raw, with_found(options, raw), like, table.missing_values).columns
        table = _whole(table, [each.position for each in kept.values()], cells, files, scratch)
    empty_lines = storage.map_array(cells.empty_lines.finish(np.int64), shared=True)
    return replace(table, empty_lines=empty_lines)


def _wider(kind: pa.DataType, column: pa.Array) -> pa.DataType:
    if pa.types.is_null(kind) or kind == column.type or is_text(column):
        return column.type
    if is_list(column):
        return pa.large_list(pa.float64()) if pa.types.is_large_list(kind) else column.type
    if column.null_count == len(column) or not pa.types.is_floating(kind):
        return kind
    return pa.float64()


def _as_kind(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if column.type == kind:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    return spell(column) if pa.types.is_large_string(kind) else column.cast(kind)


def _sample(cells: _SavedCells, files: Files) -> tuple[RawTable, np.ndarray]:
    """The first rows, those that decide a type and some at random; and their lines in the files joined."""
    share = 1.0 if cells.size <= SAMPLE_BYTES else min(SAMPLE_BYTES / cells.size, _MOST_SAMPLED / cells.rows)
    options = with_found(files.options, cells.without_rows)
    missing, random = missing_values(options, files.table_like), np.random.default_rng(0)
    deciding = [DecidingCells(files.limits) for _ in cells.kinds]
    chunks, joined_lines, places, passed = [], [], list[str](), 0

    def deciding_rows(pair: tuple[DecidingCells, pa.Array]) -> list[int]:
        return pair[0].rows_in(nulled(pair[1], missing, options.decimal), pair[1])

    for piece, columns, lines in cells:
        is_drawn = random.random(len(lines)) < share
        is_drawn[: max(_HEAD - passed, 0)] = True
        if share < 1:
            for rows in threads.each(deciding_rows, list(zip(deciding, columns, strict=True))):
                is_drawn[rows] = True
        drawn, passed, name = np.flatnonzero(is_drawn), passed + len(lines), show(piece.file.name)
        chunks.append([column.take(drawn) for column in columns])
        joined_lines.append(lines[drawn] + piece.shift)
        if len(files.files) > 1:  # a row's line is only printed, so `7 of "b.csv"` can stand for the number
            places += [f"{line} of {name}" for line in lines[drawn].tolist()]
        files.check()
    lines, columns = np.concatenate(joined_lines), list(map(pa.concat_arrays, zip(*chunks, strict=True)))
    return cells.without_rows._replace(
        columns=columns, lines=np.array(places, object) if places else lines
    ), lines


def _whole(
    sample: TableDataset, positions: list[int], cells: _SavedCells, files: Files, scratch: Path
) -> TableDataset:
    texts, numbers = (
        {each.name: GrowingColumn(scratch / f"{stem}-{at}", each.type) for at, each in enumerate(schema)}
        for stem, schema in [("cells", sample.cells.schema), ("parsed", sample.parsed.schema)]
    )
    all_lines, missing = GrowingArray(scratch / "lines"), np.zeros(sample.width, int)

    def store(task: tuple[Column, pa.Array, np.ndarray]) -> int:
        (stored, parsed, count), name = read_like(sample, *task, files.limits), task[0].name
        texts[name].append(stored)
        if name in numbers:
            numbers[name].append(parsed)
        return count

    for piece, columns, lines in cells:
        tasks = [(each, columns[at], lines) for each, at in zip(sample.columns, positions, strict=True)]
        with blaming(piece.file):
            missing += threads.each(store, tasks)
        all_lines.append((lines + piece.shift).astype(np.int64))
        piece.path.unlink()
        files.check()
    note = f" (The counts are of a sample of {sample.rows} rows.)"
    return replace(
        sample,
        columns=[each._replace(missing=int(missing[at])) for at, each in enumerate(sample.columns)],
        cells=pa.table({name: column.finish() for name, column in texts.items()}),
        parsed=pa.table({name: column.finish() for name, column in numbers.items()}),
        lines=storage.map_array(all_lines.finish(np.int64), shared=True),
        warnings=[
            Notice(each.code, each.message + note * (each.code in _COUNTING_WARNINGS))
            for each in sample.warnings
        ],
    )
