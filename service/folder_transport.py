"""The embedded broker: a kombu transport that keeps one file for each message.

kombu's own filesystem transport lets a reader see a half-written message. Here a message appears by a
rename, and belongs to the one reader that succeeds in unlinking it.
"""

import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils.json import dumps, loads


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
    polling_interval = 0.005
    connection_errors = (*virtual.Transport.connection_errors, OSError)

    def establish_connection(self) -> "Transport":
        self.client.transport_options["folder"].mkdir(parents=True, exist_ok=True)
        return super().establish_connection()
