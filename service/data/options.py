"""What a user may say about a file and its features, and how much the service takes."""

import math
import os
import sys
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval, Len

from riskmin.service.errors import InvalidInput, TooLarge
from riskmin.solvers.compute import cgroups
from riskmin.solvers.core.options import Count, option

SCALES = ("auto", "standard", "robust", "global", "unit_rows", "none")
MOST_CHARACTERS = 8  # in an n-gram
_PIXELS_A_BYTE = 8  # that may be decoded, for each byte of the limit on unpacked files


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
    date_order: str | None = None
    sheet: str | None = None
    image_size: tuple[int, int] | None = None


@dataclass(frozen=True)
class TextOptions:
    """How text columns become features."""

    ngrams: Annotated[int, Interval(ge=1, le=5)] = option("Runs of 1 to this many words.", 1)
    weighting: Literal["tfidf", "binary"] = "tfidf"
    min_count: Count = option("The fewest rows that must hold an n-gram.", 1)
    characters: Annotated[list[Annotated[int, Interval(ge=1, le=MOST_CHARACTERS)]], Len(2, 2)] | None = (
        option("Also runs of characters within words: the fewest and the most, such as [2, 5].", None)
    )

    def __post_init__(self) -> None:
        if self.characters and self.characters[0] > self.characters[1]:
            raise InvalidInput(
                "bad_characters", "text.characters: give the fewest first (`[2, 5]`, for example)."
            )


def usable_memory() -> int:
    """The least of the machine's, a container's and this process's own limit."""
    try:
        import resource
    except ImportError:  # on Windows, where only the client runs
        return sys.maxsize
    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_DATA, resource.RLIMIT_AS)]
    limits += [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), cgroups.memory_limit() or 0]
    return min(limit for limit in limits if limit > 0)


@dataclass(frozen=True)
class Limits:
    """Each is the setting RISKMIN_MAX_<FIELD>."""

    unpacked_bytes: int = 4 * 2**30  # of one file, once gzip or zip is undone
    width: int = 100_000_000  # features of a matrix
    classes: int = 10_000
    columns: int = 50_000  # of a table, where each has a name and a type
    nesting: int = 32  # levels in a JSON or Parquet record
    instances: int = 1_000_000  # in one request
    images: int = 1_000_000  # in one zip
    pixels: int = 80_000_000  # of one picture, before it is resized
    job_bytes: int = usable_memory()

    @property
    def max_width(self) -> int:
        """`width`, held to what the stored 32-bit column indices can count."""
        return min(self.width, 2**31 - 1)

    def check_width(self, width: int) -> None:
        if width > self.max_width:
            raise TooLarge("too_wide", f"The matrix has {width} features; the limit is {self.max_width}.")

    def check_columns(self, count: int) -> None:
        if count > self.columns:
            raise TooLarge(
                "too_wide",
                f"The table has {count} columns; the limit is {self.columns}. Send wider data as a matrix.",
            )

    def check_images(self, count: int) -> None:
        if count > self.images:
            raise TooLarge("too_many_images", f"The zip has {count} pictures; the limit is {self.images}.")

    def check_pixels(self, height: int, width: int) -> None:
        if height * width > self.pixels:
            raise TooLarge(
                "too_many_pixels", f"the picture has {height} by {width} pixels; the limit is {self.pixels}."
            )

    def check_all_pixels(self, count: int) -> None:
        if count > (most := _PIXELS_A_BYTE * self.unpacked_bytes):
            raise TooLarge(
                "too_many_pixels", f"The pictures have {count} pixels in all; the limit is {most}."
            )

    def check_rows_of_pixels(self, rows: int, shape: tuple[int, ...]) -> None:
        if rows * math.prod(shape) > (most := min(self.unpacked_bytes, self.job_bytes)):
            raise TooLarge(
                "unpacked_too_large",
                f"At {shape[0]} by {shape[1]} pixels, the pictures are over the limit of {most} bytes. Send "
                "fewer, or upload with a smaller `image_size`.",
            )

    def check_unpacked(self, size: int) -> None:
        if size > self.unpacked_bytes:
            raise TooLarge(
                "unpacked_too_large", f"Unpacked, the file is over the limit of {self.unpacked_bytes} bytes."
            )
