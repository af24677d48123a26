"""Unpacking and decoding, which come before any format."""

import gzip
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from service.data.messages import show
from service.data.options import Limits
from service.errors import InvalidInput

GZIP_MAGIC = b"\x1f\x8b"


def first_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        return file.read(count)


@contextmanager
def unpacked(path: Path, limits: Limits) -> Iterator[Path]:
    """The file itself or, if it is gzipped, a temporary copy that never grows past the limit."""
    if first_bytes(path, 2) != GZIP_MAGIC:
        limits.check_unpacked(path.stat().st_size)
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="riskmin-") as folder:
        copy = Path(folder) / "unpacked"
        try:
            with gzip.open(path) as source, copy.open("wb") as target:
                while block := source.read(2**20):
                    limits.check_unpacked(target.tell() + len(block))
                    target.write(block)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InvalidInput("bad_file", f"The gzip file is damaged or cut short: {error}.") from None
        yield copy


def read_text(path: Path, encoding: str | None) -> bytes:
    """The text as Arrow wants it: UTF-8 with no byte-order mark, and one kind of line end."""
    advice = "Set `encoding` to the one that it was saved in, such as cp1252 or utf-16."
    try:
        text = path.read_text(encoding or "utf-8").removeprefix("\ufeff").encode()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidInput(
            "bad_encoding", f"Line {line}: the file is not {encoding or 'UTF-8'} text. {advice}"
        ) from None
    except (LookupError, ValueError):
        raise InvalidInput(
            "bad_encoding", f"encoding: {show(encoding)} cannot read the file. {advice}"
        ) from None
    if b"\0" in text:
        line = text.count(b"\n", 0, text.index(b"\0")) + 1
        raise InvalidInput("bad_encoding", f"Line {line} holds a NUL byte, which is not text. {advice}")
    if not text or text.isspace():
        raise InvalidInput("no_rows", "The file is empty.")
    return text
