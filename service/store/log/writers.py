"""The API processes that may hold logged rows in memory, and the way to have them written out."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import Engine, delete, select, update
from sqlalchemy.exc import SQLAlchemyError

from riskmin.service.store.database import Now, Repository, unflushed, upsert
from riskmin.service.store.tables import log_writers

log = logging.getLogger(__name__)

FLUSH_SECONDS = 1.0
SILENT_SECONDS = 5.0  # after which nobody waits for a writer
_POLL_SECONDS = 0.1
_FORGOTTEN_SECONDS = 86400.0


class Writers(Repository):
    """Each has a row, in which others count up `asked`. It flushes, and then sets `done` to what it saw."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._id = secrets.token_hex(10)
        self._own = log_writers.c.id == self._id
        self._enlisted, self._woken, self._is_stopping = threading.Event(), threading.Event(), False
        self._thread: threading.Thread | None = None

    def start(self, flush: Callable[[], None]) -> None:
        """From `enlist` on, call `flush` every second, and whenever any process settles."""
        self._enlisted.clear()
        self._is_stopping = False
        self._thread = threading.Thread(target=self._keep_flushing, args=[flush], name="log", daemon=True)
        self._thread.start()

    def enlist(self) -> None:
        """Before this process answers a row that is to be logged. Until then, logs cost it nothing."""
        if self._thread and not self._enlisted.is_set():
            with suppress(SQLAlchemyError):
                self._check_in(0)
            self._enlisted.set()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        """After a last flush."""
        self._is_stopping = True
        self._enlisted.set()
        self.wake()
        if self._thread:
            self._thread.join(SILENT_SECONDS)

    def settle(self) -> bool:
        """Wait until what was answered before now is stored. False if some writer did not say so in time."""
        every = select(log_writers.c.id).order_by(log_writers.c.id).with_for_update()  # in order: no deadlock
        ask = update(log_writers).where(log_writers.c.id.in_(every)).values(asked=log_writers.c.asked + 1)
        with unflushed(self._engine) as connection:
            rows = connection.execute(ask.returning(log_writers.c.id, log_writers.c.asked))
            asked = {row.id: row.asked for row in rows}
        self.wake()
        deadline, pause = time.monotonic() + SILENT_SECONDS, 0.002
        states = select(log_writers, (log_writers.c.seen_at > Now() - SILENT_SECONDS).label("is_alive"))
        while True:
            late = [row for row in self._all(states) if row.done < asked.get(row.id, 0)]
            if not any(row.is_alive for row in late) or time.monotonic() > deadline:
                return not late
            time.sleep(pause := min(pause * 1.3, 0.02))

    def _keep_flushing(self, flush: Callable[[], None]) -> None:
        done, due = 0, 0.0
        self._enlisted.wait()
        while True:
            if self._woken.wait(_POLL_SECONDS):
                self._woken.clear()
                due = 0.0
            is_last, asked = self._is_stopping, done
            with suppress(SQLAlchemyError):  # the sweeper reports an outage
                asked = self._value(select(log_writers.c.asked).where(self._own))
            if is_last or asked != done or time.monotonic() >= due:
                due = time.monotonic() + FLUSH_SECONDS
                try:
                    flush()
                except Exception:
                    log.exception("Logged rows could not be stored")
                with suppress(SQLAlchemyError):
                    if is_last:
                        self._write(delete(log_writers).where(self._own), flush=False)
                    else:
                        self._check_in(asked or 0)
                        done = asked or 0
            if is_last:
                return

    def _check_in(self, done: int) -> None:
        changes = {"done": done, "seen_at": Now()}
        with unflushed(self._engine) as connection:
            upsert(connection, log_writers, ["id"], {"id": self._id, "asked": done, **changes}, changes)

    def forget_silent(self) -> None:
        silent = log_writers.c.seen_at < Now() - _FORGOTTEN_SECONDS
        if self._first(select(log_writers).where(silent)):
            self._write(delete(log_writers).where(silent), flush=False)
