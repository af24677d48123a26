"""Telling a file's format from its content, and finding that format's reader."""

import importlib
import re
from collections.abc import Iterator
from typing import Any, Protocol, cast

from riskmin.service.data.formats import BY_NAME, FALLBACK, FORMATS, Format
from riskmin.service.data.formats.source import Source, unsupported
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import InvalidInput

# No table in text may begin like one of these. So a short mark, such as BM, needs the bytes that follow it.
_PICTURE_SIGNATURES = {
    "PNG": rb"\x89PNG\r\n",
    "JPEG": rb"\xff\xd8\xff",
    "GIF": rb"GIF8[79]a",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "BMP": rb"BM.{4}\x00{4}",
    "WebP": rb"RIFF.{4}WEBP",
    "AVIF": rb"\x00.{3}ftypavif",
}
_FOREIGN_SIGNATURES = {
    "an image (HEIF)": rb"\x00.{3}ftyp(hei[cx]|mif1)",
    "an image (DICOM)": rb".{128}DICM\x02\x00",
    "sound or video": rb"RIFF.{4}(WAVE|AVI )|\x00.{3}ftyp|ID3[\x02-\x04]|(OggS|fLaC)\x00|\x1aE\xdf\xa3",
    "a PDF document": rb"%PDF-\d",
    "an RTF document": rb"\{\\rtf1",
    "an HTML page": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)[\s>]",
    "an XML document": rb"(\xef\xbb\xbf)?<\?xml\s",
    "an SQLite database": rb"SQLite format 3\x00",
    "a DuckDB database": rb".{8}DUCK.\x00",
    "an R data file": rb"RD[XA][23]\n|X\n\x00\x00\x00[\x02\x03]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an SPSS file": rb"\$FL[23]@",
    "a Stata file": rb"<stata_dta>",
    "a SAS file": rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an Avro file": rb"Obj\x01",
    "an ORC file": rb"ORC[\x00-\x08\x11].*\x00",
    "an Arrow file": rb"ARROW1\x00|\xff{4}..\x00\x00",
    "an HDF5 file": rb"\x89HDF",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "packed with bzip2": rb"BZh[1-9]1AY",
    "packed with xz": rb"\xfd7zXZ",
    "packed with zstd": rb"\x28\xb5\x2f\xfd",
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a tar archive": rb".{257}ustar(\x00|  \x00)",
    "gzipped twice": rb"\x1f\x8b",
}


class Reader(Protocol):
    """What a format's module provides."""

    def recognises(self, source: Source) -> bool: ...

    def pieces(self, source: Source) -> Iterator[Any]:
        """Each is a RawTable or a RawMatrix, as the format's `kind` says."""


def reader_of(file_format: Format) -> Reader:
    return cast(Reader, importlib.import_module(f"riskmin.service.data.formats.{file_format.module}"))


def find_format(source: Source) -> Format:
    name = source.options.format
    if name is None:
        return binary_format(source) or _first_to_recognise(source, is_text=True) or FALLBACK
    if name not in BY_NAME:
        raise InvalidInput(
            "unsupported_format", f"format: {show(name)} is not one of {show_all([*BY_NAME])}."
        )
    return BY_NAME[name]


def binary_format(source: Source) -> Format | None:
    """None if the file may be text."""
    if own := _first_to_recognise(source, is_text=False):
        return own
    for kind, signature in _PICTURE_SIGNATURES.items():
        if re.match(signature, source.start, re.DOTALL):
            raise InvalidInput(
                "unsupported_format",
                f"The file is an image ({kind}). Upload pictures in a zip, or give one to a model to predict "
                '(`{"image": "..."}` as an instance).',
            )
    for what, signature in _FOREIGN_SIGNATURES.items():
        if re.match(signature, source.start, re.DOTALL):
            raise unsupported(what)
    return None


def _first_to_recognise(source: Source, is_text: bool) -> Format | None:
    candidates = (each for each in FORMATS if each.is_text == is_text)
    return next((each for each in candidates if reader_of(each).recognises(source)), None)
