"""Keeping local worker processes alive for as long as `riskmin serve` runs."""

import logging
import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from riskmin.service.settings import Settings

log = logging.getLogger(__name__)

_RESTART_SECONDS = 1.0
_STOP_SECONDS = 5.0


@contextmanager
def supervise(command: list[str], count: int, settings: Settings) -> Iterator[None]:
    """Run `count` copies of a worker's command, and restart any that ends."""
    environment = os.environ | {"RISKMIN_DATA_DIR": str(settings.data_dir)}

    def start(slot: int) -> subprocess.Popen[bytes]:
        card = {"RISKMIN_GPUS": settings.gpus[slot % len(settings.gpus)]} if settings.gpus else {}
        # The pipe closes when this process dies, however it dies, and the worker then stops.
        return subprocess.Popen(command, stdin=subprocess.PIPE, env=environment | card)

    def restart_the_dead() -> None:
        while not stopping.wait(_RESTART_SECONDS):
            for slot, process in enumerate(processes):
                if process.poll() is not None:
                    log.warning("A worker ended with status %s; starting another", process.returncode)
                    processes[slot] = start(slot)

    processes = [start(slot) for slot in range(count)]
    stopping = threading.Event()
    watcher = threading.Thread(target=restart_the_dead, name="supervisor", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stopping.set()
        watcher.join()
        for process in processes:
            process.terminate()
        for process in processes:
            try:
                process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
