"""Whether trees that came from elsewhere are safe to walk."""

import numpy as np

from riskmin.solvers.core import checks
from riskmin.solvers.families.trees.bins import MISSING, Bins
from riskmin.solvers.families.trees.trees import Trees
from riskmin.solvers.matrix.arrays import Arrays


def check_bins(bins: Bins, width: int) -> None:
    checks.typed("categorical", bins.categorical, (None,), np.bool_)
    used = len(bins.categorical)
    checks.indices("places", bins.places, (width,), used, start=-1)
    checks.require(np.array_equal(bins.places[bins.places >= 0], np.arange(used)), "places are out of order")
    checks.numbers("edges", bins.edges, (None,))
    checks.offsets("starts", bins.starts, used, len(bins.edges), least=1)
    checks.within("starts", np.diff(bins.starts), 1, MISSING)


def check_trees(trees: Trees, bins: Bins, scores: int, average: Arrays | None) -> None:
    checks.indices("columns", trees.columns, (None,), len(bins.categorical))
    checks.numbers("leaf values", trees.leaf_values, (None,))
    checks.indices("leaf_classes", trees.leaf_classes, trees.leaf_values.shape, scores)
    checks.offsets("leaf_starts", trees.leaf_starts, None, len(trees.leaf_values), least=1)
    splits, leaves = len(trees.columns), trees.leaves
    checks.typed("left_bins", trees.left_bins, (splits, (MISSING + 1) // 8), np.uint8)
    checks.indices("roots", trees.roots, (None,), splits, start=-leaves)
    checks.indices("children", trees.children, (splits, 2), splits, start=-leaves)
    # So every walk ends, and one that takes both sides of each split comes to no node twice.
    is_later = (trees.children < 0) | (trees.children > np.arange(splits)[:, None])
    parents = np.bincount(np.r_[trees.roots, trees.children.ravel()] + leaves, minlength=splits + leaves)
    checks.require(is_later.all() and (parents == 1).all(), "children do not form trees")
    if average is not None:
        checks.numbers("leaf_shares", average["leaf_shares"], (leaves,), 0, 2)
