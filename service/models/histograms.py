"""How series are spread over a few bins, and how far new rows have moved from that."""

from typing import NamedTuple, Self

import numpy as np

from riskmin.service.data.features.source import Series
from riskmin.solvers.core import checks

QUANTILES = 10
MARKS = 19
BINS = MARKS + 2  # the last is for missing cells
_LEAST_SHARE = 1e-4  # an empty bin counts as this, or its logarithm would be infinite


class Histograms(NamedTuple):
    """All by series."""

    columns: np.ndarray  # as in `Series`
    marks: np.ndarray  # ascending: a number's deciles, or the commonest levels; then infinity
    shares: np.ndarray  # of the cases, by bin

    @classmethod
    def of(cls, series: Series, are_exact: bool = True) -> Self:
        """Each row is one case. Scores are not exact: another fit would not give the very same."""
        values, columns, are_levels, _ = series
        marks, known = np.full((len(values), MARKS), np.inf), np.count_nonzero(~np.isnan(values), axis=1)
        places = np.maximum(known[:, None] - 1, 0) * np.arange(1, QUANTILES) // QUANTILES
        deciles = np.take_along_axis(np.sort(values), places, axis=1)
        # A value that is several deciles gets a bin of its own, or a move to below it would not show.
        is_repeated = np.c_[deciles[:, :-1] == deciles[:, 1:], np.zeros(len(values), bool)]
        marks[:, : QUANTILES - 1] = np.where(is_repeated & are_exact, np.nextafter(deciles, -np.inf), deciles)
        for at in np.flatnonzero(are_levels):
            is_known = values[at] >= 0
            counts = np.bincount(values[at, is_known].astype(np.intp))
            commonest = np.sort(np.argsort(-counts, kind="stable")[: min(MARKS, np.count_nonzero(counts))])
            marks[at] = np.r_[commonest, np.full(MARKS - len(commonest), np.inf)]
        return cls(columns, marks, totals(marks, series, np.ones(values.shape[1])) / values.shape[1])

    def check(self, series: int) -> None:
        checks.typed("marks", self.marks, (series, MARKS), np.float64)
        checks.numbers("shares", self.shares, (series, BINS), 0, 2)


def totals(marks: np.ndarray, series: Series, cases: np.ndarray) -> np.ndarray:
    """The cases in each bin."""
    return counted(binned(marks, series), cases)


def binned(marks: np.ndarray, series: Series) -> np.ndarray:
    """Series x rows. A bin of numbers ends at its mark. Levels without a mark share one bin."""
    values, _, are_levels, _ = series
    bins = np.zeros(values.shape, np.uint8)
    for mark in marks.T[: QUANTILES - 1]:
        bins += values > mark[:, None]
    for at in np.flatnonzero(are_levels):
        places = np.searchsorted(marks[at], values[at])
        bins[at] = np.where(marks[at].take(places, mode="clip") == values[at], places, MARKS)
    bins[np.isnan(values)] = BINS - 1
    return bins


def counted(bins: np.ndarray, cases: np.ndarray) -> np.ndarray:
    weights = cases.astype(np.float64) if np.ptp(cases) else None
    counts = np.array([np.bincount(own, weights, BINS) for own in bins], np.float64)
    return counts if weights is not None else counts * cases[0]


def stability(shares: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each series' population stability index, for new rows with these `totals`."""
    old, new = (np.maximum(each, _LEAST_SHARE) for each in (shares, counts / counts[0].sum()))
    return np.sum((new - old) * np.log(new / old), axis=1)
