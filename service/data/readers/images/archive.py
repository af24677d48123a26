"""Which members of a zip are its pictures."""

import unicodedata
import zipfile
from contextlib import suppress
from typing import NamedTuple

from service.data.formats import PICTURE_ENDINGS
from service.data.messages import show_all
from solvers.core.results import Notice

_LITTER = ("__macosx", "thumbs.db", "desktop.ini")  # that systems leave in folders
_NAME_IS_UTF8 = 0x800


class Member(NamedTuple):
    name: str  # its path, with slashes
    entry: zipfile.ZipInfo


def pictures_in(archive: zipfile.ZipFile) -> tuple[list[Member], list[Notice]]:
    """In the order of their names."""
    pictures, others = [], []
    for entry in archive.infolist():
        parts = path_parts(_name(entry))
        if entry.filename.endswith(("/", "\\")) or any(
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
    return sorted(pictures, key=lambda each: each.name), [Notice("files_skipped", message)] * bool(others)


def path_parts(path: str) -> list[str]:
    """The same, whichever system wrote the path."""
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".", "..")]


def _name(entry: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without saying so."""
    if not entry.flag_bits & _NAME_IS_UTF8:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode()
    return entry.filename
