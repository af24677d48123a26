"""Loaded models, so that a prediction needs neither the database nor the disk."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, NamedTuple

from fastapi import Depends, Request

from riskmin.service.api import example
from riskmin.service.api.parameters import model_id
from riskmin.service.backend import Backend
from riskmin.service.data.options import usable_memory
from riskmin.service.errors import NotFound
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.spec import Spec
from riskmin.service.store.log.logs import Log
from riskmin.service.training.describing.profiling import completed

_MOST_NAMES = 64
_DEFAULT_BYTES = 2**29
_TRUSTED_SECONDS = 1.0  # how long another process's deletion, or switch of an alias, can go unseen here


class Loaded(NamedTuple):
    id: str
    trained: TrainedModel
    memory: int
    trusted_until: float
    log: Log | None = None  # of the alias by which it was asked for


class ModelCache:
    """By id or alias. The largest model does not count towards the limit in bytes.

    So a model that is over the limit by itself stays loaded, and does not push out all the others.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._most_bytes = backend.settings.model_cache_bytes or min(_DEFAULT_BYTES, usable_memory() // 8)
        self._entries: dict[str, Loaded] = {}  # the longest unchecked first
        self._lock = threading.Lock()
        self._changes = 0
        self._checker = ThreadPoolExecutor(1, "model-check")
        self._checking: set[str] = set()

    def peek(self, name: str) -> Loaded | None:
        """The model, if it is loaded and was lately seen to have this name. Never blocks."""
        entry = self._entries.get(name)
        left = entry.trusted_until - time.monotonic() if entry else 0.0
        # A busy model is checked ahead of time, so that no request waits for the database.
        if 0 < left < _TRUSTED_SECONDS / 2 and name not in self._checking:
            self._checking.add(name)
            self._checker.submit(self._check, name).add_done_callback(lambda _: self._checking.discard(name))
        return entry if left > 0 else None

    def get(self, name: str) -> Loaded:
        if name == example.ID:  # it moves with every job
            name = model_id(self._backend, name)
        return self.peek(name) or self._check(name)

    def profiled(self, name: str) -> Loaded:
        """With its profile. For a model of format 1 that is made here, if its dataset is still there."""
        loaded = self.get(name)
        if loaded.trained.profile:
            return loaded
        record = self._backend.models.get(loaded.id)
        try:
            dataset = self._backend.datasets.load(record["dataset_id"])
        except NotFound:
            return loaded
        trained = completed(
            loaded.trained, dataset, Spec.model_validate(record["spec"]), self._backend.limits
        )
        assert trained.profile
        memory = loaded.memory + trained.profile.memory
        with self._lock:
            for own_name, entry in list(self._entries.items()):
                if entry.id == loaded.id:
                    self._entries[own_name] = entry._replace(trained=trained, memory=memory)
            self._make_room()
        return loaded._replace(trained=trained, memory=memory)

    def _check(self, name: str) -> Loaded:
        changes, trusted_until = self._changes, time.monotonic() + _TRUSTED_SECONDS
        id = model_id(self._backend, name)
        log = None if name in (id, example.ID) else self._backend.logs.find(name)
        if log and log.is_on:
            self._backend.logs.writers.enlist()
        try:
            self._backend.models.get(id)
            entry = self._known(id) or Loaded(id, *self._backend.models.load(id), trusted_until)
        except NotFound:
            if model_id(self._backend, name) != id:  # the alias has just moved, and its old model is gone
                return self._check(name)
            self.forget(name)
            raise
        with self._lock:
            # Of requests that loaded it at the same time, all go on with the first one's copy.
            entry = (self._known(id) or entry)._replace(trusted_until=trusted_until, log=log)
            if changes == self._changes:  # else this could bring back what was just deleted or switched
                self._entries.pop(name, None)
                self._entries[name] = entry
                self._make_room()
        return entry

    def _known(self, id: str) -> Loaded | None:
        return next((each for each in list(self._entries.values()) if each.id == id), None)

    def _make_room(self) -> None:
        while self._entries and self._is_overfull():
            del self._entries[next(iter(self._entries))]

    def _is_overfull(self) -> bool:
        sizes = {each.id: each.memory for each in self._entries.values()}.values()
        return len(self._entries) > _MOST_NAMES or sum(sizes) - max(sizes) > self._most_bytes

    def forget(self, name: str) -> None:
        with self._lock:
            self._changes += 1
            self._entries.pop(name, None)


async def _models(request: Request) -> ModelCache:
    return request.app.state.model_cache


TheModels = Annotated[ModelCache, Depends(_models)]
