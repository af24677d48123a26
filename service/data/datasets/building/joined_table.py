"""A table from shards, in three passes.

The first cuts the files into pieces of cells, and sets those aside on disk. The second draws a sample, which
is read like any upload and so settles names, types and notations. The third reads every piece that way.
"""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from riskmin.service.data import storage
from riskmin.service.data.cells.arrays import is_list, is_text
from riskmin.service.data.cells.missing import MISSING, filled_rows
from riskmin.service.data.cells.numbers import spell
from riskmin.service.data.datasets.building import table as tables
from riskmin.service.data.datasets.building.files import Shard, Shards, blaming
from riskmin.service.data.datasets.building.growing import GrowingArray, GrowingColumn
from riskmin.service.data.datasets.building.sampling import Witnesses
from riskmin.service.data.datasets.building.table import RawTable
from riskmin.service.data.datasets.importing.table_pieces import NeedsText, TableCutter
from riskmin.service.data.datasets.table_dataset import STRING, TableDataset
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice

SAMPLE_BYTES = 2**25  # a table up to this size is its own sample
_MOST_SAMPLED = 2**18  # rows of a larger one
_HEAD = 200  # rows, from which readers judge some things
_COUNTING_WARNINGS = ("mixed_column", "many_levels")


class _Piece(NamedTuple):
    shard: Shard
    path: Path  # of its columns, and last its rows' lines in the shard
    shift: int  # from those lines to the lines of all the shards joined


@dataclass
class _Cells:
    """All of a table's cells, trimmed and without the empty rows."""

    empty_lines: GrowingArray
    outline: RawTable = field(default_factory=lambda: RawTable(None, [], np.zeros(0, int), []))  # no rows
    pieces: list[_Piece] = field(default_factory=list)
    kinds: list[pa.DataType] = field(default_factory=list)  # by column, to hold what any piece has
    rows: int = 0
    size: int = 0

    def add(self, shard: Shard, raw: RawTable, shift: int) -> None:
        columns = tables.trimmed(raw.columns)
        filled = filled_rows(columns, len(raw.lines))
        self.empty_lines.append((raw.lines[~filled] + shift).astype(np.int64))
        if not filled.any():
            return
        table = pa.table([*columns, pa.array(raw.lines)], [str(at) for at in range(len(columns) + 1)])
        table = table if filled.all() else table.filter(filled)
        path = self.empty_lines.path.with_name(f"{len(self.pieces)}.arrow")
        storage.write_table(path, table)
        self.pieces.append(_Piece(shard, path, shift))
        self.kinds = list(map(_wider, self.kinds or [pa.null()] * len(columns), columns))
        self.rows, self.size = self.rows + len(table), self.size + table.nbytes

    def __iter__(self) -> Iterator[tuple[_Piece, list[pa.Array], np.ndarray]]:
        for piece in self.pieces:
            *columns, lines = (each.chunk(0) for each in storage.map_table(piece.path).columns)
            yield piece, list(map(_as_kind, columns, self.kinds)), lines.to_numpy()


def save_table(shards: Shards, scratch: Path, folder: Path) -> None:
    try:
        cells = _cut(shards, scratch / "pieces", keeps_text=False)
    except NeedsText:
        shutil.rmtree(scratch / "pieces")
        cells = _cut(shards, scratch / "pieces", keeps_text=True)
    options = replace(shards.options, format=shards.format.name)
    raw, lines = _sample(cells, shards)
    if raw.header and raw.found.get("header") is False:  # `_with_partition` has given the names
        options = replace(options, column_names=None)
    table = replace(tables.build_table(raw, options, shards.table_like, shards.limits), lines=lines)
    if table.rows < cells.rows:
        positions = tables.positions(raw, options, shards.table_like)
        table = _whole(table, positions, cells, shards, scratch)
    replace(table, empty_lines=storage.map_array(cells.empty_lines.finish(np.int64), shared=True)).save(
        folder
    )


def _cut(shards: Shards, folder: Path, keeps_text: bool) -> _Cells:
    folder.mkdir()
    cells, cutter = _Cells(GrowingArray(folder / "empty")), TableCutter(keeps_text)
    warnings: dict[str, Notice] = {}  # the first of each kind
    previous, shift, last_line = None, 0, 0
    for shard, piece in shards.pieces(cutter):
        raw = _with_partition(piece, shard, shards)
        if previous is None:
            cells.outline = raw._replace(columns=[], lines=np.zeros(0, int))
        elif shard is not previous:
            shift = last_line + 1 - int(raw.lines[0])
        breaks = sum((each[-1].as_py() or "").count("\n") for each in raw.columns if is_text(each))
        previous, last_line = shard, int(raw.lines[-1]) + shift + breaks * ("delimiter" in raw.found)
        for notice in raw.warnings:
            where = f"In {show(shard.name)}: " * (len(shards.files) > 1)
            warnings.setdefault(notice.code, Notice(notice.code, where + notice.message))
        cells.add(shard, raw, shift)
    if not cells.rows:
        raise InvalidInput("no_rows", "No row holds a value.")
    stated = _partitions_of_words(cells.outline, shards) | cutter.stated
    cells.outline = cells.outline._replace(warnings=list(warnings.values()), stated=stated)
    return cells


def _with_partition(raw: RawTable, shard: Shard, shards: Shards) -> RawTable:
    """The columns that the shard's folders name come last. Some programs write them into the file too."""
    values = {name: value for name, value in shard.partition if name not in (raw.header or ())}
    if not values:
        return raw
    header = raw.header
    if header is None:
        known = shards.options.column_names or (shards.table_like and shards.table_like.cells.column_names)
        own = [name for name in known if name not in values]
        own = own or [f"column_{at + 1}" for at in range(len(raw.columns))]
        header = own if len(own) == len(raw.columns) else None
    added = [
        pa.repeat(pa.scalar(value or "", pa.large_string()), len(raw.lines)) for value in values.values()
    ]
    return raw._replace(header=header and [*header, *values], columns=[*raw.columns, *added])


def _partitions_of_words(outline: RawTable, shards: Shards) -> dict[int, str]:
    """They are strings, so that `country=NA` among others is read as the file's own column would be."""
    stated = {}
    for at, name in enumerate(outline.header or ()):
        if outline.typed and name in dict(shards.files[0].partition):
            values = {dict(shard.partition)[name] or "" for shard in shards.files} - {""}
            if not values.isdisjoint(MISSING) and any(each[0].isalpha() for each in values - {*MISSING}):
                stated[at] = STRING
    return stated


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


def _sample(cells: _Cells, shards: Shards) -> tuple[RawTable, np.ndarray]:
    """The first rows, the witnesses and some at random; and their lines in all the shards joined."""
    share = 1.0 if cells.size <= SAMPLE_BYTES else min(SAMPLE_BYTES / cells.size, _MOST_SAMPLED / cells.rows)
    options = replace(shards.options, **cells.outline.found)
    missing = tables.missing_values(options, shards.table_like)
    witnesses, random = [Witnesses() for _ in cells.kinds], np.random.default_rng(0)
    chunks, places, joined_lines, passed = [], [], [], 0

    def witnesses_in(pair: tuple[Witnesses, pa.Array]) -> list[int]:
        return pair[0].among(tables.nulled(pair[1], missing, options.decimal), pair[1])

    for piece, columns, lines in cells:
        is_drawn = random.random(len(lines)) < share
        is_drawn[: max(_HEAD - passed, 0)] = True
        if share < 1:
            for rows in threads.each(witnesses_in, list(zip(witnesses, columns, strict=True))):
                is_drawn[rows] = True
        drawn, passed = np.flatnonzero(is_drawn), passed + len(lines)
        chunks.append([column.take(drawn) for column in columns])
        joined_lines.append(lines[drawn] + piece.shift)
        places.append((lines[drawn], piece.shard.name))
        shards.check()
    lines = np.concatenate(joined_lines)
    columns = [pa.concat_arrays(each) for each in zip(*chunks, strict=True)]
    named = lines if len(shards.files) == 1 else _with_shards(places)
    return cells.outline._replace(columns=columns, lines=named), lines


def _with_shards(places: list[tuple[np.ndarray, str]]) -> np.ndarray:
    """Readers only print a row's line, so text such as `7 of "b.csv"` can stand in for the number."""
    shown = ((lines.tolist(), show(name)) for lines, name in places)
    return np.array([f"{line} of {name}" for lines, name in shown for line in lines], object)


def _whole(
    sample: TableDataset, positions: list[int], cells: _Cells, shards: Shards, scratch: Path
) -> TableDataset:
    texts, numbers = (
        {
            each.name: GrowingColumn(scratch / f"{stem}-{at}", each.type)
            for at, each in enumerate(table.schema)
        }
        for stem, table in [("cells", sample.cells), ("parsed", sample.parsed)]
    )
    all_lines, missing = GrowingArray(scratch / "lines"), np.zeros(sample.width, int)

    def store(task: tuple[str, pa.Array, np.ndarray]) -> int:
        name, written, lines = task
        stored, parsed, count = tables.read_like(sample, name, written, lines, shards.limits)
        texts[name].append(stored)
        if name in numbers:
            numbers[name].append(parsed)
        return count

    for piece, columns, lines in cells:
        with blaming(piece.shard):
            missing += threads.each(
                store, [(name, columns[at], lines) for name, at in zip(texts, positions, strict=True)]
            )
        all_lines.append((lines + piece.shift).astype(np.int64))
        piece.path.unlink()
        shards.check()
    note = f" (The counts are of a sample of {sample.rows} rows.)"
    return replace(
        sample,
        columns=[
            each._replace(missing=int(count)) for each, count in zip(sample.columns, missing, strict=True)
        ],
        cells=pa.table({name: column.finish() for name, column in texts.items()}),
        parsed=pa.table({name: column.finish() for name, column in numbers.items()}),
        lines=storage.map_array(all_lines.finish(np.int64), shared=True),
        warnings=[
            Notice(each.code, each.message + note * (each.code in _COUNTING_WARNINGS))
            for each in sample.warnings
        ],
    )
