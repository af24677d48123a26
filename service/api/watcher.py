"""Waking the requests that wait on a job."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from sqlalchemy.exc import SQLAlchemyError

from riskmin.service.store.jobs import UNFINISHED, Jobs

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.002, 0.1
_STREAM_SECONDS = 0.015  # several times what one read costs
_PAUSE_SHARE = 0.01  # of the time waited so far, so a reply is late by that share at most


@dataclass(eq=False)
class Watch:
    job_id: str
    since: float = field(default_factory=time.monotonic)
    state: tuple[str, int] | None = ("queued", 0)
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    over: asyncio.Event = field(default_factory=asyncio.Event)  # the job ended, or the server is stopping

    def wake(self, over: bool) -> None:
        self.changed.set()
        if over:
            self.over.set()


class Watcher:
    """One thread asks one query for all waiting requests, so their number costs the solvers no CPU."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._watches: set[Watch] = set()
        self._added = threading.Event()
        self._closed = False

    def start(self) -> None:
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._poll, args=[loop], name="watcher", daemon=True).start()

    def close(self) -> None:
        """Release every request, now and from now on."""
        self._closed = True
        for watch in self._watches:
            watch.wake(over=True)

    @contextmanager
    def watch(self, job_id: str) -> Iterator[Watch]:
        watch = Watch(job_id)
        if self._closed:
            watch.wake(over=True)
        self._watches.add(watch)
        self._added.set()
        try:
            yield watch
        finally:
            self._watches.remove(watch)

    async def wait(self, job_id: str, seconds: float) -> None:
        with self.watch(job_id) as watch, suppress(TimeoutError):
            await asyncio.wait_for(watch.over.wait(), seconds)

    async def rest(self) -> None:
        """Between a stream's reads. The more streams are open, the more events each reads at a time."""
        await asyncio.sleep(_STREAM_SECONDS * (len(self._watches) - 1))

    def _poll(self, loop: asyncio.AbstractEventLoop) -> None:
        while not self._closed:
            self._added.clear()
            watches, pause = self._watches.copy(), None
            if watches:
                with suppress(SQLAlchemyError):  # the database may be back by the next look
                    self._look(watches, loop)
                waited = time.monotonic() - max(watch.since for watch in watches)
                pause = min(max(_PAUSE_SHARE * waited, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            self._added.wait(pause)

    def _look(self, watches: set[Watch], loop: asyncio.AbstractEventLoop) -> None:
        states = self._jobs.states(list({watch.job_id for watch in watches}))
        for watch in watches:
            if (state := states.get(watch.job_id)) != watch.state and not self._closed:
                watch.state = state
                loop.call_soon_threadsafe(watch.wake, state is None or state[0] not in UNFINISHED)
