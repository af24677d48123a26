"""Cells so far from the rest of their column that they alone would decide its scale and its weight."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset, MatrixDataset
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.features import batches
from riskmin.service.data.features.fences import Fences, FencesByColumn, entries_of
from riskmin.service.data.features.moments import moments
from riskmin.service.data.features.ranges import Ranges
from riskmin.service.data.matrices import Features, row_of_entry, with_rows_zeroed
from riskmin.service.data.messages import show
from riskmin.service.targets.examples import Examples
from riskmin.service.training.planning.plan import Plan
from riskmin.service.training.planning.translation import outlier_action
from riskmin.solvers.compute import threads
from riskmin.solvers.core import cases, tagging
from riskmin.solvers.core.results import Notice

_MOST_SHARE = 0.01  # of a column's values
_GAP = 4.0  # times as far from the median as any other value
_LEAST_SPREAD = 20  # other values that are not the median, or there is nothing to compare with
_MOST_OF_A_CLASS = 0.05
_MOST_COPIES = 1_000_000
_WORTH_A_WARNING = 1_000_000  # entries of a matrix. Beyond that, looking would slow a job that keeps all rows
_SHOWN = 5
_MOST_SORTED = 2**22  # values. The median of more is taken from evenly spaced ones


class Outliers(NamedTuple):
    """A column's, or those at one place in a column's vectors."""

    rows: np.ndarray
    cell: str  # the furthest one's place and value
    column: str | None  # of a table
    entry: int  # in that column's vectors, or in a matrix's rows
    others: tuple[float, float]  # the least and the greatest of the rest


def screen(plan: Plan) -> Plan:
    """With outliers pulled in or their rows left out, if they are to be, and with warnings about them."""
    spec, dataset, examples, settings, *_ = plan
    action, is_swayed = outlier_action(spec, settings), not plan.model_type.raw_columns
    is_large = isinstance(dataset, MatrixDataset) and dataset.values.size > _WORTH_A_WARNING
    is_wanted = action == "drop" or (is_swayed and (action == "clip" or (action == "auto" and not is_large)))
    if not is_wanted or isinstance(dataset, GenotypeDataset):  # where a count is 0, 1 or 2
        return plan
    if isinstance(dataset, MatrixDataset) and plan.preparation.encoder:  # whose features are not the pixels
        return plan
    dropped, pulled, warnings = np.zeros(0, np.intp), list[Outliers](), list[Notice]()
    for outliers in _found(plan):
        with_these = np.union1d(dropped, outliers.rows)
        if _tell_the_class(examples, outliers.rows) or (
            action == "drop" and _are_much_of_a_class(examples, with_these)
        ):
            outcome = "They were kept, since they matter to their class. A forest is not swayed by them."
        elif action == "drop":
            dropped, outcome = with_these, 'Such rows were left out. To keep them, set outliers to "clip".'
        elif action == "clip":
            pulled.append(outliers)
            outcome = 'Such cells are pulled in, in new rows too. To leave them, set outliers to "keep".'
        else:
            outcome = 'That may ruin the column. Correct it, or set outliers to "clip".'
        others = f", as do {len(outliers.rows) - 1} more" * (len(outliers.rows) > 1)
        warnings.append(
            Notice("outlier", f"{outliers.cell} lies far from the other values{others}. {outcome}")
        )
    if len(warnings) > _SHOWN:
        message = f"{len(warnings) - _SHOWN} more columns have such values."
        message += f" Rows left out in all: {len(dropped)}." * bool(len(dropped))
        warnings[_SHOWN:] = [Notice("outlier", message)]
    if not warnings and isinstance(dataset, MatrixDataset) and spec.scale in ("auto", "none", "global"):
        warnings += _heavy_tail(dataset)
    if pulled or len(dropped):  # so that the model's spec, which states its objective, does the same
        plan = plan._replace(
            spec=spec.model_copy(update={"outliers": action}),
            examples=examples.without(dropped) if len(dropped) else examples,
            fences=_fences(plan, pulled) if pulled else None,
        )
    return plan._replace(warnings=(*plan.warnings, *warnings))


def _numbers(plan: Plan) -> Iterator[tuple[str | None, Features]]:
    """A table's by column, as rows x entries, or a whole matrix."""
    if isinstance(plan.dataset, MatrixDataset):
        yield None, plan.dataset.values
        return
    for column in plan.columns:
        if column.type in ("number", "date", "vector"):
            yield column.name, entries_of(plan.dataset, column.name)


def _found(plan: Plan) -> Iterator[Outliers]:
    dataset, row_cases = plan.dataset, plan.examples.cases
    rows, _ = cases.copies(row_cases, max(_MOST_COPIES, 2 * dataset.rows))
    is_each_once = len(rows) == dataset.rows and row_cases.all()

    def among(name: str | None, values: Features) -> Iterator[Outliers]:
        if values.dtype == np.uint8:
            return
        if not isinstance(values, np.ndarray):  # its columns have few entries each, and mostly share a scale
            if plan.found.aside:
                values = with_rows_zeroed(values, row_cases > 0)
                assert not isinstance(values, np.ndarray)
            if len(far := _far_out(values.data)):
                assert isinstance(dataset, MatrixDataset)
                owners = np.unique(np.searchsorted(values.indptr, far, side="right") - 1)
                cell = _entry(replace(dataset, values=values), far[0])
                yield Outliers(owners, cell, None, 0, _ends_without(far, values.data, 0.0))
            return
        for entry in _suspects(values, row_cases, len(rows)):
            threads.check()
            known, series = (
                rows,
                np.ascontiguousarray(values[:, entry]) if is_each_once else values[rows, entry],
            )
            if (is_missing := np.isnan(series)).any():
                known, series = rows[~is_missing], series[~is_missing]
            if len(far := _far_out(series)):
                cell = _cell(dataset, known[far[0]], name, entry, series[far[0]])
                yield Outliers(np.unique(known[far]), cell, name, entry, _ends_without(far, series))

    columns = list(_numbers(plan))
    blocks = threads.split(len(columns), len(columns) * len(rows))
    for found in threads.each(
        lambda own: [each for column in columns[own] for each in among(*column)], blocks
    ):
        yield from found


def _ends_without(far: np.ndarray, values: np.ndarray, also: float | None = None) -> tuple[float, float]:
    is_near = np.ones(len(values), bool)
    is_near[far] = False
    start = values[is_near.argmax()] if also is None else also
    return values.min(where=is_near, initial=start), values.max(where=is_near, initial=start)


def _suspects(values: np.ndarray, row_cases: np.ndarray, count: int) -> list[int]:
    """The columns that need a closer look, as any with NaN does. All take just one pass."""
    if values.shape[1] == 1:
        return [0]
    own = _present(values, row_cases)
    _, low, high, mean, deviation, _ = moments(own, row_cases[row_cases > 0].astype(np.float64))
    is_near = np.maximum(high - mean, mean - low) <= _least_deviations(count) * deviation
    return np.flatnonzero(~is_near).tolist()


def _present(values: np.ndarray, row_cases: np.ndarray) -> batches.Batches:
    return batches.Batches.of(values, None if row_cases.all() else np.flatnonzero(row_cases))


def _cell(dataset: Dataset, row: int, name: str | None, entry: int, value: float) -> str:
    if name is None:
        return f"{dataset.place(row)}, column {entry}: {value:g}"
    assert isinstance(dataset, TableDataset)
    if dataset.column(name, "column").type == "vector":
        return f"{dataset.place(row)}, column {show(name)}, entry {entry}: {value:g}"
    written = dataset.text(name, slice(row, row + 1))[0].as_py()
    return f"{dataset.place(row)}, column {show(name)}: {written[:60]}"


def _fences(plan: Plan, pulled: list[Outliers]) -> FencesByColumn:
    """For every column: a new row's outlier may be in any, and held-out rows must stand for new ones."""
    by_column, fences, row_cases = defaultdict(list), {}, plan.examples.cases
    for outliers in pulled:
        by_column[outliers.column].append(outliers)
    for name, values in _numbers(plan):
        low, high = np.zeros((2, 1))
        if isinstance(values, np.ndarray):
            low, high, _ = Ranges.of_columns(_present(values, row_cases)).to_array()
        for outliers in by_column[name]:
            low[outliers.entry], high[outliers.entry] = outliers.others
        fences[name] = Fences.around(low, high, values.dtype)
    return fences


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
    size = max(-low, high) or 1.0
    mean = sum(batch.sum() for batch in _scaled(values, size)) / count
    deviation = np.sqrt(sum(np.square(batch - mean).sum() for batch in _scaled(values, size)) / count)
    if not max(high / size - mean, mean - low / size) > _least_deviations(count) * deviation:
        return none
    median = np.median(
        np.divide(values[:: 1 + count // _MOST_SORTED], size, dtype=np.float64), overwrite_input=True
    )

    def distances() -> Iterator[np.ndarray]:
        return (np.abs(batch - median) for batch in _scaled(values, size))

    furthest, squares, moved = _largest(distances(), _most_outliers(count) + 1)
    gaps = np.flatnonzero((furthest[:-1] > _GAP * furthest[1:])[: max(moved - _LEAST_SPREAD, 0)])
    if not len(gaps) or 2 * np.square(furthest[: gaps[-1] + 1]).sum() <= squares:
        return none
    far = _reaching(distances(), furthest[gaps[-1]])
    return far[np.argsort(-np.abs(np.divide(values[far], size, dtype=np.float64) - median), kind="stable")]


def _scaled(values: np.ndarray, size: float) -> Iterator[np.ndarray]:
    """In batches, and divided by the largest `size` among them, so that no square overflows."""
    for own in threads.chunks(len(values), max(batches.ENTRIES, _most_outliers(len(values)))):
        threads.check()
        yield np.divide(values[own], size, dtype=np.float64)


def _largest(sizes: Iterator[np.ndarray], count: int) -> tuple[np.ndarray, float, int]:
    """So many of them, in falling order. Also the sum of all their squares, and how many are not 0."""
    largest, squares, nonzeros = np.zeros(count), 0.0, 0
    for batch in sizes:
        squares, nonzeros = squares + np.square(batch).sum(), nonzeros + int(np.count_nonzero(batch))
        largest = np.partition(np.r_[largest, batch[batch > largest[0]]], -count)[-count:]  # the least first
    return np.sort(largest)[::-1], squares, nonzeros


def _reaching(sizes: Iterator[np.ndarray], least: float) -> np.ndarray:
    """The positions of those that are at least so large."""
    found, start = [], 0
    for batch in sizes:
        found.append(start + np.flatnonzero(batch >= least))
        start += len(batch)
    return np.concatenate(found)


def _most_outliers(count: int) -> int:
    return max(1, int(_MOST_SHARE * count))


def _least_deviations(count: int) -> float:
    """How far out the furthest of a column's outliers must be. It spares most columns a closer look."""
    return 0.6 * np.sqrt(count / _most_outliers(count))


def _by_class(examples: Examples, rows: np.ndarray | slice) -> np.ndarray:
    return tagging.totals(examples.labels[rows], examples.cases[rows], len(examples.classes))


def _tell_the_class(examples: Examples, rows: np.ndarray) -> bool:
    """Whether so many are of one class that it is hardly chance."""
    shares, own = _by_class(examples, slice(None)) / examples.cases.sum(), _by_class(examples, rows)
    of_so_many_or_more = special.betainc(np.maximum(own, 1), examples.cases[rows].sum() - own + 1, shares)
    return bool(((own >= 3) & (of_so_many_or_more < 0.01)).any())


def _are_much_of_a_class(examples: Examples, rows: np.ndarray) -> bool:
    return bool((_by_class(examples, rows) > _MOST_OF_A_CLASS * _by_class(examples, slice(None))).any())


def _heavy_tail(matrix: MatrixDataset) -> Iterator[Notice]:
    if isinstance(matrix.values, np.ndarray) or (few := matrix.values.size // 1000) < 1:
        return
    entries = matrix.values.data
    size = max(float(entries.max()), -float(entries.min()))
    largest, squares, _ = _largest(map(np.abs, _scaled(entries, size)), few)
    if largest @ largest > 0.75 * squares:
        position = _reaching(map(np.abs, _scaled(entries, size)), 1.0)[0]
        yield Notice(
            "outlier",
            f"{_entry(matrix, position)} is the largest of a few entries that dwarf all "
            "others, which makes a model worse. Train on their logarithms, or set scale to unit_rows.",
        )
