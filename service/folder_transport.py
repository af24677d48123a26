"""The embedded broker: a kombu transport that keeps one file for each message.

kombu's own filesystem transport lets a reader see a half-written message. Here a message appears by a
rename, and belongs to the one reader that succeeds in unlinking it.
"""

import ctypes
import os
import select
import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils.json import dumps, loads

_IN_MOVED_TO = 0x80  # from Linux's inotify.h
# Between looks at the folder. Even a watched one needs some, as another machine's writes go unheard.
_WATCHED_SECONDS, _UNWATCHED_SECONDS = 0.1, 0.005


class _Arrivals:
    """Waiting for a message. Frequent looks cost an idle worker 3% of a core, so Linux is asked to tell."""

    def __init__(self, folder: Path) -> None:
        libc = ctypes.CDLL(None)
        self._watch = libc.inotify_init1(os.O_CLOEXEC) if hasattr(libc, "inotify_init1") else -1
        if self._watch >= 0 and libc.inotify_add_watch(self._watch, bytes(folder), _IN_MOVED_TO) < 0:
            self.close()

    def wait(self) -> None:
        if self._watch < 0:
            time.sleep(_UNWATCHED_SECONDS)
            return
        poll = select.poll()  # select.select refuses a descriptor above 1023
        poll.register(self._watch, select.POLLIN)
        if poll.poll(1000 * _WATCHED_SECONDS):
            os.read(self._watch, 2**16)

    def close(self) -> None:
        if self._watch >= 0:
            os.close(self._watch)
        self._watch = -1


class Channel(virtual.Channel):
    def _folder(self) -> Path:
        return self.connection.client.transport_options["folder"]

    def _messages(self, queue: str) -> list[Path]:
        return sorted(file for file in self._folder().iterdir() if file.suffix == f".{queue}")

    def _put(self, queue: str, message: dict[str, Any], **_: Any) -> None:
        draft = self._folder() / f"{time.time_ns()}-{uuid.uuid4().hex}.draft"
        draft.write_text(dumps(message), encoding="utf-8")
        draft.rename(draft.with_suffix(f".{queue}"))

    def _get(self, queue: str) -> dict[str, Any]:
        for file in self._messages(queue):
            try:
                content = file.read_bytes()
                file.unlink()
                return loads(content)
            except (FileNotFoundError, ValueError):  # another reader's, or cut short by a power failure
                continue
        raise Empty

    def _size(self, queue: str) -> int:
        return len(self._messages(queue))


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "folder"
    connection_errors = (*virtual.Transport.connection_errors, OSError)
    _arrivals: _Arrivals | None = None

    def establish_connection(self) -> "Transport":
        self.client.transport_options["folder"].mkdir(parents=True, exist_ok=True)
        return super().establish_connection()

    def drain_events(self, connection: "Transport", timeout: float | None = None) -> None:
        self._arrivals = self._arrivals or _Arrivals(self.client.transport_options["folder"])
        began = time.monotonic()
        while True:
            try:
                return self.cycle.get(self._deliver, timeout=timeout)
            except Empty:
                if timeout is not None and time.monotonic() - began >= timeout:
                    raise TimeoutError from None
                self._arrivals.wait()

    def close_connection(self, connection: "Transport") -> None:
        if self._arrivals:
            self._arrivals.close()
            self._arrivals = None
        super().close_connection(connection)
