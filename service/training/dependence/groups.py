"""A column whose values are people or things with several rows each, where new rows will be of others."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from service.data import names
from service.data.examples import Roles, other_columns
from service.data.table_dataset import Column, TableDataset
from service.data.units import units_of
from service.training.dependence.probe import Probe, whole_units
from solvers.core.split import Split

_LEAST_GROUPS, _MANY_GROUPS = 5, 20
_LEAST_REPEATS = 0.02  # of the rows
_CONSTANT = 0.7  # Cohen's kappa between the labels of two rows with one value
_MOST_CELLS, _LEAST_ROWS = 2**17, 400  # of the sample in which labels are compared
_MOST_MEASURED = 3


class Group(NamedTuple):
    column: Column
    units: np.ndarray
    size: int  # how many there are
    sign: str  # why it was suspected
    is_sure: bool = False  # or else it must be shown to matter
    gives_label: bool = False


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
        if probe and probe.shows(Split(group.units[rows]), sees_units=group.gives_label):
            return group
    return None


def _suspects(table: TableDataset, roles: Roles, labels: np.ndarray, present: np.ndarray) -> Iterator[Group]:
    ignored = {table.find(name) for name in roles.ignore or ()}
    columns = [
        column
        for column in other_columns(table, roles)
        if column.type in ("number", "category") and not names.says_kind(column.name)
    ]
    for column, has_one_label in zip(columns, _have_one_label(table, columns, labels, present), strict=True):
        name, is_ignored = column.name, column in ignored
        is_person = names.says_person(name)
        if not (has_one_label or is_ignored or is_person or names.may_say_id(name)):
            continue
        units = units_of(table, column)
        count = int(np.count_nonzero(np.bincount(units[present])))
        # Few values with many rows each will come again, as a category's do.
        are_small = count >= _MANY_GROUPS and len(present) <= count**2
        if not _LEAST_GROUPS <= count <= (1 - _LEAST_REPEATS) * len(present) or not (are_small or is_person):
            continue
        is_named = names.says_id(name) or is_person
        if is_named and (are_small or names.may_say_id(name)):
            yield Group(column, units, count, "has an identifier's name", is_sure=True)
        elif has_one_label and are_small:
            yield Group(column, units, count, "has one label for each value", gives_label=not is_ignored)
        else:
            yield Group(column, units, count, "is ignored" if is_ignored else "has an identifier's name")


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
    found = []
    for first in range(0, len(columns), step := 1 + _MOST_CELLS // size):
        some = columns[first : first + step]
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
        is_rough = ~is_number | (between > by_chance / 2)
        found.append(is_enough & is_rough & (within < (1 - _CONSTANT) * by_chance))
    return np.concatenate(found)
