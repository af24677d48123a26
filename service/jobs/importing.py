"""The kind of job that stores files, which a user names by address, as a dataset."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import unquote

from riskmin.service.backend import Backend
from riskmin.service.data.datasets import building
from riskmin.service.data.datasets.building.files import File, Files
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.errors import Busy, InvalidInput, NotFound, TooLarge, UserError, about
from riskmin.service.jobs.lease import Lease
from riskmin.service.schemas.datasets import Upload
from riskmin.service.store.jobs import Claim
from riskmin.service.store.ledger import Draft
from riskmin.solvers.core.errors import Cancelled

_BED = re.compile(r"\.bed(\.gz)?$")
_TURNS = threading.Semaphore(2)  # each import at work takes a few hundred megabytes
_WAITING: set[int] = set()  # the threads that wait for a turn
_MOST_WAITING = 16  # that of a plain POST is one of the 40 that answer all requests
_PATIENCE_SECONDS = 0.25  # between two looks at whether a waiting import is still wanted


class AddressedFiles:
    """Making one checks every address. No file is read until `draft`."""

    def __init__(self, backend: Backend, upload: Upload, like: Dataset | None) -> None:
        self._backend, self._options, self._like = backend, upload.options(), like
        self.uri = str(upload.uri)
        self.name = upload.name or unquote(self.uri).rstrip("/").rpartition("/")[2] or "upload"
        with about("uri"):
            self._files, self._variants = backend.addresses.files(self.uri), self._beside(".bim")
            self._labels = [] if upload.labels_uri else self._beside(".fam")
        if upload.labels_uri:
            with about("labels_uri"):
                self._labels = backend.addresses.files(upload.labels_uri)
        if len(self._labels) > 1 and len(self._labels) != len(self._files):
            raise InvalidInput(
                "bad_labels",
                f"labels_uri: the folder has {len(self._labels)} files, and `uri` has {len(self._files)}. "
                "Give one file of labels for each shard, or one for all.",
            )
        if len(_WAITING) >= _MOST_WAITING:
            raise Busy("too_many_imports", f"{_MOST_WAITING} imports wait for their turn. Try again later.")
        self.size = sum(file.size for file in self._files)

    def draft(self, report: Callable[[int], None] = lambda done: None) -> Draft:
        """`report` is told how many bytes have been read, and may raise to stop."""
        backend = self._backend
        files = Files(
            self._files, self._labels, self._variants, self._options, backend.limits, self._like, report
        )
        with _turn(files.check), backend.blobs.scratch() as scratch:
            try:
                building.save(files, scratch, scratch / "dataset")
            except MemoryError:
                message = "The server ran out of memory. Give it more, or import a smaller file."
                raise TooLarge("out_of_memory", message) from None
            files.check()
            return backend.datasets.draft(scratch / "dataset", self.name)

    def _beside(self, suffix: str) -> list[File]:
        """One of the two files that go with PLINK's .bed."""
        if _BED.search(self.uri):
            for ending in (suffix, f"{suffix}.gz"):
                with suppress(NotFound):
                    return self._backend.addresses.files(_BED.sub(ending, self.uri))
        return []


def run(backend: Backend, claim: Claim, lease: Lease, files: AddressedFiles) -> Draft:
    reported = 0

    def report(done: int) -> None:
        nonlocal reported
        if lease.lost():
            raise Cancelled
        # One event a heartbeat is enough, but the last must show while the dataset is stored.
        if done > reported and (done == files.size or not lease.unsaved):
            lease.report({"bytes_done": (reported := done)})

    draft = files.draft(report)
    lease.report({"bytes_done": files.size})
    return draft


def explain(error: Exception) -> UserError:
    if isinstance(error, OSError):
        return UserError("storage_unavailable", f"The server cannot use its storage: {error.strerror}.")
    return UserError("internal_error", "The server failed. Its log has the cause.")


@contextmanager
def _turn(check: Callable[[], None]) -> Iterator[None]:
    _WAITING.add(threading.get_ident())
    try:
        while not _TURNS.acquire(timeout=_PATIENCE_SECONDS):
            check()
    finally:
        _WAITING.remove(threading.get_ident())
    try:
        yield
    finally:
        _TURNS.release()
