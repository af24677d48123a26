"""Loaded models, so that a prediction needs neither the database nor the disk."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from service.errors import NotFound
from service.models.trained import TrainedModel
from service.store.models import Models

_CAPACITY = 64
_TRUSTED_SECONDS = 1.0  # how long a model that another process deleted can still answer here


class ModelCache:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._entries: dict[str, tuple[TrainedModel, float]] = {}  # the longest unchecked first
        self._lock = threading.Lock()
        self._deletions = 0
        self._checker = ThreadPoolExecutor(1, "model-check")
        self._checking: set[str] = set()

    def peek(self, id: str) -> TrainedModel | None:
        """The model, if it is loaded and was lately seen to exist. Never blocks."""
        model, trusted_until = self._entries.get(id, (None, 0.0))
        left = trusted_until - time.monotonic()
        # A busy model is checked ahead of time, so that no request waits for the database.
        if 0 < left < _TRUSTED_SECONDS / 2 and id not in self._checking:
            self._checking.add(id)
            self._checker.submit(self._check, id).add_done_callback(lambda _: self._checking.discard(id))
        return model if left > 0 else None

    def get(self, id: str) -> TrainedModel:
        return self.peek(id) or self._check(id)

    def _check(self, id: str) -> TrainedModel:
        deletions, trusted_until = self._deletions, time.monotonic() + _TRUSTED_SECONDS
        try:
            self._models.get(id)
        except NotFound:
            self._forget(id)
            raise
        entry = self._entries.get(id)
        model = entry[0] if entry else self._models.load(id)
        with self._lock:
            if deletions == self._deletions:  # else this could bring back a model that was just deleted
                self._entries.pop(id, None)
                self._entries[id] = (model, trusted_until)
                if len(self._entries) > _CAPACITY:
                    del self._entries[next(iter(self._entries))]
        return model

    def delete(self, id: str) -> None:
        self._models.delete(id)
        self._forget(id)

    def _forget(self, id: str) -> None:
        with self._lock:
            self._deletions += 1
            self._entries.pop(id, None)
