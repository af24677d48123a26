"""Ratios of columns that rise and fall together, such as a length and a width.

What such a pair says lies in how its two columns differ. A tree, which cuts one column at a time, would need
a staircase of many splits to see that.
"""

from collections.abc import Collection

import numpy as np

from riskmin.solvers.matrix.arrays import Features, dense

_LEAST_CORRELATION = 0.5
_MOST_CORRELATION = 0.99999  # beyond it, one column only restates the other
_LEAST_VALUES = 9  # distinct ones: with fewer, splits can single out each
_MOST_COLUMNS, _SAMPLE_ROWS = 200, 2000


def choose(features: Features, present: np.ndarray, barred: Collection[int], most: int) -> np.ndarray:
    """Each column that is never negative, over its closest such partner. The closest pairs come first."""
    pairs: dict[tuple[int, int], float] = {}
    if most and isinstance(features, np.ndarray) and features.shape[1] <= _MOST_COLUMNS:
        sample = features[present[:: 1 + len(present) // _SAMPLE_ROWS]].astype(np.float64)
        ranks = {
            column: ranked
            for column, values in enumerate(sample.T)
            if column not in barred and (ranked := _ranks(values)) is not None
        }
        columns, zeros = list(ranks), (sample == 0).sum(axis=0)
        closeness = np.atleast_2d(np.corrcoef([*ranks.values()])) if len(columns) > 1 else np.zeros((0, 0))
        for column, own in zip(columns, closeness, strict=False):
            partner = np.where(own < _MOST_CORRELATION, own, 0.0).argmax()
            if _LEAST_CORRELATION < own[partner] < _MOST_CORRELATION:
                above, below = sorted((column, columns[partner]), key=lambda each: (-zeros[each], each))
                pairs[above, below] = own[partner]
    return np.array(sorted(pairs, key=pairs.__getitem__, reverse=True)[:most], np.int64).reshape(-1, 2)


def _ranks(values: np.ndarray) -> np.ndarray | None:
    """With missing values in the middle. None for a column that is of no use in a ratio."""
    known = ~np.isnan(values)
    distinct, codes, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    if len(distinct) < _LEAST_VALUES or distinct[0] < 0:
        return None
    ranks = np.full(len(values), known.sum() / 2)
    ranks[known] = (counts.cumsum() - counts / 2)[codes]
    return ranks


def with_ratios(features: Features, ratios: np.ndarray) -> Features:
    """The ratios follow the features. One that is not finite counts as missing."""
    if not len(ratios):
        return features
    values = dense(features, np.float64)
    with np.errstate(all="ignore"):
        quotients = values[:, ratios[:, 0]] / values[:, ratios[:, 1]]
    return np.hstack([values, np.where(np.isfinite(quotients), quotients, np.nan)])


def by_feature(gains: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """What a ratio gained is shared equally between its two features."""
    own, of_ratios = np.split(gains, [len(gains) - len(ratios)])
    return own + np.bincount(ratios.ravel(), np.repeat(of_ratios / 2, 2), len(own))
