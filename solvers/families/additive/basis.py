"""Some terms, with all their shapes and the rows' places in them."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import sparse

from riskmin.solvers.compute import threads
from riskmin.solvers.core.effects import Axis
from riskmin.solvers.core.folds import TrainingSet
from riskmin.solvers.families.additive import shapes
from riskmin.solvers.families.additive.design import Design
from riskmin.solvers.families.additive.shapes import Shapes
from riskmin.solvers.families.additive.terms import Locator, Terms
from riskmin.solvers.matrix.matrix import Matrix


class Basis:
    """Arrays by shape have those of all terms, end to end. A group is one term's shapes of one kind."""

    def __init__(self, terms: list[tuple[Axis, ...]], by_term: list[Shapes], hats: sparse.csr_array) -> None:
        self.terms, self._by_term = terms, by_term
        self.design = Design(Matrix(hats), block_diagonal([each.values for each in by_term]))
        self.smoothness = np.concatenate([each.smoothness for each in by_term])
        self.owners = np.repeat(np.arange(len(terms)), [len(each.kinds) for each in by_term])
        kinds = np.concatenate([each.kinds for each in by_term])
        is_first = np.append(True, (np.diff(kinds) != 0) | (np.diff(self.owners) != 0))
        self.groups, self.starts, self.kinds = (
            is_first.cumsum() - 1,
            np.flatnonzero(is_first),
            kinds[is_first],
        )

    @classmethod
    def of_curves(cls, data: TrainingSet, axes: Sequence[Axis]) -> Self:
        terms: list[tuple[Axis, ...]] = [(axis,) for axis in axes]
        hats, by_term = hats_of(data, terms), []
        for axis, masses in zip(axes, masses_of(data, terms, hats), strict=True):
            threads.check()
            by_term.append(shapes.of_curve(axis, masses))
        return cls(terms, by_term, hats)

    def followed_by(self, data: TrainingSet, terms: list[tuple[Axis, ...]], by_term: list[Shapes]) -> "Basis":
        return Basis(self.terms + terms, self._by_term + by_term, hats_of(data, self.terms + terms))

    def scaled(self, kept: np.ndarray, scales: np.ndarray) -> Design:
        own = self.design.shapes[kept]
        own.data *= np.repeat(scales, np.diff(own.indptr))
        return Design(self.design.hats, own)


def hats_of(data: TrainingSet, terms: Sequence[tuple[Axis, ...]]) -> sparse.csr_array:
    return Locator(Terms.of(terms)).hats(data.features.values, data.weights > 0)


def masses_of(
    data: TrainingSet, terms: Sequence[tuple[Axis, ...]], hats: sparse.csr_array
) -> list[np.ndarray]:
    return Terms.of(terms).tables((data.weights / data.weights.sum()) @ hats)


def block_diagonal(blocks: Sequence[np.ndarray | sparse.csr_array]) -> sparse.csr_array:
    """Many times as quick as scipy's, for many small blocks."""
    values, columns, lengths, width = [], [], [], 0
    for block in blocks:
        if isinstance(block, np.ndarray):
            values.append(block.ravel())
            columns.append(np.tile(np.arange(width, width + block.shape[1], dtype=np.int32), len(block)))
            lengths.append(np.full(len(block), block.shape[1]))
        else:
            values.append(block.data)
            columns.append(block.indices + width)
            lengths.append(np.diff(block.indptr))
        width += block.shape[1]
    ends = np.concatenate([[0], *lengths]).cumsum(dtype=np.int32)
    return sparse.csr_array((np.concatenate(values), np.concatenate(columns), ends), (len(ends) - 1, width))
