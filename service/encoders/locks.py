"""Taking turns with other processes and threads, at work that only one of them need do."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from riskmin.solvers.compute import threads


@contextmanager
def turn(path: Path) -> Iterator[None]:
    """The wait can be cancelled. A lock ends with its process."""
    lock = FileLock(path, timeout=0.1)
    while not lock.is_locked:
        threads.check()
        with suppress(Timeout):
            lock.acquire()
    try:
        yield
    finally:
        lock.release()
