"""Where each of a table's columns has its features, and joining those of its groups into one matrix."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from riskmin.service.data.features.columns.group import NO_LEVEL, ColumnGroup, Mixed, OneHot
from riskmin.service.data.matrices import Features, csr, prefers_sparse, side_by_side


class Layout:
    """Features follow the columns' order, except that those of texts come last."""

    def __init__(self, groups: Sequence[ColumnGroup[Any]]) -> None:
        self._owners = {at: (group, own) for group in groups for own, at in enumerate(group.positions)}
        last = [at for group in groups if group.is_last for at in group.positions]
        self._are_last = [group.is_last for group in groups]
        self._order = np.array([*sorted(self._owners.keys() - last), *last])
        widths = np.zeros(len(self._order), np.int64)
        for group in groups:
            widths[group.positions] = group.widths
        self._ends = widths[self._order].cumsum()
        self.width = int(self._ends[-1])
        self.starts = self._ends[np.argsort(self._order)] - widths  # by column: its first feature
        self._interleaved_width = self.width - int(widths[last].sum())
        columns = self.columns_of(np.arange(self._interleaved_width))
        # Of each group that is not last.
        self.features = {
            group: np.flatnonzero(np.bincount(group.positions, minlength=len(widths))[columns])
            for group in groups
            if not group.is_last
        }
        self._starts_by_group = {group: self.starts[group.positions] for group in self.features}

    def columns_of(self, features: np.ndarray) -> np.ndarray:
        return self._order[np.searchsorted(self._ends, features, side="right")]

    def levels_of(self, features: np.ndarray) -> pa.Array:
        columns = self.columns_of(features)
        by_column = np.argsort(columns, kind="stable")
        distinct, firsts = np.unique(columns[by_column], return_index=True)
        levels = [pa.nulls(0, pa.large_string())]
        for at, of_column in zip(distinct.tolist(), np.split(features[by_column], firsts[1:]), strict=False):
            group, own = self._owners[at]
            levels.append(group.feature_levels(own, of_column - self.starts[at]))
        return pa.concat_arrays(levels).take(np.argsort(by_column))

    def joined(self, blocks: list[Any]) -> Features:
        """From a block for each group.

        A CSR result stores every entry of a dense block, zeros too, so that scaling can centre them.
        """
        if len(blocks) == 1 and isinstance(blocks[0], np.ndarray):
            return np.ascontiguousarray(blocks[0])
        first = [block for block, is_last in zip(blocks, self._are_last, strict=True) if not is_last]
        last = list(compress(blocks, self._are_last))
        return side_by_side([self._interleaved(first), *last] if first else last)

    def placed(self, by_group: list[np.ndarray | OneHot | Mixed]) -> Mixed:
        """A row has a slot for each one-hot column and each dense feature. Each slot has a first feature."""
        placed: Mixed = []
        for own, (group, features) in zip(by_group, self.features.items(), strict=True):
            if isinstance(own, list):
                placed += [(features[first], block) for first, block in own]
            else:
                placed.append((self._starts_by_group[group] if isinstance(own, OneHot) else features, own))
        return placed

    def _interleaved(self, by_group: list[np.ndarray | OneHot | Mixed]) -> Features:
        """The result is CSR if one-hot zeros would fill most of it."""
        if len(by_group) == 1 and isinstance(by_group[0], np.ndarray):
            return by_group[0]
        placed = self.placed(by_group)
        firsts, blocks = [first for first, _ in placed], [block for _, block in placed]
        height = len(blocks[0].codes if isinstance(blocks[0], OneHot) else blocks[0])
        if prefers_sparse(height * sum(map(len, firsts)), height, self._interleaved_width):
            return sparse_of(blocks, firsts, height, self._interleaved_width)
        dense = np.zeros((height, self._interleaved_width))
        for block, first in zip(blocks, firsts, strict=True):
            if isinstance(block, OneHot):
                has_level = block.codes != NO_LEVEL
                dense[has_level.nonzero()[0], (block.codes + first)[has_level]] = 1.0
            else:
                dense[:, first] = block
        return dense


def sparse_of(
    blocks: list[np.ndarray | OneHot], firsts: list[np.ndarray], height: int, width: int
) -> csr_array:
    slots = np.sort(np.concatenate(firsts))
    codes, values = np.zeros((height, len(slots)), np.int32, "F"), np.ones((height, len(slots)), order="F")
    for block, first in zip(blocks, firsts, strict=True):
        if isinstance(block, OneHot):
            codes[:, np.searchsorted(slots, first)] = block.codes
        else:
            values[:, np.searchsorted(slots, first)] = block
    features = (codes + slots.astype(np.int32)).ravel()
    if (stored := codes != NO_LEVEL).all():
        return csr(values.ravel(), features, np.arange(height + 1) * len(slots), width)
    starts, stored = np.r_[0, stored.sum(axis=1).cumsum()], stored.ravel()
    return csr(values.ravel()[stored], features[stored], starts, width)
