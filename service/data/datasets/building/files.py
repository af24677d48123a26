"""The files that make one dataset, and their pieces."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from riskmin.service.data.datasets.building.table import missing_values
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.formats import Format
from riskmin.service.data.formats.files import unpacked
from riskmin.service.data.formats.recognition import binary_format, find_format, reader_of
from riskmin.service.data.formats.source import Source
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import InvalidInput, about

_UNLIMITED = Limits(unpacked_bytes=sys.maxsize)


class File(NamedTuple):
    name: str
    size: int
    opened: Callable[[], AbstractContextManager[Path]]  # as a local file
    modified: float = 0.0
    partition: tuple[tuple[str, str | None], ...] = ()  # the columns and values that its folders name
    is_upload: bool = False  # then its size is limited, and errors need not name it


Pieces = Iterable[tuple[File, Any]]  # each a RawTable or a RawMatrix, as the format's `kind` says


def blaming(file: File) -> AbstractContextManager[None]:
    return nullcontext() if file.is_upload else about(f"In {show(file.name)}")


def differs(message: str) -> InvalidInput:
    return InvalidInput("shards_differ", message)


@dataclass(eq=False, repr=False)
class Files:
    files: Sequence[File]
    labels: Sequence[File]  # none, one for all the files, or one for each
    variants: Sequence[File]  # none, or the .bim of a .bed
    options: ReadOptions
    limits: Limits
    like: Dataset | None = None  # lends its columns or its image shape
    report: Callable[[int], None] = lambda done: None  # is told the bytes read. It may raise, to stop
    keeps_text: bool = False  # see `Source`
    scratch: Path | None = None  # likewise
    is_spare: bool = False  # likewise
    done: int = 0  # bytes
    format: Format = field(init=False)  # that of the first file that is not empty, once it has been opened

    @classmethod
    def uploaded(
        cls,
        file: Path,
        name: str,
        options: ReadOptions,
        limits: Limits,
        like: Dataset | None = None,
        labels: Path | None = None,
        variants: Path | None = None,
    ) -> "Files":
        """`name` is the one that the user gave the file."""

        def listed(path: Path | None) -> list[File]:
            return [File(name, 0, lambda: nullcontext(path), is_upload=True)] if path else []

        return cls(listed(file), listed(labels), listed(variants), options, limits, like)

    @property
    def table_like(self) -> TableDataset | None:
        return self.like if isinstance(self.like, TableDataset) else None

    def pieces(self, piece_bytes: int) -> Generator[tuple[File, Any], None, None]:
        before, has_rows, memo = 0, False, dict[str, Any]()
        for file in self.files:
            with blaming(file), self._unless_empty(), self._opened(file, memo) as source:
                # To join the pieces of a format that is not cut, they must be whole files.
                if self.format.is_cut or file.is_upload:
                    source.piece_bytes = piece_bytes
                elif self.format.kind == "table":
                    self.limits.check_unpacked(source.path.stat().st_size)
                for piece in reader_of(self.format).pieces(source):
                    has_rows = True
                    yield file, piece._replace(found={**piece.found, "format": self.format.name})
                    self.done = max(self.done, before + int(piece.share * file.size))
                    self.check()
            before += file.size
        if not has_rows:
            raise InvalidInput("no_rows", "No file has any rows.")

    def check(self) -> None:
        self.report(self.done)

    @contextmanager
    def _unless_empty(self) -> Iterator[None]:
        """Spark writes files without rows, which are passed over."""
        try:
            yield
        except InvalidInput as error:
            if error.code != "no_rows" or len(self.files) == 1:
                raise

    @contextmanager
    def _opened(self, file: File, memo: dict[str, Any]) -> Iterator[Source]:
        like = self.table_like
        with ExitStack() as stack:
            path = stack.enter_context(file.opened())
            source = Source(
                stack.enter_context(unpacked(path, self.limits if file.is_upload else _UNLIMITED)),
                self.options,
                self.limits,
                file.name,
                missing_values(self.options, like),
                like_names=like.cells.column_names if like else [],
                like_types={column.name: column.type for column in like.columns} if like else {},
                like_shape=self.like.image_shape if self.like else None,
                has_labels=bool(self.labels),
                keeps_text=self.keeps_text,
                scratch=self.scratch,
                is_spare=self.is_spare,
                memo=memo,
            )
            if not hasattr(self, "format"):
                self.format = find_format(source)
                self._refuse_misfits()
            elif self.options.format is None:
                self._check_format(source)
            source.options = replace(self.options, format=self.format.name)
            if self.format.reads_labels:
                source.labels, source.variants = (
                    stack.enter_context(each[0].opened()) if each else None
                    for each in (self.labels, self.variants)
                )
            yield source

    def _refuse_misfits(self) -> None:
        name, kind, taken = self.format.name, self.format.kind, ("format", "encoding", *self.format.options)
        for option in (each.name for each in fields(self.options) if each.name not in taken):
            if getattr(self.options, option):
                raise _bad_option(f"{option}: this option is not for the format {show(name)}.")
        if self.labels and kind == "table":
            raise _bad_option(
                "labels: a table holds its labels in a column, which `target` names in training."
            )
        if self.like is not None and self.like.kind != kind:
            raise _bad_option(f"like: that dataset is a {self.like.kind}, and this file is a {kind}.")
        if self.variants and name != "plink":
            raise _bad_option('variants: this file is for the format "plink" alone.')
        if kind == "matrix" and (placed := [each for each in (*self.files, *self.labels) if each.partition]):
            raise InvalidInput(
                "nested_folder",
                f"The folder is partitioned by {show(placed[0].partition[0][0])}, and only a table can take "
                "that as a column. Save the shards as Parquet or CSV, or put them all in one folder.",
            )
        if kind == "matrix" and not self.format.is_cut and len(self.files) > 1:
            ending = ".bed" if name == "plink" else "zip"
            raise _bad_option(f"uri: give the address of one {ending} file, and not of its folder.")

    def _check_format(self, source: Source) -> None:
        found = binary_format(source)
        if found is not (None if self.format.is_text else self.format):
            raise differs(
                f"The file is {found.title if found else 'text'}, and earlier shards are "
                f"{self.format.title}. A folder must hold only the shards of one dataset."
            )


def _bad_option(message: str) -> InvalidInput:
    return InvalidInput("bad_option", message)
