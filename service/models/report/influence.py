"""What a model's answers depend on: the best account that it can give, of a size that can be read."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.features.parts import DAYS
from riskmin.service.errors import UserError
from riskmin.service.models import inspection
from riskmin.service.models.effects import effects, heading
from riskmin.service.models.partial_dependence import partial_dependence
from riskmin.service.models.report import plots
from riskmin.service.models.rescoring import Rescorer
from riskmin.service.models.shuffled_importances import shuffled_importances
from riskmin.service.models.trained import TrainedModel
from riskmin.service.schemas.effects import EffectsRequest
from riskmin.service.schemas.importances import ImportancesRequest
from riskmin.solvers.core.model import HasCoefficients, HasEffects, HasImportances

Json = dict[str, Any]

_MOST_RANKED, _MOST_DRAWN, _MOST_LEVELS, _MOST_WORDS, _MOST_SIDES = 15, 9, 13, 10, 20
_SAMPLE_ROWS, _GRID_POINTS = 300, 25
_SECONDS = 1.2  # for shuffling, and as many again for partial dependence
_MOST_DAYS = 80_000  # from 1970, for an axis of dates


def influence(trained: TrainedModel, dataset: Dataset | None, model: Json, odds: Sequence[Json]) -> Json:
    """Where a part is missing, `no_ranking` or `no_curves` is a key of the page's reasons, or a refusal.

    The `odds` ratios, if there are any, say in which columns the data fixes no weight.
    """
    weight = model["spec"]["weight"]
    loose = {each["column"]: None for each in odds if each["withheld"] in ("separation", "collinearity")}
    own = trained.preprocessor
    linear, ranker = trained.model.having(HasCoefficients), trained.model.having(HasImportances)
    if own.encodes_pictures:
        return {"no_ranking": "encoded pictures"}
    if linear and loose:
        is_fixed = np.array([name not in loose for name, _ in own.describe(np.arange(own.width))])
        if not is_fixed.any():
            return {"no_ranking": "all loose"}
        weights = inspection.coefficients(trained, 0, _MOST_RANKED, among=is_fixed)
        found = {"weights": weights or None, "loose": list(loose)}
        sizes = np.abs(linear.coefficients()[0]).max(axis=1) * is_fixed
    elif linear and any(each["code"] == "separable" for each in model["warnings"]):
        return {"no_ranking": "separated"}
    elif linear:
        found, sizes = _of_weights(trained, coef := linear.coefficients()[0]), np.abs(coef).max(axis=1)
    elif ranker:
        sizes = ranker.importances()
        found = {"shares": inspection.importances(trained, 0, _MOST_RANKED)}
    elif own.source.image_shape:
        return {"no_ranking": "pictures"}
    else:
        return _by_trial(trained, dataset, weight, None)
    used = np.flatnonzero(sizes)
    columns, owners = np.unique(own.source.columns_of(used), return_inverse=True)
    totals: np.ndarray = np.bincount(owners, sizes[used])
    if shape := own.source.image_shape:
        by_pixel = np.bincount(columns, totals, np.prod(shape)).reshape(*shape[:2], -1).sum(axis=2)
        about = {"deskewed": bool(own.deskew), "is_linear": bool(linear), "loose": list(loose)}
        return about | {"pixels": plots.pixels(by_pixel)}
    if linear:  # or a category would win by the number of its levels
        totals = np.zeros(len(columns))
        np.maximum.at(totals, owners, sizes[used])
    ranked = columns[np.argsort(-totals, kind="stable")]
    if linear or trained.model.having(HasEffects):
        return found | _whole(trained, ranked)
    return found | _by_trial(trained, dataset, weight, ranked)


def _of_weights(trained: TrainedModel, coef: np.ndarray) -> Json:
    """The largest, and apart from them a text's words. An encoder's features have no meaning to show."""
    own, sides = trained.preprocessor, inspection.sides(trained)
    if not own.reads_text:
        return {"weights": inspection.coefficients(trained, 0, _MOST_RANKED)}
    is_text = np.array([each.type == "text" for each in own.source.inputs])[own.columns]
    others = inspection.coefficients(trained, 0, _MOST_RANKED, among=~is_text)
    if own.encoders:
        return {"weights": others or None}
    signed = [(label, against, at, 1) for at, (against, label) in enumerate(sides[:_MOST_SIDES])]
    if len(sides) == 1 and (first := sides[0][0]) is not None:
        signed.append((first, sides[0][1], 0, -1))
    words = []
    for label, against, at, sign in signed:
        features = inspection.largest(np.maximum(sign * coef[:, at], 0) * is_text, _MOST_WORDS)
        words.append({"class": label, "against": against, "words": own.describe(features)})
    return {"weights": others or None, "words": words, "more_sides": max(len(sides) - _MOST_SIDES, 0)}


def _drawable(trained: TrainedModel, ranked: np.ndarray) -> tuple[list[int], Json]:
    """The first columns that have one value to vary; or none, and why."""
    if trained.model.score_count > len(plots.COLOURS):
        return [], {"no_curves": "many scores"}
    if inputs := trained.preprocessor.source.inputs:
        ranked = ranked[[inputs[at].type not in ("text", "vector") for at in ranked]]
    return ranked[:_MOST_DRAWN].tolist(), {} if len(ranked) else {"no_curves": "no columns"}


def _whole(trained: TrainedModel, ranked: np.ndarray) -> Json:
    own, (columns, found) = trained.preprocessor, _drawable(trained, ranked)
    if additive := trained.model.having(HasEffects):
        pairs = ([axis.feature for axis in each.axes] for each in additive.effects()[0] if len(each.axes) > 1)
        found["pairs"] = [[name for name, _ in own.describe(np.array(each))] for each in pairs]
    elif columns and not own.ranges:
        return {"no_curves": "no ranges"}
    if not columns:
        return found
    try:
        items = [item for at in columns for item in effects(trained, of_column=at)["items"]]
    except UserError as error:
        return found | {"no_curves": error.message}
    return found | _panels(trained, items) | {"columns_used": len(ranked)}


def _by_trial(
    trained: TrainedModel, dataset: Dataset | None, weight: str | None, ranked: np.ndarray | None
) -> Json:
    """By scoring a sample again and again. The clock decides how much is shown, but never a figure."""
    source, missing = trained.preprocessor.source, "no_ranking" if ranked is None else "no_curves"
    if dataset is None or trained.preprocessor.encoders:
        return {missing: "slow" if trained.preprocessor.encoders else "no rows"}
    found: Json = {}
    try:
        sample = dataset.of_rows(np.arange(_SAMPLE_ROWS) % dataset.rows)
        if not _can_be_scored(trained, sample, source.columns if ranked is None else _GRID_POINTS):
            return {missing: "slow"}
        if ranked is None:
            request = ImportancesRequest.model_validate({"dataset_id": "", "repeats": 1})
            harms = shuffled_importances(trained, dataset, request, _SAMPLE_ROWS)
            found, missing = {"harms": harms[:_MOST_RANKED]}, "no_curves"
            places = {each.name: at for at, each in enumerate(source.inputs)}
            ranked = np.array([places.get(each["column"], each["column"]) for each in harms])
        (columns, why_not), items, began = _drawable(trained, ranked), [], time.monotonic()
        for at in columns:
            name = source.column_name(at) if source.inputs else at
            asked = EffectsRequest(dataset_id="", columns=[name])
            items += partial_dependence(trained, dataset, asked, weight, _SAMPLE_ROWS)["items"]
            if time.monotonic() - began > _SECONDS:
                break
        found |= why_not or _panels(trained, items) | {"is_partial": True}
    except UserError as error:
        found[missing] = error.message
    return found | {"sample_rows": _SAMPLE_ROWS}


def _can_be_scored(trained: TrainedModel, sample: Dataset, times: int) -> bool:
    """So many times, in the seconds allowed. A first try may have had to load kernels."""
    rescorer = Rescorer(trained, trained.preprocessor.source.named(sample))
    for _ in range(2):
        began = time.monotonic()
        rescorer.scores(lambda _, values: values)
        if (time.monotonic() - began) * times < _SECONDS:
            return True
    return False


def _panels(trained: TrainedModel, items: Sequence[Json]) -> Json:
    """All on one scale. A number gets a plot, and a category a table of its strongest levels."""
    if not (items := items[: _MOST_DRAWN + 3]):
        return {"no_curves": "no columns"}
    tables = [np.reshape(item["effect"], (len(item["values"]), -1)) for item in items]
    ends = min(0.0, *(each.min() for each in tables)), max(0.0, *(each.max() for each in tables))
    categories = {each.name for each in trained.preprocessor.source.inputs if each.levels}
    panels = []
    for item, table in zip(items, tables, strict=True):
        (column,), (part,), values = item["columns"], item["parts"] or [None], item["values"]
        panel: Json = {"column": column, "part": None if part == DAYS else part}
        if column in categories or part not in (None, DAYS):
            strongest = np.sort(np.argsort(-np.abs(table).max(axis=1), kind="stable")[:_MOST_LEVELS])
            levels = [(values[at], table[at].tolist()) for at in strongest]
            panel |= {"levels": levels, "has_more": len(values) > len(levels)}
        else:
            known = len(values) - (values[-1] is None)
            x = np.array(values[:known], np.float64)
            if part == DAYS and np.abs(x).max(initial=0) < _MOST_DAYS:
                x = (x * 86_400).round().astype("datetime64[s]")
            panel |= {
                "image": plots.curves(x, table[:known], ends),
                "missing": table[known:].ravel().tolist(),
            }
        panels.append(panel)
    scores = heading(trained, np.zeros(trained.model.score_count))
    return {"panels": panels, "reach": max(-ends[0], ends[1]), "scores": scores}
