"""What a format is given."""

import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from riskmin.service.data import formats
from riskmin.service.data.cells.levels import respellings
from riskmin.service.data.cells.missing import MISSING
from riskmin.service.data.formats.files import Text, first_bytes, read_text
from riskmin.service.data.formats.pieces import ImageShape
from riskmin.service.data.options import Limits, ReadOptions
from riskmin.service.errors import InvalidInput


@dataclass(eq=False)
class Source:
    """A file, and what the user said about it."""

    path: Path  # no longer gzipped
    options: ReadOptions
    limits: Limits
    filename: str = ""  # as the user named it
    missing_values: list[str] = field(default_factory=MISSING.copy)  # the user's, like's or the defaults
    like_names: list[str] = field(default_factory=list)  # of the columns that `like` has, in their order
    like_types: dict[str, str] = field(default_factory=dict)
    like_shape: ImageShape | None = None  # of its images
    has_labels: bool = False
    labels: Path | None = None  # the files that came with it, perhaps gzipped, if the format `reads_labels`
    variants: Path | None = None
    piece_bytes: int = sys.maxsize  # about how large a piece should be, if the format can be cut
    scratch: Path | None = None  # an import's folder, which has room for what TMPDIR may not hold
    keeps_text: bool = False  # whether numbers that are written as text must be given as text
    is_spare: bool = False  # whether the file is a copy that may be written over
    memo: dict[str, Any] = field(default_factory=dict)  # the format's own, for all files of a dataset

    @property
    def is_whole(self) -> bool:
        """Whether the file must be one piece."""
        return self.piece_bytes == sys.maxsize

    @property
    def known_names(self) -> list[str]:
        return self.options.column_names or self.like_names

    def wanted_types(self, names: list[str]) -> dict[str, str]:
        """What the user or `like` sets. The file's `names` may be in another case or spacing than like's."""
        own = respellings(self.like_types, names)
        lent = {own.get(name, name): kind for name, kind in self.like_types.items()}
        return lent | (self.options.types or {})

    @cached_property
    def start(self) -> bytes:
        """Enough bytes to hold a format's signature."""
        return first_bytes(self.path, 512)

    @cached_property
    def text(self) -> Text:
        return read_text(self.path, self.options.encoding, self.is_spare)

    @property
    def suffix(self) -> str:
        """In lower case, and without any .gz after it."""
        return self.filename.lower().removesuffix(".gz").rpartition(".")[2]


def unsupported(what: str) -> InvalidInput:
    return InvalidInput(
        "unsupported_format",
        f"The file is {what}, which riskmin does not read. Save it as {formats.titles()}.",
    )
