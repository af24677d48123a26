"""A folder of pictures, or one picture, as the zip or the instances that the client sends."""

import base64
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from riskmin.wire import Json, RiskminError

PICTURE_ENDINGS = (".png", ".jpg", ".jpeg", ".jpe", ".jfif")  # as the server has them


def names_pictures(data: Any) -> bool:
    """Whether it is the path of a folder, or of a PNG or JPEG file."""
    return isinstance(data, str | os.PathLike) and (
        Path(data).is_dir() or (_is_picture(Path(data)) and Path(data).is_file())
    )


def write_zip(path: Path, target: IO[bytes]) -> None:
    """Other files go without their content, so that the server can say that it skipped them."""
    with zipfile.ZipFile(target, "w", strict_timestamps=False) as archive:
        for name, file in _files(path):
            if _is_picture(file):
                archive.write(file, name)
            else:
                archive.writestr(name, b"")
    target.flush()
    target.seek(0)


def instances_in(path: Path) -> Iterator[Json]:
    return (as_instance(file) | {"file": name} for name, file in _files(path) if _is_picture(file))


def as_instance(picture: bytes | os.PathLike[str]) -> Json:
    content = picture if isinstance(picture, bytes) else Path(picture).read_bytes()
    return {"image": base64.b64encode(content).decode()}


def _is_picture(path: Path) -> bool:
    return path.name.lower().endswith(PICTURE_ENDINGS)


def _files(path: Path) -> list[tuple[str, Path]]:
    """All but the hidden ones, in the order of their names within the folder."""

    def fail(error: OSError) -> None:
        raise error

    if not path.is_dir():
        return [(_as_text(path.name), path)]
    files = []
    for folder, inner, names in os.walk(path, onerror=fail, followlinks=True):
        inner[:] = [name for name in inner if not name.startswith(".")]
        files += [Path(folder, name) for name in names if not name.startswith(".")]
    if not any(map(_is_picture, files)):
        raise RiskminError(f"{path} is a directory, and holds no PNG or JPEG files.", "no_rows")
    return sorted((_as_text(file.relative_to(path).as_posix()), file) for file in files)


def _as_text(name: str) -> str:
    """A file's name need not be valid UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")
