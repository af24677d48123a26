"""What a format's reader is given."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from riskmin.service.data import formats
from riskmin.service.data.datasets.table_dataset import ImageShape, TableDataset
from riskmin.service.data.formats.files import Text, first_bytes, read_text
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
