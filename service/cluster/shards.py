"""One dataset's rows, divided among a cluster's workers: the job's side of it."""

import itertools
import operator
import pickle
import uuid
import weakref
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Any

import dask
import numpy as np
from distributed import Client, KilledWorker, wait
from distributed.client import FutureCancelledError, FuturesCancelledError

from service.cluster.recipes import Parcel, Recipe, parcels_in
from service.cluster.shard import Call, Shard
from service.cluster.stand_in import StandIn
from service.training.distribution import ClusterUnavailable
from solvers.compute import clock, threads

_LARGE_BYTES = 2**16  # a smaller array goes with each call that needs it
_POLL_SECONDS = 0.1
_WITHOUT_WORKERS_SECONDS = 30.0


class Shards:
    """There is one for each worker at the start. Their rows never change, so timing cannot change a sum."""

    def __init__(self, client: Client, threads_by_worker: dict[str, int], height: int) -> None:
        self._client, self._numbers, self._name = client, itertools.count(), uuid.uuid4().hex
        total = sum(threads_by_worker.values())
        ends = pairwise(height * end // total for end in accumulate(threads_by_worker.values(), initial=0))
        own = {worker: slice(*each) for worker, each in zip(threads_by_worker, ends, strict=True)}
        self._homes = [worker for worker, rows in own.items() if rows.stop > rows.start]
        self.rows = [own[worker] for worker in self._homes]
        self._alive = weakref.WeakValueDictionary[int, StandIn]()
        self._placed: dict[int, StandIn] = {}
        self._shards = self.parcel([Shard() for _ in self.rows]).futures

    def later(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A stand-in for what the function gives on each shard."""
        arguments = tuple(self._on_shards(each) for each in arguments)
        parts = tuple(each.recipe if isinstance(each, StandIn) else each for each in arguments)
        recipe = Recipe(next(self._numbers), function, parts)
        made = StandIn(recipe, [each for each in arguments if isinstance(each, StandIn)], self.later)
        self._alive[recipe.number] = made
        return made

    def now(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """What the function gives on each shard, in their order."""
        wanted = self.later(function, *arguments)
        kept = {each.key for each in self._alive.valuerefs()} - {wanted.recipe.number}
        call, parcels = pickle.dumps(Call(wanted.recipe, kept)), list(parcels_in(wanted.recipe, set()))
        by_shard = [{each.number: each.futures[at] for each in parcels} for at in range(len(self.rows))]
        futures = self._submit(operator.call, self._shards, [call] * len(self.rows), by_shard)
        self._homes, results = map(list, zip(*self._results(futures), strict=True))
        wanted.drop_sources()
        return results

    def placed(self, per_row: np.ndarray | StandIn) -> Any:
        if isinstance(per_row, StandIn):
            return per_row
        if (key := id(per_row)) not in self._placed:
            self._placed[key] = self.later(_itself, self.parcel([per_row[own].copy() for own in self.rows]))
            weakref.finalize(per_row, self._placed.pop, key)
        return self._placed[key]

    def parcel(self, by_shard: list[Any]) -> Parcel:
        """As bytes, so that the scheduler need not have riskmin."""
        return Parcel(next(self._numbers), tuple(self._submit(pickle.loads, map(pickle.dumps, by_shard))))

    def common(self, value: Any) -> Parcel:
        """A parcel that is the same for every shard. The workers fetch it from each other."""
        future = self._client.submit(pickle.loads, pickle.dumps(value), pure=False)
        return Parcel(next(self._numbers), (future,) * len(self.rows))

    def _on_shards(self, argument: Any) -> Any:
        if isinstance(argument, np.ndarray):
            return self.common(argument) if argument.nbytes > _LARGE_BYTES else argument.copy()
        return argument if isinstance(argument, StandIn) else getattr(argument, "on_shards", argument)

    def _submit(self, function: Callable[..., Any], *by_shard: Any) -> list[Any]:
        """A task for each shard, where that last was. If that worker is lost, Dask picks another."""
        number = next(self._numbers)
        homes = {f"riskmin-{self._name}-{number}-{at}": [home] for at, home in enumerate(self._homes)}
        with dask.annotate(workers=homes.get, allow_other_workers=True):
            return self._client.map(function, *map(list, by_shard), key=list(homes), pure=False)

    def _results(self, futures: list[Any]) -> list[Any]:
        try:
            self._wait_for(futures)
            return self._client.gather(futures)
        except KilledWorker:
            raise ClusterUnavailable(
                "lost each worker that took one of the shards. They may have too little memory"
            ) from None
        except (FutureCancelledError, FuturesCancelledError):
            raise ClusterUnavailable("was lost during the fit") from None

    def _wait_for(self, futures: list[Any]) -> None:
        last_manned = clock.now()
        for polls in itertools.count(1):
            threads.check()
            with suppress(TimeoutError):
                wait(futures, timeout=_POLL_SECONDS)
                return
            if polls % 20 == 0:
                last_manned = clock.now() if self._client.nthreads() else last_manned
                if clock.now() - last_manned > _WITHOUT_WORKERS_SECONDS:
                    raise ClusterUnavailable("lost all its workers during the fit")


def _itself(value: Any) -> Any:
    return value
