"""Telling a file's format from its content, and finding that format's reader."""

import importlib
import re
from typing import Any, Protocol, cast

from service.data.formats import BY_NAME, FALLBACK, FORMATS, Format
from service.data.messages import show, show_all
from service.data.readers.source import Source, unsupported
from service.errors import InvalidInput

_FOREIGN_SIGNATURES = {
    "an Arrow file": rb"ARROW1\x00",
    "an HDF5 file": rb"\x89HDF",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "packed with bzip2": rb"BZh[1-9]1AY",
    "packed with xz": rb"\xfd7zXZ",
    "packed with zstd": rb"\x28\xb5\x2f\xfd",
    "gzipped twice": rb"\x1f\x8b",
}
_JSON_ARRAY = re.compile(rb"\s*\[\s*[\[{]")


class Reader(Protocol):
    """What a format's module provides."""

    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source) -> Any:
        """A RawTable or a RawMatrix, as the format's `kind` says."""


def reader_of(file_format: Format) -> Reader:
    return cast(Reader, importlib.import_module(f"service.data.readers.{file_format.module}"))


def find_format(source: Source) -> Format:
    name = source.options.format
    if name is None:
        return binary_format(source) or _text_format(source)
    if name not in BY_NAME:
        raise InvalidInput(
            "unsupported_format", f"format: {show(name)} is not one of {show_all([*BY_NAME])}."
        )
    return BY_NAME[name]


def binary_format(source: Source) -> Format | None:
    """None if the file may be text."""
    for what, signature in _FOREIGN_SIGNATURES.items():
        if re.match(signature, source.start):
            raise unsupported(what)
    return _first_to_recognise(source, is_text=False)


def _text_format(source: Source) -> Format:
    if _JSON_ARRAY.match(source.text.data):
        raise unsupported("one JSON array")
    return _first_to_recognise(source, is_text=True) or FALLBACK


def _first_to_recognise(source: Source, is_text: bool) -> Format | None:
    candidates = (each for each in FORMATS if each.is_text == is_text)
    return next((each for each in candidates if reader_of(each).recognises(source)), None)
