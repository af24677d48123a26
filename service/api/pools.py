"""Long work for requests takes turns, so that short requests always find a thread and the GIL."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, nullcontext
from typing import TypeVar

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from riskmin.service.errors import Busy
from riskmin.solvers.compute import threads

Result = TypeVar("Result")

_PATIENCE_SECONDS = 3.0  # for a place, so that a burst of requests that prove quick is not refused


class RequestPool:
    """A request waits for its turn without a thread. `places` counts those that work and those that wait."""

    def __init__(self, places: int, turns: int = 4) -> None:
        self._places, self._turns = asyncio.Semaphore(places), asyncio.Semaphore(turns)
        self._writing_turns = asyncio.Semaphore(turns)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await self._places.acquire()
        except TimeoutError:
            raise Busy("server_busy", "The server has too many heavy requests. Try again shortly.") from None
        try:
            async with self._turns:
                yield
        finally:
            self._places.release()

    async def written(self, pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
        """A reply that is worked out as it is sent. A client that is slow to read it holds no turn."""
        while True:
            async with self._writing_turns:
                piece = await run_in_threadpool(next, pieces, None)
            if piece is None:
                return
            yield piece


async def while_connected(request: Request, work: Callable[[], Result], pool: RequestPool | None) -> Result:
    """Run `work` in a thread, until the client hangs up. Read the body first. Short work needs no pool."""
    unwanted = threading.Event()

    async def listen() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        unwanted.set()

    def checked_work() -> Result:
        own_thread = threading.get_ident()

        def check() -> None:
            # The blocks of other requests come by here too. Ours all stop once this thread's do.
            if unwanted.is_set() and threading.get_ident() == own_thread:
                raise ClientDisconnect

        check()  # it may have waited long for its turn
        with threads.checked_by(check):
            return work()

    listener = asyncio.create_task(listen())
    try:
        async with pool.turn() if pool else nullcontext():
            return await run_in_threadpool(checked_work)
    finally:
        listener.cancel()
        unwanted.set()  # for a server that is stopping


async def _heavy_turn(request: Request) -> AsyncIterator[None]:
    async with request.app.state.heavy.turn():
        yield


# For a route's `dependencies`. The turn begins once a form has arrived, and ends before the reply is sent.
HEAVY = Depends(_heavy_turn, scope="function")
