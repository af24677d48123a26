"""When a job's checkpoint is saved. A thread does it, so the solver never waits for the storage."""

import logging
import math
import threading
import time

from sqlalchemy.exc import SQLAlchemyError

from riskmin.service.backend import Backend
from riskmin.service.store.jobs import Claim
from riskmin.solvers.core.checkpoint import Checkpoint, Entries

log = logging.getLogger(__name__)

_SHARE = 0.03  # of a job's time, the most that saving takes
_BYTES_A_SECOND = 3e8  # a guess, by which a large checkpoint's first save is put off


def checkpoint_of(backend: Backend, claim: Claim) -> Checkpoint:
    earlier = backend.checkpoints.load(claim) if claim.number > 1 else {}
    return Checkpoint.of_job(_Saver(backend, claim), earlier)


class _Saver:
    def __init__(self, backend: Backend, claim: Claim) -> None:
        self._backend, self._claim = backend, claim
        self._began = time.monotonic()
        self._due = self._began + backend.settings.checkpoint_seconds

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, entries: Entries) -> None:
        size = sum(array.nbytes for arrays in entries.values() for array in arrays.values())
        self._due = self._began + size / _BYTES_A_SECOND / _SHARE
        if self.is_due():
            self._due = math.inf
            threading.Thread(target=self._write, args=[entries], name="checkpoint", daemon=True).start()

    def _write(self, entries: Entries) -> None:
        began = time.monotonic()
        try:
            self._backend.checkpoints.save(self._claim, entries)
        except (OSError, SQLAlchemyError) as error:
            about = {"job_id": self._claim.job_id}
            log.warning("The checkpoint cannot be saved: %s", type(error).__name__, extra=about)
        finally:
            now = time.monotonic()
            self._due = now + max(self._backend.settings.checkpoint_seconds, (now - began) / _SHARE)
