"""What a format's reader is given."""

import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from riskmin.service.data import formats
from riskmin.service.data.cells.levels import respellings
from riskmin.service.data.cells.missing import MISSING
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.formats.files import Text, first_bytes, read_text
from riskmin.service.data.formats.pieces import ImageShape
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import InvalidInput


@dataclass(eq=False)
class Source:
    """An uploaded file, and what the user said about it."""

    path: Path  # no longer gzipped
    options: ReadOptions
    limits: Limits
    filename: str = ""  # as the user named it
    like: TableDataset | None = None  # lends its column names and types
    labels: Path | None = None  # the files that came with it, perhaps gzipped
    variants: Path | None = None
    like_shape: ImageShape | None = None  # of the images that `like` names
    piece_bytes: int = sys.maxsize  # about how large a piece should be, if the format can be cut
    keeps_text: bool = False  # whether numbers that are written as text must be given as text
    memo: dict[str, Any] = field(default_factory=dict)  # the format's own, for all files of a dataset

    @property
    def known_names(self) -> list[str]:
        """Those of the table's columns, as far as the user or `like` tells."""
        return self.options.column_names or (self.like.cells.column_names if self.like else [])

    @property
    def missing_values(self) -> list[str]:
        if self.options.missing_values is not None:
            return ["", *(value.strip() for value in self.options.missing_values)]
        return self.like.missing_values if self.like else MISSING

    def wanted_types(self, names: list[str]) -> dict[str, str]:
        """What the user or `like` sets. The file's `names` may be in another case or spacing than like's."""
        lent = {column.name: column.type for column in self.like.columns} if self.like else {}
        own = respellings(lent, names)
        return {own.get(name, name): kind for name, kind in lent.items()} | (self.options.types or {})

    @cached_property
    def start(self) -> bytes:
        """Enough bytes to hold a format's signature."""
        return first_bytes(self.path, 512)

    @cached_property
    def text(self) -> Text:
        return read_text(self.path, self.options.encoding)

    @property
    def suffix(self) -> str:
        """In lower case, and without any .gz after it."""
        return self.filename.lower().removesuffix(".gz").rpartition(".")[2]


def unsupported(what: str) -> InvalidInput:
    return InvalidInput(
        "unsupported_format",
        f"The file is {what}, which riskmin does not read. Save it as {formats.titles()}.",
    )
