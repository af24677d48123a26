"""Encoding a long table in parallel batches, each of which is written straight to its place in the result.

All at once, every step would make a copy of the result's size, and new memory costs more than the arithmetic.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.features.batches import listed
from riskmin.service.data.features.columns.group import Block, OneHot
from riskmin.service.data.features.columns.numeric import Numeric
from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.data.features.table import TableFeatures
from riskmin.service.data.matrices import Features, csr, with_rows_zeroed
from riskmin.solvers.compute import threads
from riskmin.solvers.core.results import Notice, merged

_CELLS = 2**18  # of a batch, so that it stays in the cache
_LEAST_ROWS = 2**12  # likewise, so that a column's few calls are worth making


def is_long(preprocessor: Preprocessor, rows: int) -> bool:
    """Whether so many rows are encoded in batches."""
    source = preprocessor.source
    return (
        isinstance(source, TableFeatures) and not preprocessor.reads_text and rows >= 2 * _batch_rows(source)
    )


def encode(
    preprocessor: Preprocessor,
    dataset: Dataset,
    rows: np.ndarray | None = None,
    kept: np.ndarray | None = None,
) -> tuple[Features, list[Notice]]:
    """As `Preprocessor.encode` does, for any dataset. Of these rows, only the `kept` have entries."""
    source, chosen = preprocessor.source, listed(rows, dataset.rows)
    if not is_long(preprocessor, len(chosen)):
        features, warnings = preprocessor.encode(dataset, rows)
        return features if kept is None else with_rows_zeroed(features, kept), warnings
    assert isinstance(source, TableFeatures)
    table, warnings, of_batches = source.as_read(dataset), list[Notice](), list[Notice]()
    # Levels are looked up once for all the rows.
    codes = {
        group: group.read_dataset(table, rows, warnings)
        for group in source.groups
        if not isinstance(group, Numeric)
    }

    def read(own: slice) -> list[Any]:
        some = own if rows is None else rows[own]
        return [
            codes[group][own] if group in codes else group.read_dataset(table, some, of_batches)
            for group in source.groups
        ]

    def encoded(own: slice) -> Features:
        features, doubts = preprocessor.finished(
            source.encode(read(own)), [], lambda row: dataset.place(chosen[own][row])
        )
        of_batches.extend(doubts)
        return features if kept is None else with_rows_zeroed(features, kept[own])

    count = len(chosen) // _batch_rows(source)
    batches = [slice(len(chosen) * at // count, len(chosen) * (at + 1) // count) for at in range(count)]
    blocks = [group.encode(own) for group, own in zip(source.groups, read(slice(0, 1)), strict=True)]
    room = sum(map(_slots, blocks)) * (np.ones(len(chosen), bool) if kept is None else kept)
    features = _stacked(encoded, batches, room)
    # A warning may count rows, or name the first. That is too rare to be worth joining them.
    return features, preprocessor.encode(dataset, rows)[1] if of_batches else merged(warnings)


def _batch_rows(source: TableFeatures) -> int:
    return max(_CELLS // sum(column.length for column in source.inputs), _LEAST_ROWS)


def _slots(block: Block) -> int:
    """The most entries that one of its rows has."""
    if isinstance(block, list):
        return sum(_slots(each) for _, each in block)
    return (block.codes if isinstance(block, OneHot) else block).shape[1]


def _stacked(make: Callable[[slice], Features], batches: list[slice], room: np.ndarray) -> Features:
    """A sparse row has at most as many entries as it has `room`."""
    first = make(batches[0])
    if isinstance(first, np.ndarray):
        dense = np.empty((len(room), first.shape[1]), first.dtype)
        threads.each(lambda own: np.copyto(dense[own], make(own) if own.start else first), batches)
        return dense
    places, counts = np.r_[0, room.cumsum()], np.zeros(len(room) + 1, np.int64)
    data, indices = np.empty(places[-1], first.dtype), np.empty(places[-1], first.indices.dtype)

    def write(own: slice) -> None:
        batch = make(own) if own.start else first
        entries = slice(places[own.start], places[own.start] + batch.nnz)
        data[entries], indices[entries], counts[1:][own] = batch.data, batch.indices, np.diff(batch.indptr)

    threads.each(write, batches)
    starts = counts.cumsum()
    for own in batches:  # a level that training never saw leaves a gap
        if gap := places[own.start] - starts[own.start]:
            for each in (data, indices):
                each[starts[own.start] : starts[own.stop]] = each[places[own.start] : starts[own.stop] + gap]
    return csr(data[: starts[-1]], indices[: starts[-1]], starts, first.shape[1])
