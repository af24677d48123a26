"""Held-out rows that come after those that their model is trained on."""

from itertools import pairwise

import numpy as np

from service.data.dataset import Dataset
from service.data.examples import Examples
from service.data.messages import show, show_all
from service.data.table_dataset import TableDataset
from service.errors import InvalidInput
from service.training.folds import Folds, Held
from solvers.core.results import Notice


def times_in(dataset: Dataset, name: str) -> np.ndarray:
    if not isinstance(dataset, TableDataset):
        raise InvalidInput("unknown_column", "validation.time: a matrix has no named columns.")
    column = dataset.column(name, "validation.time")
    if column.type not in ("number", "date"):
        raise InvalidInput(
            "bad_validation",
            f"validation.time: column {show(name)} must hold dates or numbers, and is a {column.type}.",
        )
    times = dataset.numbers(name) if column.type == "number" else dataset.days(name, None, None)
    if missing := np.count_nonzero(np.isnan(times)):
        raise InvalidInput("bad_validation", f"validation.time: {missing} rows have no {show(name)}.")
    return times


def in_time(examples: Examples, times: np.ndarray, count: int | None, fraction: float) -> Folds:
    """Hold out the latest `fraction` of the cases, or else all but the first of `count` + 1 even spans."""
    cases = examples.cases
    present = np.flatnonzero(cases)
    moments, places = np.unique(times[present], return_inverse=True)
    if len(moments) <= (count or 1):
        raise InvalidInput(
            "bad_validation",
            f"validation.time: there are only {len(moments)} different times, which is too few.",
        )
    # Rows of one moment stay together, so a span begins at the moment that is nearest to its share.
    before = np.bincount(places, cases[present]).cumsum()[:-1] / cases.sum()
    shares = np.arange(1, count + 1) / (count + 1) if count else [1.0 - fraction]
    starts = sorted({1 + int(np.abs(before - share).argmin()) for share in shares})

    firsts = np.full(len(examples.classes), len(moments))
    np.minimum.at(firsts, examples.labels[present], places)
    usable = [start for start in starts if start > firsts.max()]  # every fit needs every class
    late = show_all([examples.classes[code] for code in np.flatnonzero(firsts >= starts[0])])
    if not usable:
        raise InvalidInput(
            "bad_validation",
            f"validation.time: no row before the held-out ones has the label {late}. Hold out a smaller "
            "`fraction`.",
        )
    spans = (
        present[(start <= places) & (places < stop)] for start, stop in pairwise([*usable, len(moments)])
    )
    message = (
        f"The earliest rows lack the label {late}, so only the last {len(usable)} of the folds are used."
    )
    warnings = [Notice("rare_class", message)] if len(usable) < len(starts) else []
    return Folds([Held(rows, cases[rows]) for rows in spans], warnings, None, times)
