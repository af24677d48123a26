"""The values of instances as a table's cells, which a model reads as it read those values.

A value that it would refuse becomes a missing cell: another model may have answered it, or none have read it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from riskmin.service.data.cells import amounts, dates, vectors
from riskmin.service.data.cells.arrays import matches
from riskmin.service.data.cells.levels import TRUTHS
from riskmin.service.data.cells.missing import is_placeholder, with_nulls
from riskmin.service.data.cells.numbers import ANY_NUMBER
from riskmin.service.data.features.columns.category import Categories
from riskmin.service.data.features.columns.number import Numbers
from riskmin.service.data.features.columns.vector import Vectors
from riskmin.service.data.features.conventions import Conventions
from riskmin.service.data.features.source import Input
from riskmin.service.errors import InvalidInput


def as_text(values: list[Any]) -> pa.Array:
    """What is no string is written as JSON."""
    cells = [
        each if each is None else each.strip() if type(each) is str else to_json(each) for each in values
    ]
    return pa.array(cells, pa.large_string())


def as_cells(column: Input, values: list[Any], conventions: Conventions) -> pa.Array:
    match column.type:
        case "number":
            numbers = _numbers(column, values, conventions)
            if notation := conventions.notations.get(column.name):
                return amounts.spelled(numbers, notation.beside(conventions.decimal or "."))
            return pa.array(numbers, from_pandas=True)
        case "vector":
            group = Vectors([column], [0], conventions)
            return vectors.as_lists(_leniently(lambda rows: group.read_instances(rows, []), values, column))
        case "date":
            return _dates(with_nulls(as_text(values), conventions.missing_values), column.date_order)
        case "text":
            return with_nulls(as_text(values), conventions.missing_values)
    # With their types, since true is not 1, and 1.1 may be another level than "1.1".
    typed = [
        (type(each), to_json(each).decode() if isinstance(each, list | dict) else each) for each in values
    ]
    distinct = list(set(typed))
    cells = Categories([column], [0], conventions).as_cells(0, [each for _, each in distinct])
    return as_text(list(map(dict(zip(distinct, cells, strict=True)).get, typed)))


def count_lost(values: list[Any], cells: pa.Array, conventions: Conventions) -> int:
    """How many values `as_cells` made missing, though they do not stand for a missing cell."""
    sent = (values[at] for at in np.flatnonzero(cells.is_null().to_numpy(zero_copy_only=False)))
    text = as_text([int(each) if type(each) is float and each % 1 == 0 else each for each in sent])
    return int(np.count_nonzero(~is_placeholder(with_nulls(text, conventions.missing_values))))


def _numbers(column: Input, values: list[Any], conventions: Conventions) -> np.ndarray:
    group = Numbers([column], [0], conventions)
    if strings := list({each for each in values if isinstance(each, str)}):  # a refusal is slow to find
        fits = matches(amounts.without_units(as_text(strings))[0], ANY_NUMBER)
        pairs = zip(strings, fits, strict=True)
        words = {each for each, fit in pairs if not (fit or each.strip().lower() in TRUTHS)}
        values = [None if isinstance(each, str) and each in words else each for each in values]
    return _leniently(lambda rows: group.read_instances(rows, []), values, column)[:, 0]


def _leniently(read: Callable[[list[list[Any]]], np.ndarray], values: list[Any], column: Input) -> np.ndarray:
    """Rows x entries. What is refused is found by halves, among the distinct values."""

    def by_halves(some: list[Any]) -> np.ndarray:
        try:
            return read([[each] for each in some])
        except InvalidInput:
            if not (half := len(some) // 2):
                return np.full((1, column.length), np.nan)
            return np.vstack([by_halves(some[:half]), by_halves(some[half:])])

    try:
        return read([[each] for each in values])
    except InvalidInput:
        _, firsts, places = np.unique(np.array(list(map(repr, values)), object), True, True)
        return by_halves([values[at] for at in firsts])[places]


def _dates(text: pa.Array, order: str | None) -> pa.Array:
    if order is None:  # each request has then shown its own
        usual = dates.parse(text, None).order or "dmy"
        first, other = (dates.in_clear(text, each) for each in sorted(dates.ORDERS, key=usual.__ne__))
        text = pc.if_else(pa.array(np.isnan(dates.parse(first, None).days)), other, first)
    return pc.if_else(pa.array(np.isnan(dates.parse(text, order).days)), None, text)
