"""Stored datasets as the pieces of one. Each is rewritten in the first one's way of writing cells."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from riskmin.service.data.datasets.building.agreeing import agreed, cells_like
from riskmin.service.data.datasets.building.files import File, Files, differs
from riskmin.service.data.datasets.building.joined_matrix import save_matrix
from riskmin.service.data.datasets.building.joined_table import PIECE_BYTES, build_joined
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.service.data.datasets.renaming import named_as
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.formats import BY_NAME
from riskmin.service.data.formats.pieces import RawTable
from riskmin.service.data.matrices import resize
from riskmin.service.data.messages import show, show_all
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import InvalidInput
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice


class Part(NamedTuple):
    name: str
    dataset: Dataset
    rows: np.ndarray | None = None  # those to take, if not all

    @property
    def size(self) -> int:
        return self.dataset.rows if self.rows is None else len(self.rows)

    def pieces(self) -> Iterator[np.ndarray]:
        row_bytes = self.dataset.float_bytes // self.dataset.rows
        for some in threads.chunks(self.size, 1 + PIECE_BYTES // (4 * row_bytes + 8)):
            yield np.arange(*some.indices(self.size)) if self.rows is None else self.rows[some]


class Joiner(NamedTuple):
    """It saves one dataset as `folder`, from rows that have been read before."""

    folder: Path
    limits: Limits

    def join(
        self,
        parts: Sequence[Part],
        types: Mapping[str, str] | None = None,
        like: TableDataset | None = None,
        defaults: Mapping[str, float] = {},
    ) -> None:
        """`like` settles the columns and how they are written. `defaults` are for a table that lacks one."""
        for name, dataset, _ in parts:
            if dataset.kind != (first := parts[0]).dataset.kind:
                raise differs(f"{show(name)} is a {dataset.kind}, and {show(first.name)} is not.")
        if isinstance(parts[0].dataset, TableDataset):
            return self._join_tables(parts, types or {}, like, defaults)
        if types:
            raise InvalidInput("bad_option", "types: those datasets are matrices, and have no columns.")
        return self._join_matrices(parts)

    def save_table(
        self, pieces: Iterable[tuple[str, list[pa.Array], np.ndarray]], like: TableDataset
    ) -> None:
        """A piece has its source's name, the columns of `like.cells`, written in its way, and its lines."""
        names, (files, file_of) = like.cells.column_names, self._files("jsonl", like)
        stated = {at: like.stated[name] for at, name in enumerate(names) if name in like.stated}
        found = {"decimal": like.read_as["decimal"]}
        raws = (
            (file_of(name), RawTable(names, columns, lines, [], True, found, stated))
            for name, columns, lines in pieces
        )
        table = build_joined(files, raws, self._scratch())
        lent = ("read_as", "decimal_guessed", "freed", "chosen", "ticks", "set_aside", "log_columns")
        replace(
            table,
            **{name: getattr(like, name) for name in lent},
            notations=table.notations | like.notations,
            warnings=[*like.warnings, *table.warnings],
        ).save(self.folder)

    def save_matrix(self, pieces: Iterable[tuple[str, MatrixDataset]]) -> None:
        files, file_of = self._files("npy", None)
        save_matrix(files, ((file_of(name), each) for name, each in pieces), self._scratch(), self.folder)

    def _files(self, format: str, like: Dataset | None) -> tuple[Files, Callable[[str], File]]:
        known: list[File] = []
        # Each piece has passed this limit before, and the whole is never in memory.
        files = Files(known, [], [], ReadOptions(), replace(self.limits, unpacked_bytes=sys.maxsize), like)
        files.format, files.keeps_text = BY_NAME[format], True

        def file_of(name: str) -> File:
            if not known or known[-1].name != name:
                known.append(File(name, 0, lambda: nullcontext(self.folder)))
            return known[-1]

        return files, file_of

    def _scratch(self) -> Path:
        (scratch := self.folder.with_suffix(".pieces")).mkdir()
        return scratch

    def _join_tables(
        self,
        parts: Sequence[Part],
        types: Mapping[str, str],
        like: TableDataset | None,
        defaults: Mapping[str, float],
    ) -> None:
        names, tables = like.cells.column_names if like else [], []
        for part in parts:
            table = named_as(part.dataset, names)
            assert isinstance(table, TableDataset)
            if like and table.has_default_missing:  # which gives way, as it does when a model reads it
                table = table.with_missing_values(like.missing_values)
            shared = {column.name for name in names if (column := table.find(name))}
            if names and not shared:
                raise differs(f"{show(part.name)} has none of the columns {show_all(names)}.")
            names = names + [name for name in table.cells.column_names if not (like or name in shared)]
            tables.append((part.name, table))
        self.limits.check_columns(len(names))
        whole = agreed(tables, names, types, like)
        lacks = [
            Notice("absent_column", f"{show(name)} lacks {show_all(absent)}. Those cells are missing.")
            for name, table in tables
            if (absent := [each for each in names if not (table.find(each) or each in whole.set_aside)])
            and not like
        ]

        def pieces() -> Iterator[tuple[str, list[pa.Array], np.ndarray]]:
            for part, (name, table) in zip(parts, tables, strict=True):
                for rows in part.pieces():
                    yield name, cells_like(whole, table, rows, defaults), table.lines[rows]

        self.save_table(pieces(), replace(whole, warnings=lacks))

    def _join_matrices(self, parts: Sequence[Part]) -> None:
        matrices = [part.dataset for part in parts if isinstance(part.dataset, MatrixDataset)]
        width, shapes = max(each.width for each in matrices), {each.image_shape for each in matrices}
        for part, matrix in zip(parts, matrices, strict=True):
            if isinstance(matrix, GenotypeDataset):
                raise differs(f"{show(part.name)} holds genotypes. Merge their files with PLINK.")
            if matrix.width < width and not matrix.sparse_format:
                advice = " Upload pictures with `like` set to the first dataset." * bool(matrix.image_shape)
                raise differs(f"{show(part.name)} has {matrix.width} features, and another {width}.{advice}")
        if len(shapes := shapes - {None}) > 1:
            raise differs("The images differ in shape. Upload them with `like` set to the first dataset.")
        shape = shapes.pop() if shapes else None

        def piece(matrix: MatrixDataset, rows: np.ndarray) -> MatrixDataset:
            some = matrix.of_rows(rows)
            by_row = {name: getattr(matrix, name) for name in ("labels", "files", "unlabelled", "log_ids")}
            own = {name: each[rows] for name, each in by_row.items() if each is not None}
            values = resize(some.values, width)
            return replace(some, values=values, image_shape=shape, lines=None, warnings=[], **own)

        pairs = zip(parts, matrices, strict=True)
        self.save_matrix((part.name, piece(matrix, rows)) for part, matrix in pairs for rows in part.pieces())
