"""Which rows are held out, and when."""

from typing import NamedTuple

import numpy as np

from service.data.cells import EXACT_INTEGERS
from service.data.dataset import Dataset, TableDataset
from service.data.examples import Examples
from service.data.messages import show, show_all
from service.errors import InvalidInput
from solvers.core.results import Notice

NEVER = -1


class Folds(NamedTuple):
    of_rows: np.ndarray  # the fold in which each row is held out, or NEVER
    warnings: list[Notice]

    @property
    def held(self) -> list[np.ndarray]:
        """The rows of each fold that has any."""
        return [np.flatnonzero(self.of_rows == fold) for fold in np.unique(self.of_rows) if fold != NEVER]


def assign(
    examples: Examples, groups: np.ndarray | None, count: int | None, fraction: float, seed: int
) -> Folds:
    """`count` folds, or else one that holds `fraction` of the rows. Each class is dealt out evenly."""
    labels = examples.labels
    present = np.arange(len(labels)) if examples.weights is None else np.flatnonzero(examples.weights)
    _, firsts, members, sizes = np.unique(
        present if groups is None else groups[present],
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    order = np.lexsort((np.random.default_rng(seed).random(len(firsts)), -sizes, labels[present[firsts]]))
    turns = np.argsort(order)
    if count:
        of_groups = turns % count
    else:
        of_groups = np.where(
            np.floor((turns + 1) * fraction + 0.5) > np.floor(turns * fraction + 0.5), 0, NEVER
        )
    of_rows = np.full(len(labels), NEVER)
    of_rows[present] = of_groups[members]

    # Every fit needs every class. If one fold has all of a class, its groups are never held out.
    classes = len(examples.classes)
    lowest, highest = np.full(classes, count or 1), np.full(classes, NEVER)
    np.minimum.at(lowest, labels[present], of_rows[present])
    np.maximum.at(highest, labels[present], of_rows[present])
    stranded = lowest == highest
    of_rows[present[np.isin(members, members[stranded[labels[present]]])]] = NEVER

    rare = np.flatnonzero(stranded | (np.bincount(labels[present], minlength=classes) < (count or 2)))
    message = (
        f"Too few rows or groups have the label {show_all([examples.classes[code] for code in rare])} "
        "to hold some out every time, so validation says little about them."
    )
    return Folds(of_rows, [Notice("rare_class", message)] if len(rare) else [])


def group_codes(dataset: Dataset, name: str) -> np.ndarray:
    if not isinstance(dataset, TableDataset):
        raise InvalidInput("unknown_column", "validation.group: a matrix has no named columns.")
    column = dataset.column(name, "validation.group")
    if column.missing:
        raise InvalidInput("bad_validation", f"validation.group: {column.missing} rows have no {show(name)}.")
    if column.type == "number" and np.abs(dataset.numbers(name)).max() < EXACT_INTEGERS:
        return dataset.numbers(name)
    return dataset.text(name).dictionary_encode().indices.to_numpy()
