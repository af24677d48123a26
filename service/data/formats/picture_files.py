"""The files of pictures that a dataset's pixels do not show in full. An encoder reads these instead."""

import threading
from typing import IO, NamedTuple

import numpy as np


class PictureFiles(NamedTuple):
    contents: np.ndarray  # bytes, mapped
    spans: np.ndarray  # by row: where its file starts and stops. Empty if its pixels are the whole picture

    def of_row(self, row: int) -> bytes:
        return self.contents[slice(*self.spans[row])].tobytes()


class Collector:
    """Writes them to a temporary file as several threads read them, so that memory need not hold them."""

    def __init__(self, file: IO[bytes], rows: int) -> None:
        self._file, self._spans, self._lock = file, np.zeros((rows, 2), np.int64), threading.Lock()

    def add(self, row: int, content: bytes) -> None:
        with self._lock:
            start = self._file.tell()
            self._spans[row] = start, start + self._file.write(content)

    def finish(self) -> PictureFiles:
        """They outlast the file's closing."""
        self._file.flush()
        contents = np.memmap(self._file, np.uint8, "r") if self._file.tell() else np.zeros(0, np.uint8)
        return PictureFiles(np.asarray(contents), self._spans)
