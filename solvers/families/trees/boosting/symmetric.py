"""Boosting with symmetric trees, in which all nodes of one depth make the same split (Kohavi and Li, 1995).

Much is left to chance, so that the sum of many trees is smooth. A leaf has a value for every score.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.trees.bins import BINS, MISSING, Bins
from riskmin.solvers.families.trees.boosting import ratios
from riskmin.solvers.families.trees.boosting.grower import Grower
from riskmin.solvers.families.trees.boosting.inputs import Inputs
from riskmin.solvers.families.trees.boosting.model import BoostedTrees
from riskmin.solvers.families.trees.boosting.symmetric_splits import Problem, Tree, add_tree, next_tree
from riskmin.solvers.families.trees.trees import Trees
from riskmin.solvers.matrix.arrays import Features


@dataclass
class _Rows:
    codes: np.ndarray  # columns x rows
    scores: np.ndarray  # scores x rows
    rounds: int = 0  # that those include


class _Shape(NamedTuple):
    """Of one tree, whose splits are numbered depth by depth."""

    depths: np.ndarray  # by split
    children: np.ndarray  # as in `Trees`

    @classmethod
    def of(cls, depth: int) -> "_Shape":
        splits = 2**depth - 1
        nodes = np.arange(1, 2 * splits + 1).reshape(-1, 2)
        return cls(
            np.arange(depth).repeat(2 ** np.arange(depth)),
            np.where(nodes < splits, nodes, splits - 1 - nodes),
        )


class SymmetricGrower(Grower):
    solver = "symmetric"

    def __init__(self, data: TrainingSet, settings: FitSettings) -> None:
        super().__init__(data := data.expanded(), settings)
        options, self._trees = settings.options, list[Tree]()
        self._random = random = np.random.default_rng(settings.seed)
        self._inputs, self._depth = Inputs(data, options, {}), options.leaves.bit_length() - 1
        self.training = self.rows(data.features.values[np.flatnonzero(data.weights)])
        bins, codes = self._inputs.fine_bins, self.training.codes
        self._problem = Problem(
            codes,
            bins.categorical,
            np.diff(bins.starts),
            (codes == MISSING).any(axis=1),
            _positions(bins, codes),
            self.labels.astype(np.int32),
            self.weights,
            random.random(2 * len(self.labels) + 4096, np.float32),
            random.standard_normal(2**14, np.float32),
        )
        self._column_share, self._step = float(options.column_share), float(options.step)
        count = len(self._intercept)
        # A row's slopes sum to 0, so three directions hold all that there is of up to four classes.
        self._directions = (
            np.linalg.svd(np.eye(count) - 1 / count)[2][: max(count - 1, 1)] if count <= 4 else None
        )

    def rows(self, features: Features) -> _Rows:
        return _Rows(self._inputs.fine_codes(features), self._intercept[:, None].repeat(features.shape[0], 1))

    def grow(self) -> None:
        if len(self._problem.codes):  # or every column is constant
            count, directions = len(self._intercept), self._directions
            if directions is None:  # a random sketch (Iosipoi and Vakhrushev, 2022)
                directions = self._random.standard_normal((3, count)) / math.sqrt(count)
            about = self._depth, self._column_share, self._step, int(self._random.integers(2**32))
            self._trees.append(next_tree(self._problem, self.training.scores, directions, *about))
        self.training.rounds = self.rounds = self.rounds + 1

    def scores(self, rows: _Rows) -> np.ndarray:
        for tree in self._trees[rows.rounds :]:
            add_tree(*tree[:3], rows.codes, rows.scores)
        rows.rounds = self.rounds
        return rows.scores.T.copy()

    def model(self, rounds: int) -> BoostedTrees:
        inputs, (depths, children), own = self._inputs, _Shape.of(self._depth), self._trees[:rounds]
        count, leaves, scores = len(own), len(depths) + 1, len(self._intercept)
        columns = np.array([each.columns for each in own], np.int32).reshape(count, self._depth)
        rights = np.array([each.rights for each in own], bool).reshape(count, self._depth, BINS)
        firsts = np.arange(count)[:, None, None]
        trees = Trees(
            roots=np.arange(count) * len(depths),
            columns=columns[:, depths].ravel(),
            left_bins=np.packbits(~rights, axis=2, bitorder="little").take(depths, 1).reshape(-1, BINS // 8),
            children=(children + firsts * np.where(children < 0, -leaves, len(depths))).reshape(-1, 2),
            leaf_starts=np.arange(count * leaves + 1) * scores,
            leaf_classes=np.tile(np.arange(scores, dtype=np.int32), count * leaves),
            leaf_values=np.array([each.values.T for each in own], np.float64).ravel(),
        )
        gains = np.ravel([each.gains for each in own])
        gains = np.bincount(inputs.features[columns.ravel()], gains, len(inputs.bins.places))
        shares = ratios.by_feature(gains / (gains.sum() or 1.0), inputs.ratios)
        return BoostedTrees(self.scoring, inputs.fine_bins, trees, inputs.ratios, self._intercept, shares)


def _positions(bins: Bins, codes: np.ndarray) -> np.ndarray:
    """Of a number's bins, from 0 to 255: midway between their quantiles among the rows and among the bins."""
    positions = np.full((len(codes), BINS), MISSING, np.uint8)
    positions[:, MISSING] = BINS // 2  # where no training row is missing
    for column in np.flatnonzero(~bins.categorical):
        size = min(bins.starts[column + 1] - bins.starts[column] + 1, MISSING)
        counts = np.bincount(codes[column], minlength=BINS)[:size]
        places = (counts.cumsum() - counts / 2) / max(counts.sum(), 1) + np.linspace(0, 1, size)
        positions[column, :size] = np.rint(MISSING * (places - places[0]) / (places[-1] - places[0]))
    return positions
