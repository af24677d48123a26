"""The ids by which a log knows its rows. An id is text, so 17, 17.0 and "17" are one."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from typing import Any
from weakref import WeakKeyDictionary

import pyarrow.compute as pc

from riskmin.service.data.cells.levels import name_key, plain, respellings
from riskmin.service.data.cells.numbers import EXACT_INTEGERS
from riskmin.service.data.datasets.renaming import named_as
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.features.instances import Fields
from riskmin.service.errors import InvalidInput
from riskmin.service.models.prediction import Asked
from riskmin.service.models.trained import TrainedModel

Ids = Callable[[slice], list[str]]  # of some rows. A dataset's are never all in memory

LONGEST = 200
_places: WeakKeyDictionary[TrainedModel, dict[str, int | None]] = WeakKeyDictionary()  # slow to find


def as_id(value: Any) -> str | None:
    """None if it cannot be one. A float past 2^53 may be the rounding of several ids."""
    if type(value) is float and abs(value) < EXACT_INTEGERS:
        value = int(value) if value.is_integer() else repr(value)
    text = str(value) if type(value) is int else value.strip() if type(value) is str else ""
    return text if 0 < len(text) <= LONGEST else None


def of_rows(trained: TrainedModel, asked: Asked, key: str | None, keys: list[Any] | None = None) -> Ids:
    """Each row's `key`, or else a new id. `keys` came apart from the rows."""
    stem, count = f"row_{os.urandom(10).hex()}_", len(asked) if isinstance(asked, list) else asked.rows

    def filled(rows: slice) -> list[str]:
        places = range(count)[rows]
        given = keys[rows] if keys else key and _keys(trained, asked, key, rows)
        if not given:
            return [f"{stem}{at}" for at in places]
        return [as_id(value) or f"{stem}{at}" for at, value in zip(places, given, strict=True)]

    return filled(slice(None)).__getitem__ if isinstance(asked, list) else filled


def in_column(table: TableDataset, name: str, rows: slice) -> list[str | None]:
    """As they were written, but for what a CSV file adds: 17.0 beside a gap, or a mark before a formula."""
    cells = pc.replace_substring_regex(table.text(name, rows), r"^'([-+=@])", r"\1")
    if table.column(name, "key").name in table.parsed.column_names:
        cells = pc.replace_substring_regex(cells, r"^(-?[0-9]+)[.,]0$", r"\1")
    return cells.to_pylist()


def is_sampled(id: str, share: float) -> bool:
    return int.from_bytes(blake2b(id.encode(), digest_size=6, person=b"share").digest()) < share * 2**48


def _keys(trained: TrainedModel, asked: Asked, key: str, rows: slice) -> list[Any] | None:
    if isinstance(asked, TableDataset):
        table = named_as(asked, [key])
        return in_column(table, key, rows) if table.find(key) else None
    if not isinstance(asked, list):
        return asked.files[rows].tolist() if key == "file" and asked.files is not None else None
    try:
        return [instance[key] for instance in asked]
    except (KeyError, TypeError):
        position = place_in_inputs(trained, key) if list in map(type, asked) else None
    return [
        _field(each, key) if isinstance(each, dict) else None if position is None else each[position]
        for each in asked
    ]


def place_in_inputs(trained: TrainedModel, key: str) -> int | None:
    known = _places.setdefault(trained, {})
    if key not in known:
        names = [name for name, _ in trained.preprocessor.inputs]
        name = respellings([key], names).get(key, key)
        known[key] = names.index(name) if name in names else None
    return known[key]


def _field(instance: dict[str, Any], key: str) -> Any:
    """In another spelling, or nested. A full search for an absent field costs as much as a prediction."""
    if key in instance:
        return instance[key]
    if any(_may_hold(name[:LONGEST], key) for name in instance):
        with suppress(InvalidInput):
            return Fields([key]).values(instance, 0)[0]
    return None


@lru_cache(4096)
def _may_hold(name: str, key: str) -> bool:
    return plain(name_key(key)).startswith(plain(name_key(name)))
