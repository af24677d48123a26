"""Dealing units into folds, so that each fold has its share of every class. `Split` is the way in."""

import numpy as np
from scipy import sparse

NEVER = -1
_MOST_WEIGHED = 10_000  # units. More than that even out when they are dealt in turn


def contents_of(units: np.ndarray, labels: np.ndarray, cases: np.ndarray) -> sparse.csr_array:
    """Units x classes, counting cases. Units are numbered from 0, and a class without rows has no column."""
    columns = (np.bincount(labels) > 0).cumsum()[labels] - 1
    return sparse.csr_array((cases.astype(np.float64), (units, columns)))


def deal(
    contents: sparse.csr_array, count: int | None, fraction: float, random: np.random.Generator
) -> np.ndarray:
    """Each unit's fold: one of `count`, or else 0 for `fraction` of the cases and NEVER for the rest."""
    sizes, lots = contents.sum(axis=1), random.random(contents.shape[0])
    are_alike = sizes.max() == sizes.min()
    are_plain = are_alike and contents.nnz == len(sizes)  # each has one class, and its share cannot matter
    shares = contents if are_plain else sparse.csr_array(contents / contents.sum(axis=0))
    # A unit is dealt with the class of which it has the largest share.
    strata = shares.indices if shares.nnz == len(sizes) else _largest(shares)
    if count and len(sizes) <= _MOST_WEIGHED and not are_plain:
        return _weigh_out(shares, np.lexsort((lots, -shares.max(axis=1).toarray())), count)
    if not count and not are_alike:
        return _fill(sizes, strata, np.lexsort((lots, strata)), fraction)
    return in_turn(strata, lots, count, fraction, None if are_alike else sizes)


def in_turn(
    strata: np.ndarray, lots: np.ndarray, count: int | None, fraction: float, sizes: np.ndarray | None = None
) -> np.ndarray:
    """As `deal`, by stratum and then by lot. If they have `sizes`, a stratum's largest units go first."""
    turns = np.empty(len(lots), np.int64)
    order = np.argsort(lots)
    keys = [strata.astype(np.min_scalar_type(strata.max()))[order]]  # small numbers sort quickest
    turns[order[np.lexsort(keys if sizes is None else [-sizes[order], *keys])]] = np.arange(len(lots))
    if count:
        return turns % count
    is_held = np.diff(np.floor(np.arange(len(turns) + 1) * fraction + 0.5)) > 0
    return np.where(is_held[turns], 0, NEVER)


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


def with_every_class(folds: np.ndarray, contents: sparse.csr_array, fraction: float) -> np.ndarray:
    """A holdout of a few large units can miss a class. Add a unit that has it, if another can teach it."""
    folds, sizes, by_class = folds.copy(), contents.sum(axis=1), contents.tocsc()
    for turn, code in enumerate(np.flatnonzero((folds == 0) @ contents == 0)):
        holders = by_class.indices[slice(*by_class.indptr[code : code + 2])]
        has_room = not turn or sizes[folds == 0].sum() < 2 * fraction * sizes.sum()
        if has_room and len(holders) > 1 and (folds[holders] == NEVER).all():
            folds[holders[sizes[holders].argmin()]] = 0
    return folds
