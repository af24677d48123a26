"""Any number of trees, end to end in flat arrays. Forests and boosting both predict with these."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from solvers.compute import threads
from solvers.compute.jit import compiled
from solvers.families.trees.bins import Bins
from solvers.families.trees.codes import Codes, binned
from solvers.matrix.arrays import Arrays, Features

_ROWS = 2048  # go through one tree before the next, while it is in the processor's cache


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
    """totals[i] += the values of every tree's leaf for rows[i]"""
    roots, columns, left_bins, children, leaf_starts, leaf_classes, leaf_values = trees
    for root in roots:
        for index, row in enumerate(rows):
            link = root
            while link >= 0:
                code = codes.along_row(row, columns[link])
                link = children[link, 1 - (left_bins[link, code >> 3] >> (code & 7) & 1)]
            for entry in range(leaf_starts[-1 - link], leaf_starts[-link]):
                totals[index, leaf_classes[entry]] += leaf_values[entry]


def totals(bins: Bins, trees: Trees, features: Features, count: int) -> np.ndarray:
    """Rows x `count`: the sums of the values in the leaves that each row reaches."""
    sums = np.zeros((features.shape[0], count))

    def fill(block: slice) -> None:
        own = sums[block]
        add_values(trees, binned(bins, features[block]), np.arange(len(own)), own)

    threads.each(fill, threads.chunks(len(sums), _ROWS))
    return sums


_STORED_NAMES = (*Trees._fields[:-1], "leaf_chances")


def to_arrays(bins: Bins, trees: Trees) -> Arrays:
    return bins._asdict() | dict(zip(_STORED_NAMES, trees, strict=True))


def from_arrays(arrays: Arrays) -> tuple[Bins, Trees]:
    return Bins(*map(arrays.__getitem__, Bins._fields)), Trees(*map(arrays.__getitem__, _STORED_NAMES))
