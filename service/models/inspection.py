"""What a model shows of itself: its largest weights, its arrays and its certificate."""

from itertools import combinations
from typing import Any

import numpy as np
import orjson
import pyarrow.compute as pc

from service.data.levels import Label
from service.data.text import words
from service.errors import Conflict
from service.models.trained import TrainedModel
from solvers.convex.formulation import l1_ratio
from solvers.core.model import Linear
from solvers.families.kernel.expansion import Expansion

_MOST_NAME_BYTES = 2**27


def coefficients(model: TrainedModel, start: int, stop: int) -> list[dict[str, Any]]:
    """Ranks `start` to `stop` of the non-zero weights, by falling absolute scaled weight."""
    if not isinstance(scorer := model.scorer, Linear):
        advice = " Its /importances ranks the columns." * (model.importances is not None)
        raise Conflict("not_linear", f"Only a linear model has a weight for each feature.{advice}")
    unscaled, _ = model.encoder.unscale(scorer.coef, scorer.intercept)
    pairs, listed = sides(model), []
    features, scores = np.divmod(largest(np.abs(scorer.coef).ravel(), stop)[start:], len(pairs))
    for feature, score, (column, level) in zip(
        features, scores, model.encoder.describe(features), strict=True
    ):
        listed.append(
            {
                "column": column,
                "level": level,
                "class": pairs[score][1],
                "against": pairs[score][0],
                "weight": float(unscaled[feature, score]),
                "scaled_weight": float(scorer.coef[feature, score]),
            }
        )
    return listed


def sides(model: TrainedModel) -> list[tuple[Label | None, Label]]:
    """For each score, the class that it speaks against if there is just one, and the class that it is for."""
    if len(model.classes) == 2 or model.recipe.multiclass == "ovo":
        return list(combinations(model.classes, 2))
    return [(None, label) for label in model.classes]


def importances(model: TrainedModel, start: int, stop: int) -> list[dict[str, Any]]:
    if model.importances is None:
        raise Conflict("not_a_forest", "Only a forest has importances. A linear model has /coefficients.")
    features = largest(model.importances, stop)[start:]
    return [
        {"column": column, "level": level, "importance": float(model.importances[feature])}
        for feature, (column, level) in zip(features, model.encoder.describe(features), strict=True)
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
        **model.encoder.text_arrays(),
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


def _feature_names(model: TrainedModel) -> dict[str, Any]:
    """numpy pads every string to the longest, so millions of n-grams go end to end instead."""
    if (names := model.encoder.feature_names()) is None:
        return {}
    if 4 * len(names) * (pc.max(pc.utf8_length(names)).as_py() or 0) <= _MOST_NAME_BYTES:
        return {"feature_names": names.to_pylist()}
    letters, offsets = words.buffers(names)
    return {"feature_names_utf8": letters[: offsets[-1]], "feature_names_offsets": offsets}


def largest(sizes: np.ndarray, count: int) -> np.ndarray:
    """Positions of the `count` largest non-zero sizes. Ties keep their order, so that pages agree."""
    positions = np.flatnonzero(sizes)
    if count < len(positions):
        candidates = sizes[positions]
        positions = positions[candidates >= np.partition(candidates, -count)[-count]]
    return positions[np.argsort(-sizes[positions], kind="stable")][:count]
