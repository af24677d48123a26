"""From a recipe and labelled rows to the problems that must be solved."""

from typing import Any

import numpy as np

from solvers import margins, penalties
from solvers.losses import Binary, Loss, Softmax
from solvers.matrix import Matrix
from solvers.problem import Problem
from solvers.recipe import Recipe

LOSSES: dict[str, Any] = {
    "logistic": margins.Logistic(),
    "hinge": margins.Hinge(),
    "squared_hinge": margins.SquaredHinge(),
    "perceptron": margins.Perceptron(),
    "sigmoid": margins.Sigmoid(),
    "zero_one": margins.ZeroOne(),
}
L1_RATIOS = {"l2": 0.0, "l1": 1.0, "elastic_net": 0.5}  # the share of the l1 term, unless `l1_ratio` says
_OTHERS = {
    "exp_square": penalties.ExpSquare,
    "l_half": penalties.LHalf,
    "l0": penalties.L0,
    "none": penalties.Penalty,
}
PENALTIES = (*L1_RATIOS, *_OTHERS)


def l1_ratio(recipe: Recipe) -> float | None:
    """None unless the penalty is a norm."""
    return L1_RATIOS.get(str(recipe.penalty)) if recipe.l1_ratio is None else float(recipe.l1_ratio)


def penalty(recipe: Recipe, lam: float) -> penalties.Penalty:
    if (ratio := l1_ratio(recipe)) is not None:
        return penalties.ElasticNet(lam, ratio)
    if recipe.feature_limit is not None:
        return penalties.L0(lam, recipe.feature_limit)
    return _OTHERS[str(recipe.penalty)](lam)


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
    if recipe.penalty == "none" or recipe.feature_limit is not None:
        return 0.0
    if recipe.lam is not None:
        return float(recipe.lam)
    return 1.0 / ((recipe.C or 1.0) * total_weight * (2.0 if recipe.penalty == "l2" else 1.0))


def problems(features: Matrix, labels: np.ndarray, weights: np.ndarray, recipe: Recipe) -> list[Problem]:
    total = float(weights.sum())
    shares, own_penalty = weights / total, penalty(recipe, strength(recipe, total))
    return [
        Problem(features, codes, shares, loss, own_penalty, recipe.intercept)
        for loss, codes in split(recipe, labels, int(labels.max()) + 1)
    ]
