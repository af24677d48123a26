"""Folders of files under keys. A folder appears whole or not at all, and never changes afterwards."""

import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


class Blobs:
    """Callers see only keys and local folders, so the files' true home could be elsewhere."""

    def __init__(self, root: Path) -> None:
        self._root = root

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder that is gone when the block ends."""
        folder = self._root / "scratch" / uuid.uuid4().hex
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def publish(self, key: str, write: Callable[[Path], None]) -> None:
        """Store what `write` puts in the folder it is given."""
        target = self._root / key
        target.parent.mkdir(parents=True, exist_ok=True)
        with self.scratch() as draft:
            write(draft)
            draft.rename(target)

    def folder(self, key: str) -> Path:
        return self._root / key

    def delete(self, key: str) -> None:
        shutil.rmtree(self._root / key, ignore_errors=True)
