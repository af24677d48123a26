"""From a recipe and labelled rows to the problems that must be solved."""

import numpy as np

from solvers import margins
from solvers.losses import Binary, Loss, Softmax
from solvers.matrix import Matrix
from solvers.penalties import ElasticNet
from solvers.problem import Problem
from solvers.recipe import Recipe

LOSSES = {"logistic": margins.Logistic(), "hinge": margins.Hinge(), "squared_hinge": margins.SquaredHinge()}
PENALTIES = {"l2": 0.0, "l1": 1.0, "elastic_net": 0.5}  # the share of the l1 term, unless `l1_ratio` says


def l1_ratio(recipe: Recipe) -> float:
    return PENALTIES[str(recipe.penalty)] if recipe.l1_ratio is None else float(recipe.l1_ratio)


def split(recipe: Recipe, labels: np.ndarray, classes: int) -> list[tuple[Loss, np.ndarray]]:
    """The loss and the labels of each problem: one problem, or one a class against the rest."""
    binary = Binary(LOSSES[str(recipe.loss)])
    if classes == 2:
        return [(binary, labels.astype(np.int32))]
    if recipe.multiclass == "softmax":
        return [(Softmax(classes), labels.astype(np.int32))]
    return [(binary, (labels == code).astype(np.int32)) for code in range(classes)]


def strength(recipe: Recipe, total_weight: float) -> float:
    """Lambda: as given, or from C, which is 1 if neither is given."""
    if recipe.lam is not None:
        return float(recipe.lam)
    return 1.0 / ((recipe.C or 1.0) * total_weight * (2.0 if recipe.penalty == "l2" else 1.0))


def problems(features: Matrix, labels: np.ndarray, weights: np.ndarray, recipe: Recipe) -> list[Problem]:
    total = float(weights.sum())
    shares = weights / total
    penalty = ElasticNet(strength(recipe, total), l1_ratio(recipe))
    return [
        Problem(features, codes, shares, loss, penalty, recipe.intercept)
        for loss, codes in split(recipe, labels, int(labels.max()) + 1)
    ]
