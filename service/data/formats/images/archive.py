"""Which members of a zip are its pictures."""

import unicodedata
import zipfile
import zlib
from contextlib import suppress

from riskmin.service.data.formats import PICTURE_ENDINGS
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput

_LITTER = ("__macosx", "thumbs.db", "desktop.ini")  # that systems leave in folders
_NAME_IS_UTF8 = 0x800


def pictures_in(archive: zipfile.ZipFile, encoding: str | None) -> tuple[list[zipfile.ZipInfo], list[str]]:
    """In the order of their `filename`, which becomes a path with slashes. Also the other files' names."""
    pictures, others = list[zipfile.ZipInfo](), list[zipfile.ZipInfo]()
    for entry in archive.infolist():
        parts = path_parts(path := _name(entry, encoding))
        if path.endswith(("/", "\\")) or any(
            part.startswith(".") or part.lower() in _LITTER for part in parts
        ):
            continue
        entry.filename = "/".join(parts)
        (pictures if entry.filename.lower().endswith(PICTURE_ENDINGS) else others).append(entry)
    return sorted(pictures, key=lambda each: each.filename), [each.filename for each in others]


def path_parts(path: str) -> list[str]:
    """The same, whichever system wrote the path."""
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".", "..")]


def _name(entry: zipfile.ZipInfo, encoding: str | None) -> str:
    """zipfile reads a name as cp437 unless it is marked as UTF-8. Windows and macOS mark none."""
    own = "utf-8" if entry.flag_bits & _NAME_IS_UTF8 else "cp437"
    written = entry.orig_filename.encode(own)
    # Info-ZIP's Unicode Path field counts only with the name's checksum, since a tool may rename just that.
    at = entry.extra.find(b"\1" + zlib.crc32(written).to_bytes(4, "little"))
    if at >= 4 and entry.extra[at - 4 : at - 2] == b"up":
        field = entry.extra[at : at + int.from_bytes(entry.extra[at - 2 : at], "little")]
        with suppress(UnicodeError):
            if name := field[5:].decode():
                return name.partition("\0")[0]
    name = entry.orig_filename.partition("\0")[0]
    try:
        return name if own == "utf-8" or name.isascii() else name.encode(own).decode(encoding or "utf-8")
    except (UnicodeError, LookupError):
        raise InvalidInput(
            "bad_encoding",
            f"The name {show(name)} in the zip is not {encoding or 'UTF-8'} text. Set `encoding` to that of "
            "the system that made the zip, such as cp850, cp866, gbk or shift_jis.",
        ) from None
