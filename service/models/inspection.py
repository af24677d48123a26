"""What a model shows of itself: its largest weights, its arrays and its certificate."""

from itertools import combinations
from typing import Any

import numpy as np
import pyarrow.compute as pc

from riskmin.service.data.cells.arrays import buffers
from riskmin.service.data.cells.levels import Label
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.models import abilities
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.models import MOST_LEVELS
from riskmin.service.targets.target import spelled
from riskmin.solvers.convex.settings import ConvexSettings
from riskmin.solvers.core.model import HasCoefficients

_MOST_NAME_BYTES = 2**27


def levels(trained: TrainedModel) -> list[dict[str, Any]]:
    return [
        {"column": each.name, "levels": each.levels[:MOST_LEVELS], "count": len(each.levels)}
        for each in trained.preprocessor.source.inputs
        if each.levels
    ]


def layout(trained: TrainedModel) -> dict[str, Any]:
    if not isinstance(table := trained.as_like(), TableDataset):
        return {"columns": [], "target": None, "decimal": "."}
    columns = [each.name for each in table.columns]
    return {"columns": columns, "target": table.target, "decimal": table.read_as["decimal"]}


def leaderboard(trained: TrainedModel) -> list[dict[str, Any]]:
    """Each spec names `positive`, as the model's own does."""
    named = {"positive": trained.target.description()["positive"]}
    return [
        entry | {"spec": entry["spec"] | named} if entry["spec"].get("positive") is None else entry
        for entry in trained.leaderboard
    ]


def coefficients(
    trained: TrainedModel, start: int, stop: int, among: np.ndarray | None = None
) -> list[dict[str, Any]]:
    """Ranks `start` to `stop` of the non-zero weights, by falling absolute scaled weight.

    `among` says of each feature whether it takes part.
    """
    coef, intercept = abilities.with_coefficients(trained).coefficients()
    unscaled, _ = trained.preprocessor.scaling.undo(coef, intercept)
    pairs, sign = sides(trained), 1.0
    if trained.target.rule.positive == 0:  # the only score speaks against it
        pairs, sign = [(trained.classes[1], trained.classes[0])], -1.0
    sizes = np.abs(coef if among is None else coef * among[:, None])
    features, scores = np.divmod(largest(sizes.ravel(), stop)[start:], len(pairs))
    names = trained.preprocessor.describe(features)
    return [
        {
            "column": column,
            "level": level,
            "class": pairs[score][1],
            "against": pairs[score][0],
            "weight": sign * float(unscaled[feature, score]),
            "scaled_weight": sign * float(coef[feature, score]),
        }
        for feature, score, (column, level) in zip(features, scores, names, strict=True)
    ]


def sides(trained: TrainedModel) -> list[tuple[Label | None, Label]]:
    """For each score, the class that it speaks against if there is just one, and the class that it is for."""
    if (len(trained.classes) == 2 and not trained.model.tags) or trained.model.in_pairs:
        return list(combinations(trained.classes, 2))
    return [(None, label) for label in trained.classes]


def importances(trained: TrainedModel, start: int, stop: int) -> list[dict[str, Any]]:
    shares = abilities.with_importances(trained).importances()
    features = largest(shares, stop)[start:]
    return [
        {"column": column, "level": level, "importance": float(shares[feature])}
        for feature, (column, level) in zip(features, trained.preprocessor.describe(features), strict=True)
    ]


def weights(trained: TrainedModel) -> dict[str, Any]:
    arrays, preprocessor = trained.model.shown_arrays() | _feature_names(trained), trained.preprocessor
    if not (linear := trained.model.having(HasCoefficients)) or preprocessor.scale == "robust":
        return _widened(trained, arrays) | preprocessor.scaling_arrays()
    coef, intercept = preprocessor.scaling.undo(*linear.coefficients())
    fences = preprocessor.fences.arrays() if preprocessor.fences else {}
    return _widened(trained, arrays | {"coef": coef, "intercept": intercept}) | fences


def certificate(trained: TrainedModel) -> dict[str, Any]:
    certified, settings = abilities.with_certificate(trained), trained.settings
    assert isinstance(settings, ConvexSettings)
    return {
        **_widened(trained, certified.certified_arrays()),
        **trained.proof,
        **trained.preprocessor.source.arrays(),
        **({"shape": settings.image.shape, "deskew": settings.image.deskew} if settings.image else {}),
        "classes": list(map(spelled, trained.classes)),
        "loss": settings.loss,
        "penalty": settings.penalty,
        "multiclass": settings.multiclass,
        "lambda": trained.lam,
        "l1_ratio": settings.l1_share,
        "fit_intercept": settings.intercept,
        "objective": trained.objective,
        "duality_gap": trained.duality_gap,
        **_feature_names(trained),
        **trained.preprocessor.scaling_arrays(),
    }


def _widened(trained: TrainedModel, arrays: dict[str, Any]) -> dict[str, Any]:
    widened, by_feature = trained.preprocessor.source.widened, trained.model.by_feature
    return arrays | {name: widened(arrays[name], unused) for name, unused in by_feature.items()}


def _feature_names(trained: TrainedModel) -> dict[str, Any]:
    """numpy pads every string to the longest, so millions of n-grams go end to end instead."""
    if (names := trained.preprocessor.feature_names()) is None:
        return {}
    if 4 * len(names) * (pc.max(pc.utf8_length(names)).as_py() or 0) <= _MOST_NAME_BYTES:
        return {"feature_names": names.to_pylist()}
    letters, offsets = buffers(names)
    return {"feature_names_utf8": letters[: offsets[-1]], "feature_names_offsets": offsets}


def largest(sizes: np.ndarray, count: int) -> np.ndarray:
    """Positions of the `count` largest non-zero sizes. Ties keep their order, so that pages agree."""
    positions = np.flatnonzero(sizes)
    if count < len(positions):
        candidates = sizes[positions]
        positions = positions[candidates >= np.partition(candidates, -count)[-count]]
    return positions[np.argsort(-sizes[positions], kind="stable")][:count]
