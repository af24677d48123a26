"""What a server will make of a spec, as far as that is known before it trains."""

import json
from typing import Any

import numpy as np

from riskmin.payloads import dumps, plain_keys
from riskmin.service.data.datasets.matrix_dataset import MatrixDataset
from riskmin.service.schemas.spec import Spec
from riskmin.service.training.planning.translation import fit_settings, preparation
from riskmin.solvers.core.settings import FitSettings
from riskmin.solvers.families.model_types import MODEL_TYPES
from riskmin.wire import Json

_OF_PROBABILITIES = {"loss", "solver", "multiclass", "calibrate"}


def has_probabilities(spec: Json) -> bool:
    """Whatever the data. A spec that cannot be trained is left to `fit`, which says why."""
    is_open = _OF_PROBABILITIES.intersection(spec.get("search", ())) or (
        spec.get("model") == "auto" and spec.get("class_weight")
    )
    try:
        _, settings = _settled(spec, _as_dataset(np.zeros((1, 1))))
    except ValueError:
        return True
    gives_them = settings.loss in (None, "logistic") and settings.multiclass != "ovo"
    return settings.calibrate or (not is_open and gives_them)


def scales_matrix(spec: Json, X: Any) -> bool:
    """Whether it would standardise the columns of `X`."""
    try:
        return preparation(*_settled(spec, dataset := _as_dataset(X)), dataset).scale == "standard"
    except ValueError:
        return False


def _as_dataset(X: Any) -> MatrixDataset:
    return MatrixDataset(X, None, False, [])


def _settled(fields: Json, dataset: MatrixDataset) -> tuple[Spec, FitSettings]:
    named = {name.removesuffix("_"): plain_keys(value) for name, value in fields.items()}
    spec = Spec.model_validate(json.loads(dumps(named | {"dataset_id": "any"})))
    return spec, MODEL_TYPES[spec.model].resolved(fit_settings(spec, dataset), 2)
