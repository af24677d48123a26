"""What a model shows of itself: its largest weights, its arrays and its certificate."""

from itertools import combinations
from typing import Any

import numpy as np
import orjson

from service.data.levels import Label
from service.errors import Conflict
from service.models.trained import TrainedModel
from solvers.formulation import l1_ratio
from solvers.kernel.expansion import Expansion
from solvers.scorer import Linear


def coefficients(model: TrainedModel, start: int, stop: int) -> list[dict[str, Any]]:
    """Ranks `start` to `stop` of the non-zero weights, by falling absolute scaled weight."""
    if not isinstance(scorer := model.scorer, Linear):
        advice = " Its /importances ranks the columns." * (model.importances is not None)
        raise Conflict("not_linear", f"Only a linear model has a weight for each feature.{advice}")
    unscaled, _ = model.encoder.unscale(scorer.coef, scorer.intercept)
    sides, listed = _sides(model), []
    for position in _largest(np.abs(scorer.coef).ravel(), stop)[start:].tolist():
        feature, score = divmod(position, len(sides))
        column, level = model.encoder.describe(feature)
        listed.append(
            {
                "column": column,
                "level": level,
                "class": sides[score][1],
                "against": sides[score][0],
                "weight": float(unscaled[feature, score]),
                "scaled_weight": float(scorer.coef[feature, score]),
            }
        )
    return listed


def _sides(model: TrainedModel) -> list[tuple[Label | None, Label]]:
    """For each score, the class that it speaks against if there is just one, and the class that it is for."""
    if len(model.classes) == 2 or model.recipe.multiclass == "ovo":
        return list(combinations(model.classes, 2))
    return [(None, label) for label in model.classes]


def importances(model: TrainedModel, start: int, stop: int) -> list[dict[str, Any]]:
    if model.importances is None:
        raise Conflict("not_a_forest", "Only a forest has importances. A linear model has /coefficients.")
    return [
        {"column": model.encoder.describe(feature)[0], "importance": float(model.importances[feature])}
        for feature in _largest(model.importances, stop)[start:].tolist()
    ]


def weights(model: TrainedModel) -> dict[str, Any]:
    if not isinstance(scorer := model.scorer, Linear):
        return scorer.to_arrays() | _feature_names(model) | model.encoder.scaling_arrays()
    coef, intercept = model.encoder.unscale(scorer.coef, scorer.intercept)
    return {"coef": coef, "intercept": intercept, **_feature_names(model)}


def certificate(model: TrainedModel) -> dict[str, Any]:
    recipe, scorer = model.recipe, model.scorer
    if model.duality_gap is None or not isinstance(scorer, Linear | Expansion):
        raise Conflict(
            "no_certificate",
            "This model has no duality gap, which exists only for a linear or kernel model with a convex "
            "loss, a convex penalty and lambda above 0.",
        )
    return {
        "coef": scorer.coef,
        "intercept": scorer.intercept,
        **model.proof,
        **(scorer.kernel.to_arrays() if isinstance(scorer, Expansion) else {}),
        **({"shape": recipe.image.shape, "deskew": recipe.image.deskew} if recipe.image else {}),
        "classes": [
            label if isinstance(label, str) else orjson.dumps(label).decode() for label in model.classes
        ],
        "loss": recipe.loss,
        "penalty": recipe.penalty,
        "multiclass": recipe.multiclass,
        "lambda": model.lam,
        "l1_ratio": l1_ratio(recipe),
        "fit_intercept": recipe.intercept,
        "objective": model.objective,
        "duality_gap": model.duality_gap,
        **_feature_names(model),
        **model.encoder.scaling_arrays(),
    }


def _feature_names(model: TrainedModel) -> dict[str, list[str]]:
    names = model.encoder.feature_names
    return {} if names is None else {"feature_names": names}


def _largest(sizes: np.ndarray, count: int) -> np.ndarray:
    """Positions of the `count` largest non-zero sizes. Ties keep their order, so that pages agree."""
    positions = np.flatnonzero(sizes)
    if count < len(positions):
        candidates = sizes[positions]
        positions = positions[candidates >= np.partition(candidates, -count)[-count]]
    return positions[np.argsort(-sizes[positions], kind="stable")][:count]
