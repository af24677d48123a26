"""The features of a plan's rows: for the final fit, and for each fold."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.data.features import long_tables
from riskmin.service.data.features.preprocessor import Preprocessor
from riskmin.service.data.matrices import take, with_rows_zeroed
from riskmin.service.training.planning import references
from riskmin.service.training.planning.plan import Plan
from riskmin.solvers.compute import threads
from riskmin.solvers.core.folds import Fold, HeldRows, TrainingSet, Validation
from riskmin.solvers.core.results import Notice
from riskmin.solvers.core.split import Held, Split
from riskmin.solvers.matrix.arrays import Features
from riskmin.solvers.matrix.matrix import Cache, Matrix
from riskmin.solvers.matrix.packed import matrix_of

_REFERENCE_ROWS = 200
_WORTH_SHARING = 2**22  # entries. With fewer, a copy of the held-out rows is quicker


class Encoded(NamedTuple):
    preprocessor: Preprocessor
    data: TrainingSet
    warnings: list[Notice]


def encode(plan: Plan, memory: float) -> Encoded:
    dataset, examples, rows = plan.dataset, plan.examples, plan.rows
    weights = examples.row_weights
    preprocessor = _learn_preprocessor(plan, weights, examples.counts)
    kept, cache = _without_outliers(plan), None
    if isinstance(dataset, MatrixDataset) and preprocessor.leaves_as_stored(dataset) and rows is kept is None:
        cache = plan.job.cache_for and plan.job.cache_for(dataset.values)
    if plan.cluster:
        matrix, warnings = plan.cluster.features(plan.spec.dataset_id, dataset, preprocessor, kept, cache)
    else:
        matrix, warnings = _matrix(plan, preprocessor, rows, kept, cache, memory)
    counts = None if examples.counts is None else take(examples.counts, rows)
    split = replace(examples.split, places=np.arange(dataset.rows))
    of_rows = take(examples.labels, rows), take(weights, rows), counts, split[rows]
    data = _with_factors(plan, preprocessor, TrainingSet(matrix, *of_rows, examples.class_weights))
    return Encoded(preprocessor, data, warnings)


def _matrix(
    plan: Plan,
    preprocessor: Preprocessor,
    rows: np.ndarray | None,
    kept: np.ndarray | None,
    cache: Cache | None = None,
    memory: float = math.inf,
) -> tuple[Matrix, list[Notice]]:
    """Of these rows, only the `kept` have entries."""
    given = preprocessor, plan.dataset, rows, None if kept is None else take(kept, rows)
    if plan.model_type.takes_blocks(plan.settings) and (found := long_tables.in_blocks(*given)):
        return found
    features, warnings = long_tables.encode(*given)
    return matrix_of(features, cache, preprocessor.source.coded, memory), warnings


def _with_factors(plan: Plan, preprocessor: Preprocessor, data: TrainingSet) -> TrainingSet:
    """A fold has them too, so that it answers an unseen level as the model will."""
    if not (plan.settings.is_unpenalised and "reference" in plan.model_type.fields):
        return data
    return data._replace(factors=list(references.factors(plan.spec, plan.dataset, preprocessor, data)))


def features_of(plan: Plan, whole: Encoded, rows: np.ndarray) -> Features:
    """Of a few of the rows that were trained on."""
    return (
        whole.preprocessor.encode(plan.dataset, rows)[0] if plan.cluster else whole.data.features.take(rows)
    )


def _without_outliers(plan: Plan) -> np.ndarray | None:
    """Which rows to keep, if not all. Even at weight 0, an outlier's square could overflow.

    And not even a step size may depend on the rows that are set aside for a guarantee.
    """
    weights, are_gone = plan.examples.row_weights, plan.spec.outliers == "drop" or plan.found.aside
    return weights > 0 if are_gone and not weights.all() else None


def validation_rows(plan: Plan, whole: Encoded) -> tuple[Validation, list[Notice]]:
    if plan.folds:
        return Validation([partial(_fold, plan, whole, held) for held in plan.held]), plan.folds.warnings
    if plan.held_dataset and plan.rows is None:
        other, examples = plan.held_dataset
        features: Features | Matrix
        if plan.cluster and plan.validation and plan.validation.dataset_id:
            features, warnings = plan.cluster.features(plan.validation.dataset_id, other, whole.preprocessor)
        else:
            features, warnings = whole.preprocessor.encode(other)
        rows = np.flatnonzero(examples.cases)
        of_rows = examples.labels[rows], examples.row_weights[rows], examples.cases[rows]
        return Validation(other=HeldRows(features, rows, *of_rows, split=Split(places=rows))), warnings
    return Validation(), []


def _learn_preprocessor(
    plan: Plan, weights: np.ndarray, counts: np.ndarray | None, is_fold: bool = False
) -> Preprocessor:
    wanted = plan.preparation._replace(meets_new_rows=not is_fold)
    return Preprocessor.learn(plan.dataset, plan.roles, weights, wanted, plan.rows, counts, plan.fences)


def _of_long_fold(plan: Plan, preprocessor: Preprocessor, data: TrainingSet) -> TrainingSet:
    """With its own features. An empty row of a block costs as much as any, so it is left out."""
    rows = np.flatnonzero(data.weights)
    labels, counts = data.labels[rows], None if data.counts is None else data.counts[rows]
    own = data._replace(labels=labels, weights=data.weights[rows], counts=counts, split=data.split[rows])
    if plan.model_type.takes_blocks(plan.settings) and own.classes == data.classes:
        return own._replace(features=_matrix(plan, preprocessor, rows, None)[0])
    return data._replace(features=_matrix(plan, preprocessor, None, data.weights > 0)[0])


def _fold(plan: Plan, encoded: Encoded, held: Held) -> Fold:
    """A held-out row stays in the matrix with weight 0, so that folds can use one copy of unscaled data."""
    preprocessor, whole, _ = encoded
    (matrix, labels, weights, *_), (rows, held_cases, barred), cases = whole, held, whole.cases
    of_a_case = weights[rows] / cases[rows]
    cases[rows] -= held_cases
    kept, counts = weights.copy(), None if whole.counts is None else cases
    kept[rows] = of_a_case * cases[rows]
    if barred is not None:
        kept[barred], cases[barred] = 0.0, 0
    is_shared = (
        isinstance(plan.dataset, MatrixDataset) and preprocessor.scale == "none" and not preprocessor.deskew
    )
    preprocessor = preprocessor if is_shared else _learn_preprocessor(plan, kept, counts, is_fold=True)
    threads.check()

    marks = None
    if whole.classes == 2 and plan.folds and len(plan.folds.held) > 1:
        present = np.flatnonzero(weights)
        marks = present[:: 1 + len(present) // _REFERENCE_ROWS]
    training, split = whole._replace(weights=kept, counts=counts), whole.split[rows]
    of_rows = labels[rows], of_a_case * held_cases, held_cases
    if plan.cluster:
        if not is_shared:
            matrix, _ = plan.cluster.features(
                plan.spec.dataset_id, plan.dataset, preprocessor, _without_outliers(plan)
            )
        reference_rows = None if marks is None else preprocessor.encode(plan.dataset, marks)[0]
        return Fold(
            training._replace(features=matrix), HeldRows(matrix, rows, *of_rows, reference_rows, split)
        )

    if long_tables.is_long(preprocessor, plan.dataset.rows):  # all its rows' features are never made
        encoded_rows = partial(long_tables.encode, preprocessor, plan.dataset)
        reference_rows = None if marks is None else encoded_rows(marks)[0]
        held_rows = HeldRows(encoded_rows(rows)[0], None, *of_rows, reference_rows, split)
        return Fold(_with_factors(plan, preprocessor, _of_long_fold(plan, preprocessor, training)), held_rows)

    features = matrix.values if is_shared else preprocessor.encode(plan.dataset)[0]
    held_rows = HeldRows(features, rows, *of_rows, None if marks is None else features[marks], split)
    if not is_shared or features.size <= _WORTH_SHARING:
        held_rows = held_rows._replace(features=features[rows], rows=None)
    if not is_shared:  # with the other rows zeroed, so that not even a step size depends on them
        matrix = matrix_of(with_rows_zeroed(features, kept > 0), categories=matrix.categories)
    return Fold(_with_factors(plan, preprocessor, training._replace(features=matrix)), held_rows)
