"""Folders of files under keys. A folder appears whole or not at all, and never changes afterwards."""

import math
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

# A model has dozens of small files, and a disk takes several in the time of one.
_flushers = ThreadPoolExecutor(16, thread_name_prefix="flush")


class Blobs:
    """Callers see only keys and local folders, so the files' true home can be a `Bucket`."""

    _cached: tuple[str, ...] = ("derived/datasets/*/encoded-*",)  # past `cache_bytes`, the longest unused go

    def __init__(self, root: Path, cache_bytes: float = math.inf) -> None:
        self._root, self._cache_bytes = root, cache_bytes

    @contextmanager
    def scratch(self, name: str = "") -> Iterator[Path]:
        """An empty folder that is gone when the block ends."""
        folder = self._root / "scratch" / f"{uuid.uuid4().hex}{name}"
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def clear_scratch(self, seconds: float) -> None:
        """Of what killed processes left there so long ago."""
        for folder in self._root.glob("scratch/*"):
            with suppress(FileNotFoundError):
                if max(path.stat().st_mtime for path in (folder, *folder.rglob("*"))) < time.time() - seconds:
                    shutil.rmtree(folder, ignore_errors=True)

    def publish(self, key: str, write: Callable[[Path], None]) -> None:
        """Store what `write` puts in the folder it is given, so that it outlasts a power failure."""
        self.keep(key, write)
        for folder in Path(key).parents:  # any of them may be new
            _flush(self._root / folder)

    def keep(self, key: str, write: Callable[[Path], None], flushes: bool = True) -> None:
        """For what could be made again. Other machines may not see it, and a crash may lose all of it.

        Unless it `flushes`, a power failure may also leave files of the right size with wrong bytes.
        """
        target = self._root / key
        target.parent.mkdir(parents=True, exist_ok=True)
        with self.scratch(target.name) as draft:
            write(draft)
            if flushes:
                flush_all(draft)
            draft.rename(target)
        self._evict(target)

    def drop_kept(self, key: str) -> None:
        shutil.rmtree(self._root / key, ignore_errors=True)

    def drop_copy(self, key: str) -> None:
        """This machine will not read the blob again. If its home is elsewhere, the local copy can go."""

    def copies(self) -> list[str]:
        """The keys of the blobs with users' rows of which this machine has only a copy."""
        return []

    def kept(self, key: str) -> Path:
        return self._root / key

    def folder(self, key: str) -> Path:
        return self._root / key

    def delete(self, key: str) -> None:
        """With what has been written of it so far."""
        drafts = (f"scratch/{each.name}" for each in self._root.glob(f"scratch/*{Path(key).name}"))
        for each in (key, derived_key(key), *drafts):
            self.drop_kept(each)

    def _evict(self, newest: Path) -> None:
        """A process that has mapped a file keeps it, so nothing in use is harmed."""
        entries = []
        for pattern in self._cached:
            for folder in self._root.glob(pattern):
                with suppress(FileNotFoundError):
                    size = sum(each.stat().st_size for each in folder.rglob("*"))
                    entries.append((folder.stat().st_mtime, size, folder))
        total = sum(size for _, size, _ in entries)
        for _, size, folder in sorted(entries):
            if total > self._cache_bytes and folder != newest:
                total -= size
                with suppress(FileNotFoundError), self.scratch() as away:
                    folder.rename(away / "evicted")  # at once, so that no reader sees it half gone


def derived_key(key: str) -> str:
    return f"derived/{key}"


def flush_all(folder: Path) -> None:
    list(_flushers.map(_flush, (*folder.rglob("*"), folder)))


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
