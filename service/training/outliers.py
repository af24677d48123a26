"""Cells so far from the rest of their column that they alone would decide its scale and its weight."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from service.data.examples import Examples
from service.data.features import batches
from service.data.features.moments import moments
from service.data.matrices import row_of_entry
from service.data.matrix_dataset import GenotypeDataset, MatrixDataset
from service.data.messages import show
from service.data.table_dataset import TableDataset
from service.training.plan import Plan
from solvers.compute import threads
from solvers.core import cases
from solvers.core.results import Notice
from solvers.families.registry import FAMILIES

_MOST_SHARE = 0.01  # of a column's values
_GAP = 4.0  # times as far from the median as any other value
_LEAST_SPREAD = 20  # other values that are not the median, or there is nothing to compare with
_MOST_OF_A_CLASS = 0.05
_MOST_COPIES = 1_000_000
_WORTH_A_WARNING = 1_000_000  # entries of a matrix. Beyond that, looking would slow a job that keeps all rows
_SHOWN = 5
_MOST_SORTED = 2**22  # values. The median of more is taken from evenly spaced ones
_OCTAVES = 1077  # that float64 has, from 2 down


class Strays(NamedTuple):
    """One column's, the furthest first."""

    rows: np.ndarray
    cell: str  # the first one's place and value


class Screening(NamedTuple):
    dropped: np.ndarray  # rows
    warnings: list[Notice]


def screen(plan: Plan) -> Screening:
    spec, dataset, examples, settings, *_ = plan
    drops = spec.outliers == "drop" or (spec.outliers == "auto" and _drops_by_default(plan))
    is_large = isinstance(dataset, MatrixDataset) and dataset.values.size > _WORTH_A_WARNING
    dropped, warnings = np.zeros(0, np.intp), list[Notice]()
    if isinstance(dataset, GenotypeDataset):  # a count is 0, 1 or 2
        return Screening(dropped, warnings)
    if not drops and (spec.outliers == "keep" or is_large or FAMILIES[settings.family].raw_columns):
        return Screening(dropped, warnings)
    rows, _ = cases.copies(examples.cases, max(_MOST_COPIES, 2 * dataset.rows))
    found = (
        _in_table(plan, dataset, rows)
        if isinstance(dataset, TableDataset)
        else _in_matrix(dataset, examples, rows)
    )
    for strays in found:
        with_these = np.union1d(dropped, strays.rows)
        others = f", as do {len(strays.rows) - 1} more" * (len(strays.rows) > 1)
        if not _can_spare(examples, strays.rows, with_these):
            outcome = "All rows were kept, since these matter to their class. A forest is not swayed by them."
        elif drops:
            dropped, outcome = (
                with_these,
                'Such rows were left out. To train on them, set outliers to "keep".',
            )
        else:
            outcome = 'That may ruin the column. Correct it, or set outliers to "drop".'
        warnings.append(Notice("outlier", f"{strays.cell} lies far from the other values{others}. {outcome}"))
    if len(warnings) > _SHOWN:
        message = (
            f"{len(warnings) - _SHOWN} more columns have such values. Rows left out in all: {len(dropped)}."
        )
        warnings[_SHOWN:] = [Notice("outlier", message)]
    if not warnings and isinstance(dataset, MatrixDataset) and spec.scale in ("auto", "none", "global"):
        warnings += _heavy_tail(dataset)
    return Screening(dropped, warnings)


def _drops_by_default(plan: Plan) -> bool:
    """A spec that says how much to regularise has stated its objective, and gets the optimum of that."""
    states_objective = plan.settings.strengths or plan.spec.penalty == "none"
    return not (states_objective or plan.settings.image or FAMILIES[plan.settings.family].raw_columns)


def _in_table(plan: Plan, table: TableDataset, rows: np.ndarray) -> Iterator[Strays]:
    for column in plan.columns:
        if column.type in ("number", "date"):
            threads.check()
            values = (
                table.numbers(column.name) if column.type == "number" else table.days(column.name, None, None)
            )
            known = rows[~np.isnan(values[rows])] if column.missing else rows
            if len(far := _far_out(values[known])):
                row = known[far[0]]
                cell = table.text(column.name, slice(row, row + 1))[0].as_py()
                yield Strays(
                    np.unique(known[far]), f"{table.place(row)}, column {show(column.name)}: {cell[:60]}"
                )


def _in_matrix(matrix: MatrixDataset, examples: Examples, rows: np.ndarray) -> Iterator[Strays]:
    values = matrix.values
    if values.dtype == np.uint8:
        return
    if not isinstance(values, np.ndarray):  # its columns have too few entries each, and mostly share a scale
        if len(far := _far_out(values.data)):
            owners = np.searchsorted(values.indptr, far, side="right") - 1
            yield Strays(np.unique(owners), _entry(matrix, far[0]))
        return
    present = np.flatnonzero(row_cases := examples.cases)
    own = batches.Batches.of(values, None if len(present) == matrix.rows else present)
    _, low, high, mean, deviation, _ = moments(own, row_cases[present].astype(np.float64))
    reach = np.maximum(high - mean, mean - low)
    for column in np.flatnonzero(reach > _least_deviations(len(rows)) * deviation):
        threads.check()
        if len(far := rows[_far_out(values[rows, column])]):
            yield Strays(
                np.unique(far), f"{matrix.place(far[0])}, column {column}: {values[far[0], column]:g}"
            )


def _entry(matrix: MatrixDataset, position: int) -> str:
    values = matrix.values
    assert not isinstance(values, np.ndarray)
    row = row_of_entry(values.indptr, position)
    return f"{matrix.place(row)}, column {values.indices[position]}: {values.data[position]:g}"


def _far_out(values: np.ndarray) -> np.ndarray:
    """The positions of the few values that lie beyond a wide gap and make up most of the variance."""
    none, count = np.zeros(0, np.intp), len(values)
    if count <= _LEAST_SPREAD:
        return none
    low, high = float(values.min()), float(values.max())
    size, parts = max(-low, high) or 1.0, threads.chunks(count, batches.ENTRIES)

    def scaled(part: slice) -> np.ndarray:
        """So that no square overflows."""
        threads.check()
        return np.divide(values[part], size, dtype=np.float64)

    mean = sum(scaled(part).sum() for part in parts) / count
    deviation = np.sqrt(sum(np.square(scaled(part) - mean).sum() for part in parts) / count)
    if not max(high / size - mean, mean - low / size) > _least_deviations(count) * deviation:
        return none
    median = np.median(scaled(slice(None, None, 1 + count // _MOST_SORTED)), overwrite_input=True)
    if (least := _beyond_gap((np.abs(scaled(part) - median) for part in parts), _most_strays(count))) is None:
        return none
    far = np.concatenate(
        [part.start + np.flatnonzero(np.abs(scaled(part) - median) >= least) for part in parts]
    )
    return far[np.argsort(-np.abs(np.divide(values[far], size, dtype=np.float64) - median), kind="stable")]


def _beyond_gap(parts: Iterator[np.ndarray], most: int) -> float | None:
    """The least distance of the strays, if there are any. No distance may be over 2.

    A gap is wider than a factor of 2, so it lies between octaves. That spares sorting the distances.
    """
    counts, squares = np.zeros(_OCTAVES, np.int64), np.zeros(_OCTAVES)
    least, greatest = np.full(_OCTAVES, np.inf), np.zeros(_OCTAVES)
    for distances in parts:
        distances = distances[distances > 0]
        octaves = 2 - np.frexp(distances)[1].astype(np.intp)  # the furthest first
        counts += np.bincount(octaves, minlength=_OCTAVES)
        squares += np.bincount(octaves, distances**2, _OCTAVES)
        np.minimum.at(least, octaves, distances)
        np.maximum.at(greatest, octaves, distances)
    held = np.flatnonzero(counts)
    beyond, squares = counts[held].cumsum()[:-1], squares[held].cumsum()
    are_few = (beyond <= most) & (counts.sum() - beyond >= _LEAST_SPREAD)
    gaps = np.flatnonzero(are_few & (least[held[:-1]] > _GAP * greatest[held[1:]]))
    return float(least[held[gaps[-1]]]) if len(gaps) and 2 * squares[gaps[-1]] > squares[-1] else None


def _most_strays(count: int) -> int:
    return max(1, int(_MOST_SHARE * count))


def _least_deviations(count: int) -> float:
    """How far out the furthest of a column's strays must be. It spares most columns a closer look."""
    return 0.6 * np.sqrt(count / _most_strays(count))


def _can_spare(examples: Examples, strays: np.ndarray, dropped: np.ndarray) -> bool:
    """Not if they are much of a class, nor if so many are of one class that it is hardly chance."""

    def by_class(rows: np.ndarray | slice) -> np.ndarray:
        return np.bincount(examples.labels[rows], examples.cases[rows], len(examples.classes))

    totals, own = by_class(slice(None)), by_class(strays)
    chances = special.betainc(
        np.maximum(own, 1), own.sum() - own + 1, totals / totals.sum()
    )  # of so many or more
    tell_the_class = ((own >= 3) & (chances < 0.01)).any()
    return not tell_the_class and bool((by_class(dropped) <= _MOST_OF_A_CLASS * totals).all())


def _heavy_tail(matrix: MatrixDataset) -> Iterator[Notice]:
    if isinstance(matrix.values, np.ndarray) or (few := matrix.values.size // 1000) < 1:
        return
    entries = matrix.values.data
    size, total, largest = max(float(entries.max()), -float(entries.min())), 0.0, np.zeros(few)
    parts = threads.chunks(len(entries), batches.ENTRIES)
    for part in parts:
        threads.check()
        squares = np.square(np.divide(entries[part], size, dtype=np.float64))
        total += squares.sum()
        largest = np.partition(np.r_[largest, squares[squares > largest[0]]], -few)[-few:]  # the least first
    if largest.sum() > 0.75 * total:
        found = (part.start + at for part in parts for at in np.flatnonzero(np.abs(entries[part]) == size))
        yield Notice(
            "outlier",
            f"{_entry(matrix, next(found))} is the largest of a few entries that dwarf all "
            "others, which makes a model worse. Train on their logarithms, or set scale to unit_rows.",
        )
