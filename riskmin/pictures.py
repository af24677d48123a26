"""A folder of pictures, or one picture, as the zip or the instances that the client sends."""

import base64
import os
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from riskmin.wire import Json, RiskminError

# As the server has them.
PICTURE_ENDINGS = (
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".webp", ".avif", ".gif", ".bmp"),
    *(".tif", ".tiff", ".jp2", ".j2k", ".jpx", ".pbm", ".pgm", ".ppm", ".pnm", ".pcx", ".psd", ".qoi"),
    *(".ras", ".sgi", ".tga"),
)


def names_pictures(data: Any) -> bool:
    """Whether it is the path of a folder, or of a picture."""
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
    files = _files(path)
    if others := [name for name, file in files if not _is_picture(file)]:
        message = f"Files that are not named as pictures get no answer, {len(others)} in all: {others[:5]}."
        warnings.warn(message, stacklevel=2)
    return (as_instance(file) | {"file": name} for name, file in files if _is_picture(file))


def as_instance(picture: bytes | os.PathLike[str]) -> Json:
    content = picture if isinstance(picture, bytes) else Path(picture).read_bytes()
    return {"image": base64.b64encode(content).decode()}


def _is_picture(path: Path) -> bool:
    return path.name.lower().endswith(PICTURE_ENDINGS)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def _files(path: Path) -> list[tuple[str, Path]]:
    """All but the hidden ones, in the order of their names within the folder."""

    def fail(error: OSError) -> None:
        raise error

    if not path.is_dir():
        return [(_as_text(path.name), path)]
    files = []
    for folder, inner, names in os.walk(path, onerror=fail, followlinks=True):
        inner[:] = [name for name in inner if not _is_hidden(name)]
        files += [Path(folder, name) for name in names if not _is_hidden(name)]
    if not any(map(_is_picture, files)):
        raise RiskminError(f"{path} is a directory, and holds no pictures, such as PNG or JPEG.", "no_rows")
    return sorted((_as_text(file.relative_to(path).as_posix()), file) for file in files)


def _as_text(name: str) -> str:
    """A file's name need not be valid UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")
