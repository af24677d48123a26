"""Which cases are held out, and when."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from service.data.cells import EXACT_INTEGERS
from service.data.dataset import Dataset
from service.data.examples import Examples
from service.data.messages import show, show_all
from service.data.table_dataset import TableDataset
from service.errors import InvalidInput
from solvers.core import cases
from solvers.core.results import Notice

NEVER = -1
_MOST_COPIES = 1_000_000
_MOST_WEIGHED = 10_000  # groups. More than that even out when they are dealt in turn


class Held(NamedTuple):
    """One fold's rows, and how many of each row's cases it holds."""

    rows: np.ndarray
    cases: np.ndarray


class Folds(NamedTuple):
    held: list[Held]  # of the folds that have any rows
    warnings: list[Notice]
    groups: np.ndarray | None  # by row, like the next
    times: np.ndarray | None = None  # if given, a fold trains only on rows before its held ones


def assign(
    examples: Examples, groups: np.ndarray | None, count: int | None, fraction: float, seed: int
) -> Folds:
    """`count` folds, or else one that holds `fraction` of the cases. Each class is dealt out evenly."""
    rows, sizes = cases.copies(examples.cases, max(_MOST_COPIES, 2 * len(examples.labels)))
    labels, classes = examples.labels[rows], len(examples.classes)
    # A unit is what stays together: a group, or else one copy of a row.
    units = np.arange(len(rows)) if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    contents = sparse.csr_array((sizes.astype(np.float64), (units, labels)), (units.max() + 1, classes))
    folds = _deal(contents, count, fraction, np.random.default_rng(seed))[units]

    # Every fit needs every class. If one fold has all of a class, its units are never held out.
    lowest, highest = np.full(classes, count or 1), np.full(classes, NEVER)
    np.minimum.at(lowest, labels, folds)
    np.maximum.at(highest, labels, folds)
    stranded = lowest == highest
    folds[np.isin(units, units[stranded[labels]])] = NEVER

    rare = np.flatnonzero(stranded | (np.bincount(labels, sizes, classes) < (count or 2)))
    message = (
        f"Too few rows or groups have the label {show_all([examples.classes[code] for code in rare])} "
        "to hold some out every time, so validation says little about them."
    )
    chosen = folds != NEVER
    by_fold = sparse.csr_array(
        (sizes[chosen], (folds[chosen], rows[chosen])), (count or 1, len(examples.labels))
    )
    held = map(Held, *(np.split(part, by_fold.indptr[1:-1]) for part in (by_fold.indices, by_fold.data)))
    return Folds(
        [each for each in held if len(each.rows)],
        [Notice("rare_class", message)] if len(rare) else [],
        groups,
    )


def _deal(
    contents: sparse.csr_array, count: int | None, fraction: float, random: np.random.Generator
) -> np.ndarray:
    """Each unit's fold, or NEVER. `contents` is units x classes, and counts cases."""
    sizes, lots = contents.sum(axis=1), random.random(contents.shape[0])
    shares = sparse.csr_array(contents / contents.sum(axis=0))
    # A unit is dealt with the class of which it has the largest share.
    strata = shares.indices if shares.nnz == len(sizes) else _largest(shares)
    are_alike = sizes.max() == sizes.min()
    if count and len(sizes) <= _MOST_WEIGHED and not (are_alike and shares.nnz == len(sizes)):
        return _weigh_out(shares, np.lexsort((lots, -shares.max(axis=1).toarray())), count)
    if not count and not are_alike:
        return _fill(sizes, strata, np.lexsort((lots, strata)), fraction)
    turns = np.empty(len(sizes), np.int64)
    order = np.argsort(lots)
    turns[order[np.lexsort((-sizes[order], strata[order]))]] = np.arange(len(sizes))
    if count:
        return turns % count
    return np.where(np.floor((turns + 1) * fraction + 0.5) > np.floor(turns * fraction + 0.5), 0, NEVER)


def _largest(shares: sparse.csr_array) -> np.ndarray:
    """The column of each row's largest entry."""
    owners = np.repeat(np.arange(shares.shape[0]), np.diff(shares.indptr))
    return shares.indices[np.lexsort((-shares.data, owners))[shares.indptr[:-1]]]


def _weigh_out(shares: sparse.csr_array, order: np.ndarray, count: int) -> np.ndarray:
    """Give each unit in turn to the fold that has least of its classes, and then the least in all."""
    loads, totals = np.zeros((shares.shape[1], count)), np.zeros(count)
    folds = np.empty(len(order), np.int64)
    for unit in order:
        own = slice(*shares.indptr[unit : unit + 2])
        classes, amounts = shares.indices[own], shares.data[own]
        folds[unit] = fold = np.lexsort((totals, amounts @ loads[classes]))[0]
        loads[classes, fold] += amounts
        totals[fold] += amounts.sum()
    return folds


def _fill(sizes: np.ndarray, strata: np.ndarray, order: np.ndarray, fraction: float) -> np.ndarray:
    """In each stratum, take the units that still fit in its share, and one more if that comes closer."""
    folds, room = np.full(len(sizes), NEVER), 0.0
    # The small strata go first, so that the large ones can make up for them.
    for units in sorted(np.split(order, np.flatnonzero(np.diff(strata[order])) + 1), key=len):
        room += fraction * sizes[units].sum()
        while len(fitting := units[(folds[units] == NEVER) & (sizes[units] <= room)]):
            taken = fitting[sizes[fitting].cumsum() <= room]
            folds[taken], room = 0, room - sizes[taken].sum()
        if len(left := units[folds[units] == NEVER]):
            least, is_due_one = left[sizes[left].argmin()], len(left) == len(units) >= 0.5 / fraction
            if sizes[least] < 2 * room or is_due_one:
                folds[least], room = 0, room - sizes[least]
    if (folds == NEVER).all() and len(sizes) > 1:
        folds[sizes.argmin()] = 0
    return folds


def group_codes(dataset: Dataset, name: str) -> np.ndarray:
    if not isinstance(dataset, TableDataset):
        raise InvalidInput("unknown_column", "validation.group: a matrix has no named columns.")
    column = dataset.column(name, "validation.group")
    if column.missing:
        raise InvalidInput("bad_validation", f"validation.group: {column.missing} rows have no {show(name)}.")
    if column.type == "number" and np.abs(dataset.numbers(name)).max() < EXACT_INTEGERS:
        return dataset.numbers(name)
    return dataset.text(name).dictionary_encode().indices.to_numpy()
