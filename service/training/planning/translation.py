"""Between a user's spec and what the preprocessor and the solvers take."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from riskmin.service.data.datasets.dataset import Dataset
from riskmin.service.data.datasets.matrix_dataset import GenotypeDataset
from riskmin.service.data.datasets.roles import Roles
from riskmin.service.data.datasets.table_dataset import TableDataset
from riskmin.service.data.features.columns.calendars import calendar_of
from riskmin.service.data.features.matrix import is_mostly_empty
from riskmin.service.data.features.preprocessor import Preparation, Preprocessor
from riskmin.service.data.features.source import Calendar
from riskmin.service.data.options import TextOptions
from riskmin.service.schemas.spec import FAMILY_OPTIONS, Spec
from riskmin.service.training.planning import column_scales
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.family import ModelType
from riskmin.solvers.core.results import Fit
from riskmin.solvers.core.settings import FitSettings, ImageOptions, full_shape
from riskmin.solvers.families.model_types import MODEL_TYPES
from riskmin.solvers.families.registry import SOLVER_NAMES

_NOT_FOR_ALL = dict.fromkeys(name for family in MODEL_TYPES.values() for name in family.fields)
_STRENGTHS = {"lambda": "lam", "C": "C", "max_complexity": "max_complexity", "max_risk": "max_risk"}


def roles(spec: Spec, left_out: Collection[str] = ()) -> Roles:
    group, time = (spec.validation.group, spec.validation.time) if spec.validation else (None, None)
    own = spec.target, spec.ignore, spec.weight, spec.class_weight, group, spec.weight_counts is True, time
    return Roles(*own, tuple(left_out), tuple(spec.use or ()))


def fit_settings(spec: Spec, dataset: Dataset | None = None) -> FitSettings:
    """Without the dataset, they say nothing of images."""
    family, given = MODEL_TYPES[spec.model], spec.model_dump(exclude_none=True, by_alias=False)
    for name in FAMILY_OPTIONS:
        if name in given and name != family.name:
            raise _meaningless(name, family)
    if family.raw_columns and spec.scale not in ("auto", "none"):
        raise _meaningless("scale", family)
    is_of_images = spec.image or family.needs_image
    translated: dict[str, Any] = {
        "options": family.Options and family.Options(**given.get(family.name, {})),
        "image": _image(given.get("image", {}), dataset) if dataset and is_of_images else None,
        "lam": None if spec.lam == "auto" else spec.lam,
        "metric": spec.validation.metric if spec.validation else FitSettings.metric,
    }
    stated = spec.model_dump(exclude_defaults=True, by_alias=True)
    for name in _NOT_FOR_ALL:
        group, _, key = name.rpartition(".")
        value = (stated.get(group, {}) if group else stated).get(key)
        if value not in (None, "auto", {}) and name not in family.fields:
            raise _meaningless(name, family)
    return family.settings(given | translated)


def _meaningless(field: str, family: ModelType) -> Unsupported:
    takers = [other.name for other in MODEL_TYPES.values() if field == other.name or field in other.fields]
    advice = f', or set model to "{takers[0]}"' if len(takers) == 1 else ""
    return Unsupported(f"{field} means nothing for model {family.name}. Leave it out{advice}.")


def _image(given: dict[str, Any], dataset: Dataset) -> ImageOptions:
    if not (shape := given.get("shape") or dataset.image_shape):
        raise Unsupported(
            "image.shape: these settings are for pictures, and the dataset does not say how its pixels are "
            "laid out. If each row is a picture, give its height and width, and its channels if it has "
            "colour (`image.shape`). A pixel's channels must stand side by side."
        )
    for warning in dataset.warnings if full_shape(shape)[2] > 1 else ():
        if warning.code == "channels_first":
            raise Unsupported(f"image.shape: {warning.message}")
    with_shape: dict[str, Any] = given | {"shape": list(shape)}
    return ImageOptions(**with_shape)


def needs_one_scale(settings: FitSettings) -> bool:
    """Whether a pixel must mean the same wherever it stands."""
    return bool(settings.jitter) or MODEL_TYPES[settings.family].needs_image


def _states_objective(spec: Spec, settings: FitSettings) -> bool:
    """A spec that says how much to regularise gets the optimum of that, for the numbers as they are."""
    return bool(settings.strengths) or spec.penalty == "none"


def outlier_action(spec: Spec, settings: FitSettings) -> str:
    """Where it is still `auto`, outliers are only pointed out."""
    is_open = spec.outliers == "auto" and not (_states_objective(spec, settings) or settings.image)
    return "clip" if is_open else spec.outliers


def for_search(spec: Spec, searched: Collection[str], dataset: Dataset) -> Spec:
    """Each candidate of a search over C states its objective, but the user left that open."""
    if not (left_open := {own: None for name, own in _STRENGTHS.items() if name in searched}):
        return spec
    settings = fit_settings(spec.model_copy(update=left_open), dataset)
    return spec.model_copy(
        update={"scale": _scale(spec, settings, dataset), "outliers": outlier_action(spec, settings)}
    )


def _scale(spec: Spec, settings: FitSettings, dataset: Dataset) -> str:
    """Where it is still `auto`, the preprocessor goes by the kind of dataset."""
    family = MODEL_TYPES[settings.family]
    if spec.scale != "auto" or family.raw_columns:
        return spec.scale
    if needs_one_scale(settings) and spec.target:
        return "global"
    if settings.image or _states_objective(spec, settings) or dataset.float_bytes > family.most_scaled_bytes:
        return "auto"
    return "standard" if dataset.kept("scales differ", lambda: column_scales.differ(dataset)) else "auto"


def _text_options(spec: Spec) -> TextOptions | None:
    """An encoder takes the place of n-grams, unless the spec asks for both."""
    if spec.text:
        return TextOptions(**spec.text.model_dump())
    return TextOptions() if spec.encoder in (None, "none") else None


def _calendars(settings: FitSettings, dataset: Dataset) -> Iterator[tuple[str, Calendar]]:
    """A score could not be monotone in a date that has one."""
    if isinstance(dataset, TableDataset):
        fields = MODEL_TYPES[settings.family].named_columns(settings)
        held = {dataset.find(name) for name, field in fields.items() if field.endswith(".monotone")}
        for name in (each.name for each in dataset.columns if each.type == "date" and each not in held):
            if calendar := dataset.kept(("calendar", name), partial(calendar_of, dataset, name)):
                yield name, calendar


def preparation(spec: Spec, settings: FitSettings, dataset: Dataset) -> Preparation:
    image, family = settings.image, MODEL_TYPES[settings.family]
    return Preparation(
        scale=_scale(spec, settings, dataset),
        centre=spec.intercept,
        one_hot=not family.raw_columns,
        deskew=tuple(image.shape[:2]) if image and image.deskew else None,
        text=_text_options(spec),
        calendars=tuple(_calendars(settings, dataset)) if spec.calendar else (),
        flags_missing=spec.missing == "indicator" and not family.raw_columns,
        narrows=family.skips_empty_columns and is_mostly_empty(dataset) and not (image or settings.named),
        stays_packed=isinstance(dataset, GenotypeDataset)
        and family.takes_packed(settings)
        and spec.scale in ("auto", "none", "standard")
        and not image,
        image_shape=tuple(image.shape) if image else dataset.image_shape,
        encoder=None if spec.encoder == "none" else spec.encoder,
    )


def as_used(spec: Spec, fit: Fit, preprocessor: Preprocessor, **settled: Any) -> Spec:
    """With every choice that was left open filled in, so that posting it trains the same model.

    `settled` are the fields that were chosen before the fit.
    """
    used, text = fit.settings, _text_options(spec)
    chosen = {
        **{name: getattr(used, name, None) for name in ("loss", "penalty", "l1_ratio", "multiclass")},
        "scale": preprocessor.scale,
        "text": asdict(text) if text and preprocessor.reads_text else None,
    }
    if not used.strengths:
        chosen["lambda"] = fit.lam
    searched = spec.max_complexity is not None or spec.max_risk is not None  # by more solvers than one
    if spec.solver == "auto" and not searched and _can_be_asked_for(fit):
        chosen["solver"] = fit.solver
    if used.image is not None:
        chosen["image"] = asdict(used.image)
    if used.options is not None:
        chosen[used.family] = asdict(used.options)
    return Spec.model_validate(spec.model_dump() | settled | chosen)


def _can_be_asked_for(fit: Fit) -> bool:
    """`auto` also gives a solver problems that only amount to one of its own, such as l1_ratio 0 for l2."""
    family = MODEL_TYPES[fit.settings.family]
    try:
        family.resolved(replace(fit.settings, solver=fit.solver), fit.model.classes)
    except Unsupported:
        return False
    return fit.solver in SOLVER_NAMES and "solver" in family.fields
