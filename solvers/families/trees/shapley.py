"""Shapley values of trees: TreeSHAP (Lundberg et al., 2020), as an integral (Yu et al., 2022).

Say that each column of a row is known with probability t. At a split on an unknown column, the row goes both
ways, in the shares in which the training rows did. It then reaches a node with a product of one factor for
each column on the way there,

    share + (fits - share) t

where `share` of the training rows pass that column's splits, and `fits` is 1 if this row does and else 0. A
column's Shapley value is the integral over t of the score's slope in that column's t. The slope is a
polynomial, so a Gauss-Legendre rule gives the integral exactly, in one visit to each node.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from riskmin.solvers.compute import threads
from riskmin.solvers.compute.jit import compiled
from riskmin.solvers.core import cases
from riskmin.solvers.families.trees.bins import Bins
from riskmin.solvers.families.trees.codes import Codes, binned
from riskmin.solvers.families.trees.trees import Trees
from riskmin.solvers.matrix.arrays import Arrays, Features
from riskmin.solvers.matrix.matrix import Matrix

# Limits on the sample of training rows that is sent down the trees.
_MOST_ROWS, _LEAST_ROWS, _MOST_ENTRIES, _MOST_DESCENTS = 20_000, 500, 2_000_000, 20_000_000
_MOST_POINTS = 64  # the rule is exact for paths through twice as many columns, and very close beyond
_SPLITS_A_BLOCK = 2_000_000


class _Tables(NamedTuple):
    shares: np.ndarray  # by split: of its training rows, those that go left and right
    depth: int
    points: np.ndarray  # of the rule, like the next
    point_weights: np.ndarray
    owners: np.ndarray  # by column of the trees: two of the result's columns, which each get half
    has_one_score: bool  # all leaves of a tree are for the same score


def sample(trees: Trees, rows: Matrix, weights: np.ndarray) -> tuple[Features, np.ndarray]:
    """Enough of the training rows for `leaf_shares`, and their weights."""
    affordable = min(
        _MOST_ENTRIES * rows.height // (rows.entries + 1), _MOST_DESCENTS // (len(trees.roots) + 1)
    )
    chosen = cases.some_rows(weights, min(max(affordable, _LEAST_ROWS), _MOST_ROWS))
    return rows.values[chosen], weights[chosen]


def leaf_shares(bins: Bins, trees: Trees, features: Features, weights: np.ndarray) -> Arrays:
    """The share of these rows that reaches each leaf."""
    codes, shares, reached = binned(bins, features), weights / weights.sum(), np.zeros(trees.leaves)
    blocks = threads.split(len(trees.roots), 20 * len(weights) * len(trees.roots))
    threads.each(lambda own: _descend(trees, trees.roots[own], codes, shares, reached), blocks)
    return {"leaf_shares": reached}


@compiled
def _descend(trees: Trees, roots: np.ndarray, codes: Codes, shares: np.ndarray, reached: np.ndarray) -> None:
    _, columns, left_bins, children, _, _, _ = trees
    for root in roots:
        for row in range(len(shares)):
            link = root
            while link >= 0:
                code = codes.along_row(row, columns[link])
                link = children[link, 1 - (left_bins[link, code >> 3] >> (code & 7) & 1)]
            reached[-1 - link] += shares[row]


def mean_totals(trees: Trees, average: Arrays, count: int) -> np.ndarray:
    """`totals`, for the average training row."""
    shares = np.repeat(average["leaf_shares"], np.diff(trees.leaf_starts))
    return np.bincount(trees.leaf_classes, shares * trees.leaf_values, count)


def attribution(
    bins: Bins, trees: Trees, average: Arrays, owners: np.ndarray, size: int, has_one_score: bool = False
) -> Callable[[Features, np.ndarray], np.ndarray]:
    """`Explainer.contributions`, for `totals`. `owners` has two of the `size` columns for each feature."""
    shares, depth = _shares_and_depth(trees.children, average["leaf_shares"])
    degree = min(depth, len(bins.categorical))
    points, point_weights = np.polynomial.legendre.leggauss(min(degree // 2 + 1, _MOST_POINTS))
    tables = _Tables(
        shares, depth, (points + 1) / 2, point_weights / 2, owners[bins.places >= 0], has_one_score
    )

    def contributions(features: Features, directions: np.ndarray) -> np.ndarray:
        codes, result = binned(bins, features), np.zeros((len(directions), size))
        directions = np.ascontiguousarray(directions, np.float64)
        threads.each(
            lambda rows: _attribute(trees, tables, codes, rows.start, directions[rows], result[rows]),
            threads.chunks(len(result), min(1 + _SPLITS_A_BLOCK // (len(shares) + 1), 64)),
        )
        return result

    return contributions


@compiled
def _shares_and_depth(children: np.ndarray, reached: np.ndarray) -> tuple[np.ndarray, int]:
    """A split comes before those below it. Where no row of the sample came, each side gets half."""
    shares, totals = np.empty(children.shape), np.zeros(len(children))
    heights, depth = np.zeros(len(children), np.int64), 0
    for split in range(len(children) - 1, -1, -1):
        for side in range(2):
            link = children[split, side]
            shares[split, side] = totals[link] if link >= 0 else reached[-1 - link]
            totals[split] += shares[split, side]
            heights[split] = max(heights[split], 1 + (heights[link] if link >= 0 else 0))
        for side in range(2):
            shares[split, side] = shares[split, side] / totals[split] if totals[split] else 0.5
        depth = max(depth, heights[split])
    return shares, depth


@compiled
def _attribute(
    trees: Trees, tables: _Tables, codes: Codes, first_row: int, directions: np.ndarray, result: np.ndarray
) -> None:
    roots, columns, left_bins, children, leaf_starts, leaf_classes, leaf_values = trees
    shares, most, points, point_weights, owners, has_one_score = tables
    # By column, on the path so far.
    share, fits = np.ones(len(owners)), np.ones(len(owners))
    # By depth: the node, how many of its sides are done, and its column's `share` and `fits` before it.
    links, done, before = np.empty(most + 1, np.int64), np.empty(most + 1, np.int64), np.empty((most + 1, 2))
    # By depth and point: the probability of reaching the node; the sum, over the leaves below it, of that
    # probability times their value; and what the step into it added to the slope of its column's log factor.
    shape = most + 1, len(points)
    reach, below, slope = np.ones(shape), np.zeros(shape), np.empty(shape)

    for row in range(len(result)):
        for root in roots:
            leaf = root
            while leaf >= 0:
                leaf = children[leaf, 0]
            if has_one_score and not directions[row, leaf_classes[leaf_starts[-1 - leaf]]]:
                continue
            depth, links[0], done[0] = 0, root, 0
            while depth or (root >= 0 and done[0] < 2):
                link = links[depth]
                if link >= 0 and done[depth] < 2:  # down
                    side, column = done[depth], columns[link]
                    done[depth] += 1
                    code = codes.along_row(first_row + row, column)
                    old_share, old_fits = share[column], fits[column]
                    new_share = old_share * shares[link, side]
                    new_fits = old_fits * (side != left_bins[link, code >> 3] >> (code & 7) & 1)
                    if not (new_share or new_fits):
                        continue
                    before[depth, 0], before[depth, 1] = old_share, old_fits
                    share[column], fits[column] = new_share, new_fits
                    depth += 1
                    links[depth], done[depth] = children[link, side], 0
                    for at in range(len(points)):
                        old = old_share + (old_fits - old_share) * points[at]
                        new = new_share + (new_fits - new_share) * points[at]
                        reach[depth, at], below[depth, at] = reach[depth - 1, at] * new / old, 0.0
                        slope[depth, at] = (new_fits - new_share) / new - (old_fits - old_share) / old
                    continue

                if link < 0:
                    value = 0.0
                    for entry in range(leaf_starts[-1 - link], leaf_starts[-link]):
                        value += directions[row, leaf_classes[entry]] * leaf_values[entry]
                    for at in range(len(points)):
                        below[depth, at] = value * reach[depth, at]
                integral = 0.0
                for at in range(len(points)):
                    integral += point_weights[at] * below[depth, at] * slope[depth, at]
                    below[depth - 1, at] += below[depth, at]
                depth -= 1  # up
                column = columns[links[depth]]
                share[column], fits[column] = before[depth, 0], before[depth, 1]
                result[row, owners[column, 0]] += integral / 2
                result[row, owners[column, 1]] += integral / 2
