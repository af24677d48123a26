"""The rows that share a value of one column: the groups of an Evaluation."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from riskmin.service.data.cells import tags
from riskmin.service.data.cells.levels import BOOLEANS, Label, composed
from riskmin.service.data.cells.numbers import EXACT_INTEGERS
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.listing import values_of
from riskmin.service.data.datasets.table_dataset import TAGS, Column, TableDataset
from riskmin.service.data.messages import show
from riskmin.service.errors import InvalidInput
from riskmin.service.schemas.evaluation import MOST_GROUPS
from riskmin.service.targets.target import Target

_MOST_UNCUT = 10  # distinct numbers or dates

# Each row's code; and in their order, each group's value with the codes that it holds.
Coding = tuple[np.ndarray, dict[Label | None, list[int]]]


def subgroups(
    dataset: Dataset, by: str, target: Target, labels: np.ndarray, cases: np.ndarray
) -> list[tuple[Label | None, np.ndarray]]:
    """Each one's value and rows. A row with several tags is in the group of each."""
    if not isinstance(dataset, TableDataset):
        raise InvalidInput(
            "bad_by",
            "by: only a table has named columns. Upload each group's rows apart, and evaluate each.",
        )
    column = dataset.column(by, "by")
    if column.type == "vector":
        message = f"by: {show(by)} is a vector, which has no one value to group by. Name another column."
        raise InvalidInput("bad_by", message)
    is_target = target.column is not None and column == dataset.find(target.column)
    if is_target and labels.ndim == 1:
        codes, holders = labels, dict[Any, list[int]]((each, [at]) for at, each in enumerate(target.classes))
    elif column.type in ("number", "date") and not is_target and not _has_long_codes(dataset, column):
        codes, holders = _by_amount(dataset, column, cases)
    else:
        codes, holders = _by_cell(dataset, column, is_target or dataset.type_of(column) == TAGS)
    has_cases = np.bincount(codes, cases, 1 + max(map(max, holders.values()))) > 0
    holders = {value: own for value, own in holders.items() if any(has_cases[at] for at in own)}
    if (count := len(holders.keys() - {None})) > MOST_GROUPS:
        raise InvalidInput(
            "too_many_groups",
            f"by: {show(by)} has {count} different values, and the limit is {MOST_GROUPS}. Add a column "
            "that sorts them into fewer, and name that.",
        )
    return [(value, np.flatnonzero(np.isin(codes, own) & (cases > 0))) for value, own in holders.items()]


def _has_long_codes(table: TableDataset, column: Column) -> bool:
    """As floats, they could not be told apart."""
    is_long = column.type == "number" and (np.abs(table.numbers(column.name)) >= EXACT_INTEGERS).any()
    return bool(is_long) and len(table.coded(column.name)[0]) <= MOST_GROUPS


def _by_cell(table: TableDataset, column: Column, are_tags: bool) -> Coding:
    def values(cell: str | None) -> Iterator[Label]:
        if cell is None:
            return
        if are_tags:
            own = tags.split(cell)
            yield from [cell] if own is None else filter(None, (composed(each.strip()) for each in own))
        else:
            yield BOOLEANS[cell.lower()] if column.type == "boolean" else composed(cell)

    cells, codes = table.coded(column.name)
    holders: dict[Any, list[int]] = {}
    for at, cell in enumerate(cells):
        own: list[Label | None] = [*values(cell)]
        for value in own or [None]:
            holders.setdefault(value, []).append(at)
    return codes, dict(sorted(holders.items(), key=lambda each: (each[0] is None, each[0])))


def _by_amount(table: TableDataset, column: Column, cases: np.ndarray) -> Coding:
    """A range is named by the least and the greatest value that it holds."""
    amounts = table.numbers(column.name) if column.type == "number" else table.days(column.name, None, None)
    known = np.flatnonzero(~np.isnan(amounts) & (cases > 0))
    distinct, firsts, places = np.unique(amounts[known], return_index=True, return_inverse=True)
    ends = np.arange(len(distinct))
    if len(distinct) > _MOST_UNCUT:
        so_far = np.bincount(places, cases[known]).cumsum()
        quartiles = so_far.searchsorted((so_far[-1] - 1) * np.array([0.25, 0.5, 0.75]), "right")
        # If a quartile is the greatest value, that becomes a group of its own.
        ends = np.unique(np.r_[quartiles.clip(max=ends[-2]), ends[-1]])
    starts = np.r_[0, ends + 1][:-1]
    least, most = (values_of(table, column, known[firsts[each]]) for each in (starts, ends))
    names = [low if low == high else f"{low} to {high}" for low, high in zip(least, most, strict=True)]
    codes = np.full(table.rows, len(ends))
    codes[known] = ends.searchsorted(places)
    holders: dict[Label | None, list[int]] = {}
    for at, name in enumerate([*names, None]):
        holders.setdefault(name, []).append(at)
    return codes, holders
