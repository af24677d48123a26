"""A model and its settings, as plain values and arrays, and back.

What is read must be of one of the `types`. By default those are the families, as a blend's members are.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from riskmin.solvers.core.calibration import Calibrated, Calibration
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import ModelType
from riskmin.solvers.core.model import HasImportances, Model
from riskmin.solvers.core.settings import FitSettings, ImageOptions
from riskmin.solvers.families.registry import FAMILIES
from riskmin.solvers.matrix.arrays import Arrays


def as_values(settings: FitSettings) -> dict[str, Any]:
    """As in a spec, the family is `model`, and its options are under its name."""
    stored = asdict(settings)
    stored["model"], stored[settings.family] = stored.pop("family"), stored.pop("options")
    return stored


def settings_of(stored: dict[str, Any], types: Mapping[str, ModelType] = FAMILIES) -> FitSettings:
    if (family := types.get(stored["model"])) is None:
        raise Unsupported(f"This release has no model family {stored['model']}.")
    translated: dict[str, Any] = {
        "options": family.Options and family.Options(**stored[family.name]),
        "image": stored["image"] and ImageOptions(**stored["image"]),
    }
    return family.settings(stored | translated)


def as_arrays(model: Model) -> Arrays:
    ranked = model.having(HasImportances)
    return model.to_arrays() | ({"importances": ranked.importances()} if ranked else {})


def model_of(
    arrays: Arrays, settings: FitSettings, classes: int, types: Mapping[str, ModelType] = FAMILIES
) -> Model:
    model = types[settings.family].model_class().from_arrays(arrays, settings, classes)
    return Calibrated(model, Calibration.from_arrays(arrays)) if settings.calibrate else model
