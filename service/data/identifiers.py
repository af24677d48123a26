"""Columns that only name a row. A model would learn the order of its training file from them."""

import numpy as np

from service.data import names

_FEW_ROWS, _FEW_LEVELS = 10, 20
_NEARLY_ALL = 0.9
_HEAD = 1000  # rows, by which most columns can be told not to be one
_LEAST_TIES = 10.0  # that chance would give a measurement


def of_numbers(name: str, values: np.ndarray) -> bool:
    """Whole numbers that all differ: by their name, or where a measurement in their range would repeat."""
    head = values[:_HEAD]
    if len(values) < _FEW_ROWS or (head % 1 > 0).any() or len(np.unique(head)) <= _NEARLY_ALL * len(head):
        return False
    known = values[~np.isnan(values)]
    distinct = len(np.unique(known))
    if (known % 1).any() or distinct <= _NEARLY_ALL * len(values):
        return False
    if names.says_id(name) or distinct < len(known):
        return names.says_id(name) or (names.says_person(name) and names.may_say_id(name))
    return names.may_say_id(name) or distinct**2 / 2 >= _LEAST_TIES * (known.max() - known.min() + 1)


def of_levels(name: str, levels: int, rows: int) -> bool:
    return rows >= (_FEW_ROWS if names.says_id(name) else _FEW_LEVELS) and levels > _NEARLY_ALL * rows
