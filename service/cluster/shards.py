"""One dataset's rows, divided among a cluster's workers: the job's side of it."""

import itertools
import pickle
import threading
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from riskmin.service.cluster.recipes import Parcel, Recipe, parcels_in
from riskmin.service.cluster.shard import Call
from riskmin.service.cluster.stand_in import StandIn
from riskmin.service.cluster.team import Seat, Team

_LARGE_BYTES = 2**12  # a smaller array goes with each call that needs it


class Shards:
    """There is one for each worker at the start. Their rows never change, so timing cannot change a sum."""

    def __init__(self, team: Team, height: int) -> None:
        self._team, self._numbers, self._lock = team, itertools.count(), threading.Lock()
        total = sum(team.threads.values())
        ends = pairwise(height * end // total for end in accumulate(team.threads.values(), initial=0))
        own = {worker: slice(*each) for worker, each in zip(team.threads, ends, strict=True)}
        self.seats = [Seat(rows, worker) for worker, rows in own.items() if rows.stop > rows.start]
        self._alive = WeakValueDictionary[int, StandIn | Parcel]()
        self._placed = WeakValueDictionary[int, Parcel]()  # by the id of the array, which the parcel holds

    def later(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A stand-in for what the function gives on each shard."""
        arguments = tuple(map(self._on_shards, arguments))
        parts = tuple(each.recipe if isinstance(each, StandIn) else each for each in arguments)
        recipe = Recipe(next(self._numbers), function, parts)
        made = StandIn(recipe, [each for each in arguments if isinstance(each, StandIn)], self.later)
        self._alive[recipe.number] = made
        return made

    def now(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """What the function gives on each shard, in their order."""
        with self._lock:  # a solver's threads take turns
            return self._answers(self.later(function, *arguments))

    def _answers(self, wanted: StandIn) -> list[Any]:
        kept = {each.key for each in self._alive.valuerefs()} - {wanted.recipe.number}
        parcels = list(parcels_in(wanted.recipe, set()))

        def call(seat: Seat) -> bytes:
            new = {
                each.number: each.for_rows(seat.rows) for each in parcels if each.number not in seat.parcels
            }
            seat.parcels = (seat.parcels | new.keys()) & kept
            return pickle.dumps(Call(wanted.recipe, new, kept))

        results = self._team.ask(self.seats, call)
        wanted.drop_sources()
        return results

    def placed(self, per_row: np.ndarray | StandIn) -> Any:
        if isinstance(per_row, StandIn):
            return per_row
        parcel = self._placed.get(id(per_row)) or self.parcel(lambda rows: per_row[rows].copy())
        self._placed[id(per_row)] = parcel
        return self.later(_itself, parcel)

    def parcel(self, for_rows: Callable[[slice], Any]) -> Parcel:
        parcel = Parcel(next(self._numbers), for_rows)
        self._alive[parcel.number] = parcel
        return parcel

    def _on_shards(self, argument: Any) -> Any:
        if isinstance(argument, np.ndarray):
            return self.parcel(lambda _: argument) if argument.nbytes > _LARGE_BYTES else argument
        return argument if isinstance(argument, StandIn) else getattr(argument, "on_shards", argument)


def _itself(value: Any) -> Any:
    return value
