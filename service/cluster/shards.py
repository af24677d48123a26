"""One dataset's rows, divided among a cluster's workers: the job's side of it."""

import itertools
import pickle
import threading
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from riskmin.service.cluster.actors import Actors, Placement
from riskmin.service.cluster.recipes import Payload, Recipe, payloads_in
from riskmin.service.cluster.remote import Remote
from riskmin.service.cluster.shard import Call

_LARGE_BYTES = 2**12  # a smaller array goes with each call that needs it


class Shards:
    """There is one for each worker at the start. Their rows never change, so timing cannot change a sum."""

    def __init__(self, actors: Actors, height: int) -> None:
        self._actors, self._numbers, self._lock = actors, itertools.count(), threading.Lock()
        total = sum(actors.threads.values())
        ends = pairwise(height * end // total for end in accumulate(actors.threads.values(), initial=0))
        own = {worker: slice(*each) for worker, each in zip(actors.threads, ends, strict=True)}
        self.placements = [Placement(rows, worker) for worker, rows in own.items() if rows.stop > rows.start]
        self._alive = WeakValueDictionary[int, Remote | Payload]()
        self._placed = WeakValueDictionary[int, Payload]()  # by the id of the array, which the payload holds

    def later(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A reference to what the function gives on each shard."""
        arguments = tuple(map(self._on_shards, arguments))
        recipes = tuple(each.recipe if isinstance(each, Remote) else each for each in arguments)
        recipe = Recipe(next(self._numbers), function, recipes)
        made = Remote(recipe, [each for each in arguments if isinstance(each, Remote)], self.later)
        self._alive[recipe.number] = made
        return made

    def now(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """What the function gives on each shard, in their order."""
        with self._lock:  # a solver's threads take turns
            return self._answers(self.later(function, *arguments))

    def _answers(self, wanted: Remote) -> list[Any]:
        kept = {each.key for each in self._alive.valuerefs()} - {wanted.recipe.number}
        payloads = list(payloads_in(wanted.recipe, set()))

        def call(placement: Placement) -> bytes:
            new = {
                each.number: each.for_rows(placement.rows)
                for each in payloads
                if each.number not in placement.payloads
            }
            placement.payloads = (placement.payloads | new.keys()) & kept
            return pickle.dumps(Call(wanted.recipe, new, kept))

        results = self._actors.ask(self.placements, call)
        wanted.drop_sources()
        return results

    def placed(self, per_row: np.ndarray | Remote) -> Any:
        if isinstance(per_row, Remote):
            return per_row
        payload = self._placed.get(id(per_row)) or self.payload(lambda rows: per_row[rows].copy())
        self._placed[id(per_row)] = payload
        return self.later(_itself, payload)

    def payload(self, for_rows: Callable[[slice], Any]) -> Payload:
        payload = Payload(next(self._numbers), for_rows)
        self._alive[payload.number] = payload
        return payload

    def _on_shards(self, argument: Any) -> Any:
        if isinstance(argument, np.ndarray):
            return self.payload(lambda _: argument) if argument.nbytes > _LARGE_BYTES else argument
        return argument if isinstance(argument, Remote) else getattr(argument, "on_shards", argument)


def _itself(value: Any) -> Any:
    return value
