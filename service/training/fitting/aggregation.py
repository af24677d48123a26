"""Noticing a table whose weights count cases, where the spec does not say so."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.roles import feature_columns
from riskmin.service.data.datasets.table_dataset import Column, TableDataset
from riskmin.service.data.messages import show
from riskmin.service.data.options import Limits
from riskmin.service.schemas.spec import Spec
from riskmin.service.targets import select
from riskmin.service.training.planning.plan import Plan
from riskmin.service.training.planning.translation import roles
from riskmin.solvers.compute import threads
from riskmin.solvers.core import tagging
from riskmin.solvers.core.results import Notice

_COUNT_NAME = re.compile(r"(?i)(^|[\W_])(n|counts?|freq|frequency|cases)($|[\W_])")
_LEAST_TWINS = 4


def is_tally(spec: Spec, dataset: Dataset, limits: Limits) -> bool:
    """Whether the weights plainly count cases. A survey's may be whole too, and a few of its rows alike."""
    if not isinstance(dataset, TableDataset):
        return False
    labels = tagging.kinds(select(dataset, roles(spec), limits).labels)
    named, twins = _signs(dataset, str(spec.weight), feature_columns(dataset, roles(spec)), labels)
    return twins >= (1 if named else max(_LEAST_TWINS, dataset.rows / 2))


def warnings(plan: Plan) -> Iterator[Notice]:
    spec, table = plan.spec, plan.dataset
    if spec.weight is None or plan.roles.weight_counts or not isinstance(table, TableDataset):
        return
    if any(_signs(table, spec.weight, plan.columns, tagging.kinds(plan.examples.labels))):
        yield Notice(
            "weights_look_like_counts",
            f"Column {show(spec.weight)} seems to count cases. If it does, say that a row is as many cases "
            "as it weighs (`weight_counts` true). Otherwise validation and a forest's samples keep each row "
            "whole, which misleads here.",
        )


def _signs(table: TableDataset, weight: str, columns: list[Column], labels: np.ndarray) -> tuple[bool, int]:
    """Of whole weights: whether their name is that of a count, and `_twins`."""
    weights = table.numbers(weight)
    if weights.max() <= 1 or (weights % 1).any():
        return False, 0
    return bool(_COUNT_NAME.search(weight)), _twins(table, columns, labels)


def _twins(table: TableDataset, columns: list[Column], labels: np.ndarray) -> int:
    """The rows whose features come again with another label, or 0 if any come again with the same."""
    # One column after another splits the groups of equal rows. A row that is left alone no longer matters.
    rows, groups = np.arange(table.rows), np.zeros(table.rows, np.int64)
    for column in columns:
        for entry in range(table.length(column)):
            threads.check()
            groups = _split(groups, _cells(table, column, entry, rows))
            has_twin = np.bincount(groups)[groups] > 1
            rows, groups = rows[has_twin], groups[has_twin]
            if not len(rows):
                return 0
    return len(rows) * (int(_split(groups, pa.array(labels[rows])).max()) + 1 == len(rows))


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
