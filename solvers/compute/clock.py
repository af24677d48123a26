"""The job's clock. It stands still while kernels compile or load, so that no deadline is spent on that."""

import threading
import time


class _Clock:
    """Several threads may pause it at once. It goes on when the last of them resumes."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._pauses = 0
        self._paused_at = 0.0
        self._seconds_paused = 0.0

    def now(self) -> float:
        with self._guard:
            return (self._paused_at if self._pauses else time.perf_counter()) - self._seconds_paused

    def pause(self) -> None:
        with self._guard:
            if self._pauses == 0:
                self._paused_at = time.perf_counter()
            self._pauses += 1

    def resume(self) -> None:
        with self._guard:
            self._pauses -= 1
            if self._pauses == 0:
                self._seconds_paused += time.perf_counter() - self._paused_at


_clock = _Clock()
now, pause, resume = _clock.now, _clock.pause, _clock.resume
