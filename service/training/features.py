"""The features of a plan's rows: for the final fit, and for each fold."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from service.data.dataset import MatrixDataset
from service.data.features.encoder import Encoder
from service.data.matrices import csr
from service.training.plan import Plan
from service.training.translation import preparation, roles
from solvers.core.folds import Fold, HeldRows, TrainingSet, Validation
from solvers.core.results import Notice
from solvers.matrix.arrays import Features
from solvers.matrix.matrix import Matrix, Shelf


class Encoded(NamedTuple):
    encoder: Encoder
    data: TrainingSet
    warnings: list[Notice]


def encode(plan: Plan, shelf_for: Callable[[Features], Shelf], memory: float) -> Encoded:
    """`shelf_for` gives a place to keep what the solvers derive from the dataset's own, unscaled values."""
    dataset, examples = plan.dataset, plan.examples
    weights = np.ones(dataset.rows) if examples.weights is None else examples.weights
    encoder = _learn_encoder(plan, weights)
    features, warnings = encoder.encode(dataset)
    as_stored = isinstance(dataset, MatrixDataset) and features is dataset.values
    matrix = Matrix(features, shelf_for(features) if as_stored else None, encoder.coded, memory)
    return Encoded(encoder, TrainingSet(matrix, examples.labels, weights), warnings)


def validation_rows(plan: Plan, whole: Encoded) -> tuple[Validation, list[Notice]]:
    if plan.folds:
        return [partial(_fold, plan, whole.data, held) for held in plan.folds.held], plan.folds.warnings
    if plan.held_dataset:
        other, labels = plan.held_dataset
        features, warnings = whole.encoder.encode(other)
        return HeldRows(features, np.arange(len(labels)), labels, np.ones(len(labels))), warnings
    return (), []


def _learn_encoder(plan: Plan, weights: np.ndarray) -> Encoder:
    return Encoder.learn(plan.dataset, roles(plan.spec), weights, preparation(plan.spec, plan.settings))


def _fold(plan: Plan, whole: TrainingSet, held: np.ndarray) -> Fold:
    """A held-out row stays in the matrix with weight 0, so that folds can use one copy of unscaled data."""
    matrix, labels, weights = whole
    kept = weights.copy()
    kept[held] = 0.0
    features, _ = _learn_encoder(plan, kept).encode(plan.dataset)
    if features is matrix.values:
        return Fold(TrainingSet(matrix, labels, kept), HeldRows(features, held, labels[held], weights[held]))
    own = Matrix(_without(features, held), categories=matrix.categories)
    held_rows = HeldRows(features[held], np.arange(len(held)), labels[held], weights[held])
    return Fold(TrainingSet(own, labels, kept), held_rows)


def _without(features: Features, rows: np.ndarray) -> Features:
    """With these rows zeroed, so that not even a step size depends on them."""
    kept = np.ones(features.shape[0], bool)
    kept[rows] = False
    if isinstance(features, np.ndarray):
        return np.where(kept[:, None], features, 0)
    counts = np.diff(features.indptr)
    stored = np.repeat(kept, counts)
    return csr(
        features.data[stored], features.indices[stored], np.r_[0, (counts * kept).cumsum()], features.shape[1]
    )
