"""Any number of trees, end to end in flat arrays. Forests and boosting both predict with these."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import compiled, subroutine
from riskmin.solvers.families.trees.bins import Bins
from riskmin.solvers.families.trees.codes import Codes, binned
from riskmin.solvers.matrix.arrays import Arrays, Features, take_rows

BY_FEATURE = {"places": -1.0}  # see `Model.by_feature`
_BLOCK_CODES, _MOST_ROWS = 2**21, 2**16  # that go down a tree together, and stay in the processor's cache
_FEW_ROWS = 4
_unsigned: Any = np.uint64  # numba guards every signed index against being negative


class Trees(NamedTuple):
    """A link is a split's number, or else -1 less a leaf's number."""

    roots: np.ndarray  # links
    columns: np.ndarray  # by split, like the next two
    left_bins: np.ndarray  # 256 bits: the bins that go left
    children: np.ndarray  # two links
    leaf_starts: np.ndarray  # in the next two
    leaf_classes: np.ndarray  # which class, or which score, each value is for
    leaf_values: np.ndarray

    @property
    def leaves(self) -> int:
        return len(self.leaf_starts) - 1


def join(parts: Sequence[Trees]) -> Trees:
    moved, splits, leaves, entries = [], 0, 0, 0
    for part in parts:
        roots, children = (
            np.where(links < 0, links - leaves, links + splits) for links in (part.roots, part.children)
        )
        moved.append(
            part._replace(roots=roots, children=children, leaf_starts=part.leaf_starts[:-1] + entries)
        )
        splits, leaves = splits + len(part.columns), leaves + len(part.leaf_starts) - 1
        entries += len(part.leaf_classes)
    whole = Trees(*map(np.concatenate, zip(*moved, strict=True)))
    return whole._replace(leaf_starts=np.append(whole.leaf_starts, entries))


@compiled
def add_values(trees: Trees, codes: Codes, rows: np.ndarray, totals: np.ndarray) -> None:
    """totals[i] += the values of every tree's leaf for rows[i]

    Rows go down a tree together, and are parted at each split. So a split is read from memory only once.
    """
    roots, columns, left_bins, children, leaf_starts, leaf_classes, leaf_values = trees
    if len(rows) == 1:
        _add_to_one(trees, codes, rows[0], roots.astype(np.int64), np.arange(len(roots)), totals[0])
        return
    order, rights = np.empty(len(rows), np.uint32), np.empty(len(rows), np.uint32)
    waiting = np.empty((len(rows) + 1, 3), np.int64)  # a stack: a link, and its range of `order`
    for root in roots:
        for at in range(len(rows)):
            order[at] = at
        link, start, stop, count = root, 0, len(rows), 0
        while True:
            while link >= 0 and stop - start > _FEW_ROWS:
                middle = start + _partition(
                    codes, columns[link], left_bins[link], rows, order[start:stop], rights
                )
                waiting[count, 0], waiting[count, 1], waiting[count, 2] = children[link, 1], middle, stop
                link, stop, count = children[link, 0], middle, count + (middle < stop)
            for place in range(start, stop):
                index, leaf = order[place], link
                while leaf >= 0:
                    own = codes.along_row(rows[index], columns[leaf])
                    leaf = children[leaf, 1 - (left_bins[leaf, own >> 3] >> (own & 7) & 1)]
                for entry in range(leaf_starts[-1 - leaf], leaf_starts[-leaf]):
                    totals[index, leaf_classes[entry]] += leaf_values[entry]
            if not count:
                break
            count -= 1
            link, start, stop = waiting[count, 0], waiting[count, 1], waiting[count, 2]


@subroutine
def _add_to_one(
    trees: Trees, codes: Codes, row: int, links: np.ndarray, going: np.ndarray, totals: np.ndarray
) -> None:
    """The row takes a step in every tree in turn, so that the waits for memory overlap."""
    _, columns, left_bins, children, leaf_starts, leaf_classes, leaf_values = trees
    count = len(going)
    while count:
        before, count = count, 0
        for at in range(before):
            tree = going[at]
            link = links[tree]
            if link >= 0:
                own = codes.along_row(row, columns[link])
                links[tree] = children[link, 1 - (left_bins[link, own >> 3] >> (own & 7) & 1)]
                going[count], count = tree, count + 1
    for leaf in links:
        for entry in range(leaf_starts[-1 - leaf], leaf_starts[-leaf]):
            totals[leaf_classes[entry]] += leaf_values[entry]


@subroutine
def _partition(
    codes: Codes, column: int, left_bins: np.ndarray, rows: np.ndarray, order: np.ndarray, rights: np.ndarray
) -> int:
    """Put the places of the rows that go left first, and return how many they are. It has no branch."""
    lefts = others = 0
    for at in range(len(order)):
        place = order[at]
        code = codes.along_row(_unsigned(rows[place]), _unsigned(column))
        goes_left = left_bins[code >> 3] >> (code & 7) & 1
        order[_unsigned(lefts)], rights[_unsigned(others)] = place, place
        lefts, others = lefts + goes_left, others + 1 - goes_left
    for at in range(others):
        order[_unsigned(lefts + at)] = rights[at]
    return lefts


def totals(bins: Bins, trees: Trees, features: Features, count: int) -> np.ndarray:
    """Rows x `count`: the sums of the values in the leaves that each row reaches."""
    sums = np.zeros((features.shape[0], count))

    def fill(block: slice) -> None:
        own = sums[block]
        add_values(trees, binned(bins, take_rows(features, block)), np.arange(len(own)), own)

    size = min(max(_BLOCK_CODES * len(sums) // (features.size + 1), 2048), _MOST_ROWS)
    blocks = threads.count() * -(-len(sums) // (size * threads.count()))
    threads.each(fill, threads.chunks(len(sums), max(-(-len(sums) // max(blocks, 1)), 256)))
    return sums


_STORED_NAMES = (*Trees._fields[:-1], "leaf_chances")


def to_arrays(bins: Bins, trees: Trees) -> Arrays:
    return bins._asdict() | dict(zip(_STORED_NAMES, trees, strict=True))


def from_arrays(arrays: Arrays) -> tuple[Bins, Trees]:
    return Bins(*map(arrays.__getitem__, Bins._fields)), Trees(*map(arrays.__getitem__, _STORED_NAMES))
