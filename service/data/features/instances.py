"""Checks on the JSON instances of a prediction request, shared by table and matrix models."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from riskmin.service.data.cells.levels import name_key, parents, plain, respellings
from riskmin.service.data.features.conventions import unclear
from riskmin.service.data.messages import show, show_all
from riskmin.service.errors import InvalidInput

_NUMBER_TYPES = frozenset({float, int, type(None)})  # exact types: a bool is no number


def fault(instance: int, problem: str) -> InvalidInput:
    return InvalidInput("bad_instance", f"instances[{instance}]{problem}.")


def places(name: str) -> Callable[[int], str]:
    """For messages: where the field stands in each instance."""
    return lambda instance: f"instances[{instance}], field {show(name)}"


def wrong_width(instance: int, given: int, width: int) -> InvalidInput:
    return fault(instance, f" has {given} values, and the model takes {width}")


class Fields:
    """Finds named values in objects, which may nest as a JSON Lines file does."""

    def __init__(self, names: list[str], others: Iterable[str] = ()) -> None:
        """A field that has one of the `others` for its name stands for none of `names`."""
        self._keys = {name: name_key(name) for name in names}
        self._parents = {key: parents(key) for key in self._keys.values()}
        self._objects = set(chain.from_iterable(self._parents.values()))
        self._plain_objects = set(map(plain, self._objects))
        self._known = [*self._keys.values(), *self._objects, *map(name_key, others)]
        self._last: tuple[list[str], dict[str, str]] = [], {}

    def values(self, instance: dict[str, Any], position: int) -> list[Any]:
        try:
            return [instance[name] for name in self._keys]
        except KeyError:
            found = dict(self._flat(instance, ""))
        if not all(key in found for key in self._parents):
            found = self._respelled(found)
        for key, above in self._parents.items():
            if key not in found and any(parent in found and found[parent] is None for parent in above):
                found[key] = None
        if absent := [name for name, key in self._keys.items() if key not in found]:
            advice = unclear(absent[0], found) or "Give null for a missing value"
            raise fault(position, f" lacks {show_all(absent)}. {advice}")
        values = (instance.get(name, found[key]) for name, key in self._keys.items())
        return [
            None if isinstance(value, dict) and key in self._objects else value
            for key, value in zip(self._keys.values(), values, strict=True)
        ]

    def _respelled(self, found: dict[str, Any]) -> dict[str, Any]:
        given, new = self._last  # most instances have the fields of the one before
        if list(found) != given:
            new = respellings(found, self._known)
            self._last = list(found), new
        return {new.get(key, key): value for key, value in found.items()}

    def _flat(self, fields: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for name, value in fields.items():
            key = name_key(prefix + name)
            yield key, value
            if isinstance(value, dict) and plain(key) in self._plain_objects:
                yield from self._flat(value, f"{key}.")


def as_floats(
    rows: Sequence[Sequence[object]], field: Callable[[int], str], first: int = 0, nullable: bool = False
) -> np.ndarray:
    """Rows of equal length as finite float64. A null is refused, or if `nullable` becomes NaN.

    `field(j)` names column j in an error, and `first` is the position of the first row in the request.
    """
    if _NUMBER_TYPES.issuperset(map(type, chain.from_iterable(rows))):
        try:
            values = np.array(rows, np.float64)
            absent = values.size - np.count_nonzero(np.isfinite(values))
            if not absent or (nullable and absent == sum(row.count(None) for row in rows)):
                return values
        except OverflowError:
            pass
    for instance, row in enumerate(rows, first):
        for column, value in enumerate(row):
            if not (_is_finite(value) or (value is None and nullable)):
                raise fault(instance, f", {field(column)}: {show(value)} is not a finite number")
    return np.array(rows, np.float64)


def as_strings(cells: list[Any], name: str, missing_values: list[str]) -> pa.Array:
    """The values of the field `name`, trimmed, and null where missing."""
    for instance, cell in enumerate(cells):
        if not isinstance(cell, str | None):
            raise fault(instance, f", field {show(name)}: {show(cell)} is not a string")
    trimmed = (cell and cell.strip() for cell in cells)
    return pa.array([None if cell in missing_values else cell for cell in trimmed], pa.large_string())


def _is_finite(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= sys.float_info.max
