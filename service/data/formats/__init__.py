"""The one table of file formats.

A format's module is named here, and imported only when a file is read. So the schemas and the
command line can list the formats without loading pyarrow or numba.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Format:
    name: str  # what a user gives as `format`
    title: str  # what a message calls it
    module: str  # in this folder; it has the functions `recognises` and `pieces`
    kind: Literal["table", "matrix"]
    options: tuple[str, ...] = ()  # the fields of ReadOptions that it takes, beside `format` and `encoding`
    is_text: bool = False
    is_cut: bool = True  # into pieces that can be joined, so that an imported file may be of any size
    reads_labels: bool = False  # whether it reads the `labels` file in a way of its own
    for_labels: bool = False  # whether a matrix's `labels` file may be in it; a text file always may


_TABLE = ("decimal", "column_names", "missing_values", "types", "date_order")
_DELIMITED = (*_TABLE, "skip_rows", "header", "delimiter")
_PICTURES = ("image_size",)

# Binary formats are tried before text ones, each in this order. So npz, which takes any zip, comes late.
FORMATS = (
    Format("csv", "CSV", "csv", "table", _DELIMITED, is_text=True),
    Format("tsv", "CSV", "csv", "table", _DELIMITED, is_text=True),
    Format("arff", "ARFF", "arff", "table", _TABLE, is_text=True, is_cut=False),
    Format("json", "JSON", "json_array", "table", _TABLE, is_text=True, is_cut=False),
    Format("jsonl", "JSON Lines", "jsonl", "table", (*_TABLE, "skip_rows"), is_text=True, is_cut=False),
    Format("parquet", "Parquet", "parquet", "table", _TABLE),
    Format("xlsx", "xlsx", "xlsx", "table", (*_TABLE, "skip_rows", "header", "sheet"), is_cut=False),
    Format("libsvm", "LIBSVM", "libsvm", "matrix", is_text=True),
    Format("idx", "IDX", "idx", "matrix", for_labels=True),
    Format("npy", ".npy", "npy", "matrix", for_labels=True),
    Format("images", "a zip of pictures", "images", "matrix", _PICTURES, is_cut=False, reads_labels=True),
    Format("npz", ".npz", "npz", "matrix"),
    Format("plink", "PLINK .bed", "plink", "matrix", is_cut=False, reads_labels=True),
)
PICTURE_ENDINGS = (
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".webp", ".avif", ".gif", ".bmp"),
    *(".tif", ".tiff", ".jp2", ".j2k", ".jpx", ".pbm", ".pgm", ".ppm", ".pnm", ".pcx", ".psd", ".qoi"),
    *(".ras", ".sgi", ".tga"),
)
BY_NAME = {each.name: each for each in FORMATS}
FALLBACK = BY_NAME["csv"]  # for text that no format recognises


def titles() -> str:
    """Such as "CSV, Parquet or IDX"."""
    *others, last = dict.fromkeys(each.title for each in FORMATS)
    return f"{', '.join(others)} or {last}"
