"""A column whose values are people or things with several rows each, where new rows will be of others."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from riskmin.service.data.datasets import names
from riskmin.service.data.datasets.roles import Roles, other_columns
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.datasets.units import units_of
from riskmin.service.training.dependence.probe import Probe, whole_units
from riskmin.solvers.compute import threads
from riskmin.solvers.core.split import Split

_LEAST_GROUPS, _SOME_GROUPS, _MANY_GROUPS = 5, 10, 20
_FEW_ROWS = 8  # for each value. New rows will then seldom have the same ones
_LEAST_REPEATS = 0.02  # of the rows
_CONSTANT = 0.7  # Cohen's kappa between the labels of two rows with one value
_MOST_CELLS, _LEAST_ROWS = 2**17, 400  # of the sample in which labels are compared
_AT_ONCE = 2**15  # cells
_MOST_MEASURED = 3


class Group(NamedTuple):
    column: Column
    units: np.ndarray
    size: int  # how many there are
    sign: str  # why it was suspected
    is_sure: bool = False  # or else it must be shown to matter
    may_give_label: bool = False  # as a feature, to a model that has seen its value


def find(table: TableDataset, roles: Roles, labels: np.ndarray, present: np.ndarray) -> Group | None:
    """People come before other things, and larger groups before those that may lie within them."""
    suspects = sorted(
        _suspects(table, roles, labels, present),
        key=lambda each: (not each.is_sure, not names.says_person(each.column.name), each.size),
    )
    for group in suspects[:_MOST_MEASURED]:
        if group.is_sure:
            return group
        rows = whole_units(group.units, present)
        probe = Probe.of(table, roles.without(group.column.name), labels, rows)
        if probe and probe.shows(Split(group.units[rows]), sees_units=group.may_give_label):
            return group
    return None


def _suspects(table: TableDataset, roles: Roles, labels: np.ndarray, present: np.ndarray) -> Iterator[Group]:
    ignored = {table.find(name) for name in roles.ignore or ()}
    columns = [
        column
        for column in other_columns(table, roles)
        if column.type in ("number", "category")
        and (names.says_id(column.name) or not names.says_kind(column.name))
    ]
    for column, has_one_label in zip(columns, _have_one_label(table, columns, labels, present), strict=True):
        name, is_ignored = column.name, column in ignored
        is_kind = names.says_kind(name)
        is_named = (names.may_say_id(name) or names.may_say_person(name)) and not is_kind
        if not (has_one_label or is_ignored or is_named):
            continue
        units = units_of(table, column)
        count = int(np.count_nonzero(np.bincount(units[present])))
        if not _LEAST_GROUPS <= count <= (1 - _LEAST_REPEATS) * len(present):
            continue
        # Few values with many rows each will come again, as a category's do.
        are_small = count >= _SOME_GROUPS and len(present) <= count**2
        are_many = are_small and count >= _MANY_GROUPS
        is_name = not is_measurement(table, column)
        is_person, is_id = is_name and names.says_person(name), is_name and is_named and names.says_id(name)
        may_be_large = is_person or (
            count >= _SOME_GROUPS and is_name and not is_kind and (is_id or is_ignored)
        )
        if not (are_small or may_be_large) or _is_the_label(units[present], labels[present]):
            continue
        sign = "has an identifier's name"
        if not (is_person or is_id):
            sign = "has one label for each value" if has_one_label else "is ignored" if is_ignored else sign
        is_sure = (is_person and (are_many or names.may_say_id(name))) or (
            is_id and are_many and (has_one_label or is_ignored)
        )
        is_telling = has_one_label or (is_id and len(present) <= _FEW_ROWS * count)
        yield Group(column, units, count, sign, is_sure, are_many and is_telling and not is_ignored)


def is_measurement(table: TableDataset, column: Column) -> bool:
    return column.type == "number" and bool((table.numbers(column.name) % 1 > 0).any())


def _is_the_label(units: np.ndarray, labels: np.ndarray) -> bool:
    """Whether most rows are of a class that has one unit, as when the speaker is to be recognised."""
    a_unit = np.zeros(labels.max() + 1, units.dtype)
    a_unit[labels] = units
    has_others = np.bincount(labels, units != a_unit[labels]) > 0
    return bool(has_others[labels].mean() < 0.5)


def _have_one_label(
    table: TableDataset, columns: list[Column], labels: np.ndarray, present: np.ndarray
) -> np.ndarray:
    """By column. A measurement that tells the label is no sign: its neighbouring values tell it as well."""
    if not columns:
        return np.zeros(0, bool)
    size = min(max(_MOST_CELLS // len(columns), _LEAST_ROWS, len(present) // 50), len(present))
    rows = np.random.default_rng(0).choice(present, size, replace=False)
    shares = np.bincount(labels[rows]) / size
    by_chance = max(1.0 - float(shares @ shares), 1e-9)  # that two rows' labels differ

    def of_block(block: slice) -> np.ndarray:
        some = columns[block]
        is_number = np.array([column.type == "number" for column in some])
        values = np.array(
            [
                table.numbers(name, rows) if kind == "number" else table.coded(name)[1][rows]
                for name, kind, _ in some
            ]
        )
        order = np.argsort(values)
        ordered, differ = np.take_along_axis(values, order, 1), np.diff(labels[rows][order]) != 0
        is_tie, is_step = ordered[:, 1:] == ordered[:, :-1], ordered[:, 1:] > ordered[:, :-1]
        within, between = ((differ & each).sum(1) / np.maximum(each.sum(1), 1) for each in (is_tie, is_step))
        is_enough = is_tie.sum(axis=1) >= max(_MANY_GROUPS, 0.2 * size**2 / len(present))
        is_erratic = ~is_number | (between > by_chance / 2)
        return is_enough & is_erratic & (within < (1 - _CONSTANT) * by_chance)

    return np.concatenate(threads.each(of_block, threads.chunks(len(columns), 1 + _AT_ONCE // size)))
