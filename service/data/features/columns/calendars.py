"""A date's weekday, hour and month, as features after its own. They go by the time as it was written."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from riskmin.service.data.cells.dates import offsets
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.features.columns.date import Dates
from riskmin.service.data.features.columns.group import NO_LEVEL, Block, Mixed, OneHot
from riskmin.service.data.features.instances import as_strings
from riskmin.service.data.features.parts import ColumnPart
from riskmin.service.data.features.source import Calendar, Part, Preparation, Training
from riskmin.service.data.matrices import Rows
from riskmin.solvers.core.results import Notice
from riskmin.solvers.graph.features import GraphBlock
from riskmin.solvers.graph.values import Value, op

LEVELS: dict[Part, list[str]] = {
    "weekday": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split(),  # noqa: SIM905
    "hour": [f"hour {hour:02}" for hour in range(24)],
    "month": "January February March April May June July August September October November December".split(),  # noqa: SIM905
}
# Hours count from 1 March of the year -400, so that none is negative. A float's rounding is made up for.
_HOURS_TO_1970 = 24 * 865_565 + 1e-7
_LEAST_CYCLES, _LEAST_ROWS = 2, 5  # for each level


def calendar_of(dataset: TableDataset, name: str) -> Calendar | None:
    """The parts that a date column goes through often enough. All folds share it, since it needs no label."""
    days, ahead = dataset.days(name, None, None), offsets(dataset.written(name))
    is_known = ~np.isnan(days)
    hours, parts = np.unique(_hours(days[is_known], ahead[is_known])), []
    for part, levels in LEVELS.items():
        periods = np.unique(_periods(hours, part))
        seen = len(np.unique(periods % len(levels)))
        is_enough = len(periods) >= _LEAST_CYCLES * seen and is_known.sum() >= _LEAST_ROWS * seen
        # Dates that are all a month apart have weekdays only by chance.
        if seen > 1 and is_enough and np.diff(periods).min() < len(levels):
            parts.append(part)
    distinct, counts = np.unique(ahead[is_known], return_counts=True)
    return Calendar(parts, int(distinct[counts.argmax()])) if parts else None


def _hours(days: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    return (24 * np.nan_to_num(days) + (ahead / 60 + _HOURS_TO_1970)).astype(np.int64)


def _periods(hours: Any, part: Part) -> Any:
    """Whole hours, days from a Monday, or months from a January. Of an array, or in a graph."""
    if part != "month":
        return hours if part == "hour" else hours // 24 + 2
    # Neri and Schneider, 2023, since ONNX has no calendar.
    quarter_days = hours // 24 * 4 + 3
    in_century = quarter_days % 146_097 // 4 * 4 + 3
    years = quarter_days // 146_097 * 100 + in_century // 1461
    return years * 12 + (in_century % 1461 // 4 * 5 + 2) // 153 + 2


class _Placed(NamedTuple):
    column: int
    part: Part
    features: np.ndarray  # in the group: one for each level, or one that holds the level's position


class Calendars(Dates):
    """Values are the days, and below them the minutes by which each was written ahead of UTC."""

    @classmethod
    def size(cls, dataset: TableDataset, column: Column, wanted: Preparation) -> tuple[int, int, float]:
        width, entries, work = super().size(dataset, column, wanted)
        calendar = dict(wanted.calendars).get(column.name)
        parts = calendar.parts if calendar else ()
        width += sum(len(LEVELS[part]) if wanted.one_hot else 1 for part in parts)
        return width, entries * (1 + len(parts)), work * (1 + len(parts))

    def learn(self, training: Training) -> Self:
        found, one_hot = training.wanted.calendars, training.wanted.one_hot
        calendars = {name: replace(calendar, one_hot=one_hot) for name, calendar in found}
        inputs = self._dates.learn(training).inputs
        return replace(self, inputs=[replace(each, calendar=calendars.get(each.name)) for each in inputs])

    def read_dataset(self, dataset: TableDataset, rows: Rows, warnings: list[Notice]) -> np.ndarray:
        ahead = [offsets(dataset.written(column.name, rows)) for column in self.inputs]
        return np.stack([self._dates.read_dataset(dataset, rows, warnings), np.column_stack(ahead)])

    def read_instances(self, rows: list[list[Any]], warnings: list[Notice]) -> np.ndarray:
        days = self._dates.read_instances(rows, warnings)
        ahead = [
            offsets(as_strings([row[at] for row in rows], column.name, self.conventions.missing_values))
            for at, column in enumerate(self.inputs)
        ]
        return np.stack([days, np.column_stack(ahead)])

    def series(self, dataset: TableDataset, rows: Rows) -> np.ndarray:
        return self._dates.series(dataset, rows)

    def series_of_instances(self, rows: list[list[Any]]) -> np.ndarray:
        return self._dates.series_of_instances(rows)

    def encode(self, values: np.ndarray) -> Block:  # type: ignore[override]
        days, ahead = values
        blocks: Mixed = [(self._own, self._dates.encode(days))]
        hours, is_missing = _hours(days, ahead), np.isnan(days)
        for at, part, features in self._placed:
            codes = _periods(hours[:, [at]], part) % len(LEVELS[part])
            codes = np.where(is_missing[:, [at]], NO_LEVEL if len(features) > 1 else np.nan, codes)
            blocks.append((features[:1], OneHot(codes) if len(features) > 1 else codes))
        return blocks if self._placed else blocks[0][1]

    def to_onnx(self, cells: list[Value]) -> list[GraphBlock]:
        blocks = [each._replace(features=self._own[each.features]) for each in self._dates.to_onnx(cells)]
        for at, part, features in self._placed:
            is_missing, start = op("IsNaN", cells[at]), self.inputs[at].offset / 60 + _HOURS_TO_1970
            hours = (op("Where", is_missing, 0.0, cells[at]) * 24.0 + start).cast(np.int64)
            codes = _periods(hours, part) % len(LEVELS[part])
            blocks.append(
                GraphBlock(features, op("Not", is_missing).cast(np.float64), codes)
                if len(features) > 1
                else GraphBlock(features, op("Where", is_missing, np.nan, codes.cast(np.float64)))
            )
        return blocks

    def feature_levels(self, column: int, features: np.ndarray) -> pa.Array:
        own = super().feature_levels(column, np.arange(self._dates.widths[column])).to_pylist()
        names = own + [name for _, of_part in self._parts(column) for name in of_part]
        return pa.array(names, pa.large_string()).take(features)

    def parts(self, column: int) -> list[ColumnPart]:
        parts = self._dates.parts(column)
        for part, names in self._parts(column):
            first, one_hot = parts[-1].features.stop, len(names) > 1
            fill = NO_LEVEL if one_hot else np.nan
            parts.append(ColumnPart(part, first, len(names), fill, LEVELS[part], one_hot))
        return parts

    def _parts(self, column: int) -> Iterator[tuple[Part, list[str]]]:
        """Each with its features' names."""
        if calendar := self.inputs[column].calendar:
            yield from ((part, LEVELS[part] if calendar.one_hot else [str(part)]) for part in calendar.parts)

    @property
    def widths(self) -> list[int]:
        more = (sum(len(names) for _, names in self._parts(at)) for at in range(len(self.inputs)))
        return [own + each for own, each in zip(self._dates.widths, more, strict=True)]

    @cached_property
    def fill(self) -> np.ndarray:
        fill = np.zeros(sum(self.widths))
        fill[[each.features[0] for each in self._placed if len(each.features) == 1]] = np.nan
        fill[self._own] = self._dates.fill
        return fill

    @cached_property
    def flags(self) -> np.ndarray:
        """Like a flag, a calendar is not scaled."""
        return np.delete(np.arange(sum(self.widths)), np.delete(self._own, self._dates.flags))

    @cached_property
    def _dates(self) -> Dates:
        return Dates(self.inputs, self.positions, self.conventions)

    @cached_property
    def _own(self) -> np.ndarray:
        """Where the features of `_dates` stand."""
        firsts = np.cumsum(self.widths) - self.widths
        return np.concatenate(
            [first + np.arange(own) for first, own in zip(firsts, self._dates.widths, strict=True)]
        )

    @cached_property
    def _placed(self) -> list[_Placed]:
        placed, end = [], 0
        for at, own in enumerate(self._dates.widths):
            end += own
            for part, names in self._parts(at):
                placed.append(_Placed(at, part, end + np.arange(len(names))))
                end += len(names)
        return placed
