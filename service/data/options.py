"""What a user may say about a file, and how much the service takes."""

import os
from dataclasses import dataclass

from service.errors import TooLarge


@dataclass(frozen=True)
class ReadOptions:
    """None leaves the choice to the reader."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    column_names: list[str] | None = None
    missing_values: list[str] | None = None
    types: dict[str, str] | None = None


@dataclass(frozen=True)
class Limits:
    unpacked_bytes: int = 4 * 2**30  # of one file, once gzip or zip is undone
    width: int = 100_000_000  # features of a matrix
    classes: int = 10_000
    columns: int = 50_000  # of a table, where each has a name and a type
    job_bytes: int = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")  # of memory

    @property
    def max_width(self) -> int:
        """`width`, held to what the stored 32-bit column indices can count."""
        return min(self.width, 2**31 - 1)

    def check_width(self, width: int) -> None:
        if width > self.max_width:
            raise TooLarge("too_wide", f"The matrix has {width} features; the limit is {self.max_width}.")

    def check_unpacked(self, size: int) -> None:
        if size > self.unpacked_bytes:
            raise TooLarge(
                "unpacked_too_large", f"Unpacked, the file is over the limit of {self.unpacked_bytes} bytes."
            )
