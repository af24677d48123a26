"""Telling rows that were copied from rows that are equal by chance.

Where chance makes equal rows, it makes more that are nearly equal. So the columns are cut into a few blocks,
and a row's expected twins are estimated from the rows that differ from it in one block alone.
"""

from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.table_dataset import Column
from riskmin.service.data.features.batches import ALL
from riskmin.service.data.features.preprocessor import SOURCES
from riskmin.service.data.features.source import FeatureSource, Preparation

_BLOCKS = 4
_LEAST_SETS = 5  # of equal rows
_LEAST_SHARE, _LEAST_OF_A_CLASS = 0.02, 0.1  # that are copies. Fewer would not move a figure
_MOST_OF_A_CLASS = 0.8
_RELABELLED = 0.05  # the share of copies that may have another label than their original
_MOST_ROWS_A_VALUE = 10  # on average. With more, the distinct rows are like the levels of a category
_UNLIKELY, _BEYOND_CHANCE = 0.1, 5.0  # expected twins for each that a row has; and a factor on their sum


class HashedRows:
    """A dataset's rows, as far as the columns that a source reads tell them apart."""

    def __init__(self, dataset: Dataset, source: FeatureSource, known: np.ndarray | None = None) -> None:
        """The fingerprints may be `known` already."""
        self.of_block = partial(source.fingerprints, dataset)
        self.fingerprints = self.of_block(ALL) if known is None else known
        self.width = len(source.inputs) or dataset.width
        # Whether a single column, being a text or a vector, can show a row to be a copy.
        self.is_rich = any(column.type in ("text", "vector") for column in source.inputs)

    @classmethod
    def of(cls, dataset: Dataset, columns: list[Column], known: np.ndarray | None = None) -> Self:
        """By these columns of a table, or all of a matrix."""
        return cls(dataset, SOURCES[type(dataset)].of(dataset, columns, Preparation()), known)


def find(rows: HashedRows, labels: np.ndarray, present: np.ndarray) -> np.ndarray | None:
    """By row, the first `present` row that it is a copy of, or else itself. None if few are copies."""
    own = rows.fingerprints[present]
    ordered = np.sort(own)
    if np.count_nonzero(ordered[1:] == ordered[:-1]) < _LEAST_SETS:
        return None
    _, firsts, sets, sizes = np.unique(own, return_index=True, return_inverse=True, return_counts=True)
    is_repeat = firsts[sets] != np.arange(len(own))
    if len(own) > _MOST_ROWS_A_VALUE * len(sizes) or not _are_many(is_repeat, labels[present]):
        return None
    expected = expected_twins(rows, present[firsts], sizes)
    is_copied = _UNLIKELY * (sizes - 1) > expected
    if rows.width == 2 and not rows.is_rich:  # one may follow from the other, and then only the labels tell
        suspects = is_repeat & is_copied[sets]
        if (labels[present] != labels[present][firsts][sets])[suspects].sum() > _RELABELLED * suspects.sum():
            return None
    by_chance = np.minimum(expected, _UNLIKELY).sum()
    copied_by_class = np.bincount(labels[present], is_repeat & is_copied[sets])
    fills_a_class = (copied_by_class > _MOST_OF_A_CLASS * np.bincount(labels[present])).any()
    if (
        np.count_nonzero(is_copied) < (2 if fills_a_class else _LEAST_SETS)
        or (sizes - 1) @ is_copied < _BEYOND_CHANCE * by_chance
        or not _are_many(is_repeat & is_copied[sets], labels[present])
    ):
        return None
    originals = np.arange(len(labels))
    originals[present] = np.where((sizes - 1 > expected)[sets], present[firsts][sets], present)
    return originals


def expected_twins(rows: HashedRows, distinct: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """How many rows chance would make equal to each of the `distinct` ones, of which there are `sizes`."""
    if rows.width == 1:
        return np.full(len(distinct), 0.0 if rows.is_rich else np.inf)

    def others_with(values: np.ndarray) -> np.ndarray:
        places = pa.array(values).dictionary_encode().indices.to_numpy()  # quicker than sorting them
        return np.bincount(places, sizes)[places] - sizes

    expected, least = np.zeros(len(distinct)), np.full(len(distinct), 0.0 if rows.is_rich else np.inf)
    for ends in pairwise(np.linspace(0, rows.width, min(_BLOCKS, rows.width) + 1).astype(int).tolist()):
        block = rows.of_block(slice(*ends))[distinct]
        near, alike = others_with(rows.fingerprints[distinct] - block), others_with(block)
        apart = sizes.sum() - sizes - near - alike
        # The odds that a row has this block, times the rows that have all the rest and another block.
        np.maximum(expected, near * alike / np.maximum(apart, 1), out=expected)
        # Where most rows share one side, few could be nearly equal, and a row's own count of 0 says little.
        # So all rows' counts are pooled, with one more pair. One cut that shows twins to be rare is enough.
        common = np.maximum(near, alike)
        shares = common / np.maximum(common + apart, 1)
        pooled = (np.count_nonzero(np.minimum(near, alike)) + 2) / max((1 - shares).sum(), 1)
        np.minimum(least, pooled * shares, out=least)
    return np.maximum(expected, least)


def _are_many(is_copy: np.ndarray, labels: np.ndarray) -> bool:
    by_class = np.bincount(labels, is_copy)
    in_a_class = (by_class >= np.maximum(_LEAST_OF_A_CLASS * np.bincount(labels), _LEAST_SETS)).any()
    return bool(in_a_class or is_copy.mean() >= _LEAST_SHARE)
