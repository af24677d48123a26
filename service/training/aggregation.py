"""Noticing a table whose weights count cases, where the spec does not say so."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from service.data.messages import show
from service.data.table_dataset import Column, TableDataset
from service.training.plan import Plan
from solvers.compute import threads
from solvers.core.results import Notice

_COUNT_NAME = re.compile(r"(?i)(^|[\W_])(n|counts?|freq|frequency|cases)($|[\W_])")


def warnings(plan: Plan) -> Iterator[Notice]:
    spec, table = plan.spec, plan.dataset
    if spec.weight is None or spec.weight_counts or not isinstance(table, TableDataset):
        return
    weights = table.numbers(spec.weight)
    if (
        weights.max() > 1
        and not (weights % 1).any()
        and (_COUNT_NAME.search(spec.weight) or _is_tally(plan, table))
    ):
        yield Notice(
            "weights_look_like_counts",
            f"Column {show(spec.weight)} seems to count cases. If it does, set weight_counts to true. "
            "Otherwise validation and a forest's samples keep each row whole, which misleads here.",
        )


def _is_tally(plan: Plan, table: TableDataset) -> bool:
    """Whether equal features come again with other labels, and never with the same."""
    # One column after another splits the groups of equal rows. A row that is left alone no longer matters.
    rows, groups = np.arange(table.rows), np.zeros(table.rows, np.int64)
    for column in plan.columns:
        for entry in range(table.length(column)):
            threads.check()
            groups = _split(groups, _cells(table, column, entry, rows))
            has_twin = np.bincount(groups)[groups] > 1
            rows, groups = rows[has_twin], groups[has_twin]
            if not len(rows):
                return False
    return int(_split(groups, pa.array(plan.examples.labels[rows])).max()) + 1 == len(rows)


def _cells(table: TableDataset, column: Column, entry: int, rows: np.ndarray) -> pa.Array:
    if column.type == "vector":
        return pa.array(table.vectors(column.name)[rows, entry], from_pandas=True)
    if column.type == "number":
        return pa.array(table.numbers(column.name, rows), from_pandas=True)
    return table.text(column.name, rows)


def _split(groups: np.ndarray, cells: pa.Array) -> np.ndarray:
    """Numbers from 0, which two rows share if they share both their group and their cell."""
    coded = cells.dictionary_encode(null_encoding="encode")
    pairs = pa.array(groups * len(coded.dictionary) + coded.indices.to_numpy())
    return pairs.dictionary_encode().indices.to_numpy().astype(np.int64)
