"""What solvers and encoders make from a dataset alone, kept for later jobs. In doubt, it is made again."""

import functools
import hashlib
import json
import logging
import os
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from riskmin.service.data.storage import map_arrays, write_arrays
from riskmin.service.encoders.locks import turn
from riskmin.service.store.blobs import Blobs, derived_key, flush_all
from riskmin.solvers import matrix
from riskmin.solvers.matrix.arrays import Arrays, Features, release
from riskmin.solvers.matrix.matrix import Cache

log = logging.getLogger(__name__)

_MANIFEST = "derived.json"
_FLUSHED = "flushed"  # a mark that the arrays are on the disk
_FLUSH_DELAY = 10.0  # seconds. Any sooner, and a quick job's own flushes would queue behind it
_FLUSHED_WITHIN = 120.0  # seconds, unless the process that made them has gone


def cache(blobs: Blobs, dataset_key: str, values: Features | None = None) -> Cache:
    """`values` are the dataset's own, mapped ones."""

    def fetch(name: str, make: Callable[[], Arrays]) -> Arrays:
        key = f"{derived_key(dataset_key)}/{name}"
        if (arrays := _read(blobs.kept(key))) is not None:
            return arrays
        if _is_anothers(blobs.kept(key)):
            return make()
        blobs.drop_kept(key)
        made = make()
        if values is not None:
            release(values)  # the fit may need only what was made
        try:
            blobs.keep(key, lambda folder: _write(folder, made), flushes=False)
            timer = threading.Timer(_FLUSH_DELAY, _flush, [blobs.kept(key)])
            timer.daemon = True
            timer.start()
        except OSError as error:  # the disk is full, or another worker was first
            log.info("%s was not stored: %s", key, error.strerror)
        return _read(blobs.kept(key)) or made

    return fetch


def made_once(blobs: Blobs, dataset_key: str) -> Cache:
    """For what is slow to make: while one process does so, the others wait."""
    folder = blobs.kept(derived_key(dataset_key))

    def fetch(name: str, make: Callable[[], Arrays]) -> Arrays:
        with ExitStack() as stack:
            stack.callback(drop_if_deleted)
            with suppress(OSError):  # the disk is full
                stack.enter_context(turn(folder / f"lock-{name}"))
                os.utime(folder / name)  # the longest unused go first
            arrays = cache(blobs, dataset_key)(name, make)
            _flush(folder / name)  # now, or those who wait on other machines could not trust them
            return arrays

    def drop_if_deleted() -> None:
        if not blobs.kept(dataset_key).exists():
            blobs.drop_kept(derived_key(dataset_key))

    return fetch


def _write(folder: Path, arrays: Arrays) -> None:
    write_arrays(folder, arrays)
    (folder / _MANIFEST).write_text(json.dumps(_manifest(arrays)))
    (folder / _this_boot()).touch()


@functools.cache
def _this_boot() -> str:
    """A mark that the arrays are in the system's cache, which is sound until the machine stops."""
    try:
        return "boot-" + Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return f"boot-{uuid.uuid4()}"  # then only this process trusts them


def _flush(folder: Path) -> None:
    with suppress(OSError):  # it was dropped, or the disk is full
        if not (folder / _FLUSHED).exists():
            flush_all(folder)
            (folder / _FLUSHED).touch()


def _is_anothers(folder: Path) -> bool:
    """Just made by another machine, which may have them mapped. Over NFS, deleting them would kill it."""
    with suppress(OSError):
        marks = (each for each in folder.glob("boot-*") if each.name != _this_boot())
        return any(abs(time.time() - each.stat().st_mtime) < _FLUSHED_WITHIN for each in marks)
    return False


def _read(folder: Path) -> Arrays | None:
    """Only if all its arrays are there, whole, and as this release would make them."""
    with suppress(OSError, ValueError, EOFError):
        if not any((folder / mark).exists() for mark in (_this_boot(), _FLUSHED)):
            return None
        arrays = map_arrays(folder, shared=True)
        if json.loads((folder / _MANIFEST).read_bytes()) == _manifest(arrays):
            return arrays
    return None


def _manifest(arrays: Arrays) -> dict[str, Any]:
    return {"version": _version(), "bytes": {name: array.nbytes for name, array in arrays.items()}}


@functools.cache
def _version() -> str:
    """A digest of the code that derives the arrays, so that nobody has to remember to raise a number."""
    service = Path(__file__).parents[1]
    of_encoded_rows = [*service.glob("encoders/*.py"), *service.glob("data/*/*pictures.py")]
    sources = sorted([*Path(matrix.__file__).parent.glob("*.py"), *of_encoded_rows])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
