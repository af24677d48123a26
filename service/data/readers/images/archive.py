"""Which members of a zip are its pictures."""

import unicodedata
import zipfile
from typing import NamedTuple

from service.data.formats import PICTURE_ENDINGS
from service.data.messages import show, show_all
from service.errors import InvalidInput
from solvers.core.results import Notice

_LITTER = ("__macosx", "thumbs.db", "desktop.ini")  # that systems leave in folders
_NAME_IS_UTF8 = 0x800


class Member(NamedTuple):
    name: str  # its path, with slashes
    entry: zipfile.ZipInfo


def pictures_in(archive: zipfile.ZipFile, encoding: str | None) -> tuple[list[Member], list[Notice]]:
    """In the order of their names."""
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
    message = (
        f"Files that are not named as PNG or JPEG were skipped, {len(others)} in all: {show_all(others)}."
    )
    if any(name.lower().endswith(".csv") for name in others):
        message += " If a CSV file has the labels, send it beside the zip, as `labels`."
    return sorted(pictures, key=lambda each: each.name), [Notice("files_skipped", message)] * bool(others)


def path_parts(path: str) -> list[str]:
    """The same, whichever system wrote the path."""
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".", "..")]


def _name(entry: zipfile.ZipInfo, encoding: str | None) -> str:
    """zipfile reads a name as cp437 unless it is marked as UTF-8. Windows and macOS mark none."""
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
