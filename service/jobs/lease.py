"""Holding a job while it runs."""

import logging
import threading
import time
from collections.abc import Callable

from sqlalchemy.exc import SQLAlchemyError

from riskmin.service.store.jobs import Figures

log = logging.getLogger(__name__)

BEAT_SECONDS = 0.2
_COMPLAINT_SECONDS = 30


class Lease:
    """A heartbeat thread renews the claim, stores progress and learns of a cancellation, all in one write.

    The work only appends to a list and reads a flag, so it never waits for the database.
    """

    def __init__(self, job_id: str, renew: Callable[[list[Figures]], bool]) -> None:
        self._job_id, self._renew = job_id, renew
        self._lost = False
        self._released = threading.Event()
        self._heartbeat = threading.Thread(target=self._beat, name="lease", daemon=True)
        self.unsaved: list[Figures] = []

    def __enter__(self) -> "Lease":
        self._heartbeat.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._heartbeat.join()

    def report(self, figures: Figures) -> None:
        self.unsaved.append(figures)

    def lost(self) -> bool:
        return self._lost

    def _beat(self) -> None:
        complained = 0.0
        while not self._lost and not self._released.wait(BEAT_SECONDS):
            events = self.unsaved[:]
            try:
                self._lost = not self._renew(events)
                del self.unsaved[: len(events)]
            except SQLAlchemyError as error:
                if time.monotonic() - complained > _COMPLAINT_SECONDS:
                    complained = time.monotonic()
                    log.warning("The lease cannot be renewed: %s", error, extra={"job_id": self._job_id})
