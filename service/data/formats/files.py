"""Unpacking and decoding, which come before any format."""

import gzip
import mmap
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from riskmin.service.data import formats
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits
from riskmin.service.errors import InvalidInput
from riskmin.service.temporary import temporary_folder

GZIP_MAGIC = b"\x1f\x8b"
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_BLOCK = 2**20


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
    with temporary_folder() as folder:
        copy = folder / "unpacked"
        try:
            with gzip.open(path) as source, copy.open("wb") as target:
                while block := source.read(_BLOCK):
                    limits.check_unpacked(target.tell() + len(block))
                    target.write(block)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InvalidInput("bad_file", f"The gzip file is damaged or cut short: {error}.") from None
        yield copy


class Text(NamedTuple):
    """As Arrow wants it: UTF-8 with no byte-order mark and one kind of line end. Its last line is blank."""

    data: mmap.mmap
    line_count: int

    def lines(self) -> Iterator[bytes]:
        start = 0
        while end := self.data.find(b"\n", start) + 1:
            yield self.data[start:end]
            start = end

    def blocks(self, size: int = _BLOCK) -> Iterator[tuple[bytes, int]]:
        """Whole lines, about `size` bytes at a time, and the number of the first."""
        start, line = 0, 1
        while start < len(self.data):
            block = self.data[start : self.data.find(b"\n", start + size) + 1 or len(self.data)]
            self.release(start, start + len(block))
            yield block, line
            start, line = start + len(block), line + _count_lines(block)

    def holds(self, wanted: bytes) -> bool:
        return self.find(wanted) is not None

    def find(self, wanted: bytes) -> int | None:
        """A block at a time, so that other threads get their turn."""
        for start in range(0, len(self.data), _BLOCK):
            if (at := self.data[start : start + _BLOCK + len(wanted)].find(wanted)) >= 0:
                return start + at
            self.release(start, start + _BLOCK)
        return None

    def release(self, start: int, stop: int) -> None:
        """Unmap pages that have been read, or a large file would pile up in memory. They come back on use."""
        if len(self.data) > 64 * _BLOCK:
            start -= start % mmap.PAGESIZE
            self.data.madvise(mmap.MADV_DONTNEED, start, stop - start)

    def rewritten(self, blocks: Iterable[bytes]) -> "Text":
        """The blocks must keep every line break, so that a line keeps its number."""
        with tempfile.TemporaryFile() as copy:
            copy.writelines(blocks)
            copy.flush()
            return self._replace(data=mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ))


def read_text(path: Path, encoding: str | None, is_spare: bool = False) -> Text:
    """Through a temporary file, so that memory need not hold it.

    A file that `is_spare` serves as that itself, if it is UTF-8: then writing never overtakes reading.
    """
    advice = "Set `encoding` to the one that it was saved in, such as cp1252 or utf-16."
    lines, end, last_line = 0, 0, 0
    with path.open("r+b") if is_spare and not encoding else tempfile.TemporaryFile() as copy:
        try:
            # A byte that does not decode is escaped, and fails to encode at a known place.
            with path.open(encoding=encoding or "utf-8", errors="surrogateescape") as source:
                while text := source.read(_BLOCK):
                    block = (text if copy.tell() else text.removeprefix("\ufeff")).encode()
                    if b"\0" in block:
                        line = lines + block.count(b"\n", 0, block.index(b"\0")) + 1
                        raise InvalidInput(
                            "bad_encoding",
                            f"Line {line} holds a NUL byte, which is not text. If this is no text file, save "
                            f"it as {formats.titles()}. If it is UTF-8, remove the byte. {advice}",
                        )
                    filled, lines = len(block.rstrip(b"\n ")), lines + _count_lines(block)
                    if filled:
                        end, last_line = copy.tell() + filled, lines - block.count(b"\n", filled) + 1
                    copy.write(block)
        except UnicodeEncodeError as error:
            line = lines + error.object.count("\n", 0, error.start) + 1
            raise InvalidInput(
                "bad_encoding", f"Line {line}: the file is not {encoding or 'UTF-8'} text. {advice}"
            ) from None
        except (LookupError, ValueError):
            raise InvalidInput(
                "bad_encoding", f"encoding: {show(encoding)} cannot read the file. {advice}"
            ) from None
        if not end:
            raise InvalidInput("no_rows", "The file is empty.")
        copy.truncate()
        copy.flush()
        # The last line keeps its spaces.
        end = mmap.mmap(copy.fileno(), 0).find(b"\n", end) % (copy.tell() + 1)
        copy.seek(end)
        copy.write(b"\n\n")
        copy.truncate()
        return Text(mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ), last_line + 1)


def _count_lines(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
