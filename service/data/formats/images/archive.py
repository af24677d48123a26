"""Which members of a zip are its pictures."""

import struct
import unicodedata
import zipfile
import zlib
from contextlib import suppress
from typing import NamedTuple

from riskmin.service.data.formats import PICTURE_ENDINGS
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput

_LITTER = ("__macosx", "thumbs.db", "desktop.ini")  # that systems leave in folders
_NAME_IS_UTF8 = 0x800
_UNICODE_PATH = 0x7075  # Info-ZIP's extra field


class Member(NamedTuple):
    name: str  # its path, with slashes
    entry: zipfile.ZipInfo


def pictures_in(archive: zipfile.ZipFile, encoding: str | None) -> tuple[list[Member], list[str]]:
    """In the order of their names. Also the names of the other files."""
    pictures, others = [], []
    for entry in archive.infolist():
        parts = path_parts(path := _name(entry, encoding))
        if path.endswith(("/", "\\")) or any(
            part.startswith(".") or part.lower() in _LITTER for part in parts
        ):
            continue
        if (name := "/".join(parts)).lower().endswith(PICTURE_ENDINGS):
            pictures.append(Member(name, entry))
        else:
            others.append(name)
    return sorted(pictures, key=lambda each: each.name), others


def path_parts(path: str) -> list[str]:
    """The same, whichever system wrote the path."""
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".", "..")]


def _name(entry: zipfile.ZipInfo, encoding: str | None) -> str:
    """zipfile reads a name as cp437 unless it is marked as UTF-8. Windows and macOS mark none."""
    if (name := _unicode_path(entry)) is not None:
        return name.partition("\0")[0]
    name = entry.orig_filename.partition("\0")[0]
    if entry.flag_bits & _NAME_IS_UTF8 or name.isascii():
        return name
    try:
        return name.encode("cp437").decode(encoding or "utf-8")
    except (UnicodeError, LookupError):
        raise InvalidInput(
            "bad_encoding",
            f"The name {show(name)} in the zip is not {encoding or 'UTF-8'} text. Set `encoding` to that of "
            "the system that made the zip, such as cp850, cp866, gbk or shift_jis.",
        ) from None


def _unicode_path(entry: zipfile.ZipInfo) -> str | None:
    """The field counts only if it has the plain name's checksum, since a tool may rename just that."""
    at = 0
    while at + 4 <= len(entry.extra):
        kind, size = struct.unpack_from("<HH", entry.extra, at)
        field, at = entry.extra[at + 4 : at + 4 + size], at + 4 + size
        if kind == _UNICODE_PATH:
            plain = entry.orig_filename.encode("utf-8" if entry.flag_bits & _NAME_IS_UTF8 else "cp437")
            if field.startswith(struct.pack("<BI", 1, zlib.crc32(plain))):
                with suppress(UnicodeError):
                    return field[5:].decode() or None
    return None
