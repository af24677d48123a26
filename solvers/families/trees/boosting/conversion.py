"""From the trees in XGBoost's JSON model to riskmin's own."""

from itertools import chain
from typing import Any

import numpy as np

from riskmin.solvers.families.trees.bins import BINS, FIRST_BINS, MISSING
from riskmin.solvers.families.trees.boosting.inputs import Inputs
from riskmin.solvers.families.trees.trees import Trees

NO_TREES = Trees(
    roots=np.zeros(0, np.int64),
    columns=np.zeros(0, np.int32),
    left_bins=FIRST_BINS[:0],
    children=np.zeros((0, 2), np.int64),
    leaf_starts=np.zeros(1, np.int64),
    leaf_classes=np.zeros(0, np.int32),
    leaf_values=np.zeros(0),
)


def convert(stored: dict[str, Any], inputs: Inputs, has_missing: np.ndarray) -> tuple[Trees, np.ndarray]:
    """The trees, and what the splits on each column gained. `has_missing` is by column, in training."""
    trees = stored["trees"]
    sizes = np.array([len(tree["left_children"]) for tree in trees])
    firsts = sizes.cumsum() - sizes

    def joined(field: str, dtype: type = np.int64) -> np.ndarray:
        return np.fromiter(chain.from_iterable(tree[field] for tree in trees), dtype)

    # Nodes are numbered through all the trees. A leaf has no children, and its condition is its value.
    children = np.column_stack([joined("left_children"), joined("right_children")])
    is_split, conditions = children[:, 0] >= 0, joined("split_conditions", np.float32).astype(np.float64)
    children = (children + np.repeat(firsts, sizes)[:, None])[is_split]
    links = np.where(is_split, is_split.cumsum() - 1, -(~is_split).cumsum())
    columns, curvatures = joined("split_indices")[is_split], joined("sum_hessian", np.float64)[children]
    is_category, splits = inputs.bins.categorical[columns], np.arange(len(columns))

    # A number goes left if its input is below the condition. A level goes left unless the split lists it.
    below = np.ceil(conditions[is_split] - 1).clip(0, MISSING)
    left_bins = FIRST_BINS[np.where(is_category, BINS, below).astype(np.intp)]
    listing = joined("categories_nodes") + np.repeat(
        firsts, [len(tree["categories_nodes"]) for tree in trees]
    )
    owners, listed = links[np.repeat(listing, joined("categories_sizes"))], joined("categories")
    levels = np.where(listed == inputs.other_level[columns[owners]], MISSING, listed - 1)
    _send(left_bins, owners[listed > 0], levels[listed > 0], np.zeros(np.count_nonzero(listed), bool))

    # Where no training row was missing, XGBoost's side for them is arbitrary. The heavier is a better guess.
    missing_left = np.where(
        has_missing[columns], joined("default_left")[is_split] == 1, curvatures[:, 0] >= curvatures[:, 1]
    )
    own = inputs.other_level[columns] == 0
    for absent in (inputs.absent[columns], np.full(len(columns), MISSING)):
        _send(left_bins, splits[own], absent[own], missing_left[own])

    converted = Trees(
        roots=links[firsts],
        columns=columns.astype(np.int32),
        left_bins=left_bins,
        children=links[children],
        leaf_starts=np.arange(len(links) - len(columns) + 1),
        leaf_classes=np.repeat(stored["tree_info"], sizes)[~is_split].astype(np.int32),
        leaf_values=conditions[~is_split],
    )
    gains = joined("loss_changes", np.float64)[is_split].clip(0)
    return converted, np.bincount(columns, gains, len(has_missing))


def _send(left_bins: np.ndarray, splits: np.ndarray, codes: np.ndarray, left: np.ndarray) -> None:
    places, bits = (splits, codes >> 3), (1 << (codes & 7)).astype(np.uint8)
    np.bitwise_and.at(left_bins, places, ~bits)
    np.bitwise_or.at(left_bins, places, bits * left)
