"""The labels and weights that a spec picks out of a dataset."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from riskmin.service.data.cells.levels import Label
from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.roles import Roles, check_total, counts_in, weights_in
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.targets.target import Target
from riskmin.solvers.core import cases, tagging
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.split import SHUFFLE, Split


@dataclass(frozen=True, eq=False)
class Examples:
    as_read: Target  # without shares, which change as rows are left out
    labels: np.ndarray
    weights: np.ndarray | None  # row weights times class weights
    warnings: list[Notice]
    counts: np.ndarray | None = None  # int64: the row weights, if they count cases
    class_weights: np.ndarray | None = None  # by stratum
    split: Split = SHUFFLE
    is_balanced: bool = False  # the class weights were worked out from these rows

    @cached_property
    def target(self) -> Target:
        return replace(self.as_read, shares=self.shares)

    @property
    def classes(self) -> list[Label]:
        return self.as_read.classes

    @property
    def strata(self) -> np.ndarray:
        return self.as_read.strata(self.labels)

    @property
    def shares(self) -> list[float]:
        """Of the file's cases, by class."""
        return self.as_read.shares_in(self.labels, self.cases * self.repeats)

    @property
    def row_weights(self) -> np.ndarray:
        """`weights`, or else ones."""
        return np.ones(len(self.labels)) if self.weights is None else self.weights

    @property
    def cases(self) -> np.ndarray:
        """How many each row has. A row of weight 0 has none."""
        return cases.of_rows(self.row_weights, self.counts)

    @property
    def repeats(self) -> np.ndarray:
        """How many of the file's rows each stands for: none, itself, or its copies too."""
        return (self.row_weights > 0) * (1 if self.split.copies is None else self.split.copies)

    def without(self, rows: np.ndarray) -> "Examples":
        weights = self.row_weights.copy()
        weights[rows] = 0.0
        return replace(self, weights=weights)

    def with_only(self, left: np.ndarray) -> "Examples":
        """As if each row had no more than so many of its cases."""
        weights, factors = self.row_weights / np.maximum(self.cases, 1) * left, self.class_weights
        if self.is_balanced and factors is not None:
            weights = weights / factors[self.labels]
            factors = weights.sum() / (len(factors) * np.bincount(self.labels, weights))
            weights *= factors[self.labels]
        counts = None if self.counts is None else left
        return replace(self, weights=weights, counts=counts, class_weights=factors)

    def among_all(self, is_known: np.ndarray) -> "Examples":
        """These were the rows that have a label. The others get the weight 0, and any label."""
        nearest, lacking = (is_known.cumsum() - 1).clip(0), np.count_nonzero(~is_known)
        message = f"{lacking} of the {len(is_known)} rows have no label, and were left out."
        return replace(
            self,
            labels=self.labels[nearest],
            weights=self.row_weights[nearest] * is_known,
            counts=None if self.counts is None else self.counts[nearest] * is_known,
            warnings=[Notice("unlabelled_rows", message), *self.warnings],
        )

    def merged(self, originals: np.ndarray) -> "Examples":
        """Of the copies that have one label, the first gets the weight of all. The objective stays the same.

        They are then one case, and a method that draws rows or counts them sees each once.
        """
        stand_ins = self.stand_ins(originals)
        weights, copies = (np.bincount(stand_ins, each, len(originals)) for each in (self.row_weights, None))
        return replace(self, weights=weights, split=replace(self.split, copies=copies))

    def stand_ins(self, originals: np.ndarray) -> np.ndarray:
        """By row: the one that it is `merged` into."""
        kinds = tagging.kinds(self.labels)
        pairs = originals * (int(kinds.max()) + 1) + kinds
        _, firsts, places = np.unique(pairs, return_index=True, return_inverse=True)
        return firsts[places]

    def alike(self, other: Dataset, roles: Roles) -> "Examples":
        """Another dataset's rows, weighted as these are. It need not have the column of weights."""
        if isinstance(other, TableDataset) and other.find(self.as_read.column or ""):
            is_known = self.as_read.labelled(other)
            if is_known.any() and not is_known.all():
                return self.alike(with_labels_only(other, roles, is_known), roles).among_all(is_known)
        labels = self.as_read.labels_in(other, advice="Correct them in one of the files.")
        weights = weights_in(other, roles.weight)
        if self.class_weights is not None:
            weights *= self.class_weights[self.as_read.strata(labels)]
        check_total(weights)
        counts = counts_in(other, roles.weight) if roles.weight_counts else None
        return Examples(self.as_read, labels, weights, [], counts)


def with_labels_only(table: TableDataset, roles: Roles, is_known: np.ndarray) -> TableDataset:
    """Those rows of the target and the weight, so that no other column is copied."""
    needed = {column.name for name in (roles.target, roles.weight) if name and (column := table.find(name))}
    cells, parsed = (each.select([*needed & {*each.column_names}]) for each in (table.cells, table.parsed))
    return replace(table, cells=cells, parsed=parsed).of_rows(np.flatnonzero(is_known))
