"""A trained forest: its trees end to end in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from solvers.compute import threads
from solvers.compute.jit import compiled
from solvers.core.model import Model
from solvers.core.settings import FitSettings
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
    leaf_classes: np.ndarray
    leaf_chances: np.ndarray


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
def add_chances(trees: Trees, codes: Codes, rows: np.ndarray, totals: np.ndarray) -> None:
    """totals[i] += every tree's probabilities for rows[i]"""
    roots, columns, left_bins, children, leaf_starts, leaf_classes, leaf_chances = trees
    for root in roots:
        for index, row in enumerate(rows):
            link = root
            while link >= 0:
                code = codes.along_row(row, columns[link])
                link = children[link, 1 - (left_bins[link, code >> 3] >> (code & 7) & 1)]
            for entry in range(leaf_starts[-1 - link], leaf_starts[-link]):
                totals[index, leaf_classes[entry]] += leaf_chances[entry]


def mean_chances(totals: np.ndarray, floors: np.ndarray) -> np.ndarray:
    return floors + (1.0 - floors.sum()) * (totals / totals.sum(axis=1, keepdims=True))


def as_scores(chances: np.ndarray) -> np.ndarray:
    """The probabilities; for two classes, their difference."""
    return chances[:, 1:] - chances[:, :1] if chances.shape[1] == 2 else chances


@dataclass(frozen=True, eq=False)
class Forest(Model):
    bins: Bins
    trees: Trees
    floors: np.ndarray  # by class: its least probability. The trees share out the rest
    gains: np.ndarray  # by feature: its share of the impurity that the splits removed

    @property
    def classes(self) -> int:
        return len(self.floors)

    @property
    def nonzeros(self) -> int:
        return len(self.trees.leaf_starts) - 1

    def scores(self, features: Features) -> np.ndarray:
        totals = np.zeros((features.shape[0], self.classes))

        def fill(block: slice) -> None:
            own = totals[block]
            add_chances(self.trees, binned(self.bins, features[block]), np.arange(len(own)), own)

        threads.each(fill, threads.chunks(len(totals), _ROWS))
        return as_scores(mean_chances(totals, self.floors))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return (1.0 + scores * [-1.0, 1.0]) / 2 if self.classes == 2 else scores

    def importances(self) -> np.ndarray:
        return self.gains

    def to_arrays(self) -> Arrays:
        return (
            self.bins._asdict()
            | self.trees._asdict()
            | {"classes": np.array(self.classes), "floors": self.floors}
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays, settings: FitSettings, classes: int) -> Self:
        bins = Bins(*map(arrays.__getitem__, Bins._fields))
        trees = Trees(*map(arrays.__getitem__, Trees._fields))
        floors = arrays.get("floors", np.zeros(classes))  # format 1 had none
        return cls(bins, trees, floors, arrays["importances"])
