"""An order in which a model's errors run in streaks: that of a date, or that of the file."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from riskmin.service.data.datasets import identifiers, names
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.roles import Roles, other_columns
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.datasets.units import times_of
from riskmin.service.training.dependence.probe import BEYOND_CHANCE, Probe, clustering, sample_size
from riskmin.solvers.core.split import Split

_LEAST_ROWS, _LEAST_MOMENTS, _MANY_MOMENTS = 60, 6, 100
_STREAKS = (8, 40)  # rows. Short ones and long ones are looked for, in runs of the longer
_MOST_COLUMNS, _DIRECTIONS = 3, 16
_LEAST_STAMP = 19e6  # a date written as 20240131, or seconds since 1970


class Order(NamedTuple):
    column: Column | None  # None for the file's own order
    times: np.ndarray
    probe: Probe
    rows: np.ndarray  # the probe's


def find(
    dataset: Dataset, roles: Roles, labels: np.ndarray, present: np.ndarray, groups: np.ndarray | None
) -> Order | None:
    """None of the `present` rows may be a copy of another. Rows of one of the `groups` make no streak."""
    if len(present) < _LEAST_ROWS:
        return None
    if isinstance(dataset, TableDataset):
        columns = _time_columns(dataset, roles, present, groups is not None)
        for column, times, is_sure in islice(columns, _MOST_COLUMNS):
            shuffled = np.random.default_rng(0).permutation(present)  # the file's order must not break ties
            rows = _in_runs(shuffled[np.argsort(times[shuffled], kind="stable")])
            probe = Probe.of(dataset, roles.without(column.name), labels, rows)
            if (
                probe
                and _errors_streak(probe.residuals, None if groups is None else groups[rows])
                and (is_sure or probe.shows(Split(times=times[rows])))
            ):
                return Order(column, times, probe, rows)
    if groups is not None:
        present = np.sort(present[np.unique(groups[present], return_index=True)[1]])
    return _of_file(dataset, roles, labels, present) if len(present) >= _LEAST_ROWS else None


def with_late_classes_early(times: np.ndarray, labels: np.ndarray, present: np.ndarray) -> np.ndarray:
    """A model must have seen every class. So the first half of one that begins late is never held out."""
    ordered, moved = present[np.argsort(times[present], kind="stable")], times.copy()
    for code in np.setdiff1d(labels[present], labels[ordered[: len(ordered) // 2]]):
        own = ordered[labels[ordered] == code]
        moved[own[: (len(own) + 1) // 2]] = -np.inf
    return moved


def _time_columns(
    table: TableDataset, roles: Roles, present: np.ndarray, has_groups: bool
) -> Iterator[tuple[Column, np.ndarray, bool]]:
    """Dates, and numbers with a time's name. Each with its times, and whether it cannot be a duration."""
    ignored = {table.find(name) for name in roles.ignore or ()}
    for column in other_columns(table, roles):
        name, is_number = column.name, column.type == "number"
        is_date = column.type == "date" and not names.says_birth(name)
        if not (is_date or (is_number and (names.says_moment(name) or names.may_say_moment(name)))):
            continue
        times = times_of(table, column)
        own = times[present]
        moments = np.unique(own)
        if len(moments) < _LEAST_MOMENTS or column.missing > table.rows / 10:
            continue
        is_sure = is_date or moments[1] > _LEAST_STAMP or _rises(own)
        is_count = names.is_one_word(name) and identifiers.are_counted(moments[1:])
        is_even = len(moments) >= _MANY_MOMENTS and _is_even(own, moments)
        is_likely = column in ignored or (is_even and (is_count or names.says_moment(name)))
        if is_sure or (is_likely and not has_groups):  # a group's days are often counted from its own start
            yield column, times, is_sure


def _rises(times: np.ndarray) -> bool:
    return bool((times[1:] >= times[:-1]).all())


def _is_even(times: np.ndarray, moments: np.ndarray) -> bool:
    """Days have about as many rows each, where a duration has a tail."""
    return abs(np.mean(times < np.median(moments)) - 0.5) < 0.1


def _of_file(dataset: Dataset, roles: Roles, labels: np.ndarray, present: np.ndarray) -> Order | None:
    """A file may have been sorted by anything, so its order must be shown to matter."""
    own = labels[present]
    shares = np.bincount(own) / len(own)
    changes, by_chance = np.count_nonzero(np.diff(own)), (1.0 - shares @ shares) * len(own)
    if changes > by_chance - BEYOND_CHANCE * np.sqrt(by_chance):
        return None
    rows, times = _in_runs(present), np.arange(len(labels), dtype=np.float64)
    if not (probe := Probe.of(dataset, roles, labels, rows)) or _is_sorted(probe):
        return None
    residuals = probe.residuals
    if changes < 2 * np.count_nonzero(shares):  # one class follows another, each in an order of its own
        starts = np.r_[0, np.flatnonzero(np.diff(own)) + 1, len(own)]
        times[present] = np.concatenate([np.arange(size) / size for size in np.diff(starts)])
        residuals = probe.by_class(residuals)
    matters = _errors_streak(residuals) and _rows_streak(probe) and probe.shows(Split(times=times[rows]))
    return Order(None, times, probe, rows) if matters else None


def _in_runs(ordered: np.ndarray) -> np.ndarray:
    """A sample that keeps neighbours together."""
    size, length = sample_size(len(ordered)), max(_STREAKS)
    if len(ordered) < size + length:
        return ordered
    starts = np.linspace(0, len(ordered) - length, size // length).astype(int)
    return ordered[(starts[:, None] + np.arange(length)).ravel()]


def _streak(values: np.ndarray, groups: np.ndarray | None = None) -> bool:
    centred, places = values - values.mean(axis=0), np.arange(len(values))
    return any(clustering(centred, places // length, groups) > BEYOND_CHANCE for length in _STREAKS)


def _errors_streak(residuals: np.ndarray, groups: np.ndarray | None = None) -> bool:
    """In their direction, or in their size, as when a rule turns round."""
    return _streak(residuals, groups) or _streak(np.abs(residuals).sum(axis=1, keepdims=True), groups)


def _rows_streak(probe: Probe) -> bool:
    """Whether neighbours are more alike than other rows of their classes."""
    values = probe.gram if probe.features is None else probe.features
    if values.shape[1] > _DIRECTIONS:
        values = values @ np.random.default_rng(0).normal(size=(values.shape[1], _DIRECTIONS))
    return _streak(probe.by_class(values))


def _is_sorted(probe: Probe) -> bool:
    """Whether the rows, or those of each class, are in the order of a feature."""
    if probe.features is None:
        return False
    order = np.argsort(probe.labels, kind="stable")
    steps = np.diff(probe.features[order], axis=0)[np.diff(probe.labels[order]) == 0]
    varies = (probe.features != np.median(probe.features, axis=0)).mean(axis=0) > 0.03
    return bool((varies & steps.any(axis=0) & ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0))).any())
