"""Joining the features of a table's column groups into one matrix.

A CSR result stores every entry of a dense block, zeros too, so that scaling can centre them.
"""

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from riskmin.service.data.matrices import Features, csr, prefers_sparse

NO_LEVEL = -1


class OneHot(NamedTuple):
    codes: np.ndarray  # rows x columns: which of the column's features is 1, or NO_LEVEL if all are 0


Block = np.ndarray | OneHot | csr_array  # one group's features


class Place(NamedTuple):
    """Where a group's features go among the table's."""

    starts: np.ndarray  # by column: its first feature
    features: np.ndarray  # by feature of the group

    @classmethod
    def of(cls, starts: np.ndarray, widths: list[int]) -> "Place":
        starts_in_group = np.cumsum(widths) - widths
        return cls(starts, np.arange(sum(widths)) + np.repeat(starts - starts_in_group, widths))


def spans(sizes: Iterable[int]) -> list[slice]:
    """Of runs of these sizes, one after the other."""
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def interleave(blocks: list[np.ndarray | OneHot], places: list[Place], width: int) -> Features:
    """Put each block's features in their places. The result is CSR if one-hot zeros would fill most of it."""
    if len(blocks) == 1 and isinstance(blocks[0], np.ndarray):
        return np.ascontiguousarray(blocks[0])
    shapes = [block.codes.shape if isinstance(block, OneHot) else block.shape for block in blocks]
    height, entries_a_row = shapes[0][0], sum(entries for _, entries in shapes)
    if prefers_sparse(height * entries_a_row, height, width):
        return _interleave_sparse(blocks, places, height, width)
    dense = np.zeros((height, width))
    for block, place in zip(blocks, places, strict=True):
        if isinstance(block, OneHot):
            has_level = block.codes != NO_LEVEL
            dense[has_level.nonzero()[0], (block.codes + place.starts)[has_level]] = 1.0
        else:
            dense[:, place.features] = block
    return dense


def _interleave_sparse(
    blocks: list[np.ndarray | OneHot], places: list[Place], height: int, width: int
) -> csr_array:
    # A row has one slot for each one-hot column and each dense feature, in the order of their features.
    firsts = [
        place.starts if isinstance(block, OneHot) else place.features
        for block, place in zip(blocks, places, strict=True)
    ]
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


def side_by_side(matrices: list[Features]) -> Features:
    """One after the other. Several make a CSR matrix."""
    return matrices[0] if len(matrices) == 1 else hstack([_as_csr(each) for each in matrices], "csr")


def _as_csr(values: Features) -> csr_array:
    if not isinstance(values, np.ndarray):
        return values
    height, width = values.shape
    return csr(values.ravel(), np.tile(np.arange(width), height), np.arange(height + 1) * width, width)
