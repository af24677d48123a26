"""A model's weights and importances in scikit-learn's form: one for each of the columns that `fit` got."""

from typing import NamedTuple

import numpy as np

from riskmin.service.data.cells.levels import name_key, parents
from riskmin.service.models.trained import TrainedModel
from riskmin.solvers.core.model import HasCoefficients, HasImportances


class Linear(NamedTuple):
    coef: np.ndarray  # scores x features
    intercept: np.ndarray
    names: np.ndarray | None  # of a frame's features


def coefficients(trained: TrainedModel, columns: list[str] | None) -> Linear:
    """`columns` are a frame's. One that the model does not read has the weight 0."""
    if not (able := trained.model.having(HasCoefficients)):
        raise AttributeError("Only a linear model has coef_ and intercept_.")
    preprocessor = trained.preprocessor
    sign = -1.0 if trained.model.in_pairs else 1.0  # in scikit-learn, a pair's score is for its first class
    coef, intercept = (sign * each for each in preprocessor.scaling.undo(*able.coefficients()))
    if columns is None:
        return Linear(preprocessor.source.widened(coef, 0.0).T, intercept, None)
    names = np.array(preprocessor.feature_names(), object)
    ranks, unread = _ranks(trained, columns)
    ranks, is_kept = ranks[preprocessor.columns], np.ones(len(coef), bool)
    for at, column in enumerate(preprocessor.source.inputs):
        if column.type == "boolean" and len(column.levels) == 2:  # to scikit-learn, one column of 0 and 1
            false, true, *missing = np.flatnonzero(preprocessor.columns == at)
            intercept = intercept + coef[false]
            coef[[true, *missing]] -= coef[false]
            names[true], is_kept[false] = column.name, False
    order = np.argsort(np.r_[ranks[is_kept], unread], kind="stable")
    coef = np.vstack([coef[is_kept], np.zeros((len(unread), coef.shape[1]))])
    return Linear(coef[order].T, intercept, np.r_[names[is_kept], np.array(columns, object)[unread]][order])


def importances(trained: TrainedModel, columns: list[str] | None) -> np.ndarray:
    if not (able := trained.model.having(HasImportances)):
        raise AttributeError("Only an additive model or one of trees has feature_importances_.")
    if columns is None:
        return trained.preprocessor.source.widened(able.importances(), 0.0).copy()
    ranks, _ = _ranks(trained, columns)
    return np.bincount(ranks[trained.preprocessor.columns], able.importances(), len(columns))


def _ranks(trained: TrainedModel, columns: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Where each input stands in the frame, and where the columns stand that are no inputs."""
    places = {name_key(name): at for at, name in enumerate(columns)}
    ranks = [
        next((places[each] for each in (name, *parents(name)) if each in places), len(columns))
        for name in (name_key(name) for name, _ in trained.preprocessor.inputs)
    ]
    return np.array(ranks), np.setdiff1d(np.arange(len(columns)), ranks)
