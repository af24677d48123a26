"""Columns that only name a row. A model would learn the order of its training file from them."""

import numpy as np

from riskmin.service.data.datasets import names

_FEW_ROWS, _FEW_LEVELS = 10, 20
_NEARLY_ALL = 0.9
_HEAD = 1000  # rows, by which most columns can be told not to be one
_NEIGHBOURS_A_TIE = 20  # a measurement has about two values that are next to each other for each tie
_EVEN = 0.1  # the Kolmogorov distance from an even spread. A bell curve has about 0.2


def of_numbers(name: str, values: np.ndarray) -> bool:
    """Whole numbers that nearly all differ: by their name, or where a measurement would repeat."""
    head = values[:_HEAD][~np.isnan(values[:_HEAD])]
    if len(head) < _FEW_ROWS or (head % 1).any():
        return False
    if names.says_row(name) and np.mean(np.diff(head) == 1) > _NEARLY_ALL:  # it may restart, in joined files
        return True
    if len(np.unique(head)) <= _NEARLY_ALL * len(head):
        return False
    known = values[~np.isnan(values)]
    distinct = np.unique(known)
    if (known % 1).any() or len(distinct) <= max(_NEARLY_ALL * len(known), len(values) / 2):
        return False
    if names.says_id(name) or names.says_person(name) or are_counted(distinct, len(known) - len(distinct)):
        return True
    rises, is_named = (np.diff(known) > 0).all(), names.may_say_id(name) or names.says_row(name)
    spread = (distinct - distinct[0]) / np.ptp(distinct) - np.linspace(0, 1, len(distinct))
    return sum([bool(rises), is_named, bool(np.abs(spread).max() < _EVEN)]) >= 2


def are_counted(distinct: np.ndarray, ties: int = 0) -> bool:
    """Whether these sorted values follow each other as a counter's do."""
    steps = np.diff(distinct)
    return bool(np.count_nonzero(steps == steps.min()) >= _NEIGHBOURS_A_TIE * (1 + ties))


def of_levels(name: str, levels: int, known: int, rows: int) -> bool:
    """`known` of the rows have a value."""
    is_enough = known >= max(_FEW_ROWS if names.says_id(name) else _FEW_LEVELS, rows / 2)
    return is_enough and levels > _NEARLY_ALL * known
