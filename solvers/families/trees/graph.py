"""Trees as the ONNX operator TreeEnsemble, whose splits test a value itself and not its bin."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.families.trees.bins import FIRST_BINS, MISSING, Bins
from riskmin.solvers.families.trees.trees import Trees
from riskmin.solvers.graph import products
from riskmin.solvers.graph.features import GraphFeatures
from riskmin.solvers.graph.values import Value, op, side_by_side

_AT_MOST, _MEMBER = 0, 6  # the operator's modes
# Added to every level's code. onnxruntime merges successive tests for small codes if their leaves have equal
# weights, even where those leaves are for different classes.
_LEVEL_SHIFT = 100.0


class _Tests(NamedTuple):
    """By split, except for `members`."""

    modes: np.ndarray
    limits: np.ndarray
    missing_passes: np.ndarray
    children: np.ndarray  # for a row that passes, and for one that fails
    hides_zero: np.ndarray  # whether a value in the bin of 0 must count as missing
    members: np.ndarray  # each set of levels, and NaN after it


def totals(bins: Bins, trees: Trees, features: GraphFeatures, count: int) -> Value:
    """`trees.totals` as a graph."""
    if not len(trees.roots):
        return features.times(np.zeros((features.width, count)))
    if (np.diff(trees.leaf_starts) == 1).all():
        return _ensemble(bins, trees, features, trees.leaf_classes, trees.leaf_values, count)
    # The operator's leaves hold one value each. So it finds each tree's leaf, whose values are looked up.
    reached = _ensemble(bins, trees, features, _owners(trees), np.arange(trees.leaves), len(trees.roots))
    values = trees.leaf_values, trees.leaf_classes, trees.leaf_starts
    return products.sum_of_rows(sparse.csr_array(values, (trees.leaves, count)), reached.cast(np.int64))


def _ensemble(
    bins: Bins, trees: Trees, features: GraphFeatures, targets: np.ndarray, weights: np.ndarray, count: int
) -> Value:
    """Rows x `count`. Each leaf that a row reaches adds its weight to its target."""
    tests = _tests(bins, trees)
    values, places = _inputs(bins, trees.columns, tests.hides_zero, features)
    # A tree that is only a leaf needs a split, with that leaf on both sides.
    is_leaf = trees.roots < 0
    roots = np.where(is_leaf, len(places) + is_leaf.cumsum() - 1, trees.roots)
    links = np.vstack([tests.children, np.column_stack([trees.roots[is_leaf]] * 2)])
    numbers, are_leaves = np.where(links < 0, -1 - links, links), (links < 0).astype(np.int8)

    def padded(by_split: np.ndarray, dtype: type) -> np.ndarray:
        return np.pad(by_split.astype(dtype), (0, len(links) - len(by_split)))

    return op(
        "TreeEnsemble",
        values,
        n_targets=count,
        tree_roots=roots.tolist(),
        nodes_featureids=padded(places, np.int64).tolist(),
        nodes_modes=padded(tests.modes, np.uint8),
        nodes_splits=padded(tests.limits, np.float64),
        nodes_missing_value_tracks_true=padded(tests.missing_passes, np.int8).tolist(),
        nodes_truenodeids=numbers[:, 0].tolist(),
        nodes_trueleafs=are_leaves[:, 0].tolist(),
        nodes_falsenodeids=numbers[:, 1].tolist(),
        nodes_falseleafs=are_leaves[:, 1].tolist(),
        leaf_targetids=targets.tolist(),
        leaf_weights=weights.astype(np.float64),
        **({"membership_values": tests.members} if len(tests.members) else {}),
    )


def _tests(bins: Bins, trees: Trees) -> _Tests:
    columns, is_category = trees.columns, bins.categorical[trees.columns]
    missing_left = _goes_left(trees.left_bins, np.full(len(columns), MISSING))
    limits, hides_zero = np.full(len(columns), -np.inf), np.zeros(len(columns), bool)
    limits[~is_category], hides_zero[~is_category] = _limits(
        bins, columns[~is_category], trees.left_bins[~is_category]
    )
    # A set lists the levels that part from the missing ones, since those include every unknown level.
    is_swapped = is_category & missing_left
    sides = np.where(is_swapped[:, None], ~trees.left_bins, trees.left_bins)
    sets = sides * is_category[:, None] & FIRST_BINS[np.diff(bins.starts)[columns]]
    return _Tests(
        modes=np.where(sets.any(axis=1), _MEMBER, _AT_MOST),
        limits=limits,
        missing_passes=missing_left & ~is_category,
        children=np.where(is_swapped[:, None], trees.children[:, ::-1], trees.children),
        hides_zero=hides_zero,
        members=_members(bins, columns, sets),
    )


def _limits(bins: Bins, columns: np.ndarray, left_bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number goes left up to a limit. But boosting sends a sparse column's zeros with what is missing."""
    known, zeros = FIRST_BINS[np.diff(bins.starts)[columns] + 1], _bins_of_zero(bins)[columns]
    counts = np.bitwise_count(left_bins & known).sum(axis=1, dtype=np.int64)
    hides_zero = (left_bins & known != FIRST_BINS[counts]).any(axis=1)
    zero_left = _goes_left(left_bins, zeros)
    counts += np.where(zero_left, -1, 1) * hides_zero

    known[hides_zero] &= ~(FIRST_BINS[zeros + 1] ^ FIRST_BINS[zeros])[hides_zero]
    zero_apart = hides_zero & (zero_left != _goes_left(left_bins, np.full(len(columns), MISSING)))
    if zero_apart.any() or ((left_bins ^ FIRST_BINS[counts]) & known).any():
        raise Unsupported("One of its trees splits a number column at several places at once.")
    return _floors(bins, columns, counts), hides_zero


def _members(bins: Bins, columns: np.ndarray, sets: np.ndarray) -> np.ndarray:
    splits, bytes_at = sets.nonzero()  # so that only bytes with a member are unpacked
    which, bits = np.unpackbits(sets[splits, bytes_at, None], axis=1, bitorder="little").nonzero()
    owners = splits[which]
    levels = bins.edges[bins.starts[columns[owners]] + 8 * bytes_at[which] + bits] + _LEVEL_SHIFT
    return np.insert(levels, np.flatnonzero(np.diff(owners, append=-1)) + 1, np.nan)


def _inputs(
    bins: Bins, columns: np.ndarray, hides_zero: np.ndarray, features: GraphFeatures
) -> tuple[Value, np.ndarray]:
    """What the splits read, and each split's place in that. Columns with their zeros hidden come last."""
    of_columns = np.flatnonzero(bins.places >= 0)
    plain, hidden = np.unique(columns[~hides_zero]), np.unique(columns[hides_zero])
    if not len(columns):
        return features.take(np.zeros(1, np.int64)), columns
    parts = [features.take(of_columns[plain]) + _LEVEL_SHIFT * bins.categorical[plain]] if len(plain) else []
    if len(hidden):
        values, zeros = features.take(of_columns[hidden]), _bins_of_zero(bins)[hidden]
        above = op("Where", values > _floors(bins, hidden, zeros + 1), values, np.nan)
        parts.append(op("Where", values > _floors(bins, hidden, zeros), above, values))
    places = np.where(
        hides_zero, len(plain) + np.searchsorted(hidden, columns), np.searchsorted(plain, columns)
    )
    return side_by_side(parts), places


def _floors(bins: Bins, columns: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The greatest number below each bin."""
    edges = bins.edges.take(bins.starts[columns] + codes - 1, mode="clip").astype(np.float64)
    return np.select([codes == 0, codes > np.diff(bins.starts)[columns]], [-np.inf, np.inf], edges)


def _bins_of_zero(bins: Bins) -> np.ndarray:
    """By column, for those that are numbers."""
    return np.diff(np.r_[0, (bins.edges < 0).cumsum()][bins.starts])


def _goes_left(left_bins: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return left_bins[np.arange(len(codes)), codes >> 3] >> (codes & 7) & 1 == 1


def _owners(trees: Trees) -> np.ndarray:
    """Each leaf's tree."""
    owners = np.zeros(trees.leaves, np.int64)
    links, of_links = trees.roots, np.arange(len(trees.roots))
    while len(links):
        is_leaf = links < 0
        owners[-1 - links[is_leaf]] = of_links[is_leaf]
        links, of_links = trees.children[links[~is_leaf]].ravel(), of_links[~is_leaf].repeat(2)
    return owners
