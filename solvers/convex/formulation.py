"""From a recipe and labelled rows to the problems that must be solved."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from solvers.convex.problem import Problem
from solvers.core.settings import Recipe
from solvers.matrix.matrix import Matrix
from solvers.objective import margins, penalties
from solvers.objective.losses import Binary, Loss, Softmax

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


class Part(NamedTuple):
    """One of a model's problems: all classes at once, one against the rest, or one against another."""

    loss: Loss
    positive: int | None = None
    negative: int | None = None

    def codes(self, labels: np.ndarray) -> np.ndarray:
        return (labels if self.positive is None else labels == self.positive).astype(np.int32)

    def weights(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self.negative is None:
            return weights
        return weights * ((labels == self.positive) | (labels == self.negative))


def split(recipe: Recipe, classes: int) -> list[Part]:
    binary = Binary(LOSSES[str(recipe.loss)])
    if classes == 2:
        return [Part(binary, 1)]
    if recipe.multiclass == "softmax":
        return [Part(Softmax(classes))]
    if recipe.multiclass == "ovo":
        return [Part(binary, second, first) for first, second in combinations(range(classes), 2)]
    return [Part(binary, code) for code in range(classes)]


def score_count(recipe: Recipe, classes: int) -> int:
    return 1 if classes == 2 else classes * (classes - 1) // 2 if recipe.multiclass == "ovo" else classes


def strength(recipe: Recipe, total_weight: float) -> float:
    """Lambda: as given, or from C, which is 1 if neither is given."""
    if recipe.penalty == "none" or recipe.feature_limit is not None:
        return 0.0
    if recipe.lam is not None:
        return float(recipe.lam)
    return 1.0 / ((recipe.C or 1.0) * total_weight * (2.0 if recipe.penalty == "l2" else 1.0))


def problems(features: Matrix, labels: np.ndarray, weights: np.ndarray, recipe: Recipe) -> list[Problem]:
    """A pair's problem has every row, and gives those of other classes no weight."""
    made, common = [], weights / weights.sum()
    for part in split(recipe, int(labels.max()) + 1):
        own = part.weights(labels, weights)
        total = float(own.sum())
        shares = common if own is weights else own / total
        own_penalty = penalty(recipe, strength(recipe, total))
        made.append(Problem(features, part.codes(labels), shares, part.loss, own_penalty, recipe.intercept))
    return made
