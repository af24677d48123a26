"""Long work for a request, which stops if the client no longer waits for it."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from riskmin.service.api.pools import Pool
from riskmin.solvers.compute import threads

Result = TypeVar("Result")


async def while_connected(request: Request, work: Callable[[], Result], pool: Pool | None) -> Result:
    """Run `work` in a thread, once the request's body has been read. Only short work needs no pool."""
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
