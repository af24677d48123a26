"""A worker's way to the cluster that RISKMIN_DASK_ADDRESS names."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.util import find_spec

from riskmin.service.settings import Settings
from riskmin.service.training.planning.distribution import ClusterSession, ClusterUnavailable

_REMEMBERED_SECONDS = 30.0


class Connection:
    def __init__(self, settings: Settings, key_of: Callable[[str], str]) -> None:
        """`key_of` gives a dataset's blob from its id."""
        self._settings, self._key_of = settings, key_of
        self._asked_at = -math.inf
        self._answer: list[int] | str = []  # or why there was none

    def threads(self) -> list[int]:
        """The answer is remembered, so that small jobs do not each wait for the scheduler."""
        if time.monotonic() - self._asked_at > _REMEMBERED_SECONDS:
            try:
                with self.session() as session:
                    self._answer = session.threads
            except ClusterUnavailable as error:
                self._answer = error.fault
            self._asked_at = time.monotonic()
        if isinstance(self._answer, str):
            raise ClusterUnavailable(self._answer)
        return self._answer

    def session(self, deadline: float = math.inf) -> AbstractContextManager[ClusterSession]:
        if not find_spec("distributed"):
            raise ClusterUnavailable("needs Dask. In riskmin's folder, run: pip install '.[cluster]'")
        from riskmin.service.cluster.reading import Location
        from riskmin.service.cluster.session import session

        settings = self._settings
        storage = settings.storage
        return session(
            str(settings.dask_address),
            lambda id: Location(storage, settings.storage_cache_bytes, self._key_of(id)),
            deadline,
        )
