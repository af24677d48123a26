"""Telling a file's format from its content."""

import re
import zipfile
import zlib
from contextlib import suppress
from itertools import islice
from pathlib import Path

from service.data.messages import show, show_all
from service.data.readers.files import Text, first_bytes
from service.errors import InvalidInput

FORMATS = ("csv", "tsv", "jsonl", "parquet", "xlsx", "libsvm", "idx", "npy", "npz")
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)

_SIGNATURES = {
    "npy": rb"\x93NUMPY",
    "npz": rb"PK(\x03\x04|\x05\x06)",
    "parquet": rb"PAR1\x15",
    "xlsx": rb"\xd0\xcf\x11\xe0",  # .xls, or a workbook with a password
    "idx": rb"\x00\x00[\x08\x09\x0b-\x0e]",
}
_FOREIGN_SIGNATURES = {
    "an Arrow file": rb"ARROW1\x00",
    "an HDF5 file": rb"\x89HDF",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "packed with bzip2": rb"BZh[1-9]1AY",
    "packed with xz": rb"\xfd7zXZ",
    "packed with zstd": rb"\x28\xb5\x2f\xfd",
    "gzipped twice": rb"\x1f\x8b",
}
_JSON_LINES = re.compile(rb'\s*\{\s*["}]')
_JSON_ARRAY = re.compile(rb"\s*\[\s*[\[{]")
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_PAIR = rb"\s+(qid|-?\d+):[-+.\w]*"
_LIBSVM_START = re.compile(rb"[-+.,\w]+" + _PAIR + rb"(\s|$)")
_LIBSVM_LINE = re.compile(rb"[-+.\d]+(" + _PAIR + rb")+")


def unsupported(what: str) -> InvalidInput:
    return InvalidInput(
        "unsupported_format",
        f"The file is {what}, which riskmin does not read. Save it as CSV, JSON Lines, Parquet, xlsx, "
        "LIBSVM, IDX, .npy or .npz.",
    )


def named(format_name: str | None) -> str | None:
    if format_name is not None and format_name not in FORMATS:
        raise InvalidInput(
            "unsupported_format", f"format: {show(format_name)} is not one of {show_all(FORMATS)}."
        )
    return format_name


def binary_format(path: Path) -> str | None:
    start = first_bytes(path, 16)
    for what, signature in _FOREIGN_SIGNATURES.items():
        if re.match(signature, start):
            raise unsupported(what)
    if start.startswith(b"PK"):
        with suppress(*ZIP_ERRORS), zipfile.ZipFile(path) as archive:
            if _WORKBOOK_PARTS.intersection(archive.namelist()):
                return "xlsx"
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, start)), None)


def text_format(text: Text, filename: str) -> str:
    """The file's name settles only what the content leaves open."""
    if _JSON_ARRAY.match(text.data):
        raise unsupported("one JSON array")
    if _JSON_LINES.match(text.data):
        return "jsonl"
    suffix = filename.lower().removesuffix(".gz").rpartition(".")[2]
    for line in islice(text.lines(), 1000):
        content = line.partition(b"#")[0].strip()
        if len(content.split(maxsplit=1)) > 1:  # a label alone could be either
            # "1 12:30" may begin a table's row too, so a file named as a table must match to the line's end.
            looks = _LIBSVM_LINE.fullmatch if suffix in ("csv", "tsv") else _LIBSVM_START.match
            if looks(content):
                return "libsvm"
            break
        if b"," in content or b";" in content:
            break
    return "libsvm" if suffix in ("libsvm", "svm", "svmlight") else "csv"
