"""Columns that all but give the label by themselves. Often they were filled in once the label was known."""

from collections.abc import Iterator

import numpy as np

from riskmin.service.data.cells.levels import Label
from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.data.features.source import Series
from riskmin.service.data.messages import show
from riskmin.solvers.core.results import Notice

_LEAST_OTHERS, _ENOUGH_OTHERS = 10, 200  # rows that are not of the commonest class
_ENOUGH_ROWS = 1000
_MOST_TAGS = 20
# Of the `_doubts` that a column leaves. Several are suspected together only if each leaves next to none.
_MOST_DOUBT, _NO_DOUBT, _MOST_TOGETHER = 0.25, 0.01, 3
_GAP = 3.0  # any other column must leave this many times as much, and at least _MOST_DOUBT / 2


def warnings(
    preprocessor: Preprocessor, series: Series, labels: np.ndarray, classes: list[Label]
) -> Iterator[Notice]:
    """The rows must be in random order. Of tags, the commonest are looked at, one by one."""
    if labels.ndim == 1:
        yield from _of_one(preprocessor, series, labels, "the label")
        return
    for code in np.argsort(-labels.sum(axis=0), kind="stable")[:_MOST_TAGS]:
        yield from _of_one(preprocessor, series, 1 * labels[:, code], f"the tag {show(classes[code])}")


def _of_one(preprocessor: Preprocessor, series: Series, labels: np.ndarray, what: str) -> Iterator[Notice]:
    others = np.cumsum(labels != np.bincount(labels).argmax())
    if others[-1] < _LEAST_OTHERS:
        return
    rows = slice(max(int(np.searchsorted(others, _ENOUGH_OTHERS)), _ENOUGH_ROWS))
    positions, owners = np.unique(series.columns, return_inverse=True)
    doubts = np.full(len(positions), np.inf)
    np.minimum.at(doubts, owners, _doubts(series.values[:, rows], series.are_levels, labels[rows]))
    order = np.argsort(doubts)
    advice = "leave it out with `ignore`" if preprocessor.inputs else "upload the matrix without it"
    for count in range(1, min(_MOST_TOGETHER + 1, len(order))):
        doubt, next_doubt = doubts[order[count - 1 : count + 1]]
        if doubt <= (_NO_DOUBT if count > 1 else _MOST_DOUBT) and next_doubt > max(
            _GAP * doubt, _MOST_DOUBT / 2
        ):
            for position in positions[order[:count]].tolist():
                yield Notice(
                    "possible_leak",
                    f"Column {show(preprocessor.source.column_name(position))} alone all but gives "
                    f"{what}, and the others do not. If it is not yet known when you predict, {advice}.",
                )
            return


def _doubts(values: np.ndarray, are_levels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """With rows sorted by each series: how often a label is not its neighbour's, as a share of chance.

    No row is judged by its own label, so an identifier, with a level for each row, tells nothing.
    """
    shares = np.bincount(labels) / len(labels)
    by_chance, unavoidable = 1.0 - shares @ shares, np.count_nonzero(shares) - 1
    values = np.where(np.isnan(values), np.inf, values)
    order = np.argsort(values)
    changes = (np.diff(labels[order]) != 0).astype(np.float32)
    for series in np.flatnonzero(are_levels):
        ordered = values[series, order[series]]
        changes[series, ordered[1:] != ordered[:-1]] = by_chance
    return np.maximum(changes.sum(axis=1) - unavoidable, 0.0) / max(
        by_chance * len(labels) - unavoidable, 1.0
    )
