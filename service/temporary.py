"""Folders in TMPDIR that are swept if their process is killed. A `TemporaryFile` has no name to sweep."""

import fcntl
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "riskmin-work-"


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as name, Path(name, "new").open("wb") as lock:
        with suppress(OSError):  # some network disks have no locks
            fcntl.flock(lock, fcntl.LOCK_EX)
            Path(name, "new").rename(Path(name, "lock"))  # so that no sweep finds it before it is held
        (folder := Path(name, "files")).mkdir()
        yield folder


def sweep_temporary() -> None:
    """A lock ends with its process."""
    with suppress(FileNotFoundError):  # no folder can be written, or one went meanwhile
        for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
            with suppress(OSError), (folder / "lock").open("r+b") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
