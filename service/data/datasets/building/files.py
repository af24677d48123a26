"""The files that make one dataset, opened in turn."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

from riskmin.service.data.datasets.building import refuse_misfits
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.formats import Format
from riskmin.service.data.formats.files import unpacked
from riskmin.service.data.formats.recognition import binary_format, find_format
from riskmin.service.data.formats.source import Source
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import InvalidInput, UserError

PIECE_BYTES = 2**24

Piece = TypeVar("Piece")


class Shard(NamedTuple):
    name: str
    size: int
    opened: Callable[[], AbstractContextManager[Path]]  # as a local file
    modified: float = 0.0
    partition: tuple[tuple[str, str | None], ...] = ()  # the columns and values that its folders name


@contextmanager
def blaming(shard: Shard) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise type(error)(error.code, f"In {show(shard.name)}: {error.message}") from None


@dataclass(eq=False)
class Shards:
    """Close it when done."""

    files: Sequence[Shard]
    labels: Sequence[Shard]  # none, one for all the files, or one for each
    variants: Sequence[Shard]  # none, or the .bim of a .bed
    options: ReadOptions
    limits: Limits
    like: Dataset | None = None
    report: Callable[[int], None] = lambda done: None  # is told the bytes read. It may raise, to stop

    def __post_init__(self) -> None:
        # What is read whole, be it a piece or a file that cannot be cut, must still fit in memory.
        self.limits = replace(self.limits, unpacked_bytes=self.limits.job_bytes)
        self._stack, self._done = ExitStack(), 0
        self._open: tuple[Shard, Source] | None = None

    def close(self) -> None:
        self._open = None
        self._stack.close()

    @property
    def table_like(self) -> TableDataset | None:
        return self.like if isinstance(self.like, TableDataset) else None

    @cached_property
    def format(self) -> Format:
        """That of the first file that is not empty."""
        for shard in self.files:
            with self._unless_empty(shard):
                found = find_format(self.source(shard))
                break
        else:
            raise _no_rows()
        refuse_misfits(found, self.options, bool(self.labels), self.like)
        if found.kind != "table" and (placed := [f for f in (*self.files, *self.labels) if f.partition]):
            raise InvalidInput(
                "nested_folder",
                f"The folder is partitioned by {show(placed[0].partition[0][0])}, and only a table can take "
                "that as a column. Save the shards as Parquet or CSV, or put them all in one folder.",
            )
        return found

    def source(self, shard: Shard) -> Source:
        """It stays open until another is asked for, so that no file is fetched twice in a row."""
        if self._open is None or self._open[0] is not shard:
            self.close()
            path = self._stack.enter_context(shard.opened())
            path = self._stack.enter_context(unpacked(path, Limits(unpacked_bytes=sys.maxsize)))
            self._open = shard, Source(path, self.options, self.limits, shard.name, self.table_like)
        return self._open[1]

    def pieces(self, cut: Callable[[Source], Iterator[tuple[Piece, float]]]) -> Iterator[tuple[Shard, Piece]]:
        """`cut` gives a file's pieces, each with the share of the file that has then been read."""
        before, has_rows, name = 0, False, self.format.name
        for shard in self.files:
            with self._unless_empty(shard):
                source = self.source(shard)
                if self.options.format is None:
                    self._check_format(source)
                source.options = replace(self.options, format=name)
                for piece, share in cut(source):
                    has_rows = True
                    yield shard, piece
                    self._done = max(self._done, before + int(share * shard.size))
                    self.check()
            before += shard.size
        self.close()
        if not has_rows:
            raise _no_rows()

    def check(self) -> None:
        self.report(self._done)

    @contextmanager
    def _unless_empty(self, shard: Shard) -> Iterator[None]:
        """Spark writes shards without rows, which are passed over. Any other error names the shard."""
        with blaming(shard):
            try:
                yield
            except InvalidInput as error:
                if error.code != "no_rows" or len(self.files) == 1:
                    raise

    def _check_format(self, source: Source) -> None:
        found = binary_format(source)
        if found is not (None if self.format.is_text else self.format):
            raise InvalidInput(
                "shards_differ",
                f"The file is {found.title if found else 'text'}, and earlier shards are "
                f"{self.format.title}. A folder must hold only the shards of one dataset.",
            )


def _no_rows() -> InvalidInput:
    return InvalidInput("no_rows", "No file has any rows.")
